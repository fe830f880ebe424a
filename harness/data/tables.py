"""The one reader of users' files: JSON Lines, JSON, CSV, TSV, xlsx and Parquet.

Values from JSON and Parquet keep their types. Cells of CSV, TSV and xlsx are text, and "" when empty.
"""

import re
import sys
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from harness import paths
from harness.data.grids import (
    OPENING_ROWS,
    Grid,
    delimited_grid,
    json_rows,
    published_grid,
    without_escapes,
    workbook_grids,
)
from harness.data.parquet import parquet_rows
from harness.data.published import is_published
from harness.data.text import MAX_FILE_BYTES, check_file, read_text
from harness.errors import UserError, require
from harness.serial import file_sha256

__all__ = ["MAX_FILE_BYTES", "SUFFIXES", "Record", "Table", "column_key", "read_records", "read_table", "read_text"]

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet")

PREFIX = "hf:"
MAX_ROWS = 1_000_000
_FENCED = re.compile(r"\A```\w*(\r?\n.*\n)```\s*+\Z", re.DOTALL)  # as copied from a chat; the rows keep their lines


class NoSuchSplit(UserError):
    pass


class Record(NamedTuple):
    line: int
    fields: dict[str, Any]


@dataclass
class Table:
    name: str
    records: list[Record] = field(default_factory=list)
    unit: str = "line"  # what a record's number counts
    notes: list[str] = field(default_factory=list)  # what was skipped or guessed
    has_header: bool = True  # if not, the columns are named 1, 2 and so on

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for record in self.records for name in record.fields))

    def where(self, record: Record) -> str:
        return f"{self.name}, {self.unit} {record.line}"


def column_key(name: str) -> str:
    """What a column is recognised by: `Gold answers`, `gold_answers` and `GoldAnswers` are one."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def read_records(path: Path, expected: Collection[str] = ()) -> list[Record]:
    """The file's rows, each with its line number. What was skipped or guessed is reported on stderr."""
    table = read_table(path, expected)
    for note in table.notes:
        print(note, file=sys.stderr)
    return table.records


def read_table(
    path: Path, expected: Collection[str] = (), sheet: str | None = None, headless: Callable[[Grid], bool] | None = None
) -> Table:
    """`expected` names columns that the caller looks for, which helps to find the header and the sheet.

    `headless` says whether the rows have no header.
    """
    check_file(path)
    table, suffix, keys = Table(paths.shown(path)), path.suffix.lower(), set(map(column_key, expected))
    require(suffix not in (".xls", ".ods", ".numbers"), f"{table.name}: save it as .xlsx or .csv.")
    with path.open("rb") as file:
        signature = file.read(4)
    if suffix == ".parquet" or signature == b"PAR1":
        table.unit, table.records = "row", [Record(*row) for row in enumerate(parquet_rows(path), 1)]
    elif suffix in (".xlsx", ".xlsm") or signature == b"PK\x03\x04":
        table.unit = "row"
        _fill_from_grid(table, _chosen_sheet(table, workbook_grids(path, table.notes), keys, sheet), keys, headless)
    else:
        text = _FENCED.sub(r"\1", read_text(path, table.notes))
        if "json" in suffix or re.match(r"\s*(\[\s*)?\{", text):
            _fill_from_json(table, text, keys, may_be_wrapped=suffix == ".json")
        elif suffix == ".tsv" and is_published(file_sha256(path)):
            _fill_from_grid(table, published_grid(text), keys, headless)
        else:
            delimiters = "\t" if suffix == ".tsv" and "\t" in text else ",;\t|"
            _fill_from_grid(table, delimited_grid(text, table.name, delimiters), keys, headless)
    return table


def _fill_from_json(table: Table, text: str, keys: set[str], may_be_wrapped: bool) -> None:
    table.records = [Record(*row) for row in json_rows(text, table.name)]
    if not (may_be_wrapped and len(table.records) == 1 and text.lstrip().startswith("{")):
        return
    whole = table.records[0].fields
    lists = [
        name
        for name, value in whole.items()
        if isinstance(value, list) and value and all(isinstance(entry, dict) for entry in value)
    ]
    if lists and not keys & {column_key(name) for name in whole if name not in lists}:  # as in {"data": [...]}
        require(len(lists) == 1, f"{table.name} holds several lists: {', '.join(lists)}. Save one to its own file.")
        table.unit, table.records = "entry", [Record(*entry) for entry in enumerate(whole[lists[0]], 1)]


def _chosen_sheet(table: Table, grids: dict[str, Grid], keys: set[str], sheet: str | None) -> Grid:
    if sheet is not None:
        require(sheet in grids, f"{table.name} has no sheet '{sheet}' with rows. It has: {', '.join(grids)}.")
        return grids[sheet]
    fitting = [title for title, grid in grids.items() if _named_header(grid, keys) is not None] or list(grids)
    require(
        len(fitting) < 2,
        f"{table.name} has several sheets: {', '.join(fitting)}. "
        "Keep one, or for task=choice and task=qa choose it with task.sheet=NAME.",
    )
    if len(grids) > 1:
        table.notes.append(f"{table.name}: of its {len(grids)} sheets, '{fitting[0]}' was read.")
    return grids[fitting[0]] if fitting else []


def _fill_from_grid(table: Table, grid: Grid, keys: set[str], headless: Callable[[Grid], bool] | None) -> None:
    if not (grid := without_escapes(grid, table.name, table.notes)):
        return
    if headless and headless(filled := _without_empty_columns(grid)):
        table.has_header = False
        table.records = [Record(line, {str(n): cell for n, cell in enumerate(row, 1)}) for line, row in filled]
        return
    position = _named_header(grid, keys)
    if position is None:
        position = _first_full_row(grid)
    line, cells = grid[position]
    names = [cell.strip() for cell in cells]
    if position:
        table.notes.append(f"{table.name}: the header is on {table.unit} {line}; what stands above it was skipped.")
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    require(not repeated, f"{table.name}, {table.unit} {line}: rename the repeated column {', '.join(repeated)}.")
    for number, row in grid[position + 1 :]:
        record = Record(number, {name: cell for name, cell in zip(names, row, strict=False) if name})
        if _extent(row) > _extent(names):
            raise UserError(
                f"{table.where(record)} has {_extent(row)} cells, but the header names {_extent(names)}. "
                "Name every column, and put quotes around a cell that holds the delimiter."
            )
        if [cell.strip() for cell in row] == names:
            table.notes.append(f"{table.where(record)} repeats the header, and was skipped.")
        else:
            table.records.append(record)


def _without_empty_columns(grid: Grid) -> Grid:
    width = max(_extent(cells) for _, cells in grid)
    return [(line, cells[:width]) for line, cells in grid]


def _named_header(grid: Grid, keys: set[str]) -> int | None:
    """The first of the rows that name most of the expected columns."""
    named = [len(keys.intersection(map(column_key, cells))) for _, cells in grid[:OPENING_ROWS]]
    return named.index(max(named)) if any(named) else None


def _first_full_row(grid: Grid) -> int:
    """A title is narrower than the table below it."""
    extents = [_extent(cells) for _, cells in grid[:OPENING_ROWS]]
    usual = Counter([extent for extent in extents if extent > 1] or extents).most_common(1)[0][0]
    if extents[-1] == 1 and extents.count(1) > len(extents) / 2:  # a single column
        return 0
    return next(position for position, extent in enumerate(extents) if extent >= usual)


def _extent(cells: list[str]) -> int:
    return max((position for position, cell in enumerate(cells, 1) if cell.strip()), default=0)


def names_a_dataset(data: str) -> bool:
    path = paths.user_path(data)
    if data.startswith(PREFIX) or path.is_dir():
        return True
    # A mistyped path must not be looked up on the Hub.
    like_a_name = re.fullmatch(r"\w[\w.-]*/[\w.-]+", data) and path.suffix.lower() not in SUFFIXES
    return bool(like_a_name) and not path.parent.exists()


def read_dataset(data: str, subset: str | None, split: str | None, revision: str | None) -> Table:
    import datasets

    name = data.removeprefix(PREFIX)
    folder = paths.user_path(name)
    try:
        if any((folder / marker).is_file() for marker in ("dataset_dict.json", "state.json")):
            splits = datasets.load_from_disk(str(folder))
        else:
            local = folder.is_dir()
            splits = datasets.load_dataset(str(folder) if local else name, subset, revision=None if local else revision)
    except Exception as error:  # the library raises a dozen unrelated kinds
        raise UserError(
            f"{name} could not be loaded as a Hugging Face dataset: {str(error.__cause__ or error)[:400]}\n"
            "Check the name and task.subset, or name a file with data=."
        ) from error
    rows = splits
    if isinstance(splits, dict):
        split = split or (next(iter(splits)) if len(splits) == 1 else "test")
        if split not in splits:
            raise NoSuchSplit(f"{name} has the splits {', '.join(splits)}. Choose one with task.split=NAME.")
        rows = splits[split]
    require(len(rows) <= MAX_ROWS, f"{name} has more than the limit of {MAX_ROWS:,} rows.")
    shown = " ".join(filter(None, [name, subset, split and f"({split})"]))
    return Table(shown, [Record(*row) for row in enumerate(rows.to_list(), 1)], unit="row")
