"""Comparing names, and splitting texts into sentences."""

import re
from collections.abc import Iterable

from anyascii import anyascii

# Scripts without spaces are kept as they are, a word to a character: transliterated, homophones would match.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_FOREIGN = re.compile(f"[^\x00-\x7f{_UNSPACED}]+")
_WORD = re.compile(rf"[a-z0-9]+[+#]*|{_UNSPACED_CHARACTER.pattern}")  # C, C++ and C# are three names

_SENTENCE_END = re.compile(r"""[.!?]["'”’)\]]*\s+(?=["'“‘(]?(\w))|[。！？]+[”」]?|\n""")
_ABBREVIATION = re.compile(
    r"\b(?:[^\W\d_]|Mrs?|Ms|Dr|Prof|St|Mt|Ft|Jr|Sr|No|Co|Inc|Ltd|Corp|Bros|Gen|Col|Lt|Sgt|Capt|Rev|Gov|Sen|vs|ca)$"
)


def fold(text: str) -> str:
    """The words of a text, without case, accents or punctuation."""
    if not text.isascii():
        text = _FOREIGN.sub(lambda run: anyascii(run[0]), text)
    return " ".join(_WORD.findall(text.lower()))


def mentions(folded_text: str, folded_names: Iterable[str]) -> bool:
    padded = f" {folded_text} "
    return any(f" {name} " in padded for name in folded_names)


def one_line(text: str) -> str:
    return " ".join(text.split())


def split_sentences(text: str) -> list[str]:
    sentences, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        abbreviated = end[0].startswith(". ") and _ABBREVIATION.search(text, max(end.start() - 5, 0), end.start())
        if "\n" in end[0] or not (abbreviated or (end[1] or "").islower()):
            sentences.append(text[start : end.end()])
            start = end.end()
    return list(filter(None, map(one_line, [*sentences, text[start:]])))
