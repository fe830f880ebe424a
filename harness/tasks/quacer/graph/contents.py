"""What every graph format is read into: streams of plain rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Naming(NamedTuple):
    id: str
    name: str  # empty: one of the aliases serves
    aliases: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Contents:
    """An id may have several rows in a stream; they add up."""

    triples: Iterable[Sequence[str]]  # head, relation, tail
    entities: Iterable[Naming]
    relations: Iterable[Naming]
    texts: Iterable[tuple[str, str]] = ()  # entity, text
    sentences: Iterable[tuple[str, list[str]]] = ()  # entity, a text that is split already
    evidence: Iterable[tuple[str, str, list[str]]] = ()  # head, tail, the sentences that link them
