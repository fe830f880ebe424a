"""recipe=sequential: ask two settings in a seeded order of clusters, and stop when the answer is known."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean

from pydantic import PositiveInt

from harness.config import Gate
from harness.entry import Entry
from harness.errors import require
from harness.models.stored import Models
from harness.progress import progress
from harness.records import Config, Decision, Item, Row, Run
from harness.report import Curves, Report, Table
from harness.results.figures import RATE, number, with_interval
from harness.results.findings import score_warnings
from harness.results.gate.checks import decide
from harness.results.gate.evidence import question_key
from harness.results.metrics import estimate_metrics
from harness.results.present import present
from harness.runs import config as configs
from harness.runs.context import Context
from harness.runs.evaluation import evaluate, has_fixed_terms
from harness.runs.overrides import key_of, prepared
from harness.runs.verification import verify
from harness.serial import digest
from harness.settings import Share
from harness.stats.intervals import Estimate
from harness.stats.sequential import DifferenceSequence
from harness.tasks.items import group_by, unit_of

_COMMAND_KEYS = ("recipe", "out", "gate", "budget", "hydra", "shards", "dry_run", "tracking")
Clusters = Mapping[str, Sequence[Item]]


@dataclass
class Race:
    sides: Sequence[Context]
    clusters: Sequence[Clusters]  # for each side, the same ones in the order of asking
    margin: float
    gate: Gate
    interval: DifferenceSequence = field(default_factory=DifferenceSequence)
    scores: list[tuple[float, float]] = field(default_factory=list)  # of the clusters that have both
    limits: list[tuple[float, float]] = field(default_factory=list)  # after each cluster

    async def run(self, step: int) -> None:
        order = list(self.clusters[0])
        async with AsyncExitStack() as stack:
            for side in self.sides:
                await stack.enter_async_context(side.calling(side.parts.models))
                await verify(side.run, side.parts, side.dataset)
            bar = stack.enter_context(progress("clusters", len(order)))
            while len(self.limits) < len(order) and not self.is_decided():
                names = order[len(self.limits) :][:step]
                rows = [
                    await _ask(side, clusters, names) for side, clusters in zip(self.sides, self.clusters, strict=True)
                ]
                for a, b in zip(*rows, strict=True):
                    self._add(a, b)
                bar.update(len(names))

    def is_decided(self) -> bool:
        """Whether to stop: a gate's limits are decided, or without a gate, which setting is better."""
        gate, found = self.gate, Estimate(0, self.interval.low, self.interval.high)
        if not gate.limits:
            return bool(self.interval.outcome(self.margin))
        floors = [-value if name == "max_drop" else value for name, value in gate.limits.items() if name != "at_most"]
        return decide(found, max(floors, default=None), gate.at_most) is not Decision.UNSURE

    def _add(self, *sides: Sequence[Row]) -> None:
        measure = self.sides[0].parts.task.measures[0]
        a, b = (
            [measure.of(row) for row in rows if row.correct is None or measure.of(row) is not None] for rows in sides
        )
        if a and b:
            self.interval.add(_filled(b, 0) - _filled(a, 1), _filled(b, 1) - _filled(a, 0))
            if None not in (*a, *b):
                self.scores.append((_filled(a, 0), _filled(b, 0)))
        self.limits.append((self.interval.low, self.interval.high))


def sequential(ctx: Context, a: list[str], b: list[str], margin: Share, step: PositiveInt, typed: list[str]) -> None:
    run, gate = ctx.run, ctx.settings.gate
    sides = [Context(run, ctx, _setting(typed, each) | {"gate": ctx.config["gate"]}) for each in (a, b)]
    require(
        sides[0].config != sides[1].config, "Name two settings, as in recipe.a=[prompt=BASE] recipe.b=[prompt=GOLD]."
    )
    only_a_drop = gate.limits.keys() <= {"max_drop"} and gate.metric in (None, sides[0].parts.task.measures[0].name)
    require(
        (only_a_drop or gate.metric == "difference") and not (gate.rules or gate.terms),
        "recipe=sequential can gate only the difference of the two scores. Use gate.max_drop, with no gate.metric.",
    )
    race = Race(sides, _shared_clusters(sides), margin, gate)
    if left_out := len(set.difference(*(set(map(question_key, side.dataset.items)) for side in sides))):
        run.metrics["items_left_out"] = left_out
    ctx.call(lambda _: race.run(step), Models())
    asked, total = len(race.limits), len(race.clusters[0])
    names = [" ".join(each) or "the command as typed" for each in (a, b)]
    entries = []
    for letter, name, side, clusters in zip("ab", names, sides, race.clusters, strict=True):
        items = [item for each in list(clusters.values())[:asked] for item in each]
        # This writes the run's folder from the store. Only failed calls are made again, and under the same budget.
        changes = {"budget": run.config["budget"]}
        child = ctx.child(
            letter, changes, partial(_evaluate_items, items, asked < total), base=_unverified(side.config)
        )
        entries.append(Entry(child, {"prompt": name}))
        run.fall_short_unless_complete(name, child)
    run.data = entries[0].run.data
    require(race.scores, run.problem or "No cluster was scored under both settings.")
    _conclude(run, race, entries)


def _setting(typed: Sequence[str], side_overrides: Sequence[str]) -> Config:
    """The command with these overrides. Choosing another model drops the settings that were typed for the first."""
    side_overrides = prepared(side_overrides, sweep=False)
    keys = [key_of(override) for override in side_overrides]
    shared = [key for key in keys if _group(key) in _COMMAND_KEYS]
    require(not shared, f"{', '.join(shared)} belongs to the whole command, and not in recipe.a or recipe.b.")
    dropped = {*_COMMAND_KEYS, *(key.removeprefix("model@") for key in keys if key.partition("@")[0] == "model")}
    kept = [override for override in typed if _group(key_of(override)) not in dropped]
    tree = configs.compose_tree([*(override for override in kept if key_of(override) not in keys), *side_overrides])
    return configs.resolved(tree)


def _group(key: str) -> str:
    return key.removeprefix("model@").replace("/", ".").partition(".")[0]


def _unverified(config: Config) -> Config:
    models = {role: node for role, node in config.items() if isinstance(node, dict) and "one_version" in node}
    return config | {role: node | {"verify": False} for role, node in models.items()}


def _shared_clusters(sides: Sequence[Context]) -> list[Clusters]:
    fixed, found = all(map(has_fixed_terms, sides)), []
    for side in sides:
        parts = side.parts
        require(parts.task.divisible(), "This task stops early by itself. Leave out recipe=sequential.")
        require(parts.task.measures[0].bounds == (0, 1), "recipe=sequential needs a score from 0 to 1.")
        require(parts.recorded or parts.models["model"].model.storable, "recipe=sequential needs stored replies.")
        found.append(group_by(side.dataset.items, partial(unit_of, fixed_terms=fixed)))
    order = sorted(
        found[0].keys() & found[1].keys(), key=lambda name: digest(sides[0].run.settings.seed, "order", name)
    )
    require(order, "The two settings share no items.")
    return [{name: clusters[name] for name in order} for clusters in found]


async def _ask(side: Context, clusters: Clusters, names: Sequence[str]) -> list[list[Row]]:
    items = [item for name in names for item in clusters[name]]
    rows, stop = iter([row async for row in side.parts.runner().rows(items)]), side.parts.models.stop
    require(not stop.spoilt, stop.reason)
    require(not stop.reason, f"{stop.reason}\n{side.parts.models.next_step}")
    return [[next(rows) for _ in clusters[name]] for name in names]


def _filled(values: Sequence[float | None], missing: float) -> float:
    return fmean(missing if value is None else value for value in values)


def _evaluate_items(items: list[Item], stopped_early: bool, ctx: Context) -> None:
    ctx.dataset.items = items
    if stopped_early:
        ctx.run.stopped_early = True
        ctx.run.notes.append(
            "This run stopped early on its results. The interval that holds is in its parent's report."
        )
    evaluate(ctx)


def _conclude(run: Run, race: Race, entries: Sequence[Entry]) -> None:
    asked, total = len(race.limits), len(race.clusters[0])
    means = [fmean(side) for side in zip(*race.scores, strict=True)]
    found = Estimate(round(means[1] - means[0], 12), *race.limits[-1])
    rows, rest = (
        sum(len(items) for side in race.clusters for items in list(side.values())[part])
        for part in (slice(asked), slice(asked, None))
    )
    usages = [stored.usage for side in race.sides for stored in side.parts.models.values()]
    calls = max(rows, sum(usage.calls + usage.from_store for usage in usages))
    saved = round(rest * calls / rows)
    counts = {"clusters": total, "clusters_asked": asked, "calls": calls, "calls_saved": saved}
    run.metrics = estimate_metrics("difference", found) | counts | run.metrics
    (a, b), margin = (entry.label for entry in entries), number(race.margin, RATE)
    verdict = {
        "higher": f"{b} is better than {a}",
        "lower": f"{a} is better than {b}",
        "equal": f"{a} and {b} are equal within {margin} points",
        None: f"All {total:,} clusters were too few to tell {a} from {b}, or to show them equal within {margin} points"
        if asked == total
        else f"The gate was decided before {a} could be told from {b}",
    }[race.interval.outcome(race.margin)]
    stop = f"It stopped after {asked:,} of {total:,} clusters, which saved {saved:,} of {calls + saved:,} calls."
    finding = [
        *score_warnings(entries),
        f"{verdict}.",
        f"The second less the first is {with_interval(found, RATE, signed=True)} points, "
        "with a 95% interval that allows for looking after every cluster.",
        stop if asked < total else "No call was saved.",
    ]
    scores = [[entry.label, number(mean, RATE)] for entry, mean in zip(entries, means, strict=True)]
    note = "Each cluster weighs the same. A difference that stops a run early tends to be on the large side."
    series = {
        name: [(count, 100 * limits[end]) for count, limits in enumerate(race.limits, 1)][:: -1 - asked // 200][::-1]
        for end, name in enumerate(("lower limit", "upper limit"))
    }
    run.report += Report(
        finding=finding,
        tables=[Table("Scores on the clusters that were asked, in %", ["", "score"], scores, note)],
        curves=[Curves("The interval of the difference", "clusters asked", "points", series)],
    )
    present(run, in_sweeps=True)
