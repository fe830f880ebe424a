"""Choosing the reader for a glossary's file or folder."""

import re
from collections.abc import Container
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import paths
from harness.data.glossary.entries import Entry, entries_of
from harness.data.glossary.lines import read_lines
from harness.data.glossary.nested import json_node, yaml_nodes
from harness.data.glossary.readings import LAYOUTS, read_pages
from harness.data.glossary.roles import Roles
from harness.data.glossary.trees import KEYS, TreeReader
from harness.data.grids import OPENING_ROWS
from harness.data.pages import MARKDOWN, PAGES, page_of, read_page
from harness.data.tables import SUFFIXES, Table, read_table
from harness.data.text import check_file, read_text, visible_files
from harness.errors import UserError, require
from harness.serial import digest, file_sha256

TERMS_FILE = "new_terms.jsonl"
MAX_BYTES = 32 * 2**20  # of a glossary that is no table
_NOT_READ = {
    **dict.fromkeys((".tex", ".bib"), ("LaTeX", "Copy its terms and meanings into a table")),
    **dict.fromkeys(
        (".ttl", ".rdf", ".owl", ".nt", ".n3", ".jsonld"),
        ("RDF, such as SKOS", "Export prefLabel, definition and altLabel as term, meaning and aliases"),
    ),
    **dict.fromkeys((".tbx", ".xml"), ("XML, such as TBX", "Export its terms and meanings as a table")),
    **dict.fromkeys(
        (".pdf", ".doc", ".odt", ".rtf"), ("a laid-out document", "Copy its terms and meanings into a table")
    ),
}
_NO_TERMS_PAGE = re.compile(r"(?i)_.*|index|readme|contributing|license|changelog|template")
_MARKDOWN = re.compile(r"(?m)^(?:#{1,6} \S|[|: ]*-+[: ]*\|[-|: ]*$|(?:[-*+] )?\*\*\S|\*\[[^\]\n]+\]:)")


def glossary_file(path: Path) -> Path:
    """A benchmark's folder stands for its list of terms."""
    return path / TERMS_FILE if (path / TERMS_FILE).is_file() else path


def glossary_sha256(path: Path) -> str:
    """The hash of a glossary's file, or of the pages in its folder."""
    if not (path := glossary_file(path)).is_dir():
        return file_sha256(path)
    return digest({page.relative_to(path).as_posix(): file_sha256(page) for page in _pages_in(path)}, length=64)


def _pages_in(folder: Path) -> list[Path]:
    """A page named `index` in a folder of its own is a term's, as Hugo has them."""
    return [
        path
        for path in visible_files(folder)
        if path.suffix.lower() in PAGES
        and (not _NO_TERMS_PAGE.fullmatch(path.stem) or (path.stem == "index" and path.parent != folder))
    ]


@dataclass
class GlossaryReader:
    path: Path
    roles: Roles
    sheet: str | None
    language: str | None
    notes: list[str] = field(default_factory=list)  # what was skipped or guessed

    @property
    def name(self) -> str:
        return paths.shown(self.path)

    def entries(self) -> list[Entry]:
        suffix = self.path.suffix.lower()
        if self.path.is_dir():
            return self._folder()
        check_file(self.path)
        if suffix in _NOT_READ:
            raise UserError(
                "{} is {}, which is not read. {}, and save that as CSV.".format(self.name, *_NOT_READ[suffix])
            )
        if suffix in (*SUFFIXES, ".xls", ".ods", ".numbers") and suffix not in (".txt", ".tsv"):
            return self._table()
        self._check_size([self.path])
        if suffix in (".yaml", ".yml"):
            roles, keys = self._choice(KEYS)
            table = Table(self.name, notes=self.notes)
            nodes = yaml_nodes(read_text(self.path, self.notes), self.name)
            table.records = TreeReader(table, roles, keys, self.language).read(nodes)
            return self._rows(table, roles)
        if (suffix in PAGES and suffix not in MARKDOWN) or self.path.name.endswith(".rst.txt"):
            return read_pages(self.name, [read_page(self.path, self.notes)], *self._choice(LAYOUTS), self.notes)
        return self._text(read_text(self.path, self.notes), suffix)

    def _folder(self) -> list[Entry]:
        files = _pages_in(self.path)
        require(files, f"{self.name} holds no glossary: no {TERMS_FILE}, and no pages ({', '.join(PAGES)}).")
        self._check_size(files)
        pages = [read_page(file, self.notes) for file in files]
        entries = read_pages(self.name, pages, *self._choice(LAYOUTS), self.notes)
        read = {entry.file for entry in entries}
        if unread := [name for name in map(paths.shown, visible_files(self.path)) if name not in read]:
            self.notes.append(
                f"{self.name}: files that gave no term: {len(unread):,}, such as {', '.join(unread[:3])}."
            )
        return entries

    def _table(self) -> list[Entry]:
        table = read_table(self.path, [*self.roles.names("term"), *self.roles.names("meaning")], self.sheet)
        self.notes += table.notes
        table.notes = self.notes
        if self.path.suffix.lower() != ".json":
            return self._rows(table, self.roles)
        roles, keys = self._choice(KEYS)
        reader = TreeReader(table, roles, keys, self.language)
        nodes = [json_node(record.fields, record.line) for record in table.records]
        if any(map(reader.holds_records, nodes)) or (len(nodes) == 1 and not roles.are_in(table.columns)):
            table = replace(table, records=reader.read(nodes))
        return self._rows(table, roles)

    def _text(self, text: str, suffix: str) -> list[Entry]:
        """Text may be Markdown, a table or lines, whatever its name."""
        is_marked_up = suffix in MARKDOWN and re.search(r"(?m)^(?:[-*+:]|\d+[.)]) |^(?:#|```|:::|<|---$|===)", text)
        if is_marked_up or (_MARKDOWN.search(text) and (suffix in MARKDOWN or "\t" not in text)):
            entries = read_pages(self.name, [page_of(text, ".md", self.name)], *self._choice(LAYOUTS), self.notes)
            if entries or suffix in MARKDOWN:
                return entries
        lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        headed = any(self.roles.are_in(re.split(r"[,;\t|]", line)) for _, line in lines[:OPENING_ROWS])
        if headed or re.match(r"\s*(\[\s*)?\{", text):
            return self._table()
        table = Table(self.name, notes=self.notes)
        table.records = [record for record in read_lines(table, lines) if not self.roles.are_in(record.fields.values())]
        if suffix == ".tsv" and table.records:
            self.notes.append(f"{self.name} has no header that names term and meaning, so every line is a term.")
        return self._rows(table, self.roles)

    def _rows(self, table: Table, roles: Roles) -> list[Entry]:
        entries = entries_of(table, roles)
        if "status" not in table.columns:
            return entries
        defined = [entry for entry in entries if entry.meaning or entry.problem]  # of a draft, as recipe=mine writes
        column = entries[0].columns.get("meaning", ["meaning"])[0]
        require(defined, f"{self.name}: no term has a meaning yet. Fill in the column '{column}'.")
        if skipped := len(entries) - len(defined):
            self.notes.append(f"{self.name}: rows that have no meaning yet were skipped: {skipped:,}.")
        return defined

    def _choice(self, values: Container[str | None]) -> tuple[Roles, str | None]:
        """Where a file has no columns, the setting for the term's column says where the terms stand."""
        if (value := self.roles.mapped.get("term")) not in values:
            return self.roles, None
        return Roles(
            {role: name for role, name in self.roles.mapped.items() if role != "term"}, self.roles.setting
        ), value

    def _check_size(self, files: list[Path]) -> None:
        require(
            sum(file.stat().st_size for file in files) <= MAX_BYTES,
            f"{self.name} holds more than the limit of {MAX_BYTES // 2**20} MiB. Save it as CSV.",
        )
