"""Cutting a text into passages. No word is dropped, so a negation stays with what it denies."""

import re
from collections.abc import Iterator

from harness.money.prices import likely_tokens
from harness.records import Message

SMALLEST_CHUNK = 16
# Each cuts after its match: sentences and lines first, then words.
_CUTS = (re.compile(r"(?<=[.!?…؟।] )|(?<=[。！？\n])(?![”」』）])"), re.compile(r"(?<= )"))


def chunks(text: str, most_tokens: int) -> list[str]:
    """Whole sentences, packed in order and without overlap. A longer sentence is cut between words."""
    lines = (" ".join(line.split()) for line in re.split(r"\n\s*\n", text))  # a lone line break may be a wrap
    packed = [""]
    for piece in _pieces("\n".join(filter(None, lines)), most_tokens, _CUTS):
        if tokens(packed[-1] + piece) > most_tokens:
            packed.append("")
        packed[-1] += piece
    return [" ".join(chunk.split()) for chunk in packed if chunk.strip()]


def tokens(text: str) -> int:
    return likely_tokens([Message(role="user", content=text)])


def _pieces(text: str, most_tokens: int, cuts: tuple[re.Pattern[str], ...]) -> Iterator[str]:
    if tokens(text) <= most_tokens:
        yield text
    elif cuts:
        for part in cuts[0].split(text):
            yield from _pieces(part, most_tokens, cuts[1:])
    else:
        length = most_tokens - tokens("")  # no character counts for more than a token
        yield from (text[start : start + length] for start in range(0, len(text), length))
