"""Putting an item's options in another order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from harness.records import Item, Row
from harness.serial import seeded


def arranged(items: Iterable[Item], *, shuffle: bool, rotations: bool, seed: int) -> Iterator[Item]:
    """Each item, shuffled if asked, and then once per rotation of its options if asked."""
    for item in items:
        count = len(item.options)
        if shuffle and count:
            item = _reordered(item, seeded(seed, "shuffle", item.id).sample(range(count), count))
        if not (rotations and count):
            yield item
            continue
        for shift in range(count):
            yield replace(
                _reordered(item, [(position + shift) % count for position in range(count)]),
                id=f"{item.id}@{shift}",
                cluster=item.cluster or item.id,
                groups={**item.groups, "rotation": f"rotation_{shift}"},
            )


def rotation_of(row: Row) -> tuple[str, int] | None:
    """The id of the item that this row is a rotation of, and by how many places."""
    item, _, shift = row.id.rpartition("@")
    return (item, int(shift)) if shift.isdecimal() and row.groups.get("rotation") == f"rotation_{shift}" else None


def _reordered(item: Item, order: Sequence[int]) -> Item:
    return replace(
        item,
        options=tuple(item.options[position] for position in order),
        gold=item.labels[order.index(item.labels.index(item.gold))],
    )
