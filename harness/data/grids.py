"""Delimited text, workbooks and JSON as numbered rows."""

import csv
import datetime
import io
import json
import re
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from harness import paths
from harness.data.text import MAX_FILE_BYTES, check_size
from harness.errors import UserError, require

Grid = list[tuple[int, list[str]]]  # without blank rows

# How many rows are examined to find the delimiter and the header.
OPENING_ROWS = 50
MAX_COLUMNS, MAX_CELLS = 4096, 20_000_000
_MOST_DELIMITERS = 1_000_000  # in a line, which is refused before it is split; inside quotes they are no columns

csv.field_size_limit(MAX_FILE_BYTES)

_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')
_TAB_CELL = re.compile(rf"({_QUOTED.pattern}|[^\t\n]*+)(\t|\n|\Z)")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
_ESCAPED = re.compile(r"_x000[Dd]_(?:\n|_x000[Aa]_)?|_x00[01][0-9A-Fa-f]_")

MAX_NESTING = 64
_SPACE = re.compile(r"[\s\ufeff]*")  # files that were joined end to end keep their BOMs
_TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} deep"


def delimited_grid(text: str, name: str, delimiters: str) -> Grid:
    """Splits by whichever of the delimiters makes a table; by the first if several do equally well."""
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's own hint
        text, delimiters = text[declared.end() - 1 :], declared[1]
    lines = io.StringIO(text).readlines()
    for number, line in enumerate(lines, 1):
        if len(line) > _MOST_DELIMITERS and max(map(line.count, delimiters)) > _MOST_DELIMITERS:
            raise _too_wide(f"{name}, line {number}")
    delimiter = max(delimiters, key=lambda candidate: _regularity(lines, candidate))
    if delimiter == "\t":
        return _tab_grid(text, name)
    grid = []
    for first, last, cells in _rows(lines, delimiter):
        _check_quotes(lines[first - 1 : last], delimiter, f"{name}, line {first}")
        grid.append((first, _within_width(cells, f"{name}, line {first}")))
    return grid


def published_grid(text: str) -> Grid:
    """QA-eval's tables as its own code reads them, with the quotes at the start of a cell dropped."""
    return [(first, cells) for first, _, cells in _rows(io.StringIO(text).readlines(), "\t")]


def _tab_grid(text: str, name: str) -> Grid:
    rows: Grid = []
    line, starts_row = 1, True
    for cell, end in _TAB_CELL.findall(text):
        if starts_row:
            rows.append((line, []))
        rows[-1][1].append(cell)
        starts_row = end != "\t"
        line += cell.count("\n") + starts_row
    quoting = has_quoting([cells for _, cells in rows if any(cells)])
    grid = []
    for line, cells in rows:
        # A quote that is never closed, or only in another cell, may or may not have been meant to join cells.
        if not quoting and any(cell.startswith('"') and ("\t" in cell or cell.count('"') == 1) for cell in cells):
            raise _unclosed(f"{name}, line {line}")
        # A spreadsheet's clipboard quotes only the cells that have several lines.
        cells = [unquoted(cell) if quoting or "\n" in cell else cell for cell in cells]
        if any(cell.strip() for cell in cells):
            grid.append((line, _within_width(cells, f"{name}, line {line}")))
    return grid


def has_quoting(rows: Sequence[Sequence[str]]) -> bool:
    """Whether a program put quotes around these tab-separated cells. In most such files a quote is just text.

    A program leaves no quote outside its own, and quotes either the cells that need it or all text.
    """
    quoted = [cell for cells in rows for cell in cells if _QUOTED.fullmatch(cell)]
    if not quoted or len(quoted) < sum('"' in cell for cells in rows for cell in cells):
        return False
    header, body = rows[0], [cell for cells in rows[1:] for cell in cells]
    return (
        any(re.search(r'["\t\n,;]', cell[1:-1]) for cell in quoted)
        or all('"' in cell for cell in header if cell)
        or all('"' in cell for cell in body or header if any(map(str.isalpha, cell)))
    )


def unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def _within_width(cells: list[str], where: str) -> list[str]:
    if len(cells) <= MAX_COLUMNS:
        return cells
    if "".join(cells[MAX_COLUMNS:]).strip():
        raise _too_wide(where)
    return cells[:MAX_COLUMNS]


def _too_wide(where: str) -> UserError:
    return UserError(f"{where} goes beyond the limit of {MAX_COLUMNS:,} columns. Delete those that are not needed.")


def _rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t")
    first = 1
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield first, reader.line_num, cells
        first = reader.line_num + 1


def _regularity(lines: list[str], delimiter: str) -> tuple[float, int]:
    widths = [len(cells) for *_, cells in islice(_rows(lines, delimiter), OPENING_ROWS)]
    split = Counter(width for width in widths if width > 1)
    return max(((count / len(widths), width) for width, count in split.items()), default=(0, 0))


def _check_quotes(lines: list[str], delimiter: str, where: str) -> None:
    # A space that was typed after a closing quote changes nothing.
    lines = [re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', line) if '" ' in line else line for line in lines]
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise _unclosed(where) from error


def _unclosed(where: str) -> UserError:
    return UserError(
        f'{where}: a cell opens with " and does not end with one. '
        'Put the whole cell in quotes, and write each quote inside it as "".'
    )


def workbook_grids(path: Path, notes: list[str]) -> dict[str, Grid]:
    """The visible sheets that hold anything, by name."""
    import openpyxl

    name = paths.shown(path)
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(entry.file_size for entry in archive.infolist()))
        content = path.read_bytes()
        with (
            warnings.catch_warnings(action="ignore"),  # of styles and extensions, which are not read
            closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as values,
            closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True)) as formulas,
        ):
            visible = (sheet for sheet in values.worksheets if sheet.sheet_state == "visible")
            grids = {sheet.title: _sheet_grid(sheet, formulas[sheet.title], name, notes) for sheet in visible}
    except UserError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise UserError(
            f"{name} cannot be read as a workbook ({error}). Save it as .xlsx, with no password."
        ) from error
    return {title: grid for title, grid in grids.items() if grid}


class _MergedDown:
    """A merged cell is saved as its first cell alone, though people read it beside each of its rows."""

    def __init__(self, sheet: Any) -> None:
        self.count = 0
        self._starting: dict[int, list[tuple[int, int]]] = defaultdict(list)  # row → its column, and its last row
        self._open: dict[int, tuple[int, str]] = {}  # column → last row, and the value
        from openpyxl.utils import column_index_from_string

        with sheet._get_source() as source:  # openpyxl offers the ranges only when it builds each of their cells
            for letters, first, last in _MERGED.findall(source.read()):
                self._starting[int(first)].append((column_index_from_string(letters.decode()) - 1, int(last)))

    def filled(self, number: int, cells: list[str]) -> list[str]:
        self._open = {column: span for column, span in self._open.items() if span[0] >= number}
        for column, (_, value) in self._open.items():
            cells += [""] * (column + 1 - len(cells))
            self.count += not cells[column]
            cells[column] = cells[column] or value
        for column, last in self._starting.get(number, ()):
            if column < len(cells) and cells[column]:
                self._open[column] = last, cells[column]
        return cells


def without_escapes(grid: Grid, name: str, notes: list[str]) -> Grid:
    """Excel writes a control character as _x000D_, and that stays in what other programs export from it."""
    if not (count := sum("_x00" in cell and bool(_ESCAPED.search(cell)) for _, cells in grid for cell in cells)):
        return grid
    notes.append(f"{name}: in {count} cells, Excel's escapes such as _x000D_ were read as line breaks or spaces.")

    def meant(escape: re.Match[str]) -> str:
        return "\n" if escape[0][2:6].upper() in ("000A", "000B", "000D") else " "

    return [(number, [_ESCAPED.sub(meant, cell) for cell in cells]) for number, cells in grid]


def _sheet_grid(values: Any, formulas: Any, name: str, notes: list[str]) -> Grid:
    grid, dates, merged = [], [], _MergedDown(values)
    seen, too_many = 0, f"{name}: sheet {values.title} has more than the limit of {MAX_CELLS:,} cells. Split it."
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # some programs state a wrong size, which would hide rows
    for number, (row, written) in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
        # Formatting alone makes a row as wide as the sheet, and such cells take time too.
        seen += len(row)
        require(seen <= MAX_CELLS, too_many)
        end = next((place for place in range(len(row), 0, -1) if written[place - 1].value is not None), 0)
        if end > MAX_COLUMNS:
            raise _too_wide(f"{name}, cell {values.title}!{written[end - 1].coordinate}")
        row, written = row[:end], written[:end]
        for cell, source in zip(row, written, strict=True):
            if cell.data_type == "e" or (source.data_type == "f" and cell.value is None and cell.data_type == "n"):
                problem = cell.value or "a formula that was never calculated"
                raise UserError(f"{name}, cell {values.title}!{source.coordinate} holds {problem}. Enter its value.")
        dates += [cell for cell in row if cell.data_type == "d" and cell.value is not None]
        cells = list(map(_cell_text, row))
        if any(cell.strip() for cell in cells):
            grid.append((number, merged.filled(number, cells)))
    if merged.count:
        notes.append(
            f"{name}: {merged.count} cells got the value of the merged cell above them. Unmerge it to stop that."
        )
    if dates:
        notes.append(
            f"{name}: {len(dates)} cells are dates or times, as {dates[0].coordinate}, read as {_cell_text(dates[0])}. "
            "Format a cell as text to keep what was typed."
        )
    width = max((len(cells) for _, cells in grid), default=0)
    require(width * len(grid) <= MAX_CELLS, too_many)
    return [(number, cells + [""] * (width - len(cells))) for number, cells in grid]


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        if plain := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format):  # 007, 2.50 and 15% stay so
            decimals, scaled = len(plain[2] or ""), value * (100 if plain[3] else 1)
            return f"{scaled:0{len(plain[1]) + decimals + bool(decimals)}.{decimals}f}{plain[3]}"
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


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
        # A line that breaks off is noticed only on the next, which is not the one to fix.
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
