"""What a row's labels stand for."""

from typing import Any

from harness.records import Row


def position(row: Row, label: Any) -> int | None:
    """The index of the option with this label; None if the row has no such option."""
    return row.labels.index(label) if row.options and label in row.labels else None


def identity(row: Row) -> tuple[str, str, str | bool | None]:
    """Rows are the same item if this is equal. An id alone is not enough: two files may both count from 1."""
    index = position(row, row.gold)
    gold = row.options[index] if index is not None else row.gold if isinstance(row.gold, bool) else None
    return row.id, row.question, gold
