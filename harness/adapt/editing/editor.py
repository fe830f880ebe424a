"""Making edits with ROME or MEMIT. Each is kept as soon as it is made, under all that it depends on."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import accumulate, cycle, islice, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

import torch

from harness.adapt.editing import statistics
from harness.adapt.editing.measure import Examiner, Retained
from harness.adapt.editing.network import Line, Network
from harness.adapt.editing.plan import Fact, Plan
from harness.adapt.editing.search import Found, Goal, search
from harness.adapt.editing.statistics import Moment, Work, WorkFile, memit_keys, rome_keys
from harness.errors import require
from harness.models.local import edits, weights
from harness.models.local.edits import FORMAT_VERSION, Factors, in_force, joined
from harness.models.local.model import LocalModel
from harness.progress import progress
from harness.runs.cache import Cache
from harness.serial import digest, seeded, write_json

_PREFIX_TOP_K = 5
# The tokens of the terms that are searched together. More would be no faster, and their mask grows with the square.
_TOKENS_ON_CPU, _TOKENS_ON_GPU = 512, 2048


@dataclass(frozen=True)
class Group:
    """Edits that are in force together."""

    facts: Sequence[Fact]
    factors: Factors
    searches: list[dict[str, Any]]  # how each went
    seconds: float


class Editor:
    def __init__(
        self, model: LocalModel, plan: Plan, corpus: Sequence[str] | None = None, cached: Cache | None = None
    ) -> None:
        self._cached = cached = cached or Cache()
        self._plan = plan
        self._base = model.name
        self.network = Network(weights.network(model.weights), weights.pretrained("AutoTokenizer", model.weights))
        gains = {layer: self.network.gain(layer) for layer in plan.layers}
        # δ is measured in the layer's output, as published, unless the MLP's output is normalised before it gets there.
        self._gains = {layer: gain or 1.0 for layer, gain in gains.items()}
        self._normalised = None in gains.values()
        self.tokens_per_search = _TOKENS_ON_CPU if model.weights.device == "cpu" else _TOKENS_ON_GPU
        self._signature = edits.signature_of(self.network.module)
        identity = [edits.FORMAT_VERSION, *map(model.fingerprint().get, ("revision", "adapter", "dtype"))]
        identity += [model.bits] * bool(model.bits)
        self.moments: dict[int, Moment] = {}
        self.seconds = 0.0  # of what all groups share
        if plan.statistics:
            if corpus is None:
                corpus, self.seconds = statistics.own_text(self.network, plan, cached, identity)
            self.moments, gathering = statistics.moments(self.network, plan, corpus, cached, identity)
            self.seconds += gathering
        self._inputs = (identity, asdict(plan), corpus)
        sampled = self._kept("prefixes", [], self._sample_prefixes).record
        self.prefixes: list[str] = sampled["texts"]
        self.seconds += sampled["seconds"]

    def lines(self, fact: Fact) -> list[Line]:
        """The fact in each of its contexts, with the bare question first."""
        return [self.network.line(fact, prefix) for prefix in ("", *self.prefixes)]

    def edit(self, facts: Sequence[Fact], on_each: Callable[[], object] = lambda: None) -> Group:
        """Starts from the original weights, and leaves them in place."""
        factors: Factors = {}
        works = self._joint_targets(facts, on_each) if self._plan.joint else []
        for count, fact in enumerate(() if self._plan.joint else facts, 1):
            works.append(self._kept("edit", facts[:count], partial(self._next_edit, fact, factors)))
            factors = joined(factors, works[-1].tensors)
            on_each()
        searches = [work.record for work in works]
        if self._plan.joint:
            works.append(self._kept("joint", facts, lambda: Work(self._memit(facts, works, {}), {})))
            factors = works[-1].tensors
        require(
            all(factor.isfinite().all() for factor in factors.values()),
            "The edits have grown beyond all bounds. Use a smaller group_size or a lower clamp.",
        )
        return Group(facts, factors, searches, sum(work.record["seconds"] for work in works))

    def save(self, group: Group, path: Path) -> None:
        edits.write(path, group.factors, self._signature, self._base, [fact.term for fact in group.facts])

    def _kept(self, kind: str, facts: Sequence[Fact], make: Callable[[], Work]) -> Work:
        return self._cached(self._plan.method, self._inputs, make, _file(kind, facts))[0]

    def _joint_targets(self, facts: Sequence[Fact], on_each: Callable[[], object]) -> list[Work]:
        """All start from the original weights, so several are searched at once."""
        place, works = (self._plan.method, self._inputs), {}
        for fact in facts:
            if kept := self._cached.found(*place, _file("target", [fact])):
                works[fact] = kept[0]
                on_each()
        while missing := [fact for fact in facts if fact not in works]:
            started, targets = monotonic(), self._targets(missing, {})
            share = (monotonic() - started) / len(targets)
            for fact, target in zip(missing, targets, strict=False):
                works[fact], _ = self._cached.keep(*place, _file("target", [fact]), target, monotonic() - share)
                on_each()
        return [works[fact] for fact in facts]

    def _sample_prefixes(self) -> Work:
        plan, texts = self._plan, []
        if openers := list(islice(cycle(plan.openers), plan.prefixes)):
            for length in plan.prefix_lengths:
                seed = seeded(plan.seed, "prefixes", length).getrandbits(63)
                texts += self.network.sample(openers, length, seed, _PREFIX_TOP_K)
        return Work({}, {"texts": [" ".join(text.split()).rstrip(".") + ". " for text in texts]})

    def _next_edit(self, fact: Fact, earlier: Factors) -> Work:
        [target] = self._targets([fact], earlier)
        if self._plan.method == "memit":
            return Work(self._memit([fact], [target], earlier), target.record)
        [layer] = self._plan.layers
        with in_force(self.network.module, earlier):
            keys = self.network.at_subject(self.lines(fact), layer).key
        direction, guarded = rome_keys(keys.mean(0), keys[0], self.moments[layer].solve if self.moments else None)
        change = self.network.change(layer, target.tensors["delta"][:, None] / self._gains[layer], direction)
        return Work(change, target.record | {"guarded": guarded})

    def _targets(self, facts: Sequence[Fact], earlier: Factors) -> list[Work]:
        """Those of the first fact, and of as many more as fit into its search."""
        sizes = accumulate(sum(len(line.ids) for line in self.lines(fact)) for fact in facts)
        fitting = len(list(takewhile(lambda size: size <= self.tokens_per_search, sizes)))
        with in_force(self.network.module, earlier):
            goals = [self._goal(fact) for fact in facts[: fitting or 1]]
            return [
                Work(
                    {"delta": found.delta, "origin": goal.origin},
                    {"steps": found.steps, "first_loss": found.first_loss, "last_loss": found.last_loss},
                )
                for goal, found in zip(goals, self._search(goals), strict=False)
            ]

    def _goal(self, fact: Fact) -> Goal:
        lines, layers = self.lines(fact), self._plan.layers
        if self._plan.method == "rome":
            origin = self.network.at_subject(lines[:1], layers[0]).value[0] * self._gains[layers[0]]
        elif self._normalised:
            origin = torch.cat([self.network.at_subject(lines[:1], layer).value for layer in layers])
        else:
            origin = self.network.at_subject(lines[:1], layers[-1]).block[0]
        return Goal(lines, self.network.tokens(fact.subject), origin)

    def _search(self, goals: Sequence[Goal]) -> list[Found]:
        """After running out of memory, it takes one goal at a time, and then computes activations twice."""
        try:
            return search(self.network, goals, self._plan)
        except RuntimeError as error:
            if self.network.recomputes or not weights.is_out_of_memory(error):
                raise
        # Outside the handler, whose traceback holds on to the failed search's tensors.
        self.tokens_per_search, self.network.recomputes = 0, len(goals) == 1
        return self._search(goals[:1])

    def _memit(self, facts: Sequence[Fact], targets: Sequence[Work], earlier: Factors) -> Factors:
        """Each layer takes an equal share of what is still missing at the last. An MLP whose output is normalised
        cannot add just any share, so there the search has found a δ for each layer."""
        layers = self._plan.layers
        origins, deltas = (torch.stack([target.tensors[name] for target in targets]) for name in ("origin", "delta"))
        lines = [self.lines(fact) for fact in facts]
        added: Factors = {}
        for done, layer in enumerate(layers):
            with in_force(self.network.module, joined(earlier, added)):
                keys = self.network.at_subject([line for contexts in lines for line in contexts], layer).key
                if self._normalised:
                    share = deltas[:, done]
                else:
                    reached = self.network.at_subject([contexts[0] for contexts in lines], layers[-1]).block
                    share = (origins + deltas - reached) / (len(layers) - done)
            by_fact = keys.unflatten(0, (len(facts), -1))
            mixed = (by_fact[:, 0] + by_fact[:, 1:].mean(1)) / 2 if self.prefixes else by_fact[:, 0]
            spread = memit_keys(mixed.T, self.moments[layer].solve, self._plan.preservation)
            added |= self.network.change(layer, share.T / self._gains[layer], spread)
        return added


def _file(kind: str, facts: Sequence[Fact]) -> WorkFile:
    return WorkFile(f"{kind}_{digest([(fact.question, fact.subject_end, fact.target) for fact in facts])}")


Saved = dict[Path, Group]


def edit_groups(editor: Editor, groups: Sequence[Sequence[Fact]], folder: Path) -> Saved:
    for fact in (fact for facts in groups for fact in facts):
        editor.lines(fact)  # one that is too long stops the run now, not hours in
    saved = {}
    with progress("editing", sum(map(len, groups)), unit="term") as bar:
        for number, facts in enumerate(groups, 1):
            path = folder / f"edits_{number:0{len(str(len(groups)))}}.safetensors"
            saved[path] = editor.edit(facts, bar.update)
            editor.save(saved[path], path)
    return saved


def write_index(path: Path, plan: Plan, editor: Editor, saved: Saved) -> None:
    edits = [
        {"file": file.name, "term": fact.term, "question": fact.question, "target": fact.target, **search}
        for file, group in saved.items()
        for fact, search in zip(group.facts, group.searches, strict=True)
    ]
    write_json(
        path, {"format_version": FORMAT_VERSION, "settings": asdict(plan), "prefixes": editor.prefixes, "edits": edits}
    )


def retention(editor: Editor, examiner: Examiner, facts: Sequence[Fact], window: int, step: int) -> list[Retained]:
    """Measures definitions with ever more of these edits in force. Edits that a group has made are reused."""
    points = []
    for count in [*range(step, len(facts), step), len(facts)]:
        first, latest = facts[:count][:window], facts[:count][-window:]
        with TemporaryDirectory() as scratch:
            with progress("retention", count, unit="term", delay=2) as bar:
                editor.save(editor.edit(facts[:count], bar.update), file := Path(scratch, "edits.safetensors"))
            answers = examiner.define([*first, *latest], file, count, paraphrases=False)
        points.append(Retained(count, answers[: len(first)], answers[len(first) :]))
    return points
