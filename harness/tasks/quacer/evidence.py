"""The part of a graph that can be asked about: edges that a sentence bears out."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from harness.tasks.quacer.graph.graph import CACHED, Edge, Graph, Named
from harness.tasks.quacer.text import fold, mentions

MAX_EVIDENCE = 10
_PADDED_TO = 4


class Sentence(NamedTuple):
    owner: str  # the entity whose text holds it
    position: int
    text: str
    folded: str


class Evidence(NamedTuple):
    required: tuple[Sentence, ...]  # the best of the matches, without which no question is asked
    matches: tuple[Sentence, ...]  # they name the other end of the edge; the best first
    support: tuple[Sentence, ...]  # what helps to read them


class Corpus:
    def __init__(self, graph: Graph, state: Callable[[Edge], str] = lambda _: "") -> None:
        """`state` may give a sentence that states an edge, which then joins the head's text."""
        self.graph = graph
        self._state = state
        self.text = lru_cache(CACHED)(self._text)
        self.links = lru_cache(CACHED)(self._links)
        self.evidence = lru_cache(CACHED)(self._evidence)

    def _text(self, id: str) -> tuple[Sentence, ...]:
        stated = filter(None, map(self._state, self.graph.edges(id)))
        return _numbered(id, dict.fromkeys([*self.graph.sentences(id), *stated]))

    def _links(self, head: str) -> tuple[Edge, ...]:
        return tuple(edge for edge in self.graph.edges(head) if self.evidence(edge))

    def _evidence(self, edge: Edge) -> Evidence | None:
        head, tail = self.graph.entity(edge.head), self.graph.entity(edge.tail)
        relation = self.graph.relations.get(edge.relation)
        if not (relation and head.name and tail.name) or edge.head == edge.tail:
            return None
        own = self.text(edge.head)
        if not (matches := _naming(own, tail, head, relation)) and own:
            matches = _naming(self.text(edge.tail), head, tail, relation)
        if not matches:
            # Processed files may lack the texts or the aliases. Which of their sentences matters is then unknown.
            given = _numbered(edge.head, self.graph.given_evidence(edge), start=len(own))
            return Evidence(given, given, ()) if given else None
        support = [*self.text(matches[0].owner)[:1], own[0], *(s for s in own if mentions(s.folded, relation.keys))]
        padding = [s for match in matches for s in self.text(match.owner)[: match.position][-2:]] + list(own[-2:])
        chosen = dict.fromkeys([*matches, *support])
        padded = tuple(chosen | dict.fromkeys(padding))[: min(max(len(chosen), _PADDED_TO), MAX_EVIDENCE)]
        return Evidence(padded[:1], padded[: len(matches)], padded[len(matches) :])


def _numbered(owner: str, texts: Iterable[str], start: int = 0) -> tuple[Sentence, ...]:
    return tuple(Sentence(owner, position, text, fold(text)) for position, text in enumerate(texts, start))


def _naming(sentences: Sequence[Sentence], other: Named, owner: Named, relation: Named) -> list[Sentence]:
    """The sentences that name `other`, those first that are likeliest to state the relation."""
    longer = [key for key in owner.keys if key not in other.keys and mentions(key, other.keys)]

    def doubt(sentence: Sentence) -> tuple[bool, ...]:
        rest = sentence.folded
        for key in sorted(longer):  # "York" in "York Minster" says little
            rest = rest.replace(key, "|")
        return (
            not mentions(rest, other.keys),
            not mentions(sentence.folded, relation.keys),
            not mentions(sentence.folded, owner.keys),
        )

    return sorted((sentence for sentence in sentences if mentions(sentence.folded, other.keys)), key=doubt)
