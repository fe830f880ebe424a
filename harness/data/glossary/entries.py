"""The one form in which every reader hands on a glossary's entries, and how a table's row becomes one."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.data.columns import BadCell, as_list, as_text
from harness.data.glossary.roles import Found, Roles
from harness.data.pages import page_of
from harness.data.spreadsheet import unguarded
from harness.data.tables import Record, Table
from harness.data.terms import without_qualifier

UNKNOWN = ("", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "?", "-")
_NO_NAME = (*UNKNOWN, "--", "–", "—", "n.a.", "tbd")
_FLAGS = ("true", "false", "yes", "no", "y", "n", "x")  # a column named "deprecated" may mark rows instead
_WRAPPED = re.compile(r"(\*\*|`)([^*`]+?):?\1")
_RICH_TEXT = re.compile(r"(?is)<(p|div|ul|ol)[\s>].*</(p|div|ul|ol)>")
_TERMS_SHOWN = 5


@dataclass
class Entry:
    file: str
    line: int
    term: str
    meaning: str
    aliases: list[str] = field(default_factory=list)
    avoid: list[str] = field(default_factory=list)
    type: str = ""
    count: str = ""
    with_abbreviation: str = ""
    problem: str = ""  # why its row could not be read
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # what its table calls each role
    unit: str = "line"  # what its number counts

    @property
    def where(self) -> str:
        return f"{self.file}, {self.unit} {self.line}"


def first_terms(terms: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(terms))
    more = ", …" * (len(distinct) > _TERMS_SHOWN)
    shown = ", ".join(repr(term[:40]) for term in distinct[:_TERMS_SHOWN])
    return f"{len(distinct):,} term{'s' * (len(distinct) != 1)}" + f": {shown}{more}" * bool(distinct)


def entries_of(table: Table, roles: Roles, found: Found | None = None) -> list[Entry]:
    if not table.records:
        return []
    found, entries = found or roles.find(table), []
    for record in table.records:
        try:
            entries.append(_entry(table, record, found))
        except BadCell as problem:
            entries.append(Entry(table.name, record.line, "", "", problem=str(problem), unit=table.unit))
    return entries


def names_in(value: Any, column: str = "") -> list[str]:
    """The names in a list, or in a cell that parts them by commas, semicolons or bars."""
    listed = as_list(value)
    names = re.split(r"[,;|\n，；、]", unguarded(as_text(value, column))) if listed is None else listed
    texts = (as_text(name, column).strip() for name in names)
    return [name for name in texts if any(map(str.isalpha, name)) and name.lower() not in (*_NO_NAME, *_FLAGS)]


def _entry(table: Table, record: Record, found: Found) -> Entry:
    row = record.fields

    def cell(role: str) -> str:
        return "".join(unguarded(as_text(row.get(column), column).strip()) for column in found.get(role, ()))

    def names(role: str) -> list[str]:
        return [name for column in found.get(role, ()) for name in names_in(row.get(column), column)]

    term, long = _unwrapped(cell("shown") or cell("term")), _unwrapped(cell("long form"))
    # "N/A" marks a term that has no acronym, unless it is the acronym.
    if long and term.lower() in _NO_NAME and re.findall(r"\w", term.lower()) != re.findall(r"\b\w", long.lower()):
        term = ""
    term, *aliases = [*filter(None, [term, long * (long.lower() not in _NO_NAME)])] or [""]
    meaning = cell("meaning")
    if _RICH_TEXT.fullmatch(meaning):  # as a catalog's editor saves it
        meaning = " ".join(block.text for block in page_of(meaning, "rendered", table.where(record)).blocks)
    full = str(row.get("with_abbreviation") or "")
    full = full if without_qualifier(full) == term else ""  # the term may have been edited since the build
    further = aliases + names("aliases"), names("avoid"), cell("type"), cell("count"), full
    return Entry(table.name, record.line, term, meaning, *further, columns=found, unit=table.unit)


def _unwrapped(term: str) -> str:
    return (wrapped[2] if (wrapped := _WRAPPED.fullmatch(term)) else term).replace("\u00a0", " ")
