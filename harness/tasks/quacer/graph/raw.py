"""Wikidata5m's raw files: tab-separated, without header or quoting."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from harness import paths
from harness.errors import UserError
from harness.tasks.quacer.graph.contents import Contents, Naming
from harness.tasks.quacer.graph.streams import opened

MAX_LINE_CHARACTERS = 2**22
ALIAS_ARCHIVE = "wikidata5m_alias.tar.gz"
NAMES = {
    "triples": "wikidata5m_all_triplet.txt",
    "texts": "wikidata5m_text.txt",
    "entities": "wikidata5m_entity.txt",
    "relations": "wikidata5m_relation.txt",
}


def find(folder: Path) -> dict[str, Path]:
    found = {}
    for role, name in NAMES.items():
        choices = [name, f"{name}.gz", *([ALIAS_ARCHIVE] if role in ("entities", "relations") else [])]
        if path := next((folder / choice for choice in choices if (folder / choice).is_file()), None):
            found[role] = path
    return found


def read(files: Mapping[str, Path], bar: "tqdm[Any]") -> Contents:
    return Contents(
        triples=triples(files, bar),
        entities=namings(files, "entities", bar),
        relations=namings(files, "relations", bar),
        texts=((id, " ".join(text)) for _, (id, *text) in _rows(files, "texts", bar)),
    )


def triples(files: Mapping[str, Path], bar: "tqdm[Any]") -> Iterator[list[str]]:
    for number, fields in _rows(files, "triples", bar):
        if len(fields) != 3 or "" in fields:
            raise UserError(
                f"{paths.shown(files['triples'])}, line {number}: expected a head, a relation and a tail "
                f"with tabs between them, and found {str(fields)[:100]}."
            )
        yield fields


def namings(files: Mapping[str, Path], role: str, bar: "tqdm[Any]") -> Iterator[Naming]:
    return (Naming(id, "", aliases) for _, (id, *aliases) in _rows(files, role, bar))


def _rows(files: Mapping[str, Path], role: str, bar: "tqdm[Any]") -> Iterator[tuple[int, list[str]]]:
    if role not in files:
        return
    with opened(files[role], bar, NAMES[role]) as text:
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS), ""), 1):
            if line.isspace():
                continue
            fields = [field.strip() for field in line.rstrip().split("\t")]
            if len(line) == MAX_LINE_CHARACTERS:
                problem = f"a line may have up to {MAX_LINE_CHARACTERS:,} characters"
            elif not fields[0] or (len(fields) == 1 and not fields[0].isalnum()):
                problem = f"expected an id and then a tab, and found {line[:60]!r}"
            else:
                yield number, fields
                continue
            raise UserError(f"{paths.shown(files[role])}, line {number}: {problem}.")
