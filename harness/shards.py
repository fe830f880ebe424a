"""Splitting a run's items into shards, and reading the shards' rows back in the unsplit order."""

from collections.abc import Iterator, Sequence

from harness.errors import UserError
from harness.records import Item, Row, Run
from harness.results import folder
from harness.serial import digest


def is_shard(run: Run) -> bool:
    return run.config.get("shard") is not None


def shard_of(item: Item, shards: int) -> int:
    """A cluster stays together, since its prompts have the most in common."""
    return int(digest(item.cluster or item.id, length=8), 16) % shards


def merged_rows(items: Sequence[Item], shards: Sequence[Run]) -> Iterator[Row]:
    rows = [folder.read_rows(shard.folder) for shard in shards]
    for item in items:
        number = shard_of(item, len(shards))
        row = next(rows[number], None)
        if row is None or row.id != item.id:
            raise UserError(f"{shards[number].folder} lacks the row of {item.id}. Repeat the sweep.")
        yield row
