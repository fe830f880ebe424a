"""Splitting a run's items into shards, and reading the shards' rows back in the unsplit order."""

from collections.abc import Iterator, Sequence

from harness.errors import UserError
from harness.records import Item, Row, Run
from harness.results import folder
from harness.serial import digest


def is_dealt_to(shard: Run, item: Item) -> bool:
    """A cluster stays together, since its prompts have the most in common."""
    return int(digest(item.cluster or item.id, length=8), 16) % shard.config["shards"] == shard.config["shard"]


def merged_rows(items: Sequence[Item], shards: Sequence[Run]) -> Iterator[Row]:
    upcoming: dict[str, tuple[Row, Iterator[Row]]] = {}  # each shard's next row, by its id

    def advance(rows: Iterator[Row]) -> None:
        if row := next(rows, None):
            upcoming[row.id] = row, rows

    for shard in shards:
        advance(folder.read_rows(shard.folder))
    for item in items:
        if item.id not in upcoming:
            raise UserError(f"The shards in {shards[0].folder.parent} lack the row of {item.id}. Repeat the command.")
        row, rows = upcoming.pop(item.id)
        yield row
        advance(rows)
