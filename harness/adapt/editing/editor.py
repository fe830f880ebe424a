"""Making edits with ROME or MEMIT. Each is kept as soon as it is made, under all that it depends on."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from harness.adapt.editing import statistics
from harness.adapt.editing.measure import Examiner, Retained
from harness.adapt.editing.network import Line, Network
from harness.adapt.editing.plan import Fact, Plan
from harness.adapt.editing.search import Found, search
from harness.adapt.editing.statistics import Moment, Work, WorkFile, memit_keys, rome_keys
from harness.errors import require
from harness.models.local import edits, weights
from harness.models.local.edits import FORMAT_VERSION, Factors, in_force, joined
from harness.models.local.model import LocalModel
from harness.progress import progress
from harness.runs.cache import Cache
from harness.serial import digest, seeded, write_json

_PREFIX_TOP_K = 5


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
        self._signature = edits.signature_of(self.network.module)
        identity = [edits.FORMAT_VERSION, *map(model.fingerprint().get, ("revision", "adapter", "dtype"))]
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
        works = []
        for count, fact in enumerate(facts, 1):
            if self._plan.joint:
                works.append(self._kept("target", [fact], partial(self._target, fact, {})))
            else:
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
        taught = [(fact.question, fact.subject_end, fact.target) for fact in facts]
        return self._cached(self._plan.method, self._inputs, make, WorkFile(f"{kind}_{digest(taught)}"))[0]

    def _sample_prefixes(self) -> Work:
        plan, texts = self._plan, []
        if openers := list(islice(cycle(plan.openers), plan.prefixes)):
            for length in plan.prefix_lengths:
                seed = seeded(plan.seed, "prefixes", length).getrandbits(63)
                texts += self.network.sample(openers, length, seed, _PREFIX_TOP_K)
        return Work({}, {"texts": [" ".join(text.split()).rstrip(".") + ". " for text in texts]})

    def _next_edit(self, fact: Fact, earlier: Factors) -> Work:
        target = self._target(fact, earlier)
        if self._plan.method == "memit":
            return Work(self._memit([fact], [target], earlier), target.record)
        [layer] = self._plan.layers
        with in_force(self.network.module, earlier):
            keys = self.network.at_subject(self.lines(fact), layer).key
        direction, guarded = rome_keys(keys.mean(0), keys[0], self.moments[layer].solve if self.moments else None)
        change = self.network.change(layer, target.tensors["delta"][:, None] / self._gains[layer], direction)
        return Work(change, target.record | {"guarded": guarded})

    def _target(self, fact: Fact, earlier: Factors) -> Work:
        lines = self.lines(fact)
        with in_force(self.network.module, earlier):
            bare = {layer: self.network.at_subject(lines[:1], layer) for layer in self._plan.layers}
            values = [states.value[0] * self._gains[layer] for layer, states in bare.items()]
            if self._plan.method == "rome":
                [origin] = values
            else:
                origin = torch.stack(values) if self._normalised else bare[self._plan.layers[-1]].block[0]
            found = self._search(lines, self.network.tokens(fact.subject), origin)
        record = {"steps": found.steps, "first_loss": found.first_loss, "last_loss": found.last_loss}
        return Work({"delta": found.delta, "origin": origin}, record)

    def _search(self, lines: Sequence[Line], probe: list[int], origin: torch.Tensor) -> Found:
        try:
            return search(self.network, lines, probe, origin, self._plan)
        except RuntimeError as error:
            if self.network.recomputes or not weights.is_out_of_memory(error):
                raise
        # Outside the handler, whose traceback holds on to the failed search's tensors.
        self.network.recomputes = True
        return self._search(lines, probe, origin)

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
