"""JSON Lines and JSON lists as numbered objects."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from harness.errors import UserError, require

MAX_NESTING = 64
_SPACE = re.compile(r"[\s\ufeff]*")  # files that were joined end to end keep their BOMs
_TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} deep"


def json_rows(text: str, name: str) -> list[tuple[int, dict[str, Any]]]:
    """The objects, whether they follow one another or stand in a list, each with the line on which it opens."""
    rows = []
    line, counted = 1, 0
    try:
        for start, value in _values(text):
            line, counted = line + text.count("\n", counted, start), start
            require(isinstance(value, dict), f"{name}, line {line}: expected a JSON object with named fields.")
            rows.append((line, value))
    except json.JSONDecodeError as error:
        raise UserError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}, column {error.colno}).") from error
    return rows


def _values(text: str) -> Iterator[tuple[int, Any]]:
    position = _skip(text, 0)
    listed = text.startswith("[", position)
    position = _skip(text, position + listed)
    while position < len(text) and not (listed and text[position] == "]"):
        value, end = _value(text, position)
        yield position, value
        position = _skip(text, end)
        if listed and text.startswith(",", position):
            position = _skip(text, position + 1)
        elif listed and not text.startswith("]", position):
            raise json.JSONDecodeError("Expecting ',' or ']'", text, position)
    if listed and text[position:].strip() != "]":
        raise json.JSONDecodeError("Expecting the list to end with the file", text, position)


def _value(text: str, start: int) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        # A line that breaks off is noticed only on the next, which is not the one to mend.
        if text.startswith("{", error.pos) and text[error.pos - 1 : error.pos] == "\n":
            raise json.JSONDecodeError("The object is not closed", text, start) from error
        raise
    except (ValueError, RecursionError) as error:
        raise json.JSONDecodeError(str(error) if isinstance(error, ValueError) else _TOO_DEEP, text, start) from error
    if text.count("[", start, end) + text.count("{", start, end) > MAX_NESTING and _too_deep(value):
        raise json.JSONDecodeError(_TOO_DEEP, text, start)
    return value, end


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        inner = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for children in inner for child in children if isinstance(child, dict | list)]
    return bool(level)


def _skip(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError(f"the field {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} stands twice")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
