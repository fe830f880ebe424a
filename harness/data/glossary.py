"""Reading a glossary: lines of `term<TAB>meaning`, or any table with a column for each."""

import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from harness import paths
from harness.data.columns import BadCell, Columns, as_text
from harness.data.grids import OPENING_ROWS
from harness.data.tables import SUFFIXES, Record, Table, column_key, read_table, read_text
from harness.errors import UserError, require
from harness.records import Sense

TERMS_FILE = "new_terms.jsonl"
MAX_SENSES, MAX_TERM, MAX_MEANING = 100_000, 200, 5_000
PROBLEMS_SHOWN = 5
# The first of these names that a table has is taken.
_NAMES = {
    "term": ("term", "terms", "word", "phrase", "headword", "acronym", "abbreviation", "jargon", "expression", "name"),
    "meaning": ("meaning", "meanings", "definition", "definitions", "description", "explanation", "gloss", "expansion"),
    "type": ("type", "category"),
}
_TAB = r"\s*\t\s*"
_SPACES = r"\s{2,}"
_MARKS = (r":\s+", r"\s+[-–—]\s+", r"\s+=\s+", "：")  # each counts only if every line has it
_UNKNOWN = ("", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "?", "-")


def glossary_file(path: Path) -> Path:
    """A benchmark's folder stands for its list of terms."""
    return path / TERMS_FILE if (path / TERMS_FILE).is_file() else path


def read_glossary(
    path: Path, columns: Mapping[str, str | None] | None = None, sheet: str | None = None, setting: str = ""
) -> list[Sense]:
    """The distinct senses, in the file's order. What was skipped or guessed is told on stderr.

    `columns` names those for term, meaning, type or count, and `setting` is where a user can say so.
    """
    mapped = {role: str(name) for role, name in (columns or {}).items() if name is not None}
    names = {role: (mapped[role],) if role in mapped else usual for role, usual in _NAMES.items()}
    table = _table(glossary_file(path), names, sheet)
    require(table.records, f"{table.name} holds no terms.")
    require(len(table.records) <= MAX_SENSES, f"{table.name} has more than the limit of {MAX_SENSES:,} terms.")
    found = _columns(table, mapped, setting)
    senses: dict[tuple[str, str], Sense] = {}
    problems = []
    for record in table.records:
        try:
            sense = _sense(record.fields, found)
            senses.setdefault((sense.term, sense.meaning), sense)
        except BadCell as problem:
            problems.append(f"{table.where(record)}: {problem}.")
    require(not problems, "\n".join([*problems[:PROBLEMS_SHOWN], f"Rows to mend or delete: {len(problems)}."]))
    if repeats := len(table.records) - len(senses):
        table.notes.append(f"{table.name}: {repeats} rows repeat an earlier term and meaning, and were skipped.")
    if sum(len(term) > 2 * len(meaning) for term, meaning in senses) > len(senses) / 2:
        table.notes.append(f"Warning: in {table.name} most terms are far longer than their meanings. Are they swapped?")
    for note in table.notes:
        print(note, file=sys.stderr)
    return list(senses.values())


def _table(path: Path, names: Mapping[str, tuple[str, ...]], sheet: str | None) -> Table:
    if path.suffix.lower() in (".txt", ".tsv") or path.suffix.lower() not in (*SUFFIXES, ".xls", ".ods", ".numbers"):
        table = Table(paths.shown(path))
        text = read_text(path, table.notes)
        lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        headed = any(_is_header(re.split(r"[,;\t|]", line), names) for _, line in lines[:OPENING_ROWS])
        if not headed and not re.match(r"\s*(\[\s*)?\{", text):
            table.records = [record for record in _pairs(table, lines) if not _is_header(record.fields.values(), names)]
            if path.suffix.lower() == ".tsv" and table.records:
                table.notes.append(f"{table.name} has no header that names term and meaning, so every line is a term.")
            return table
    return read_table(path, [*names["term"], *names["meaning"]], sheet)


def _is_header(cells: Any, names: Mapping[str, tuple[str, ...]]) -> bool:
    keys = set(map(column_key, cells))
    return all(keys.intersection(map(column_key, names[role])) for role in ("term", "meaning"))


def _pairs(table: Table, lines: list[tuple[int, str]]) -> Iterator[Record]:
    """Quotes mean nothing here, as in the published lists, unless a spreadsheet put them around a whole cell."""
    common = (gap for gap in (_SPACES, *_MARKS) if all("\t" in line or re.search(gap, line) for _, line in lines))
    gap = _SPACES if any("\t" in line for _, line in lines) else next(common, _SPACES)
    for number, line in lines:
        cells = re.split(_TAB, line) if "\t" in line else re.split(gap, line, maxsplit=1)
        require(
            len(cells) == 2,
            f"{table.name}, line {number}: expected a term, then a tab or at least two spaces, then its meaning, "
            f"not {line[:60]!r}.\nMend the line, or give the file a header that names the columns term and meaning.",
        )
        plain = (cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*+"', cell) else cell for cell in cells)
        yield Record(number, dict(zip(("term", "meaning"), plain, strict=True)))


def _columns(table: Table, mapped: Mapping[str, str], setting: str) -> dict[str, str]:
    columns = Columns(table, mapped)
    found = {role: columns.named(name, f"{setting}.{role}") for role, name in mapped.items()}
    for role, names in _NAMES.items():
        free = [column for column in table.columns if column not in found.values()]
        fitting = [column for name in names for column in free if column_key(column) == name]
        if role in found:
            continue
        if fitting:
            found[role] = fitting[0]
            if role != "type" and column_key(fitting[0]) != role and len(fitting) > 1:
                table.notes.append(f"{table.name}: the {role} was read from '{fitting[0]}', not from '{fitting[1]}'.")
        elif role != "type":
            mend = f", or name yours with {setting}.{role}=NAME" if setting else ""
            raise UserError(
                f"{table.name} has no column named {role}. {columns.listing()}\n"
                f"Give it a header with the columns term and meaning{mend}."
            )
    return found


def _sense(row: Mapping[str, Any], columns: Mapping[str, str]) -> Sense:
    cells = {role: as_text(row.get(column), column).strip() for role, column in columns.items()}
    for role, longest in (("term", MAX_TERM), ("meaning", MAX_MEANING)):
        if not cells[role]:
            raise BadCell(f"'{columns[role]}' is empty")
        if len(cells[role]) > longest:
            raise BadCell(f"'{columns[role]}' is longer than the limit of {longest:,} characters")
    return Sense(cells["term"], cells["meaning"], cells.get("type", ""), _count(cells.get("count", "")))


def _count(cell: str) -> int | None:
    if cell.lower() in _UNKNOWN:
        return None
    if re.fullmatch(r"[0-9](\.[0-9]+)?[eE]\+?[01]?[0-9]", cell):  # as a spreadsheet saves a large number
        return round(float(cell))
    if not (whole := re.fullmatch(r"([0-9]{1,18}|[1-9][0-9]{0,2}(?:[,\s'][0-9]{3}){1,5})(?:\.00?)?", cell)):
        raise BadCell(f"the count must be a whole number such as 1200, or empty if unknown, not {cell[:40]!r}")
    return int(re.sub(r"\D", "", whole[1]))
