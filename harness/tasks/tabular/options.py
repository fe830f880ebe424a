"""A question's options, from however a row holds them."""

import re
from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from harness.data.columns import BadCell, as_list, as_text
from harness.data.tables import Record

# With no space after it, a full stop or a colon may be a part of the option: B.C. 44, A:B.
_MARK = r"(?:\s?[)）\]]\s*|[.:]\s+|[．、：]\s*|\.(?![a-z]\.))"


def options_in(
    record: Record, sources: Sequence[str], separator: str | None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The options, and what the file calls them, if anything."""
    if len(sources) > 1:
        values, names = [record.fields.get(column) for column in sources], list(sources)
    else:
        values, names = _unpacked(record.fields.get(sources[0]), sources[0], separator)
    options = [as_text(value, sources[0]).strip() for value in values]
    while options and not options[-1]:
        options.pop()
    if "" in options:
        raise BadCell(f"option {options.index('') + 1} is empty, and a later one is not")
    if not 2 <= len(options) <= len(ascii_uppercase):
        raise BadCell(f"a question needs 2 to 26 options, and this has {len(options)}")
    return tuple(options), tuple(map(str, names[: len(options)]))


def without_letters(options: Sequence[str]) -> tuple[str, ...] | None:
    """Strips each option's letter, which AQuA may have twice. Returns None unless all open with theirs."""
    found = [
        re.fullmatch(rf"(?is)[(（\[]?{letter}{_MARK}(?:{letter}\)\s*)?(.+)", option)
        for letter, option in zip(ascii_lowercase, options, strict=False)
    ]
    return tuple(match[1] for match in found if match) if all(found) else None


def _unpacked(cell: Any, column: str, separator: str | None) -> tuple[list[Any], list[Any]]:
    if isinstance(cell, dict):
        if isinstance(cell.get("text"), list):  # as ARC has them
            return cell["text"], as_list(cell.get("label")) or []
        return list(cell.values()), list(cell)
    entries = as_list(cell)
    if entries is None and isinstance(cell, str):
        entries = cell.split(separator) if separator else _split_at_letters(cell)
    if entries is None:
        raise BadCell(f'\'{column}\' must be a list like ["yes", "no"], or text split by task.separator')
    if entries and all(isinstance(entry, dict) and "text" in entry for entry in entries):
        names = [entry["label"] for entry in entries if "label" in entry]
        return [entry["text"] for entry in entries], names if len(names) == len(entries) else []
    return entries, []


def _split_at_letters(cell: str) -> list[str] | None:
    """One lettered option to a line, or as MathQA has them: a ) 38 , b ) 27."""
    for gap in (r"\n+", r"(?i)\s?[,;]?\s(?=\(?[a-z] ?\) ?)"):
        if len(parts := [part.strip() for part in re.split(gap, cell.strip())]) > 1 and without_letters(parts):
            return parts
    return None
