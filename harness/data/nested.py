"""Fields inside fields: dotted paths, passages that hold their questions, and chats."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from harness.data.tables import MAX_ROWS, Record, Table, column_key
from harness.errors import require

_HOLDERS = ("data", "paragraphs", "qas", "questions")  # lists of what shares the fields beside them
_DEPTH_SEARCHED = 3


def at(value: Any, path: str) -> Any:
    """The value at a dotted path, or None. In a list, a number picks an entry from 0, and a name is taken from each."""
    if isinstance(value, dict) and path in value:
        return value[path]
    step, _, rest = path.partition(".")
    if isinstance(value, dict) and rest:
        return at(value.get(step), rest)
    if not isinstance(value, list):
        return None
    if step.isdecimal():
        entry = value[int(step)] if int(step) < len(value) else None
        return at(entry, rest) if rest else entry
    found = [at(entry, path) for entry in value]
    return found if any(entry is not None for entry in found) else None


def add_column(table: Table, path: str) -> bool:
    """Makes the path a column, if it leads somewhere in any row."""
    values = [at(record.fields, path) for record in table.records]
    if path in table.columns or all(value is None for value in values):
        return path in table.columns
    for record, value in zip(table.records, values, strict=True):
        record.fields[path] = value
    table.columns.append(path)
    return True


def paths_to(fields: Mapping[str, Any], names: Collection[str]) -> list[str]:
    """The paths to the fields with one of these names, of those that are nearest the top."""
    keys = set(map(column_key, names))
    level = [(name, value) for name, value in fields.items() if isinstance(value, dict)]
    for _ in range(_DEPTH_SEARCHED - 1):
        inner = [(f"{path}.{name}", name, value) for path, node in level for name, value in node.items()]
        if found := [path for path, name, _ in inner if column_key(str(name)) in keys]:
            return found
        level = [(path, value) for path, _, value in inner if isinstance(value, dict)]
    return []


def unfold(table: Table) -> None:
    """One row for each question, where the rows are articles or passages, as in SQuAD."""
    if not any(_holder(record.fields) for record in table.records):
        return
    records = []
    for number, record in enumerate(table.records, 1):
        for fields in _leaves(record.fields, {}, str(number)) if _holder(record.fields) else ():
            records.append(Record(record.line, fields))
            require(len(records) <= MAX_ROWS, f"{table.name} has more than the limit of {MAX_ROWS:,} questions.")
    empty = sum(not _holder(record.fields) for record in table.records)
    table.notes.append(
        f"{table.name}: its {len(records):,} questions were taken out of their passages, and those on one passage "
        "count as a cluster. See task.columns.context and task.columns.cluster."
        + f" Entries that hold no question were skipped: {empty:,}."
        * bool(empty)
    )
    table.records = records
    vars(table).pop("columns", None)


def _holder(fields: Mapping[str, Any]) -> str | None:
    lists = (name for name in _HOLDERS if isinstance(fields.get(name), list) and fields[name])
    return next((name for name in lists if all(isinstance(entry, dict) for entry in fields[name])), None)


def _leaves(fields: Mapping[str, Any], around: Mapping[str, Any], place: str) -> Iterator[dict[str, Any]]:
    if not (holder := _holder(fields)):
        if not any(fields.get(name) == [] for name in _HOLDERS):
            yield {"cluster": f"passage {place.rpartition('.')[0]}", **around, **fields}
        return
    shared = {**around, **{name: value for name, value in fields.items() if name not in (holder, "id")}}
    for number, entry in enumerate(fields[holder], 1):
        yield from _leaves(entry, shared, f"{place}.{number}")
