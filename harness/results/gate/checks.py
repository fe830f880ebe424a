"""What a gate checks, and the verdict of each check. A check passes only if the whole interval does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Literal

from pydantic import NonNegativeFloat

from harness.errors import require
from harness.records import Config, Row, Run, State
from harness.results import folder
from harness.results.compare.cautions import version_warnings
from harness.results.compare.differences import Difference, compare
from harness.results.compare.entries import Entry, entries_of, leaves
from harness.results.compare.seeds import pooled_entries
from harness.results.figures import estimate_of, metric_name
from harness.results.findings import doubts
from harness.results.repeats import repeat_extremes
from harness.settings import instantiate
from harness.stats.intervals import Estimate, estimate

_COMPARISONS = ("compare", "gather", "sequential")


class Outcome(StrEnum):
    """From the gravest to the best."""

    WORSE = "worse"
    INCOMPLETE = "incomplete"
    UNSURE = "cannot tell"
    PASSED = "passed"


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Outcome
    text: str
    run: Run | None = None  # for naming what went wrong in it
    baseline: Run | None = None
    notes: Sequence[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Gate:
    at_least: float | None = None
    max_drop: NonNegativeFloat | None = None
    metric: str | None = None
    unsure: Literal["fail", "pass"] = "fail"

    def lets_through(self, outcome: Outcome) -> bool:
        return outcome is Outcome.PASSED or (outcome is Outcome.UNSURE and self.unsure == "pass")

    def checks(self, run: Run) -> list[Check]:
        """The command's run has done its work, and is not yet recorded as ended."""
        run = replace(run, state=State.COMPLETE) if run.state is State.RUNNING else run
        named = [folder.load(Path(place), rows=False) for place in run.subjects]
        unfinished = [own for own in [run, *named] if own.state is not State.COMPLETE and not own.measures]
        checks = [Check(own.folder.name, Outcome.INCOMPLETE, own.problem or "It has not ended.") for own in unfinished]
        if self.at_least is not None:
            subjects = named[1:] if len(named) > 1 and run.recipe == "compare" else named or [run]
            checks += [self._floor(entry, self.at_least) for own in subjects for entry in self._measured(own)]
        if self.max_drop is not None:
            checks += self._drops(named or [run], self.max_drop)
        return checks or [Check("the command", Outcome.INCOMPLETE, "There is no run to check.")]

    def _measured(self, run: Run) -> list[Entry]:
        """The run itself, or a sweep's cells."""
        if run.recipe != "sweep":
            return entries_of([_with_rows(run)])
        runs = [entry.run for own in folder.children(run, False) if not own.is_shard for entry in self._measured(own)]
        return pooled_entries(runs, run.swept)

    def _metric(self, run: Run) -> str:
        """A study of remedies is judged by the model as it is."""
        return self.metric or (metric_name(run.measures[0].name) if run.measures else "base/accuracy")

    def _floor(self, entry: Entry, least: float) -> Check:
        run, metric = entry.run, self._metric(entry.run)
        name = f"{entry.name}: {metric} is at least {least:g}"
        if entry.mark:
            return Check(name, Outcome.INCOMPLETE, f"The run is not complete. {run.problem}".strip())
        if not (found := estimate_of(run.metrics, metric)):
            names = (key.removesuffix("_low") for key in run.metrics if key.endswith("_low"))
            offered = ", ".join(sorted(names, key=len)[:12] or list(run.metrics)[:12])
            return Check(
                name,
                Outcome.INCOMPLETE,
                f"The run has no {metric}. Set gate.metric to another of its metrics, such as: {offered}.",
            )
        found = _allowing_for_missing_rows(run, metric, found)
        is_mean = metric.rpartition("/")[2] in (metric_name(measure.name) for measure in run.measures)
        is_count = found.low is None and not is_mean and not metric.endswith("gap_closed")
        outcome = _against(least, *((found.value, found.value) if is_count else (found.low, found.high)))
        notes = doubts([entry]) if run.rows else []
        return Check(name, outcome, f"It is {_shown(found)}.", run, notes=notes)

    def _drops(self, named: Sequence[Run], most: float) -> Iterator[Check]:
        if found := estimate_of(named[0].metrics, "difference"):  # of recipe=sequential
            outcome = _against(-most, found.low, found.high)
            yield Check(f"b is at most {most:g} below a", outcome, f"The difference is {_shown(found, '+')}.")
            return
        baselines, *others = (pooled_entries(list(leaves(own)), own.swept) for own in named)
        if not others:  # one sweep
            baselines, others = baselines[:1], [baselines[1:]]
        for entries in others:
            by_name = {entry.name: entry for entry in entries}
            for baseline in baselines:
                rivals = entries if len(baselines) == 1 else list(filter(None, [by_name.get(baseline.name)]))
                if not rivals:
                    yield Check(baseline.name, Outcome.INCOMPLETE, "No run can be compared with this baseline.")
                yield from (self.drop(baseline, entry, most) for entry in rivals)

    def drop(self, baseline: Entry, entry: Entry, most: float) -> Check:
        metric = self._metric(baseline.run)
        name = f"{entry.name}: {metric} is at most {most:g} below the baseline"
        for role, own in (("baseline", baseline), ("run", entry)):
            if own.mark:
                return Check(name, Outcome.INCOMPLETE, f"The {role} is not complete. {own.run.problem}".strip())
        a, b = replace(baseline, settings={"prompt": "the baseline"}), replace(entry, settings={"prompt": "the run"})
        comparison = compare([a, b])
        if not (found := next((own for own in comparison.differences if own.metric == metric), None)):
            offered = ", ".join(own.metric for own in comparison.differences)
            reason = comparison.untested.get((a, b), f"Set gate.metric to one of: {offered}")
            return Check(name, Outcome.INCOMPLETE, f"They cannot be compared on {metric}. {reason}.")
        outcome = _against(-most, *found.limits)
        change = _shown(Estimate(found.contrast.difference, *found.limits), "+")
        text = f"It went from {found.a_value:.3f} to {found.a_value + found.contrast.difference:.3f}, {change}."
        notes = [
            *doubts([a, b]),
            *version_warnings([a, b]),
            *(_why_unsure(found, most) if outcome is Outcome.UNSURE else []),
        ]
        if found.main and found.pairs < baseline.run.metrics["n"]:
            notes.append(f"This rests on {found.pairs:,} of the baseline's {baseline.run.metrics['n']:,} rows.")
        return Check(name, outcome, text, entry.run, baseline.run, notes)


def gate_of(config: Config, is_sweep: bool) -> Gate | None:
    """Checks the settings before anything runs."""
    require(isinstance(config["gate"], dict), "Say what must hold: gate.at_least=0.8 or gate.max_drop=0.05.")
    gate: Gate = instantiate({**config["gate"], "_target_": f"{__name__}.Gate"}, "gate", {})
    limits = {name: value for name in ("at_least", "max_drop") if (value := getattr(gate, name)) is not None}
    for name, value in limits.items():
        require(gate.metric or value <= 1, f"gate.{name} is a share: write {value / 100:g} for {value:g}%.")
    require(limits or not gate.metric, "gate.metric needs gate.at_least or gate.max_drop.")
    require(
        gate.max_drop is None or is_sweep or config["recipe"]["name"] in _COMPARISONS,
        "gate.max_drop needs a baseline: recipe=compare runs=[BASELINE,NEW]. For a single run, use gate.at_least.",
    )
    return gate if limits else None


def _with_rows(run: Run) -> Run:
    return folder.load(run.folder) if run.measures and not run.rows and run.state is State.COMPLETE else run


def _against(limit: float, low: float | None, high: float | None) -> Outcome:
    if low is not None and low >= limit:
        return Outcome.PASSED
    return Outcome.WORSE if high is not None and high < limit else Outcome.UNSURE


def _allowing_for_missing_rows(run: Run, metric: str, found: Estimate) -> Estimate:
    """A complete run may still lack a few verdicts. They count against each end of the interval."""
    prefix, _, name = metric.rpartition("/")
    measure = next((own for own in run.measures if metric_name(own.name) == name), None)
    rows = [
        row
        for row in run.rows
        if prefix in ("", *(run.breakdowns.get(by, {}).get(own) for by, own in row.groups.items()))
    ]
    if not (measure and measure.bounds and any(row.correct is None for row in rows)):
        return found

    def filled(row: Row, end: float) -> Row:
        return replace(row, score=end, values={measure.balances or measure.name: end}) if row.correct is None else row

    least, most = repeat_extremes(run, rows, measure.name) or [
        estimate([filled(row, end) for row in rows], measure) for end in measure.bounds
    ]
    return Estimate(found.value, least.low, most.high) if least and most else found


def _why_unsure(found: Difference, most: float) -> list[str]:
    dropped = found.clear and found.contrast.difference < 0
    notes = ["It did drop by more than noise, but perhaps by no more than is allowed."] * dropped
    if needed := found.questions_needed(round(found.contrast.difference + most, 3)):
        notes.append(
            f"If the change is as measured, about {needed:,} questions would pass. There are {found.questions:,}."
        )
    return notes


def _shown(found: Estimate, sign: str = "") -> str:
    ends = "" if found.low is None else f" (95% interval {found.low:{sign}z.3f} to {found.high:{sign}z.3f})"
    return f"{found.value:{sign}z.3f}{ends}"
