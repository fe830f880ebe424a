"""Telling which of the three formats a folder holds, and reading a user's own tables of triples and texts."""

import sys
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tqdm import tqdm

from harness import paths
from harness.data.tables import SUFFIXES, column_key, read_table
from harness.errors import UserError, require
from harness.serial import digest, file_sha256, utf8
from harness.tasks.quacer.graph import processed, raw
from harness.tasks.quacer.graph.raw import Contents, Naming
from harness.tasks.quacer.text import one_line

# Each table's columns, by the names that each may have.
_COLUMNS = {
    "triples": (("head", "subject"), ("relation", "predicate"), ("tail", "object")),
    "texts": (("entity", "id", "name"), ("text", "description")),
    "entities": (("entity", "id"), ("name", "label"), ("aliases", "alias")),
    "relations": (("relation", "id"), ("name", "label"), ("aliases", "alias")),
}

_MISSING_EDGES = (
    "Processed files keep one relation for each pair of entities, and only edges with evidence, so a second answer "
    f"can go unseen. Put {raw.NAMES['triples']} beside them to test uniqueness on all triples."
)


def _find_tables(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        role = path.stem.lower()
        if role in _COLUMNS and path.suffix.lower() in SUFFIXES:
            if role in found:
                raise UserError(f"{paths.shown(folder)} holds both {found[role].name} and {path.name}. Keep one.")
            found[role] = path
    return found


def _read_tables(files: Mapping[str, Path], bar: "tqdm[Any]") -> Contents:
    def rows(role: str, required: int, filled: int) -> Iterator[list[str]]:
        if role in files:
            yield from _rows(files[role], _COLUMNS[role], required, filled)
            bar.update(files[role].stat().st_size)

    def namings(role: str, used: set[str]) -> list[Naming]:
        """Where no name is given, the id is the name."""
        given = [Naming(id, name, aliases.split("|")) for id, name, aliases in rows(role, required=1, filled=1)]
        _check_overlap(files.get(role), {naming.id for naming in given}, used)
        unnamed = sorted(used - {naming.id for naming in given if naming.name})
        if role == "entities":
            _check_spelling(files["triples"], unnamed)
        return given + [Naming(id, id, ()) for id in unnamed]

    triples = [[one_line(cell) for cell in row] for row in rows("triples", required=3, filled=3)]
    entities = {id for head, _, tail in triples for id in (head, tail)}
    texts = [(id, text) for id, text in rows("texts", required=2, filled=1)]
    _check_overlap(files.get("texts"), {id for id, _ in texts}, entities)
    return Contents(
        triples=triples,
        entities=namings("entities", entities),
        relations=namings("relations", {relation for _, relation, _ in triples}),
        texts=texts,
    )


def _rows(path: Path, wanted: Sequence[Sequence[str]], required: int, filled: int) -> Iterator[list[str]]:
    """The first `required` of the wanted columns must be there, and the first `filled` must have no empty cell."""
    table = read_table(path, [name for names in wanted for name in names])
    for note in table.notes:
        tqdm.write(note, file=sys.stderr)
    require(table.records, f"{table.name} holds no rows.")
    present = {column_key(column): column for column in table.columns}
    columns = [next((present[name] for name in names if name in present), "") for names in wanted]
    for column, names in zip(columns[:required], wanted, strict=False):
        require(
            column,
            f"{table.name} needs a column named {' or '.join(names)}. Its header has: {', '.join(table.columns)}.",
        )
    for record in table.records:
        cells = []
        for position, column in enumerate(columns):
            value = record.fields.get(column)
            if isinstance(value, list) and "aliases" in wanted[position]:
                value = "|".join(map(str, value))
            if isinstance(value, list | dict):
                raise UserError(f"{table.where(record)}: {column} should be text. Give each value a row of its own.")
            cells.append("" if value is None else utf8(str(value)).decode().strip())
            if position < filled and not cells[-1]:
                raise UserError(f"{table.where(record)}: {column} is empty. Fill it in, or delete the row.")
        yield [one_line(cells[0]), *cells[1:]]


def _check_spelling(path: Path, names: Sequence[str]) -> None:
    """An entity spelled in two ways would be two, and each would hide the other's answers."""
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)) != name:
            raise UserError(
                f"{paths.shown(path)} has both {other!r} and {name!r}. If they are one entity, spell it one way. "
                "If they are two, give each a name in a table named entities (id, name)."
            )


def _check_overlap(path: Path | None, ids: set[str], in_triples: set[str]) -> None:
    if path and in_triples.isdisjoint(ids):
        raise UserError(
            f"{paths.shown(path)} describes nothing that is in the triples: it has ids such as {min(ids)!r}, "
            f"and they have {min(in_triples)!r}. Spell them alike in both."
        )


@dataclass(frozen=True)
class Source:
    folder: Path
    format: str
    files: Mapping[str, Path]  # by what each holds
    read: Callable[[Mapping[str, Path], "tqdm[Any]"], Contents]
    caveats: tuple[str, ...] = ()

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {path.name: file_sha256(path) for path in sorted(set(self.files.values()))}

    @cached_property
    def sha256(self) -> str:
        return digest(self.format, {role: self.hashes[path.name] for role, path in self.files.items()}, length=64)


def source_in(folder: Path) -> Source:
    name = paths.shown(folder)
    require(folder.exists(), f"data={name}: there is no such folder. Try data=sample.")
    require(folder.is_dir(), f"data={name} is a file. A graph is several files: name their folder.")
    raw_files, json_files, table_files = raw.find(folder), processed.find(folder), _find_tables(folder)
    if len(raw_files) == len(raw.NAMES):
        return Source(folder, "raw", raw_files, raw.read)
    if "edges" in json_files:
        require("names" in json_files, f"{name} lacks the name map, wikidata_name_id.json.")
        require(
            len(json_files) > 2,
            f"{name} has no texts. Add wikidata_sentencized.json or wikidata_text_edge.json.",
        )
        beside = {role: path for role, path in raw_files.items() if role != "texts"}
        return Source(
            folder, "processed", json_files | beside, processed.read, () if "triples" in beside else (_MISSING_EDGES,)
        )
    if "triples" in table_files:
        return Source(folder, "tables", table_files, _read_tables)
    if raw_files:
        missing = ", ".join(file for role, file in raw.NAMES.items() if role not in raw_files)
        raise UserError(f"{name} holds only a part of Wikidata5m. It lacks {missing} (plain or .gz).")
    raise UserError(
        f"{name} holds no graph. It needs one of:\n"
        "  your own tables, such as triples.csv (head, relation, tail) and texts.csv (entity, text)\n"
        f"  Wikidata5m's {', '.join(raw.NAMES.values())}\n"
        "  QuaCer-C's wikidata_util.json, wikidata_name_id.json and wikidata_sentencized.json"
    )
