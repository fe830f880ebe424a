"""Identifying items, and choosing the same subset of them for every model."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from harness.records import Item
from harness.serial import digest


def subset(items: Sequence[Item], limit: int | None, seed: int) -> list[Item]:
    """Keeps the order. The choice ignores the order, and a larger limit includes a smaller one's items."""
    if limit is None:
        return list(items)
    chosen = set(sorted((item.id for item in items), key=lambda id: digest(seed, id))[:limit])
    return [item for item in items if item.id in chosen]


def numbered_repeats(items: Iterable[Item]) -> tuple[list[Item], int]:
    """The items with distinct ids, and how many were repeats. A repeat shares its original's cluster."""
    seen: Counter[str] = Counter()
    distinct = []
    for item in items:
        seen[item.id] += 1
        if seen[item.id] > 1:
            item = replace(item, id=f"{item.id}~{seen[item.id]}", cluster=item.cluster or item.id)
        distinct.append(item)
    return distinct, len(distinct) - len(seen)
