"""Where a table keeps its questions, when that is not a named column of text: by position, or as a chat."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from harness.data.columns import BadCell, as_list
from harness.data.grids import Grid
from harness.data.tables import Table, column_key
from harness.records import Message

_ROLES = ("system", "developer", "user", "assistant")
_LONGEST_HEADING = 3  # words
_HEADINGS = {"q", "query", "prompt", "input", "problem", "stem"}


def lacks_header(grid: Grid, names: Collection[str], with_options: bool) -> bool:
    """Whether the first row is plainly data: it asks a question, or ends in an answer key as the others do."""
    first = [cell.strip() for cell in grid[0][1]]
    if column_key(first[0]) in {*map(column_key, names), *_HEADINGS} or len({len(row) for _, row in grid}) > 1:
        return False
    if not with_options:
        named = set(map(column_key, names)).intersection(map(column_key, first))
        return (
            len(first) == 2
            and not named
            and (first[0].endswith(("?", "？")) or len(first[0].split()) > _LONGEST_HEADING)
        )
    keyed = all(re.fullmatch(r"[A-Za-z]|\d{1,2}", row[-1].strip()) for _, row in grid)
    return len(first) > 3 and keyed and not first[0].isdecimal()


def by_position(table: Table, mapped: Mapping[str, Any], with_options: bool) -> dict[str, Any]:
    """Assigns the columns that the user did not name: the first is the question, and the last the answer."""
    given = {role: names for role, names in mapped.items() if names is not None}
    taken = {str(name) for names in given.values() for name in (names if isinstance(names, list) else [names])}
    free = [column for column in table.columns if column not in taken]
    guessed: dict[str, Any] = {}
    for role, end in (("question", 0), ("answer", -1)):
        if role not in given and free:
            guessed[role] = free.pop(end)
    if with_options and free and "choices" not in given:
        guessed["choices"] = free if len(free) > 1 else free[0]
    settings = " ".join(
        f"task.columns.{role}={'[' + ','.join(columns) + ']' if isinstance(columns, list) else columns}"
        for role, columns in guessed.items()
    )
    table.notes.append(
        f"{table.name} was read as having no header, with its columns numbered from 1"
        + f": {settings}" * bool(settings)
        + ". If its first row is a header, add task.header=true."
    )
    return {**mapped, **guessed}


def as_chat(value: Any, column: str) -> list[Message] | None:
    """Reads a cell as a list of chat messages. Returns None if it holds something else."""
    entries = as_list(value)
    if not entries or not all(isinstance(entry, dict) and "role" in entry for entry in entries):
        return None
    if strange := [entry["role"] for entry in entries if entry["role"] not in _ROLES]:
        raise BadCell(
            f"'{column}' has a message with the role {str(strange[0])[:40]!r}, not one of {', '.join(_ROLES)}"
        )
    return [Message(role=entry["role"], content=_content(entry.get("content"), column)) for entry in entries]


def _content(content: Any, column: str) -> str:
    parts = (
        [part.get("text") if isinstance(part, dict) else part for part in content]
        if isinstance(content, list)
        else [content]
    )
    if not all(isinstance(part, str) for part in parts):
        raise BadCell(f"'{column}' has a message that is not text, such as an image or a tool call")
    return "\n".join(map(str, parts))
