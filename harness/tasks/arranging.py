"""Asking an item in other ways: with its options shuffled or rotated, or several times over."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from harness.records import Item
from harness.serial import seeded
from harness.tasks.items import EPOCH

_THE_OTHERS = re.compile(
    r"(?i)\b(?:all|none|both|neither|either|any)(?: of)? "
    r"(?:these|those|them|the (?:other )?(?:options|choices|answers))\W*$"
    r"|^\W*(?:all|none|both|neither)\W*$"
)
_BY_DIRECTION = re.compile(
    r"(?i)\b(?:all|none|both|neither|either|any|two|three|one)(?: of)?(?: the)?(?: \w+)? "
    r"(?:above|below|preceding|foregoing)"
    r"(?: (?:are|is|options|answers|choices|statements)\b.*|\W*)$|以上|上述"
)
_LINKS = r"both|either|neither|only|and|or|nor|but|not|are|is|correct|true|options?|choices?|answers?|same|as|all|of"


def movable(options: Sequence[str], labels: Sequence[str]) -> list[int]:
    """The places whose options may move. "Both A and B" stays, with those that it names, and so does "all of these"."""
    fixed, directed = set(), []
    for place, option in enumerate(options):
        if named := _named(option, labels):
            fixed |= {place, *named}
        elif _BY_DIRECTION.search(option):
            fixed.add(place)
            directed.append(place)
        elif _THE_OTHERS.search(option):
            fixed.add(place)
    free = [place for place in range(len(options)) if place not in fixed]
    # What stands above "all of the above" has to stay above it.
    return [] if free and any(free[0] < place < free[-1] for place in directed) else free


def _named(option: str, labels: Sequence[str]) -> list[int]:
    """The places that an option refers to by their labels."""
    places = {label.casefold(): place for place, label in enumerate(labels) if label.isalpha()}
    words = re.findall(r"\w+", option.casefold())
    if len(words) > 1 and all(word in places or re.fullmatch(_LINKS, word) for word in words):
        return [places[word] for word in words if word in places]
    lists = re.findall(
        r"\b(?:[Oo]ptions?|[Cc]hoices?|[Bb]oth|[Nn]?[Ee]ither) (\(?[A-Z]\b\)?(?:,? (?:and |n?or |& )?\(?[A-Z]\b\)?)*)",
        option,
    )
    return [
        places[letter.lower()] for each in lists for letter in re.findall("[A-Z]", each) if letter.lower() in places
    ]


def order_of(count: int, places: Sequence[int], moved: Iterable[int]) -> list[int]:
    """For each place, where its option came from."""
    origins = dict(zip(places, moved, strict=True))
    return [origins.get(place, place) for place in range(count)]


def rotated(count: int, places: Sequence[int], shift: int) -> list[int]:
    return order_of(count, places, [*places[shift:], *places[:shift]])


def arranged(items: Iterable[Item], *, shuffle: bool, rotations: bool, seed: int) -> Iterator[Item]:
    """Each item, shuffled if asked, and then once per rotation of its options if asked."""
    for item in items:
        count = len(item.options)
        places = movable(item.options, item.labels) if shuffle or rotations else []
        if shuffle and places:
            item = _reordered(
                item, order_of(count, places, seeded(seed, "shuffle", item.id).sample(places, len(places)))
            )
        if not (rotations and count):
            yield item
            continue
        for shift in range(max(len(places), 1)):
            yield replace(
                _reordered(item, rotated(count, places, shift)),
                id=f"{item.id}@{shift}",
                cluster=item.cluster or item.id,
                groups={**item.groups, "rotation": f"rotation_{shift}"},
            )


def in_epochs(items: Iterable[Item], epochs: int) -> list[Item]:
    """Repeats each item once for each epoch. The first copy keeps the item's id, and so its stored reply."""
    return [
        replace(item, id=item.id + f"{EPOCH}{draw + 1}" * bool(draw), cluster=item.cluster or item.id, draw=draw)
        for item in items
        for draw in range(epochs)
    ]


def _reordered(item: Item, order: Sequence[int]) -> Item:
    return replace(
        item,
        options=tuple(item.options[position] for position in order),
        gold=item.labels[order.index(item.labels.index(item.gold))],
    )
