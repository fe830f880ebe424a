"""The QuaCer-C task: choose pivots, plan the draws, ask them, and certify."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import Field

from harness import paths
from harness.errors import require
from harness.parts import Model, Play, Prompt, Task
from harness.records import Dataset, Episode, Form, Item, Reply, Row, Run, Status
from harness.serial import seeded
from harness.stats.binomial import size_for_width
from harness.tasks.quacer.certificates import Plan, certify, paper_tables
from harness.tasks.quacer.graph.graph import Edge, Graph
from harness.tasks.quacer.graph.prepare import prepared
from harness.tasks.quacer.graph.raw import published_folder
from harness.tasks.quacer.graph.sources import Source, source_in
from harness.tasks.quacer.items import Draws, Setting, passages_that_fit, shortened
from harness.tasks.quacer.questions import Corpus, Distribution, Drawer
from harness.tasks.quacer.text import fold
from harness.templating import render

SAMPLE = paths.DATA / "samples" / "quacer"
SHORTENED = "evidence_shortened"
_NAMESAKES_SHOWN = 8
_SCREENING_ATTEMPTS = 50


@dataclass(kw_only=True)
class QuaCer(Task):
    """The settings are explained in conf/task/quacer.yaml."""

    comparison_tables = staticmethod(paper_tables)

    pivots: list[str | int] | str | None
    auto_pivots: Annotated[int, Field(ge=1, le=1000)]
    min_nodes: Annotated[int, Field(ge=0, le=10**5)]
    max_hops: Annotated[int, Field(ge=1, le=8)]
    setting: Setting
    options: Annotated[int, Field(ge=2, le=9)]
    free_text: bool
    context_chars: Annotated[int, Field(ge=0, le=10**7)]
    skip_relations: list[str]
    state_relations: list[str] | Literal["all"]
    queries: Annotated[int, Field(ge=1, le=10**6)]
    width: Annotated[float, Field(ge=0.005, le=1)] | None
    gate: Annotated[float, Field(gt=0, lt=1)] | None
    gate_window: Annotated[int, Field(ge=1, le=1024)]
    confidence: Annotated[float, Field(gt=0, lt=1)]
    joint: bool
    download_from: dict[str, str]
    wording: dict[str, Any] = field(default_factory=dict)
    data: str | None = None
    limit: int | None = None
    seed: int = 0
    recorded: bool = False

    def __post_init__(self) -> None:
        require(self.pivots not in ([], ""), "task.pivots is empty. Name some, or leave it out to have them chosen.")
        require(
            self.width is None or (self.gate is None and self.limit is None),
            "task.width sets the number of draws, so it cannot be combined with task.gate or limit.",
        )
        require(self.setting != "distractor" or self.max_hops > 1, "A distractor needs task.max_hops=2 or more.")
        require(not self.recorded, "task=quacer draws its own questions, so model=recorded has no replies for them.")

    def forms(self) -> frozenset[Form]:
        return frozenset({Form.OPEN if self.free_text else Form.CHOICE})

    def divisible(self) -> bool:
        return self.gate is None

    def has_gate(self) -> bool:
        return self.gate is not None

    def load(self) -> Dataset:
        named = "the bundled sample (an invented world)" if self.data == "sample" else paths.shown(self._source.folder)
        notes = list(self._source.caveats)
        if self.pivots is None and (found := len(self._distributions)) < self.auto_pivots:
            notes.append(f"Only {found} entities can serve as pivots, not the {self.auto_pivots} asked for.")
        possible = range(2 if self.setting == "distractor" else 1, self.max_hops + 1)
        if partial := [
            f"{id} ({', '.join(map(str, hops))})"
            for id in self._plan.counts
            if len(hops := self._distributions[id].hop_counts) < len(possible)
        ]:
            notes.append(f"Some pivots have usable paths of only these hop counts: {', '.join(partial)}.")
        return Dataset(
            items=self.draws,
            description=f"{named}, {self.setting} setting",
            files=self._source.hashes,
            notes=notes,
            axes={"data": "published" if self.data in (None, "download") else str(self.data)},
        )

    async def play(self, item: Item, prompt: Prompt, model: Model) -> Episode:
        drawn, context = item.fields["drawn"], item.fields["ranked"]
        details: dict[str, Any] = {
            "path": [" ".join(edge) for edge in drawn.path],
            "option_ids": [edge.tail for edge in drawn.options],
            **({"distractor": " ".join(drawn.distractor)} if drawn.distractor else {}),
            "evidence": [passage.text for passage in context.passages[: context.required]],
        }
        kept = passages_that_fit(item, lambda shorter: (model.room(prompt.request(shorter).messages) or 0) >= 0)
        if kept is None:
            problem = (
                "The question and its evidence alone do not fit the model's window. "
                "Lower task.max_hops, prompt.shots or model.max_tokens."
            )
            return Episode(messages=(), reply=Reply(status=Status.ERROR, error=problem), details=details)
        request = replace(prompt.request(shortened(item, kept)), item_id=item.id)
        if model.temperature != 0 and not request.candidates:  # a question drawn twice needs two samples
            request = replace(request, draw=item.fields["index"])
        reply = await model.reply(request)
        if not context.evidence.issubset(context.passages[:kept]):
            reply = replace(reply, flags=(*reply.flags, SHORTENED))
        episode = prompt.episode(item, request, reply)
        return replace(episode, details={**details, **episode.details})

    def conduct(self, items: Sequence[Item], play: Play) -> AsyncGenerator[Row, None]:
        return play(items, None) if self.gate is None else self._until_decided(play)

    async def _until_decided(self, play: Play) -> AsyncGenerator[Row, None]:
        for pivot in self._plan.counts:
            hits = n = 0
            async with aclosing(play(self.draws.around(pivot), self.gate_window)) as rows:
                async for row in rows:
                    yield row
                    hits, n = hits + bool(row.correct), n + 1
                    # Skipping a draw without a verdict could bias the rest, so the pivot ends there.
                    if row.correct is None or self._plan.is_finished(pivot, hits, n):
                        break

    def conclude(self, run: Run) -> None:
        source = self._source
        pivots = {
            id: {"id": id, "name": self.corpus.graph.entity(id).name, "hop_counts": distribution.hop_counts}
            for id, distribution in self._distributions.items()
        }
        graph = {"sha256": source.sha256, "format": source.format, "files": source.hashes, "caveats": source.caveats}
        certify(run, self._plan, pivots, graph)
        if unusable := [id for id, distribution in self._distributions.items() if not distribution.hop_counts]:
            run.fall_short(self._no_path(unusable))
        if SHORTENED in run.metrics:
            run.notes.append(
                f"{run.metrics[SHORTENED]} prompts had room for the best sentence on each hop, "
                f"but not for all that link its ends (flag `{SHORTENED}`)."
            )

    @cached_property
    def corpus(self) -> Corpus:
        graph = Graph(prepared(self._source), self.skip_relations)
        stated = set(graph.relations if self.state_relations == "all" else self.state_relations)
        unknown = ", ".join(sorted(stated - set(graph.relations)))
        require(not unknown, f"task.state_relations: the graph has no relation with the id {unknown}.")
        require(not stated or "quacer_fact" in self.wording, "task.state_relations needs wording.quacer_fact.")
        require(
            stated or self._source.format != "tables" or "texts" in self._source.files,
            f"{self.data} has no table named texts. Add one with the columns entity and text, "
            "or have a sentence written for each triple with task.state_relations=all.",
        )

        def state(edge: Edge) -> str:
            if edge.relation not in stated:
                return ""
            head, tail = graph.entity(edge.head).name, graph.entity(edge.tail).name
            relation = graph.relations[edge.relation].name
            return head and tail and render(self.wording["quacer_fact"], head=head, relation=relation, tail=tail)

        return Corpus(graph, state)

    @cached_property
    def draws(self) -> Draws:
        return Draws(
            corpus=self.corpus,
            distributions=self._distributions,
            counts=self._plan.counts,
            setting=self.setting,
            form=min(self.forms()),
            context_chars=self.context_chars,
            seed=self.seed,
        )

    @cached_property
    def _source(self) -> Source:
        if self.data in (None, "download"):
            return source_in(published_folder(self.download_from, may_download=self.data == "download"))
        return source_in(SAMPLE if self.data == "sample" else paths.user_path(str(self.data)))

    @cached_property
    def _distributions(self) -> dict[str, Distribution]:
        if self.pivots is None:
            ids = automatic_pivots(self.corpus, self.auto_pivots, self.max_hops, self.options, self.min_nodes)
        else:
            wanted = [self.pivots] if isinstance(self.pivots, str) else map(str, self.pivots)
            ids = named_pivots(self.corpus.graph, list(wanted))
        distracting = self.setting == "distractor"
        found = {id: Distribution(Drawer(self.corpus, id, self.options, distracting), self.max_hops) for id in ids}
        require(any(distribution.hop_counts for distribution in found.values()), self._no_path(ids))
        return found

    @cached_property
    def _plan(self) -> Plan:
        usable = [id for id, distribution in self._distributions.items() if distribution.hop_counts][: self.limit]
        alpha = round(1 - self.confidence, 15) / (len(usable) if self.joint else 1)
        each = self.queries if self.width is None else size_for_width(self.width, alpha)
        total = min(each * len(usable), self.limit or each * len(usable))
        return Plan(
            counts={id: len(range(position, total, len(usable))) for position, id in enumerate(usable)},
            alpha=alpha,
            joint_confidence=self.confidence if self.joint else None,
            width=self.width,
            gate=self.gate,
        )

    def _no_path(self, pivots: Sequence[str]) -> str:
        names = ", ".join(described(self.corpus.graph, id) for id in pivots)
        branch = ", a false branch before its last hop" * (self.setting == "distractor")
        anywhere = "any entity" + f" with task.min_nodes={self.min_nodes}" * bool(self.min_nodes)
        return (
            f"No usable path was found from {names or anywhere}. A path needs exactly one answer, a sentence that "
            f"links the ends of each hop{branch}, and {self.options - 1} other entities nearby as wrong options."
        )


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
    """Chooses pivots, whatever the seed and setting. Those that serve all settings and most hops come first."""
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
