"""Putting a glossary's senses into blocks of four that are alike, and never interchangeable.

In each round the senses stand in a ring, with similar meanings side by side. Each sense opens one block with its next
three neighbours, so it is in four blocks, and an added sense changes only the three blocks that reach across it.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import regex

from harness.data.terms import UNSPACED, mentions, spellings
from harness.records import Sense
from harness.serial import seeded
from harness.tasks.items import term_key

Block = tuple[Sense, ...]

SIZE = 4
_SAME_MEANING = 0.75  # the share of their words that two meanings have in common
_CROSS_REFERENCE = 6  # a meaning of at most this many words that names another term may only point to it
_FARTHEST = 200  # neighbours that are tried for a block
_WORD = regex.compile(rf"(?V1)[{UNSPACED}]{{1,2}}|[\w--[{UNSPACED}]]+")


def blocks_of(senses: Sequence[Sense], rounds: int, seed: int) -> list[Block]:
    """Each block is in its own seeded order. A sense with too few possible neighbours is in none."""
    words = cache(lambda sense: frozenset(_WORD.findall(sense.meaning.casefold())))
    by_name: dict[str, list[Sense]] = defaultdict(list)
    for sense in senses:
        by_name[shown_name(sense.term).casefold()].append(sense)

    @cache
    def could_mean(sense: Sense, other: Sense) -> bool:
        """Whether the other's meaning might be right for this term, in any of its senses."""
        if len(words(other)) <= _CROSS_REFERENCE and mentions(sense.term, other.meaning):
            return True
        siblings = map(words, by_name[shown_name(sense.term).casefold()])
        return any(len(own & words(other)) >= _SAME_MEANING * len(own | words(other)) for own in siblings)

    def block(ring: Sequence[Sense], start: int, step: int, number: int) -> Iterator[Block]:
        members = [ring[start]]
        for distance in range(1, min(len(ring), _FARTHEST)):
            other = ring[(start + step * distance) % len(ring)]
            if not any(could_mean(member, other) or could_mean(other, member) for member in members):
                members.append(other)
            if len(members) == SIZE:
                yield tuple(seeded(seed, number, [member.term for member in members]).sample(members, SIZE))
                return

    rings = [sorted(senses, key=lambda sense: _place(sense, words(sense), number, seed)) for number in range(rounds)]
    blocks = [found for n, ring in enumerate(rings) for start in range(len(ring)) for found in block(ring, start, 1, n)]
    # A sense that stands behind its synonym is passed over, so it opens further blocks in the other direction.
    counts = Counter(sense for found in blocks for sense in found)
    for start, sense in enumerate(rings[0]):
        for extra in range(SIZE * rounds - 2 - counts[sense]):
            blocks += block(rings[0], start, -1, rounds + extra)
    return list(dict.fromkeys(blocks))


def shown_name(term: str) -> str:
    """The term as a question names it. A qualifier or a second spelling would hint at the meaning."""
    return next(iter(spellings(term)), term)


def _place(sense: Sense, words: frozenset[str], number: int, seed: int) -> tuple[object, ...]:
    """The first round sorts by how a meaning opens, which is its kind. Later ones sort by a word that it holds."""
    if number == 0:
        return sense.type, sense.meaning.casefold(), term_key(sense.term)
    topical = [word for word in words if len(word) > 3 or not word.isascii()] or words
    hashes = sorted(zlib.crc32(f"{word} {number} {seed}".encode("utf-8", "replace")) for word in topical)
    return sense.type, hashes, term_key(sense.term)
