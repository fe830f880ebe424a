"""What each remedy is worth: its gain, share of the gap, forgetting and cost."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import fmean

from harness.adapt.forgetting import Forgotten
from harness.entry import Entry
from harness.records import Config, Row, Run
from harness.results.compare.differences import Comparison, Difference, compare
from harness.results.findings import score_warnings
from harness.results.metrics import identity
from harness.stats.intervals import Estimate, Spread, spread_of
from harness.stats.paired import apart, fieller, lesser, no_surer_than
from harness.tasks.items import unit_of

BASE, PLACEBO, GOLD = "BASE", "PLACEBO", "GOLD"
SLIGHT_GAP = 0.1


@dataclass(frozen=True)
class Untaught:
    """What a remedy gains on terms that it was not taught."""

    terms: int
    gain: Estimate
    spread: Spread


@dataclass(frozen=True, eq=False)
class Arm:
    name: str
    run: Run
    seconds: float | None = None  # to adapt; None for a reference or a control
    controls: Sequence[str] = ()
    forgotten: Forgotten = field(default_factory=Forgotten)
    changes_weights: bool = False
    groups: int = 1  # of terms, each with a model or prompt of its own
    usage: str = ""  # how to deploy it
    card: Config = field(default_factory=dict)
    untaught: Untaught | None = None

    @property
    def is_remedy(self) -> bool:
        return self.seconds is not None


@dataclass
class RemedyComparison:
    arms: Sequence[Arm]
    _entries: dict[str, Entry] = field(init=False)

    def __post_init__(self) -> None:
        self._entries = {arm.name: Entry(arm.run, {"remedy": arm.name}) for arm in self.arms}

    @cached_property
    def comparison(self) -> Comparison:
        """Everything against BASE; and a prompt that names the term against the control that names it too."""
        pairs = [(BASE, arm.name) for arm in self.arms[1:]] + [(PLACEBO, GOLD)] * self.has_gold
        pairs += [(control, arm.name) for arm in self.arms for control in arm.controls]
        entries = self._entries
        foremost = (entries[BASE], entries[GOLD]) if self.has_gold else None
        return compare(list(entries.values()), [(entries[a], entries[b]) for a, b in pairs], foremost)

    @property
    def has_gold(self) -> bool:
        return GOLD in self._entries

    @cached_property
    def doubts(self) -> list[str]:
        """Why nothing can be concluded. Every verdict rests on BASE and GOLD."""
        base = self._entries[BASE]
        against = [own for own in self.comparison.main if own.a is base and own.contrast.difference > 0]
        references = [self._entries[name] for name in (BASE, GOLD) if name in self._entries]
        return score_warnings(references, [*filter(None, [self.difference(GOLD)]), *against])

    @property
    def doubts_about_remedies(self) -> list[str]:
        arms = [arm.name for arm in self.arms if arm.is_remedy]
        return score_warnings([self._entries[name] for name in arms], list(filter(None, map(self.difference, arms))))

    def run_of(self, name: str) -> Run:
        return self._entries[name].run

    def label(self, arm: Arm) -> str:
        return self._entries[arm.name].label

    def gain(self, name: str) -> Estimate | None:
        return found.contrast.estimate if (found := self.difference(name)) else None

    def helps(self, name: str, over: str = BASE) -> bool:
        return bool((found := self.difference(name, over)) and found.clear and found.contrast.difference > 0)

    def harms(self, name: str) -> bool:
        return bool((found := self.difference(name)) and found.clear and found.contrast.difference < 0)

    @property
    def gap_is_slight(self) -> bool:
        """Shown to be so, rather than merely not shown to be large."""
        gap = self.difference(GOLD)
        return bool(gap and (high := gap.limits[1]) is not None and high < SLIGHT_GAP and not gap.clear)

    def net_gain(self, arm: Arm) -> Estimate | None:
        """Less what it gains on terms that it was not taught. A loss on those earns it nothing."""
        gain = self.gain(arm.name)
        return lesser(gain, apart(gain, arm.untaught.gain)) if gain and arm.untaught else None

    def share(self, arm: Arm) -> Estimate | None:
        share, gain = self._share(arm, None), self.gain(arm.name)
        return no_surer_than(share, gain) if share and gain else None

    def net_share(self, arm: Arm) -> Estimate | None:
        if not arm.untaught:
            return None
        whole, net, gain = self.share(arm), self._share(arm, arm.untaught.spread), self.net_gain(arm)
        return no_surer_than(lesser(whole, net), gain) if whole and net and gain else None

    def _share(self, arm: Arm, less: Spread | None) -> Estimate | None:
        if arm.name in (BASE, GOLD) or not (self.has_gold and self.gain(arm.name)):
            return None
        top, bottom, total = map(self.spreads(arm.name, GOLD), ((1, 0), (0, 1), (1, 1)))
        if not (top and bottom and total):
            return None
        if less:
            more = less.variance + 1 / less.effective_clusters**2  # as `fieller` imagines for rows that all agree
            top, total = (replace(s, mean=s.mean - less.mean, variance=s.variance + more) for s in (top, total))
        return fieller(top, bottom, total)

    def spreads(self, *names: str) -> Callable[[Iterable[float]], Spread | None]:
        """For any weighted sum of these arms' gains, on the items that all of them scored."""
        base = self.run_of(BASE)
        gains = [
            (first, [bool(row.correct) - bool(first.correct) for row in others])
            for first, *others in self._shared(BASE, *names)
            if all(row.correct is not None for row in (first, *others))
        ]

        def spread(weights: Iterable[float]) -> Spread | None:
            sums = [(row, sum(w * gain for w, gain in zip(weights, own, strict=True))) for row, own in gains]
            return spread_of(sums, base.measures[0], partial(unit_of, fixed_terms=base.fixed_terms))

        return spread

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

    def difference(self, name: str, over: str = BASE) -> Difference | None:
        pair = self._entries[over], self._entries.get(name)
        return next((found for found in self.comparison.main if (found.a, found.b) == pair), None)

    def _shared(self, *names: str) -> list[list[Row]]:
        runs = [{identity(row): row for row in self.run_of(name).rows} for name in names]
        return [[run[item] for run in runs] for item in runs[0] if all(item in run for run in runs)]
