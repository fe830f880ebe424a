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

BASE, PLACEBO, MASKED, GOLD = "BASE", "PLACEBO", "MASKED", "GOLD"
SLIGHT_GAP = 0.1


@dataclass(frozen=True)
class Untaught:
    """What a remedy gains on terms that it was not taught."""

    terms: int
    gain: Estimate
    spread: Spread


@dataclass(frozen=True, eq=False)
class Variant:
    """One evaluation in a study: a reference prompt, a remedy, or a remedy's control."""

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
    variants: Sequence[Variant]
    _entries: dict[str, Entry] = field(init=False)

    def __post_init__(self) -> None:
        self._entries = {variant.name: Entry(variant.run, {"remedy": variant.name}) for variant in self.variants}

    @cached_property
    def comparison(self) -> Comparison:
        """Compares every variant with BASE, GOLD with PLACEBO, and each remedy with its controls."""
        pairs = [(BASE, variant.name) for variant in self.variants[1:]]
        pairs += [(PLACEBO, GOLD)] * (PLACEBO in self._entries)
        pairs += [(control, variant.name) for variant in self.variants for control in variant.controls]
        entries = self._entries
        foremost = (entries[BASE], entries[GOLD]) if self.has_gold else None
        return compare(list(entries.values()), [(entries[a], entries[b]) for a, b in pairs], foremost)

    @property
    def has_gold(self) -> bool:
        return GOLD in self._entries

    @property
    def masked(self) -> Run | None:
        return self._entries[MASKED].run if MASKED in self._entries else None

    @cached_property
    def warnings(self) -> list[str]:
        """Faults in the scores of BASE or GOLD. Every verdict rests on those two, so any fault rules it out."""
        base = self._entries[BASE]
        against = [found for found in self.comparison.main if found.a is base and found.contrast.difference > 0]
        references = [self._entries[name] for name in (BASE, GOLD) if name in self._entries]
        return score_warnings(references, [*filter(None, [self.difference(GOLD)]), *against])

    @property
    def warnings_about_remedies(self) -> list[str]:
        variants = [variant.name for variant in self.variants if variant.is_remedy]
        return score_warnings(
            [self._entries[name] for name in variants], list(filter(None, map(self.difference, variants)))
        )

    def run_of(self, name: str) -> Run:
        return self._entries[name].run

    def label(self, variant: Variant) -> str:
        return self._entries[variant.name].label

    def gain(self, name: str) -> Estimate | None:
        return found.contrast.estimate if (found := self.difference(name)) else None

    def helps(self, name: str, over: str = BASE) -> bool:
        return bool((found := self.difference(name, over)) and found.clear and found.contrast.difference > 0)

    def harms(self, name: str) -> bool:
        return bool((found := self.difference(name)) and found.clear and found.contrast.difference < 0)

    @property
    def gap_is_slight(self) -> bool:
        """Whether the interval rules out a gap of SLIGHT_GAP or more."""
        gap = self.difference(GOLD)
        return bool(gap and (high := gap.limits[1]) is not None and high < SLIGHT_GAP and not gap.clear)

    def net_gain(self, variant: Variant) -> Estimate | None:
        """The remedy's gain, less its gain on untaught terms. A loss on those does not raise it."""
        gain = self.gain(variant.name)
        return lesser(gain, apart(gain, variant.untaught.gain)) if gain and variant.untaught else None

    def share(self, variant: Variant) -> Estimate | None:
        share, gain = self._share(variant, None), self.gain(variant.name)
        return no_surer_than(share, gain) if share and gain else None

    def net_share(self, variant: Variant) -> Estimate | None:
        if not variant.untaught:
            return None
        whole, net, gain = self.share(variant), self._share(variant, variant.untaught.spread), self.net_gain(variant)
        return no_surer_than(lesser(whole, net), gain) if whole and net and gain else None

    def _share(self, variant: Variant, less: Spread | None) -> Estimate | None:
        if variant.name in (BASE, MASKED, GOLD) or not (self.has_gold and self.gain(variant.name)):
            return None
        top, bottom, total = map(self.spreads(variant.name, GOLD), ((1, 0), (0, 1), (1, 1)))
        if not (top and bottom and total):
            return None
        if less:
            more = less.variance + 1 / less.effective_clusters**2  # as `fieller` imagines for rows that all agree
            top, total = (replace(s, mean=s.mean - less.mean, variance=s.variance + more) for s in (top, total))
        return fieller(top, bottom, total)

    def spreads(self, *names: str) -> Callable[[Iterable[float]], Spread | None]:
        """Returns a function from weights to the spread of the variants' weighted gains, on the items all scored."""
        base = self.run_of(BASE)
        gains = [
            (first, [bool(row.correct) - bool(first.correct) for row in others])
            for first, *others in self._shared(BASE, *names)
            if all(row.correct is not None for row in (first, *others))
        ]

        def spread(weights: Iterable[float]) -> Spread | None:
            sums = [(row, sum(w * gain for w, gain in zip(weights, of_row, strict=True))) for row, of_row in gains]
            return spread_of(sums, base.measures[0], partial(unit_of, fixed_terms=base.fixed_terms))

        return spread

    def extra_tokens(self, variant: Variant) -> float | None:
        """The mean number of prompt tokens that the variant adds to a question."""
        extra = [
            row.input_tokens - base.input_tokens
            for base, row in self._shared(BASE, variant.name)
            if row.input_tokens is not None and base.input_tokens is not None
        ]
        return fmean(extra) if extra else None

    def extra_cost(self, variant: Variant) -> float | None:
        """What the variant adds to the cost of 1,000 questions, if the model has prices."""
        runs = self.run_of(BASE), variant.run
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
