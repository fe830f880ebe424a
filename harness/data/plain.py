"""A model's sentence as plain text."""

import html
import unicodedata

import regex

from harness.data.terms import spellings

_TERM = "\ue000"  # holds the term's place, since `**kwargs` or `<br>` may be a term
_TAGS = "b|i|u|p|em|br|li|strong|span|mark|code"
_ANYWHERE = regex.compile(rf"(?<!\w)\*\*+|\*\*+(?![\w*])|`+|~~|(?i:</?(?:{_TAGS})\s?/?>)|\u200b|\ufeff")
_EMPHASIS = regex.compile(r"(?<!\w)(\*|_{1,2})(?=[^\s_])(.+?)(?<=\S)\1(?!\w)")
_BOLD = regex.compile(r"\*\*(?=\D)(.+?)\*\*")  # also inside a word, or a script without spaces
_OPENING = regex.compile(
    r"^(?:(?:\d{1,2}[.)]|[A-F]\)|[-•*]|#+)\s+"
    r"|(?i:sentence|question|answer|example|option|correct|incorrect|true|false|premise|ending)"
    r"\d*(?: \w+){0,2}:(?!\d)\s*)+"
)
_ENCLOSED = regex.compile(r"""["“'‘«「]([^"“”«»「」]*)["”'’»」]([.。]?)""")


def tidy(text: str) -> str:
    """The same however an editor stored its spaces and accents."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def plain(text: str, term: str) -> str:
    """Without markup, labels or enclosing quotes. The term keeps its own signs."""
    spelling = spellings(term)[0]
    text = tidy(text).replace(_TERM, "")
    if regex.search(r"[*`~<&#_]", spelling):
        text = text.replace(spelling, _TERM)
    text = regex.sub(r"&#?\w{2,6};", lambda entity: html.unescape(entity[0]), text)
    text = _EMPHASIS.sub(r"\2", _ANYWHERE.sub("", _BOLD.sub(r"\1", text)))
    for _ in range(2):  # the label may be inside the quotes, or before them
        text = _OPENING.sub("", text.strip())
        if enclosed := _ENCLOSED.fullmatch(text):
            text = enclosed[1] + ("" if enclosed[1].endswith((".", "。")) else enclosed[2])
    return tidy(text.replace(_TERM, spelling))
