"""CSV and TSV files that a spreadsheet opens without running anything in them."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

from harness.serial import utf8, write_whole

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_QUOTATION = re.compile(r"'[^\s'\d]+'(?!\w)")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def safe_cell(value: object) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe. Numbers stay numbers."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
    return "" if value is None else str(value)


def unguarded(cell: str) -> str:
    """Remove the apostrophe that `safe_cell` adds. One that opens a quotation, as in `'-' means none`, stays."""
    return cell[1:] if cell.startswith("'") and safe_cell(cell[1:]) == cell and not _QUOTATION.match(cell) else cell


def write_csv(path: Path, rows: Iterable[Iterable[object]], delimiter: str = ",") -> None:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(map(safe_cell, row) for row in rows)
    write_whole(path, utf8(text.getvalue()))
