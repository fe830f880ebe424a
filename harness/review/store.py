"""Reviewers, the questions that each is given and their answers, in one SQLite file (see docs/review.md).

It holds questions only, so nothing here can depend on the gold.
"""

import json
import sqlite3
import threading
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from harness import paths
from harness.errors import UserError, require, require_readable
from harness.review.benchmark import TASKS, Question
from harness.serial import digest, seeded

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

Demand = Mapping[str, tuple[int, int]]  # item → its answers, and the reviewers who were given it

PAGE_SIZE = 10

Translations = Mapping[tuple[str, str], str]  # (question's key, one of its texts) → that text in another language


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
        """None if the name is another's. The same key again changes nothing, so a lost reply can be asked for anew."""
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
        """`choose` gets the items that the reviewer has, and names further ones. Nobody else is served meanwhile."""
        with self._changing() as db:
            own = dict(db.execute("SELECT item, batch FROM questions WHERE reviewer = ?", (reviewer,)))
            demand = db.execute(
                "SELECT item, count(answer), count(*) FROM questions JOIN reviewers ON reviewer = reviewers.id "
                "WHERE counted GROUP BY item"
            )
            chosen = choose(set(own), {item: (answers, given) for item, answers, given in demand})
            batch = max(own.values(), default=0) + 1
            db.executemany(
                "INSERT INTO questions (reviewer, item, batch) VALUES (?, ?, ?)",
                [(reviewer, item, batch) for item in chosen],
            )

    def save(self, reviewer: int, item: str, answer: Answer | None) -> bool:
        """None takes an answer back. False if the reviewer was not given this item."""
        return self._update(
            "UPDATE questions SET answer = ?, answered = datetime() WHERE reviewer = ? AND item = ?",
            answer and json.dumps(asdict(answer)),
            reviewer,
            item,
        )

    def given(self, reviewer: int | None = None) -> list[Given]:
        """In the order in which they were given, to one reviewer or to all."""
        rows = self._rows(
            "SELECT reviewer, item, batch, answer FROM questions WHERE reviewer = coalesce(?, reviewer) ORDER BY id",
            reviewer,
        )
        return [Given(who, item, batch, saved and _answer(saved)) for who, item, batch, saved in rows]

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


def _answer(saved: str) -> Answer:
    fields = json.loads(saved)
    return Answer(fields["kind"], tuple(fields["options"]), fields["comment"])


@dataclass(kw_only=True)
class Assignments:
    store: Store
    questions: Mapping[str, Question]  # by key
    translations: Translations = field(default_factory=dict)

    def give(self, reviewer: Reviewer, total: int) -> None:
        """Tops the reviewer's questions up to this many, or to all there are."""

        def choose(own: set[str], demand: Demand) -> list[str]:
            wanted = max(0, total - len(own & self.questions.keys()))
            # Among equally answered items, those that fewer others are working on: a crowd spreads out.
            ranked = sorted(self._mixed(reviewer, own), key=lambda key: demand.get(key, (0, 0)))
            return sorted(ranked[:wanted], key=lambda key: TASKS.index(self.questions[key].task))

        self.store.assign(reviewer.id, choose)

    def session(self, reviewer: Reviewer) -> dict[str, Any]:
        given = [one for one in self.store.given(reviewer.id) if one.item in self.questions]
        pages = []
        for (_, task), group in groupby(given, lambda one: (one.batch, self.questions[one.item].task)):
            items = [self._shown(reviewer, one) for one in group]
            pages += [{"task": task, "items": items[at : at + PAGE_SIZE]} for at in range(0, len(items), PAGE_SIZE)]
        return {"id": reviewer.id, "name": reviewer.name, "pages": pages, "available": len(self.questions) - len(given)}

    def answer(self, reviewer: Reviewer, key: str, sent: Mapping[str, Any]) -> bool:
        """False if this is none of the reviewer's questions."""
        if key not in self.questions:
            return False
        question, choice = self.questions[key], sent["choice"]
        options = self._options(reviewer, question)
        require(question.task != "csj" or choice in (0, 1, None), "This item takes True or False.")
        answer = None
        if choice == "other":
            fitting = sorted({options[int(position)] for position in sent.get("fitting", [])})
            answer = Answer("other", tuple(fitting), sent.get("comment", ""))
        elif choice == "none":
            answer = Answer("none")
        elif choice is not None:
            answer = Answer("option", (options[int(choice)],))
        return self.store.save(reviewer.id, key, answer)

    def _mixed(self, reviewer: Reviewer, own: set[str]) -> list[str]:
        """The other items at random, with each task spread evenly so that a short review meets them all."""
        rng = seeded(self.store.id, reviewer.id, len(own))
        places: dict[str, float] = {}
        for task in TASKS:
            keys = sorted(key for key, question in self.questions.items() if question.task == task and key not in own)
            rng.shuffle(keys)
            places |= {key: (rank + rng.random()) / len(keys) for rank, key in enumerate(keys)}
        return sorted(places, key=places.__getitem__)

    def _options(self, reviewer: Reviewer, question: Question) -> Sequence[str]:
        if question.task == "csj":
            return question.options
        return seeded(self.store.id, reviewer.id, question.key).sample(question.options, len(question.options))

    def _shown(self, reviewer: Reviewer, given: Given) -> dict[str, Any]:
        question = self.questions[given.item]
        options = self._options(reviewer, question)

        def text(original: str) -> dict[str, str]:
            return {"text": original, "translation": self.translations.get((question.key, original), "")}

        return {
            "id": question.key,
            "term": question.term,
            "meaning": text(question.meaning),
            "question": text(question.text),
            "split": question.split,
            "options": list(map(text, options)),
            "answer": _as_sent(given.answer, options),
        }


def _as_sent(answer: Answer | None, options: Sequence[str]) -> dict[str, Any]:
    if answer is None:
        return {"choice": None}
    positions = sorted(map(options.index, answer.options))
    if answer.kind == "other":
        return {"choice": "other", "fitting": positions, "comment": answer.comment}
    return {"choice": positions[0] if positions else "none"}
