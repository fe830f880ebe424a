"""Writing a graph into one SQLite file. Rows stream in and SQLite sorts on disk, so memory stays flat."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from harness import paths
from harness.errors import UserError, require
from harness.progress import progress
from harness.tasks.quacer.graph.raw import Contents, Naming
from harness.tasks.quacer.graph.sources import Source
from harness.tasks.quacer.text import fold, one_line

FORMAT_VERSION = 1
HUBS = 1000  # the entities with the most edges, from which pivots are chosen

_SCHEMA = f"""
    PRAGMA user_version = {FORMAT_VERSION};
    PRAGMA journal_mode = OFF;
    PRAGMA temp_store = FILE;
    PRAGMA cache_size = -16000;
    CREATE TABLE edges (head TEXT, relation TEXT, tail TEXT, PRIMARY KEY (head, relation, tail)) WITHOUT ROWID;
    CREATE TABLE entities (id TEXT, name TEXT, aliases TEXT);
    CREATE TABLE relations (id TEXT, name TEXT, aliases TEXT);
    CREATE TABLE names (folded TEXT, id TEXT, PRIMARY KEY (folded, id)) WITHOUT ROWID;
    CREATE TABLE texts (id TEXT, is_split INTEGER, text TEXT);
    CREATE TABLE evidence (head TEXT, tail TEXT, sentences TEXT);
    CREATE TABLE hubs (id TEXT);
    CREATE TEMP TABLE triples (head TEXT, relation TEXT, tail TEXT);
"""
# Sorted first: inserting in file order would touch a random page of the index for each row.
_SORT_EDGES = "INSERT OR IGNORE INTO edges SELECT * FROM triples ORDER BY 1, 2, 3; DROP TABLE triples;"
_INDEX = f"""
    INSERT OR IGNORE INTO names SELECT * FROM unsorted_names ORDER BY 1, 2;
    CREATE INDEX entities_by_id ON entities (id);
    CREATE INDEX texts_by_id ON texts (id);
    CREATE INDEX evidence_by_edge ON evidence (head, tail);
    INSERT INTO hubs SELECT head FROM edges GROUP BY head ORDER BY count(*) DESC, head LIMIT {HUBS};
"""


def prepared(source: Source) -> Path:
    """The indexed file for this source. It is named by the source's content, so it is never out of date."""
    path = paths.home() / "graphs" / f"{source.sha256[:24]}.v{FORMAT_VERSION}.sqlite"
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.is_file():
                _prepare(source, path)
    return path


def _prepare(source: Source, path: Path) -> None:
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    size = sum(file.stat().st_size for file in set(source.files.values()))
    try:
        with (
            progress("Preparing the graph", size, unit="B", unit_scale=True) as bar,
            closing(sqlite3.connect(partial)) as database,
        ):
            _load(database, source.read(source.files, bar))
            bar.update(size - bar.n)
            bar.set_postfix_str("indexing")
            database.executescript(_INDEX)
            bar.set_postfix_str("", refresh=False)
            require(database.execute("SELECT 1 FROM edges").fetchone(), f"{source.folder} holds no triples.")
        partial.replace(path)
    except sqlite3.OperationalError as error:
        raise UserError(
            f"Could not write {partial} ({error}). Free some disk space, or move HARNESS_HOME and SQLITE_TMPDIR."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def _load(database: sqlite3.Connection, contents: Contents) -> None:
    database.executescript(_SCHEMA)
    database.executemany("INSERT INTO triples VALUES (?, ?, ?)", contents.triples)
    database.executescript(f"{_SORT_EDGES} CREATE TEMP TABLE unsorted_names (folded TEXT, id TEXT);")
    database.executemany("INSERT INTO entities VALUES (?, ?, ?)", _packed(contents.entities))
    database.executemany("INSERT INTO relations VALUES (?, ?, ?)", _packed(contents.relations))
    database.executemany("INSERT INTO unsorted_names VALUES (?, ?)", _folded_names(database))
    database.executemany("INSERT INTO texts VALUES (?, 0, ?)", contents.texts)
    database.executemany(
        "INSERT INTO texts VALUES (?, 1, ?)", ((id, json.dumps(sentences)) for id, sentences in contents.sentences)
    )
    database.executemany(
        "INSERT INTO evidence VALUES (?, ?, ?)",
        ((head, tail, json.dumps(sentences)) for head, tail, sentences in contents.evidence),
    )


def _packed(namings: Iterable[Naming]) -> Iterator[tuple[str, str, str]]:
    return ((id, one_line(name), "\t".join(map(one_line, aliases))) for id, name, aliases in namings)


def _folded_names(database: sqlite3.Connection) -> Iterator[tuple[str, str]]:
    for id, name, aliases in database.execute("SELECT * FROM entities"):
        for folded in {fold(alias) for alias in (name, *aliases.split("\t")) if alias}:
            yield folded, id
