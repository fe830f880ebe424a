"""Drawing questions around one pivot: a path with exactly one answer, and wrong options for it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from random import Random
from typing import NamedTuple

from harness.serial import seeded
from harness.tasks.quacer.graph.graph import CACHED, Edge, Graph, Named
from harness.tasks.quacer.text import fold, mentions

MAX_EVIDENCE = 10
_PADDED_TO = 4

ATTEMPTS = 500  # paths tried for one hop count before another is drawn
ROUNDS = 10  # hop counts tried for one question
SEARCH_STEPS = 200  # edges that the search for one path may follow

Path = tuple[Edge, ...]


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
        head_text = self.text(edge.head)
        if not (matches := _naming(head_text, tail, head, relation)) and head_text:
            matches = _naming(self.text(edge.tail), head, tail, relation)
        if not matches:
            # Processed files may lack the texts or the aliases. Which of their sentences matters is then unknown.
            given = _numbered(edge.head, self.graph.given_evidence(edge), start=len(head_text))
            return Evidence(given, given, ()) if given else None
        support = [
            *self.text(matches[0].owner)[:1],
            head_text[0],
            *(s for s in head_text if mentions(s.folded, relation.keys)),
        ]
        padding = [s for match in matches for s in self.text(match.owner)[: match.position][-2:]] + list(head_text[-2:])
        chosen = dict.fromkeys([*matches, *support])
        padded = tuple(chosen | dict.fromkeys(padding))[: min(max(len(chosen), _PADDED_TO), MAX_EVIDENCE)]
        return Evidence(padded[:1], padded[: len(matches)], padded[len(matches) :])


def _numbered(owner: str, texts: Iterable[str], start: int = 0) -> tuple[Sentence, ...]:
    return tuple(Sentence(owner, position, text, fold(text)) for position, text in enumerate(texts, start))


def _naming(sentences: Sequence[Sentence], other: Named, owner: Named, relation: Named) -> list[Sentence]:
    """The sentences that name `other`, those first that are likeliest to state the relation."""
    longer = [key for key in owner.keys if key not in other.keys and mentions(key, other.keys)]

    def rank(sentence: Sentence) -> tuple[bool, ...]:
        rest = sentence.folded
        for key in sorted(longer):  # "York" in "York Minster" says little
            rest = rest.replace(key, "|")
        return (
            not mentions(rest, other.keys),
            not mentions(sentence.folded, relation.keys),
            not mentions(sentence.folded, owner.keys),
        )

    return sorted((sentence for sentence in sentences if mentions(sentence.folded, other.keys)), key=rank)


@dataclass(frozen=True, kw_only=True)
class Question:
    path: Path
    options: tuple[Edge, ...]  # each option is its edge's tail
    distractor: Edge | None
    pivot_alias: str
    relation_aliases: tuple[str, ...]


@dataclass(frozen=True)
class Drawer:
    corpus: Corpus
    pivot: str
    options: int
    distracting: bool

    def find(self, hops: int, rng: Random, attempts: int = ATTEMPTS) -> Question | None:
        if self.distracting and hops < 2:
            return None
        for _ in range(attempts):
            path = self._path(hops, rng)
            if path == ():
                break
            if path and self._has_one_answer(path) and (question := self._question(path, rng)):
                return question
        return None

    def _path(self, hops: int, rng: Random) -> Path | None:
        """The first path of a random depth-first search. Empty if there is none; None if the search gave up."""
        stack: list[tuple[Path, Iterator[Edge]]] = [((), _shuffled(self.corpus.links(self.pivot), rng))]
        for _ in range(SEARCH_STEPS):
            if not stack:
                return ()
            path, untried = stack[-1]
            edge = next(untried, None)
            if edge is None:
                stack.pop()
            elif all(edge.tail != step.head for step in path):
                if len(path) + 1 == hops:
                    return (*path, edge)
                stack.append(((*path, edge), _shuffled(self.corpus.links(edge.tail), rng)))
        return None

    def _has_one_answer(self, path: Path) -> bool:
        graph = self.corpus.graph
        if graph.walks(self.pivot, tuple(edge.relation for edge in path)) != 1:
            return False
        # A reader knows entities by name only, so two of one name on a path blur it.
        names = [graph.entity(id).keys for id in (self.pivot, *(edge.tail for edge in path))]
        return sum(map(len, names)) == len(frozenset().union(*names))

    def _question(self, path: Path, rng: Random) -> Question | None:
        graph = self.corpus.graph
        taken = {key for id in (self.pivot, *(edge.tail for edge in path)) for key in graph.entity(id).keys}

        def is_new(edge: Edge) -> bool:
            return taken.isdisjoint(graph.entity(edge.tail).keys)

        branches: list[tuple[int, Edge]] = []
        distractor = None
        if self.distracting:
            branches = [(hop, edge) for hop, edge in self._false_branches(path) if is_new(edge)]
            if not branches:
                return None
            distractor = rng.choices(branches, [hop + 1 for hop, _ in branches])[0][1]
        options = [path[-1]]
        first = [distractor, *(edge for _, edge in reversed(branches))] if distractor else []
        for edge in chain(first, reversed(path[:-1]), self._neighbours(path, rng)):
            if edge in path[:-1] or is_new(edge):
                options += [edge] * (edge not in options)
                taken |= graph.entity(edge.tail).keys
            if len(options) == self.options:
                return Question(
                    path=path,
                    options=tuple(rng.sample(options, len(options))),
                    distractor=distractor,
                    pivot_alias=rng.choice(graph.entity(self.pivot).aliases),
                    relation_aliases=tuple(rng.choice(graph.relations[edge.relation].aliases) for edge in path),
                )
        return None

    def _false_branches(self, path: Path) -> Iterator[tuple[int, Edge]]:
        """Edges that follow the chain for one hop and leave the path. None of them can finish it."""
        for hop, step in enumerate(path[:-1]):
            yield from ((hop, edge) for edge in self.corpus.links(step.head) if edge.relation == step.relation)

    def _neighbours(self, path: Path, rng: Random) -> Iterator[Edge]:
        """Edges from the path's nodes, the most tempting as wrong answers first."""
        by_node = [[edge for edge in self.corpus.links(step.head) if edge not in path] for step in reversed(path)]
        by_node = [rng.sample(edges, len(edges)) for edges in by_node]
        yield from (edge for edges in by_node for edge in edges if edge.relation == path[-1].relation)
        yield from (edge for edges in by_node for edge in edges[:2])
        yield from (edge for edges in reversed(by_node) for edge in edges[2:])


class Distribution:
    """A pivot's questions. It depends on no seed and on no earlier draw, so its draws are independent."""

    def __init__(self, drawer: Drawer, max_hops: int) -> None:
        self._drawer = drawer
        found = {
            hops: drawer.find(hops, seeded("probe", drawer.pivot, hops), 4 * ATTEMPTS)
            for hops in range(1, max_hops + 1)
        }
        self._examples = {hops: question for hops, question in found.items() if question}
        self.hop_counts = list(self._examples)  # empty: the pivot has no usable path

    def draw(self, rng: Random) -> Question:
        for _ in range(ROUNDS):
            hops = rng.choice(self.hop_counts)
            if question := self._drawer.find(hops, rng):
                return question
        return self._examples[hops]  # so that no draw can fail in the middle of a run


def _shuffled(edges: Sequence[Edge], rng: Random) -> Iterator[Edge]:
    """Shuffles only as far as it is read: a search seldom needs more than the first edge."""
    rest = list(edges)
    while rest:
        yield rest.pop(rng.randrange(len(rest)))
