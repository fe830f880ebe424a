"""From a glossary's file to its senses: choosing the reader, finding the columns, and checking each row."""

import re
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from harness import paths
from harness.data.columns import BadCell, Columns, as_list, as_text
from harness.data.glossary.lines import entry, read_lines
from harness.data.glossary.markdown import looks_like_markdown, read_markdown
from harness.data.glossary.yaml_file import YamlReader
from harness.data.grids import OPENING_ROWS
from harness.data.spreadsheet import unguarded
from harness.data.tables import SUFFIXES, Record, Table, column_key, read_table, read_text
from harness.data.terms import without_qualifier
from harness.errors import PROBLEMS_SHOWN, UserError, require
from harness.records import Sense
from harness.report import warning

TERMS_FILE = "new_terms.jsonl"
MAX_SENSES, MAX_TERM, MAX_MEANING = 100_000, 200, 5_000
MAX_TEXT = 32 * 2**20  # characters of a glossary that is no table
_SHORT_FORMS = ("acronym", "abbreviation", "abbr", "initialism", "shortform")
_LONG_FORMS = ("expansion", "longform", "fullform", "fullname", "standsfor", "spelledout")
# The first of these names that a table has is taken.
_NAMES = {
    "term": ("term", "terms", "word", "phrase", "headword", *_SHORT_FORMS, "jargon", "expression", "name"),
    "meaning": (
        "meaning",
        "meanings",
        "definition",
        "definitions",
        "description",
        "explanation",
        "gloss",
        "def",
        *_LONG_FORMS,
    ),
    "type": ("type", "category"),
    "avoid": (
        *("avoid", "donotuse", "dontuse", "forbidden", "deprecated", "formername", "formernames", "formerly"),
        *("forbiddenterms", "deprecatedterms", "deprecatednames", "termstoavoid", "oldname", "oldnames"),
    ),
}
_NEEDED = ("term", "meaning")
_FLAGS = ("true", "false", "yes", "no", "y", "n", "x")  # a column named "deprecated" may mark rows instead
_WRAPPED = re.compile(r"(\*\*|`)([^*`]+?):?\1")
_UNKNOWN = ("", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "?", "-")


def glossary_file(path: Path) -> Path:
    """A benchmark's folder stands for its list of terms."""
    return path / TERMS_FILE if (path / TERMS_FILE).is_file() else path


def read_glossary(
    path: Path,
    columns: Mapping[str, str | None] | None = None,
    sheet: str | None = None,
    setting: str = "",
    language: str | None = None,
) -> list[Sense]:
    """The distinct senses, in the file's order. What was skipped or guessed is reported on stderr.

    `columns` names those for term, meaning, type, count or avoid, and `setting` is where a user can say so.
    `language` chooses among those of a file that has several.
    """
    mapped = {role: str(name) for role, name in (columns or {}).items() if name is not None}
    names = {role: (mapped[role],) if role in mapped else usual for role, usual in _NAMES.items()}
    table = _table(glossary_file(path), names, sheet, language)
    require(table.records, f"{table.name} holds no terms.")
    require(len(table.records) <= MAX_SENSES, f"{table.name} has more than the limit of {MAX_SENSES:,} terms.")
    found = _columns(table, mapped, setting)
    if "status" in table.columns:  # a draft, as recipe=mine writes one
        _skip_undefined(table, found["meaning"])
    senses: dict[tuple[str, str], Sense] = {}
    problems = []
    for record in table.records:
        try:
            sense = _sense(record.fields, found)
            senses.setdefault((sense.term, sense.meaning), sense)
        except BadCell as problem:
            problems.append(f"{table.where(record)}: {problem}.")
    require(not problems, "\n".join([*problems[:PROBLEMS_SHOWN], f"Rows to fix or delete: {len(problems)}."]))
    if repeats := len(table.records) - len(senses):
        table.notes.append(f"{table.name}: {repeats} rows repeat an earlier term and meaning, and were skipped.")
    if sum(len(term) > 2 * len(meaning) for term, meaning in senses) > len(senses) / 2:
        table.notes.append(warning(f"in {table.name} most terms are far longer than their meanings. Are they swapped?"))
    for note in table.notes:
        print(note, file=sys.stderr)
    return list(senses.values())


def _skip_undefined(table: Table, column: str) -> None:
    defined = [record for record in table.records if str(record.fields.get(column) or "").strip()]
    require(defined, f"{table.name}: no term has a meaning yet. Fill in the column '{column}'.")
    if skipped := len(table.records) - len(defined):
        table.notes.append(f"{table.name}: rows that have no meaning yet were skipped: {skipped:,}.")
    table.records = defined


def _table(path: Path, names: Mapping[str, tuple[str, ...]], sheet: str | None, language: str | None) -> Table:
    suffix, table = path.suffix.lower(), Table(paths.shown(path))
    if suffix in (*SUFFIXES, ".xls", ".ods", ".numbers") and suffix not in (".txt", ".tsv"):
        return _unpacked(read_table(path, [*names["term"], *names["meaning"]], sheet), names)
    text = read_text(path, table.notes)
    require(len(text) <= MAX_TEXT, f"{table.name} has more than the limit of {MAX_TEXT:,} characters. Save it as CSV.")
    if suffix in (".yaml", ".yml"):
        terms, meanings = (set(map(column_key, names[role])) for role in ("term", "meaning"))
        table.records = YamlReader(table, terms, meanings, language).read(text)
    elif looks_like_markdown(text) or (
        suffix in (".md", ".markdown") and re.search(r"(?m)^(?:[-*+:]|\d+[.)]) |^#", text)
    ):
        table.records = read_markdown(table, text, partial(_table_entries, table, names))
    if table.records or suffix in (".yaml", ".yml"):
        return table
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    headed = any(_is_header(re.split(r"[,;\t|]", line), names) for _, line in lines[:OPENING_ROWS])
    if headed or re.match(r"\s*(\[\s*)?\{", text):
        return read_table(path, [*names["term"], *names["meaning"]], sheet)
    table.records = [record for record in read_lines(table, lines) if not _is_header(record.fields.values(), names)]
    if suffix == ".tsv" and table.records:
        table.notes.append(f"{table.name} has no header that names term and meaning, so every line is a term.")
    return table


def _unpacked(table: Table, names: Mapping[str, tuple[str, ...]]) -> Table:
    """A JSON file may be one object from terms to meanings."""
    if len(table.records) != 1 or not table.name.lower().endswith(".json") or _is_header(table.columns, names):
        return table
    line, fields = table.records[0]
    return Table(table.name, [entry(line, *pair) for pair in fields.items()], notes=table.notes)


def _table_entries(document: Table, names: Mapping[str, tuple[str, ...]], rows: list[Record]) -> list[Record]:
    """One table of a document. Two columns are a term and its meaning, whatever they are called."""
    table = Table(document.name, rows, notes=document.notes)
    mapped = {role: given[0] for role, given in names.items() if given != _NAMES[role]}
    try:
        found = _columns(table, mapped, "")
    except UserError:
        if not rows or len(table.columns) != 2:
            document.notes += [
                f"{table.where(row)}: a table with no columns term and meaning was skipped." for row in rows[:1]
            ]
            return []
        document.notes.append(f"{table.where(rows[0])}: '{table.columns[0]}' was read as the term.")
        found = dict(zip(("term", "meaning"), table.columns, strict=True))
    return [
        Record(line, {mapped.get(role, role): cell for role, cell in _cells(row, found).items()}) for line, row in rows
    ]


def _is_header(cells: Any, names: Mapping[str, tuple[str, ...]]) -> bool:
    keys = set(map(column_key, cells))
    return all(keys.intersection(map(column_key, names[role])) for role in ("term", "meaning"))


def _columns(table: Table, mapped: Mapping[str, str], setting: str) -> dict[str, str]:
    columns = Columns(table, mapped)
    found = {role: columns.named(name, f"{setting}.{role}") for role, name in mapped.items()}
    found |= {} if "term" in found else _two_forms(table, found, setting)
    for role, names in _NAMES.items():
        free = [column for column in table.columns if column not in found.values()]
        fitting = [column for name in names for column in free if column_key(column) == name]
        if role in found:
            continue
        if fitting:
            found[role] = fitting[0]
            if role in _NEEDED and column_key(fitting[0]) != role and len(fitting) > 1:
                table.notes.append(f"{table.name}: the {role} was read from '{fitting[0]}', not from '{fitting[1]}'.")
        elif role in _NEEDED:
            advice = f", or name yours with {setting}.{role}=NAME" if setting else ""
            raise UserError(
                f"{table.name} has no column named {role}. {columns.listing()}\n"
                f"Give it a header with the columns term and meaning{advice}."
            )
    return found


def _two_forms(table: Table, found: Mapping[str, str], setting: str) -> dict[str, str]:
    """Beside an acronym, the long form is the term's other spelling. If no column is left, it is the meaning."""

    def first(names: tuple[str, ...], taken: list[str | None]) -> str | None:
        fitting = (column for name in names for column in table.columns if column_key(column) == name)
        return next((column for column in fitting if column not in [*found.values(), *taken]), None)

    short = first(_SHORT_FORMS, [])
    long = first((*_NAMES["term"], *_LONG_FORMS), [short])
    if not (short and long):
        return {}
    if "meaning" not in found and not first(_NAMES["meaning"], [long]):
        return {"term": short, "meaning": long}
    advice = f" To read only one, name it with {setting}.term=NAME." * bool(setting)
    table.notes.append(f"{table.name}: '{short}' and '{long}' were read as two spellings of each term.{advice}")
    return {"term": short, "long form": long}


def _cells(row: Mapping[str, Any], columns: Mapping[str, str]) -> dict[str, str]:
    cells = {role: _cell(row.get(column), column, role) for role, column in columns.items()}
    forms = (
        _WRAPPED.sub(r"\2", form) if _WRAPPED.fullmatch(form) else form
        for form in (cells["term"], cells.pop("long form", ""))
    )
    return cells | {"term": " | ".join(dict.fromkeys(filter(None, forms))).replace("\u00a0", " ")}


def _cell(value: Any, column: str, role: str) -> str:
    if role == "avoid" and (listed := as_list(value)) is not None:
        return "; ".join(as_text(name, column) for name in listed)
    return unguarded(as_text(value, column).strip())


def _names(cell: str) -> tuple[str, ...]:
    names = (name.strip() for name in re.split(r"[,;\n，；、]", "" if cell.lower() in _UNKNOWN else cell))
    return tuple(dict.fromkeys(name for name in names if any(map(str.isalpha, name)) and name.lower() not in _FLAGS))


def _sense(row: Mapping[str, Any], columns: Mapping[str, str]) -> Sense:
    cells = _cells(row, columns)
    for role, longest in (("term", MAX_TERM), ("meaning", MAX_MEANING)):
        if not cells[role]:
            raise BadCell(f"'{columns[role]}' is empty")
        if len(cells[role]) > longest:
            raise BadCell(f"'{columns[role]}' is longer than the limit of {longest:,} characters")
    full = str(row.get("with_abbreviation") or "")
    full = full if without_qualifier(full) == cells["term"] else ""  # the term may have been edited since the build
    count, avoid = _count(cells.get("count", "")), _names(cells.get("avoid", ""))
    return Sense(cells["term"], cells["meaning"], cells.get("type", ""), count, full, avoid)


def _count(cell: str) -> int | None:
    if cell.lower() in _UNKNOWN:
        return None
    if re.fullmatch(r"[0-9](\.[0-9]+)?[eE]\+?[01]?[0-9]", cell):  # as a spreadsheet saves a large number
        return round(float(cell))
    if not (whole := re.fullmatch(r"([0-9]{1,18}|[1-9][0-9]{0,2}(?:[,\s'][0-9]{3}){1,5})(?:\.00?)?", cell)):
        raise BadCell(f"the count must be a whole number such as 1200, or empty if unknown, not {cell[:40]!r}")
    return int(re.sub(r"\D", "", whole[1]))
