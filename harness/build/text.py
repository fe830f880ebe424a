"""Making a generator's text plain and uniform, so that its look says nothing of the answer."""

import html
import unicodedata

import regex

from harness.audit.markup import marks
from harness.build.ledger import demand
from harness.data.terms import find_term, spellings

LONGEST_SENTENCE = 600
_TERM = "\ue000"  # holds the term's place, since `**kwargs` or `<br>` may be a term
_ANYWHERE = regex.compile(r"\*\*+|`+|~~|</?[a-zA-Z]\w{0,9}\s?/?>|\u200b|\ufeff")
_EMPHASIS = regex.compile(r"(?<!\w)(\*|_{1,2})(?=[^\s_])(.+?)(?<=\S)\1(?!\w)")
_OPENING = regex.compile(
    r"^(?:(?:\d{1,2}[.)]|[A-F]\)|[-•*]|#+)\s+"
    r"|(?i:sentence|question|answer|example|option|correct|incorrect|true|false|premise|ending)[\w ]{0,12}:\s*)+"
)
_ENCLOSED = regex.compile(r"""["“'‘«「]([^"“”«»「」]*)["”'’»」]([.。]?)""")
_FULL_WIDTH = r"[\p{Han}\p{Hiragana}\p{Katakana}]"


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str) -> str:
    """Equal for texts that differ only in case, spacing and punctuation."""
    return regex.sub(r"[\s\p{P}]+", "", text.casefold()) or text


def plain(text: str, term: str) -> str:
    """Without markup, labels or enclosing quotes."""
    demand(len(text) <= LONGEST_SENTENCE, "is too long")
    spelling = spellings(term)[0]
    text = tidy(text).replace(_TERM, "")
    if regex.search(r"[*`~<&#_]", spelling):
        text = text.replace(spelling, _TERM)
    text = _EMPHASIS.sub(r"\2", _ANYWHERE.sub("", regex.sub(r"&#?\w{2,6};", lambda m: html.unescape(m[0]), text)))
    for _ in range(2):  # the label may be inside the quotes, or before them
        text = _OPENING.sub("", text.strip())
        if enclosed := _ENCLOSED.fullmatch(text):
            text = enclosed[1] + ("" if enclosed[1].endswith((".", "。")) else enclosed[2])
    demand(not marks(text), "has markup that cannot be removed")
    text = tidy(text.replace(_TERM, spelling))
    demand(regex.search(r"[\p{L}\p{N}]", text), "is empty")
    demand(not regex.search(r"[\p{Cc}\p{Cs}\ufffd]", text), "has broken characters")
    return text


def capitalised(text: str) -> str:
    """`gRPC` stays as it is."""
    return text[0].upper() + text[1:] if text.split()[0].islower() else text


def closed(text: str) -> str:
    """Ends like a sentence."""
    if regex.search(r"\p{STerm}[\"”’')»」]?$", text):
        return text
    return text.rstrip(",;:，、 ") + ("。" if regex.search(_FULL_WIDTH, text) else ".")


def replaced(sentence: str, term: str, substitute: str) -> str:
    span = find_term(term, sentence)
    return sentence[: span[0]] + substitute + sentence[span[1] :] if span else sentence
