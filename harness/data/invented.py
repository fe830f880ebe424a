"""Made-up words, which stand for terms that nobody has taught."""

from collections.abc import Iterator, Sequence
from itertools import product

from harness.data.terms import Lookup
from harness.records import Sense
from harness.serial import seeded

_ONSETS = ("br", "dr", "fl", "gl", "gr", "kr", "pl", "skr", "sn", "thr", "tr", "v", "z")
_MIDDLES = ("lb", "lv", "mb", "nd", "nk", "rb", "rv", "sk", "st")
_ENDS = ("ack", "ith", "ock", "osh", "ull", "ump", "urn", "et", "ix")


def invented_words(glossary: Sequence[Sense], seed: int, use: str) -> Iterator[str]:
    """Pronounceable words in no word list. Their order does not depend on the glossary, so a baseline keeps them."""
    import wordfreq

    words = list(map("".join, product(_ONSETS, "aeiou", _MIDDLES, _ENDS)))
    seeded(seed, use).shuffle(words)
    lookup = Lookup((sense.term, sense.meaning) for sense in glossary)
    return (word for word in words if not (wordfreq.word_frequency(word, "en") or lookup.find(word)))
