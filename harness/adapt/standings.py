"""What each remedy is worth: its gain, its share of the gap from BASE to GOLD, its forgetting and its cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from harness.adapt.forgetting import Forgotten
from harness.records import Row, Run
from harness.results.answers import identity
from harness.results.compare.differences import Comparison, Difference, compare
from harness.results.compare.entries import Entry
from harness.stats.intervals import Estimate
from harness.stats.ratio import fieller
from harness.stats.rows import spread_of

BASE, PLACEBO, GOLD = "BASE", "PLACEBO", "GOLD"
SLIGHT_GAP = 0.1


@dataclass(frozen=True, eq=False)
class Arm:
    name: str
    run: Run
    seconds: float | None = None  # to adapt; None for a reference or a control
    controls: Sequence[str] = ()
    forgotten: Forgotten = field(default_factory=Forgotten)

    @property
    def is_remedy(self) -> bool:
        return self.seconds is not None


@dataclass
class Standings:
    arms: Sequence[Arm]
    _entries: dict[str, Entry] = field(init=False)

    def __post_init__(self) -> None:
        self._entries = {arm.name: Entry(arm.run, {"remedy": arm.name}) for arm in self.arms}

    @cached_property
    def comparison(self) -> Comparison:
        """Everything against BASE; and a prompt that names the term against the control that names it too."""
        pairs = [(BASE, arm.name) for arm in self.arms[1:]] + [(PLACEBO, GOLD)]
        pairs += [(control, arm.name) for arm in self.arms for control in arm.controls]
        return compare(list(self._entries.values()), [(self._entries[a], self._entries[b]) for a, b in pairs])

    def run_of(self, name: str) -> Run:
        return self._entries[name].run

    def label(self, arm: Arm) -> str:
        return self._entries[arm.name].label

    def gain(self, name: str) -> Estimate | None:
        return found.contrast.estimate if (found := self._difference(name)) else None

    def helps(self, name: str, over: str = BASE) -> bool:
        return bool((found := self._difference(name, over)) and found.clear and found.contrast.difference > 0)

    def harms(self, name: str) -> bool:
        return bool((found := self._difference(name)) and found.clear and found.contrast.difference < 0)

    @property
    def gap_is_slight(self) -> bool:
        """Shown to be so, rather than merely not shown to be large."""
        gap = self._difference(GOLD)
        return bool(gap and gap.contrast.high is not None and gap.contrast.high < SLIGHT_GAP and not gap.clear)

    def share(self, arm: Arm) -> Estimate | None:
        if arm.name in (BASE, GOLD) or not self.gain(arm.name):
            return None
        measure = arm.run.measures[0]
        gains = [
            (base, own.correct - base.correct, gold.correct - base.correct)
            for base, own, gold in self._shared(BASE, arm.name, GOLD)
            if base.correct is not None and own.correct is not None and gold.correct is not None
        ]
        top, bottom, total = (
            spread_of([(row, of_own * own + of_gold * gold) for row, own, gold in gains], measure)
            for of_own, of_gold in ((1, 0), (0, 1), (1, 1))
        )
        return fieller(top, bottom, total) if top and bottom and total else None

    def extra_tokens(self, arm: Arm) -> float | None:
        """In the prompt, for each question."""
        extra = [
            own.input_tokens - base.input_tokens
            for base, own in self._shared(BASE, arm.name)
            if own.input_tokens is not None and base.input_tokens is not None
        ]
        return fmean(extra) if extra else None

    def extra_cost(self, arm: Arm) -> float | None:
        """For 1,000 questions, if the model has prices."""
        runs = self.run_of(BASE), arm.run
        if not all(run.metrics.get("n") and "model/cost" in run.metrics for run in runs):
            return None
        before, after = (run.metrics["model/cost"] / run.metrics["n"] for run in runs)
        return 1000 * (after - before)

    def _difference(self, name: str, over: str = BASE) -> Difference | None:
        pair = self._entries[over], self._entries[name]
        return next((found for found in self.comparison.main if (found.a, found.b) == pair), None)

    def _shared(self, *names: str) -> list[list[Row]]:
        runs = [{identity(row): row for row in self.run_of(name).rows} for name in names]
        return [[run[item] for run in runs] for item in runs[0] if all(item in run for run in runs)]
