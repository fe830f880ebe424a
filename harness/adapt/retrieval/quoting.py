"""Telling a passage that quotes a question. It may be the benchmark itself, answer and all."""

import unicodedata
from collections.abc import Callable

import regex

from harness.data.terms import word_count

SHORTEST_QUOTATION = 6  # words; a shorter question may stand in a text by chance
LONGEST_FILLING = 40  # letters in place of a blank


def quotation_test(question: str) -> Callable[[str], bool]:
    """Case, spaces and punctuation do not count, and a blank may be filled in."""
    if word_count(question) < SHORTEST_QUOTATION:
        return lambda text: False
    halves = filter(None, map(_letters, question.split("_")))
    pattern = regex.compile(f".{{0,{LONGEST_FILLING}}}".join(halves))
    return lambda text: pattern.search(_letters(text)) is not None


def _letters(text: str) -> str:
    return regex.sub(r"[^\p{L}\p{M}\p{N}]+", "", unicodedata.normalize("NFKC", text).casefold())
