"""Which entities to certify: those that the user names, or the best connected."""

from collections.abc import Sequence
from itertools import islice

from harness.errors import require
from harness.serial import seeded
from harness.tasks.quacer.evidence import Corpus
from harness.tasks.quacer.graph.graph import Graph
from harness.tasks.quacer.questions import Drawer
from harness.tasks.quacer.text import fold

_NAMESAKES_SHOWN = 8
_SCREENING_ATTEMPTS = 50


def named_pivots(graph: Graph, wanted: Sequence[str]) -> list[str]:
    found = {word: _candidates(graph, word) for word in wanted}
    unknown = [word for word, ids in found.items() if not ids]
    examples = ", ".join(described(graph, id) for id in graph.hubs()[:3])
    require(
        not unknown,
        f"task.pivots: the graph has no entity with the id or name {', '.join(unknown)}.\n"
        f"It has, for instance, {examples}. Leave out task.pivots to have them chosen for you.",
    )
    for word, ids in found.items():
        namesakes = ", ".join(described(graph, id) for id in ids[:_NAMESAKES_SHOWN])
        require(len(ids) == 1, f"task.pivots: {len(ids)} entities are called {word}: {namesakes}. Give the id.")
    return list(dict.fromkeys(ids[0] for ids in found.values()))


def automatic_pivots(corpus: Corpus, count: int, max_hops: int, options: int, min_nodes: int) -> list[str]:
    """The same for every seed and setting. Pivots that serve all settings and the longest questions come first."""
    chosen: list[str] = []
    for distracting, hops in [(distracting, hops) for distracting in (True, False) for hops in range(max_hops, 0, -1)]:
        serving = (
            id
            for id in corpus.graph.hubs()
            if id not in chosen
            and _reaches(corpus, id, max_hops, min_nodes)
            and Drawer(corpus, id, options, distracting).find(hops, seeded("screen", id), _SCREENING_ATTEMPTS)
        )
        chosen += islice(serving, count - len(chosen))
    return chosen


def described(graph: Graph, id: str) -> str:
    name = graph.entity(id).name
    return id if name in ("", id) else f"{id} ({name})"


def _candidates(graph: Graph, word: str) -> list[str]:
    if graph.entity(word).name or graph.edges(word):
        return [word]
    ids = graph.called(word)
    return [id for id in ids if fold(graph.entity(id).name) == fold(word)] or ids


def _reaches(corpus: Corpus, pivot: str, radius: int, nodes: int) -> bool:
    seen, frontier = {pivot}, [pivot]
    for _ in range(radius):
        heads, frontier = frontier, []
        for head in heads:
            if len(seen) >= nodes:
                return True
            frontier += {edge.tail for edge in corpus.links(head)} - seen
            seen.update(edge.tail for edge in corpus.links(head))
    return len(seen) >= nodes
