"""A prepared graph, read from disk as it is needed."""

import json
import sqlite3
import weakref
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import UserError
from harness.tasks.quacer.text import fold, one_line, split_sentences

CACHED = 20_000  # entries in each cache


@dataclass(frozen=True, slots=True)
class Named:
    """An entity or a relation. One that the files do not name has an empty name, and is never shown."""

    id: str
    name: str
    aliases: tuple[str, ...]  # the name first
    keys: frozenset[str]  # the aliases, folded


class Edge(NamedTuple):
    head: str
    relation: str
    tail: str


class Graph:
    def __init__(self, path: Path, skipped_relations: Collection[str] = ()) -> None:
        self._path = path
        self._database = sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True, check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._skipped = frozenset(skipped_relations)
        self.relations = _relations(self._rows("SELECT * FROM relations ORDER BY rowid"))
        # A reader cannot tell two relations of one name apart, so a walk may follow either.
        self._sense = {id: fold(relation.name) for id, relation in self.relations.items()}
        self.entity = lru_cache(CACHED)(self._entity)
        self.sentences = lru_cache(CACHED)(self._sentences)
        self.edges = lru_cache(CACHED)(self._edges)
        self.walks = lru_cache(10 * CACHED)(self._walks)

    def hubs(self) -> list[str]:
        """The entities with the most edges, in that order."""
        return [id for (id,) in self._rows("SELECT id FROM hubs ORDER BY rowid")]

    def called(self, name: str) -> list[str]:
        return [id for (id,) in self._rows("SELECT id FROM names WHERE folded = ?", fold(name))]

    def given_evidence(self, edge: Edge) -> list[str]:
        rows = self._rows("SELECT sentences FROM evidence WHERE head = ? AND tail = ?", edge.head, edge.tail)
        return [one_line(sentence) for (sentences,) in rows for sentence in json.loads(sentences)]

    def _entity(self, id: str) -> Named:
        rows = self._rows("SELECT name, aliases FROM entities WHERE id = ? ORDER BY rowid", id)
        entity = _named(id, rows)
        if len(entity.aliases) < 2 or any(name for name, _ in rows):
            return entity
        # Wikidata5m's first alias is often not the usual name. The one that opens the entity's own text is.
        text = f" {fold(' '.join(self.sentences(id)))} "
        found = [(at, -len(alias), alias) for alias in entity.aliases if (at := text.find(f" {fold(alias)} ")) >= 0]
        return _named(id, [(min(found)[2], ""), *rows]) if found else entity

    def _sentences(self, id: str) -> tuple[str, ...]:
        rows = self._rows("SELECT is_split, text FROM texts WHERE id = ? ORDER BY rowid", id)
        texts = (map(one_line, json.loads(text)) if is_split else split_sentences(text) for is_split, text in rows)
        return tuple(dict.fromkeys(sentence for text in texts for sentence in text if sentence))

    def _edges(self, head: str) -> tuple[Edge, ...]:
        rows = self._rows("SELECT * FROM edges WHERE head = ? ORDER BY relation, tail", head)
        return tuple(edge for edge in map(Edge._make, rows) if edge.relation not in self._skipped)

    def _walks(self, start: str, relations: tuple[str, ...]) -> int:
        """How many walks follow these relations: 0, 1, or 2 for several. Edges without text count too."""
        if not relations:
            return 1
        sense, count = self._sense[relations[0]], 0
        for tail in {edge.tail for edge in self.edges(start) if self._sense.get(edge.relation) == sense}:
            count += self.walks(tail, relations[1:])
            if count > 1:
                return 2
        return count

    def _rows(self, query: str, *values: str) -> list[Any]:
        try:
            return self._database.execute(query, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise UserError(f"{self._path} is damaged ({error}). Delete it, and it is prepared again.") from error


def _named(id: str, rows: Sequence[tuple[str, str]]) -> Named:
    by_key: dict[str, str] = {}
    for alias in [name for name, _ in rows] + [alias for _, aliases in rows for alias in aliases.split("\t")]:
        by_key.setdefault(fold(alias), alias)
    by_key.pop("", None)
    return Named(id, next(iter(by_key.values()), ""), tuple(by_key.values()), frozenset(by_key))


def _relations(rows: Iterable[tuple[str, str, str]]) -> dict[str, Named]:
    """An alias that two relations share is not offered for a question: it could ask for either."""
    grouped = defaultdict(list)
    for id, name, aliases in rows:
        grouped[id].append((name, aliases))
    relations = [relation for id, names in grouped.items() if (relation := _named(id, names)).name]
    owners = defaultdict(set)
    for relation in relations:
        for key in relation.keys:
            owners[key].add(relation.id)
    return {
        relation.id: replace(
            relation, aliases=(relation.name, *(a for a in relation.aliases[1:] if len(owners[fold(a)]) == 1))
        )
        for relation in relations
    }
