"""Taking a model's reply apart: its answer after any thinking, the JSON in it, and its sentences as plain text."""

import html
import json
import unicodedata
from collections.abc import Sequence
from typing import Any

import regex

from harness.data import thoughts
from harness.data.terms import spellings

MAX_OBJECTS_TRIED = 50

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


def final_answer(text: str) -> str:
    """What follows the thinking. The opening tag may have been in the prompt; open thoughts are no answer."""
    return thoughts.without_thoughts(text)


def stop_position(text: str, stops: Sequence[str], opened: bool = False) -> int | None:
    """Where a stop string ends the answer, if one does. `opened`: the prompt ended in an opening tag."""
    start, end, thinking = thoughts.answer_span(text)
    if thinking or end < len(text) or (opened and not thoughts.has_closed(text)):
        return None
    start = len(text) - len(text[start:].lstrip())
    return min((found for stop in stops if (found := text.find(stop, start)) >= 0), default=None)


def last_object(text: str) -> dict[str, Any] | None:
    """The last JSON object in a reply, whatever prose or code fence surrounds it."""
    found, position = None, 0
    for _ in range(MAX_OBJECTS_TRIED):
        if (start := text.find("{", position)) < 0:
            return found
        try:
            found, position = json.JSONDecoder(strict=False).raw_decode(text, start)
        except (ValueError, RecursionError):
            position = start + 1
    return None


def tidy(text: str) -> str:
    """Normalise spaces and accents, which editors store in different ways."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def plain(text: str, term: str) -> str:
    """Remove markup, labels and enclosing quotes, but no sign inside the term."""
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
