"""From a glossary's entries to its senses, with each entry checked."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path

from harness.data.columns import BadCell
from harness.data.glossary.entries import UNKNOWN, Entry, first_terms
from harness.data.glossary.files import TERMS_FILE, GlossaryReader, glossary_file
from harness.data.glossary.roles import Roles
from harness.errors import PROBLEMS_SHOWN, require
from harness.records import Sense
from harness.report import warning

MAX_SENSES, MAX_TERM, MAX_MEANING = 100_000, 200, 5_000


def read_glossary(
    path: Path,
    columns: Mapping[str, str | None] | None = None,
    sheet: str | None = None,
    setting: str = "",
    language: str | None = None,
) -> list[Sense]:
    """The distinct senses, in the file's order. What was read, skipped or guessed is reported on stderr.

    `columns` names those for term, meaning, aliases, avoid, type or count, and `setting` is where a user can say so.
    `language` chooses among those of a file that has several.
    """
    mapped = {role: str(name) for role, name in (columns or {}).items() if name is not None}
    reader = GlossaryReader(glossary_file(path), Roles(mapped, setting), sheet, language)
    entries, name, notes = reader.entries(), reader.name, reader.notes
    require(entries, f"{name} holds no terms that can be read. Put them in a table with the columns term and meaning.")
    require(len(entries) <= MAX_SENSES, f"{name} has more than the limit of {MAX_SENSES:,} terms.")
    senses: dict[tuple[str, str], Sense] = {}
    problems = []
    for entry in entries:
        try:
            sense = _sense(entry)
            senses.setdefault((sense.term, sense.meaning), sense)
        except BadCell as problem:
            problems.append(f"{entry.where}: {problem}.")
    require(not problems, "\n".join([*problems[:PROBLEMS_SHOWN], f"Rows to fix or delete: {len(problems)}."]))
    if repeats := len(entries) - len(senses):
        notes.append(f"{name}: {repeats} rows repeat an earlier term and meaning, and were skipped.")
    if sum(len(entry.term) > 2 * len(entry.meaning) for entry in entries) > len(entries) / 2:
        notes.append(warning(f"in {name} most terms are far longer than their meanings. Are they swapped?"))
    if reader.path.name != TERMS_FILE:  # a build wrote that one
        notes.append(f"{name} has {first_terms(term for term, _ in senses)}")
    for note in dict.fromkeys(notes):
        print(note, file=sys.stderr)
    return list(senses.values())


def with_aliases(entry: Entry) -> str:
    """The term and its other names as `term | other`. Those beyond a term's greatest length are left out."""
    names = {entry.term.casefold(): entry.term}
    for alias in entry.aliases:
        if len(" | ".join([*names.values(), alias])) <= MAX_TERM:
            names.setdefault(alias.casefold(), alias)
    return " | ".join(names.values())


def _sense(entry: Entry) -> Sense:
    if entry.problem:
        raise BadCell(entry.problem)
    for role, text, longest in (("term", entry.term, MAX_TERM), ("meaning", entry.meaning, MAX_MEANING)):
        column = entry.columns.get(role, [role])[0]
        if not text:
            raise BadCell(f"'{column}' is empty")
        if len(text) > longest:
            raise BadCell(f"'{column}' is longer than the limit of {longest:,} characters")
    avoid = tuple(dict.fromkeys(entry.avoid))
    return Sense(with_aliases(entry), entry.meaning, entry.type, _count(entry.count), entry.with_abbreviation, avoid)


def _count(cell: str) -> int | None:
    if cell.lower() in UNKNOWN:
        return None
    if re.fullmatch(r"[0-9](\.[0-9]+)?[eE]\+?[01]?[0-9]", cell):  # as a spreadsheet saves a large number
        return round(float(cell))
    if not (whole := re.fullmatch(r"([0-9]{1,18}|[1-9][0-9]{0,2}(?:[,\s'][0-9]{3}){1,5})(?:\.00?)?", cell)):
        raise BadCell(f"the count must be a whole number such as 1200, or empty if unknown, not {cell[:40]!r}")
    return int(re.sub(r"\D", "", whole[1]))
