"""Reviewers, the questions that each is given and their answers, in one SQLite file (see docs/formats.md).

It holds questions only, so nothing here can depend on the gold.
"""

import json
import sqlite3
import threading
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from pathlib import Path

from harness import paths
from harness.errors import UserError, require, require_readable
from harness.serial import digest

FORMAT_VERSION = 1
_TABLES = (
    "CREATE TABLE site (id TEXT NOT NULL)",
    "INSERT INTO site VALUES (lower(hex(randomblob(8))))",
    """CREATE TABLE reviewers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, folded_name TEXT NOT NULL UNIQUE,
        key_hash TEXT NOT NULL UNIQUE, counted INTEGER NOT NULL DEFAULT 1)""",
    """CREATE TABLE questions (id INTEGER PRIMARY KEY, reviewer INTEGER NOT NULL REFERENCES reviewers,
        item TEXT NOT NULL, batch INTEGER NOT NULL, answer TEXT, answered TEXT, UNIQUE (reviewer, item))""",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)

_EPOCH, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)  # times are saved in UTC

Demand = Mapping[str, tuple[int, int]]  # item → its answers, and the reviewers who were given it


class StoreFailure(UserError):
    """The file could not be read or written."""


@dataclass(frozen=True)
class Answer:
    kind: str  # option, none or other
    options: tuple[str, ...] = ()  # the one chosen, or with `other` those that fit
    comment: str = ""


@dataclass(frozen=True)
class Reviewer:
    id: int
    name: str
    counted: bool


@dataclass(frozen=True)
class Given:
    """An item that a reviewer was given."""

    reviewer: int
    item: str
    batch: int  # one for each time that the reviewer asked for questions
    answer: Answer | None
    answered: int = 0  # when, in milliseconds since 1970; 0 if never


class Store:
    """Every method that changes something returns only once the change is on the disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        with self._explained():
            # No write-ahead log: the one file holds everything, also on a network disk or copied after a kill.
            self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            self._db.execute("PRAGMA synchronous = EXTRA")
        if not self._rows("SELECT name FROM sqlite_master"):
            with self._changing() as db:
                for statement in _TABLES:
                    db.execute(statement)
        version = self._rows("PRAGMA user_version")[0][0]
        require_readable(path, version, FORMAT_VERSION)
        require(version > 0, f"{path} is not a review's database. Move it away.")
        self.id: str = self._rows("SELECT id FROM site")[0][0]

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def enrol(self, name: str, key: str) -> Reviewer | None:
        """Adds a reviewer, or returns None if the name is taken. Repeating the call with its key changes nothing."""
        folded = unicodedata.normalize("NFKC", name).casefold()
        with self._changing() as db:
            db.execute(
                "INSERT OR IGNORE INTO reviewers (name, folded_name, key_hash) VALUES (?, ?, ?)",
                (name, folded, digest(key)),
            )
        return self.reviewer_with(key)

    def reviewer_with(self, key: str) -> Reviewer | None:
        rows = self._rows("SELECT id, name, counted FROM reviewers WHERE key_hash = ?", digest(key))
        return Reviewer(*rows[0]) if rows else None

    def reviewers(self) -> list[Reviewer]:
        return [Reviewer(*row) for row in self._rows("SELECT id, name, counted FROM reviewers ORDER BY id")]

    def set_key(self, reviewer: int, key: str) -> bool:
        return self._update("UPDATE reviewers SET key_hash = ? WHERE id = ?", digest(key), reviewer)

    def set_counted(self, reviewer: int, counted: bool) -> bool:
        return self._update("UPDATE reviewers SET counted = ? WHERE id = ?", counted, reviewer)

    def assign(self, reviewer: int, choose: Callable[[set[str], Demand], Sequence[str]]) -> None:
        """Gives a reviewer the items that `choose` names, in one transaction. It gets those that they have."""
        with self._changing() as db:
            batches = dict(db.execute("SELECT item, batch FROM questions WHERE reviewer = ?", (reviewer,)))
            demand = db.execute(
                "SELECT item, count(answer), count(*) FROM questions JOIN reviewers ON reviewer = reviewers.id "
                "WHERE counted GROUP BY item"
            )
            chosen = choose(set(batches), {item: (answers, given) for item, answers, given in demand})
            batch = max(batches.values(), default=0) + 1
            db.executemany(
                "INSERT INTO questions (reviewer, item, batch) VALUES (?, ?, ?)",
                [(reviewer, item, batch) for item in chosen],
            )

    def save(self, reviewer: int, item: str, answer: Answer | None, at: int) -> bool:
        """Saves an answer, or withdraws it if None. Returns False for an unassigned item or one answered later."""
        return self._update(
            "UPDATE questions SET answer = ?1, answered = ?2 "
            "WHERE reviewer = ?3 AND item = ?4 AND coalesce(answered, '') <= ?2",
            answer and json.dumps(asdict(answer)),
            (_EPOCH + at * _MILLISECOND).isoformat(" ", "milliseconds"),
            reviewer,
            item,
        )

    def given(self, reviewer: int | None = None) -> list[Given]:
        """The items given to one reviewer or to all, in the order of assignment."""
        rows = self._rows(
            "SELECT reviewer, item, batch, answer, answered FROM questions "
            "WHERE reviewer = coalesce(?, reviewer) ORDER BY id",
            reviewer,
        )
        return [Given(who, item, batch, saved and _answer(saved), _time(at)) for who, item, batch, saved, at in rows]

    def _rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._lock, self._explained():
            return self._db.execute(query, values).fetchall()

    def _update(self, statement: str, *values: object) -> bool:
        with self._changing() as db:
            return db.execute(statement, values).rowcount > 0

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise StoreFailure(f"{paths.shown(self.path)} cannot be used: {error}.") from error


def _time(saved: str | None) -> int:
    return (datetime.fromisoformat(saved) - _EPOCH) // _MILLISECOND if saved else 0


def _answer(saved: str) -> Answer:
    fields = json.loads(saved)
    return Answer(fields["kind"], tuple(fields["options"]), fields["comment"])
