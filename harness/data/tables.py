"""The one reader of users' files."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import UserError

MAX_FILE_BYTES = 512 * 2**20


class Record(NamedTuple):
    line: int
    fields: dict[str, Any]


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB. Split it.")
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not Unicode text ({error.reason}). Save it as UTF-8.") from error


def read_records(path: Path) -> list[Record]:
    """The rows of a JSON Lines file, each with its line number."""
    records = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path}, line {number}: not valid JSON ({error}).") from error
        if not isinstance(fields, dict):
            raise UserError(f"{path}, line {number}: expected one JSON object on each line.")
        records.append(Record(number, fields))
    return records
