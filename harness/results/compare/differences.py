"""Which runs are tested against which, and their differences."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from typing import Any, Literal

from harness.entry import Entry, named
from harness.records import RIGHT_PROBABILITY, UNREADABLE, Measure, Row
from harness.results.compare.seeds import seed_variance
from harness.results.figures import figure, is_rate, metric_key, metric_name, shown_measures
from harness.results.metrics import identity
from harness.stats.intervals import ALPHA, Spread, spread_of
from harness.stats.paired import Contrast, bounded_contrast, growth_needed, holm, unbounded_contrast, with_seeds
from harness.tasks.items import count_questions, question_id, unit_of

Pairing = Literal["auto", "all", "first"]
Pair = tuple[Entry, Entry]
Shared = Sequence[tuple[Row, Row]]
NO_ITEMS = "They share no items"
NO_METRIC = "Their shared items have no score in common"
STOPPED_EARLY = "A run stopped early on its own results"
MOST_PAIRS_BY_PART = 60  # beyond this, only the overall scores are tested
MANY_MISSING = 0.1  # with this share of a pair's rows missing, an unclear difference says nothing
THIN = 5  # a part is thin with fewer shared questions than this, beside one that has this many times more


@dataclass(frozen=True)
class Worst:
    """The interval's limits in the worst case, where every missing row counts against each limit."""

    missing: int
    low: float | None
    high: float | None
    p: float  # if they all went against the observed difference


@dataclass(eq=False, kw_only=True)
class Difference:
    a: Entry
    b: Entry
    measure: Measure
    prefix: str  # of a part's metrics; empty for the overall score
    pairs: int
    questions: int
    a_value: float  # on the shared items
    change: Spread
    contrast: Contrast
    worst: Worst | None  # None if no row is missing
    unreadable: float  # the part of the difference that comes from pairs with an unreadable reply
    main: bool = False  # the pair's headline
    p_adjusted: float = 1.0
    clear_on_scored_rows: bool = False  # what `clear` would be, were no row missing

    @property
    def clear(self) -> bool:
        return self.p_adjusted < ALPHA

    @property
    def p_at_worst(self) -> float:
        return max(self.contrast.p, self.worst.p if self.worst else 0)

    @property
    def undone_by_missing_rows(self) -> bool:
        return self.contrast.p < ALPHA <= self.p_at_worst

    @property
    def lacks_rows(self) -> bool:
        """Whether it is unclear because of missing rows, so that nothing may be said of it either way."""
        if self.clear or not self.worst:
            return False
        many = self.worst.missing >= MANY_MISSING * (self.pairs + self.worst.missing)
        return many or self.clear_on_scored_rows or self.undone_by_missing_rows

    @property
    def limits(self) -> tuple[float | None, float | None]:
        """The interval that holds whatever the missing rows would have scored."""
        return (ends := self.worst or self.contrast).low, ends.high

    def questions_needed(self, gap: float) -> int | None:
        """How many questions would show a true gap of this size. None if there are enough, or it is no rate."""
        needed = self.questions * growth_needed(self.change, gap) if is_rate(self.measure) and gap > 0 else 0
        return rounded if (rounded := int(float(f"{needed:.2g}"))) > self.questions else None

    @property
    def metric(self) -> str:
        return metric_key(metric_name(self.measure.name), self.prefix)

    @property
    def label(self) -> str:
        """The pair's name, with its shared settings first: `llama3: GOLD - BASE`."""
        common = dict(item for item in self.a.settings.items() if item in self.b.settings.items())
        b, a = (
            (named({key: value for key, value in entry.settings.items() if key not in common}) or "default")
            + entry.mark
            for entry in (self.b, self.a)
        )
        return f"{named(common)}: {b} - {a}" if common else f"{b} - {a}"

    def record(self) -> dict[str, Any]:
        """A row of comparison.json."""
        return {
            "a": self.a.name,
            "b": self.b.name,
            "metric": self.metric,
            "pairs": self.pairs,
            "difference": self.contrast.difference,
            "low": self.contrast.low,
            "high": self.contrast.high,
            "p": self.contrast.p,
            "p_adjusted": self.p_adjusted,
            "detectable": self.contrast.detectable,
            "a_value": self.a_value,
            "b_value": round(self.a_value + self.contrast.difference, 12),
            "complete": not (self.a.mark or self.b.mark),
            "a_folder": str(self.a.run.folder),
            "b_folder": str(self.b.run.folder),
            "worst_low": self.worst and self.worst.low,
            "worst_high": self.worst and self.worst.high,
            "clear": self.clear,
        }


@dataclass
class Comparison:
    entries: list[Entry]
    differences: list[Difference] = field(default_factory=list)
    untested: dict[Pair, str] = field(default_factory=dict)  # each with the reason
    left_out: dict[Pair, dict[str, int]] = field(default_factory=dict)  # parts, with the few questions shared there
    parts_untested: bool = False  # true if there were too many pairs to test each part
    foremost: Pair | None = None  # the pair that a verdict on terms rests on

    @property
    def heading(self) -> str:
        """How many runs, and the axes that they have in common."""
        axes = [entry.run.axes for entry in self.entries]
        common = [
            f"{axis}={value}"
            for axis, value in (axes[0].items() if axes else ())
            if axis != "data" and all(each.get(axis) == value for each in axes)
        ]
        runs = sum(len(entry.members) for entry in self.entries)
        return f"{runs} run{'s' * (runs != 1)}" + (f" with {' '.join(common)}" if common else "")

    @property
    def scored(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.scored]

    @property
    def main(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.main]

    def in_probability(self, found: Difference) -> Difference | None:
        """The same pair's difference in the probability of the right answer, if it is clear and at least a point."""
        for other in self.differences:
            if (other.a, other.b, other.measure) == (found.a, found.b, RIGHT_PROBABILITY):
                return other if other.clear and abs(other.contrast.difference) >= 0.01 else None
        return None


def compare(
    entries: list[Entry], pairing: Pairing | list[Pair] = "auto", foremost: Pair | None = None, every_part: bool = False
) -> Comparison:
    """Tests pairs of runs. `foremost` gets a Holm correction to itself, and `every_part` keeps thin parts."""
    comparison = Comparison(entries, foremost=foremost)
    items = {entry: {identity(row): row for row in entry.run.rows} for entry in comparison.scored}
    wanted = pairing if isinstance(pairing, list) else _pairs(comparison.scored, pairing)
    chosen = [(a, b) for a, b in wanted if a.scored and b.scored]
    comparison.parts_untested = len(chosen) > MOST_PAIRS_BY_PART and any(len(a.parts) > 1 for a, _ in chosen)
    for a, b in chosen:
        if any(entry.run.stopped_early for entry in (a, b)):
            comparison.untested[a, b] = STOPPED_EARLY
            continue
        shared = [(row, other) for item, row in items[a].items() if (other := items[b].get(item))]
        if not every_part and (thin := _thin_parts(a, b, shared)):
            comparison.left_out[a, b] = thin
            shared = [pair for pair in shared if pair[0].part not in thin]
        if found := list(_differences(a, b, shared, by_part=len(chosen) <= MOST_PAIRS_BY_PART)):
            found[0].main = not found[0].prefix
            comparison.differences += found
        else:
            comparison.untested[a, b] = NO_METRIC if shared else NO_ITEMS
    # Holm's correction is made within families, so that the detailed tests cost the main ones no power.
    families = defaultdict(list)
    for tested in comparison.differences:
        leading = tested.main or tested.measure == RIGHT_PROBABILITY
        families[tested.main, leading, leading and (tested.a, tested.b) == foremost].append(tested)
    for family in families.values():
        for difference, adjusted in zip(family, holm([tested.p_at_worst for tested in family]), strict=True):
            difference.p_adjusted = adjusted
        for difference, adjusted in zip(family, holm([tested.contrast.p for tested in family]), strict=True):
            difference.clear_on_scored_rows = adjusted < ALPHA
    return comparison


def _pairs(entries: Sequence[Entry], pairing: Pairing) -> Iterator[Pair]:
    def apart(a: Entry, b: Entry) -> set[str]:
        return {key for key, _ in a.settings.items() ^ b.settings.items()}

    def neighbours(a: Entry, b: Entry) -> bool:
        """Whether the two differ in one setting, or no third run lies between them."""
        keys = apart(a, b)
        return len(keys) == 1 or not any(apart(a, c) < keys and apart(c, b) < keys for c in entries)

    for a, b in combinations(entries, 2):
        if pairing == "all" or (a is entries[0] if pairing == "first" else neighbours(a, b)):
            yield a, b


def _thin_parts(a: Entry, b: Entry, shared: Shared) -> dict[str, int]:
    """Finds the parts with too few shared questions, which would weigh as much as a whole part."""
    counts = Counter(part for part, _ in {(row.part, question_id(row)) for row, _ in shared})
    thin = {part: count for part, count in counts.items() if count < THIN and THIN * count <= max(counts.values())}
    whole = {part: max(count_questions(r for r in e.run.rows if r.part == part) for e in (a, b)) for part in thin}
    return {part: count for part, count in thin.items() if count <= 2 or count < whole[part]}


def _differences(a: Entry, b: Entry, shared: Shared, by_part: bool) -> Iterator[Difference]:
    measures = shown_measures([a.run, b.run])
    wanted = [(measure, "", shared) for measure in measures]
    parts = {row.part for row, _ in shared}
    if by_part and measures and len(parts) > 1:
        wanted += [
            (measures[0], prefix, [pair for pair in shared if pair[0].part == part])
            for part, prefix in a.parts.items()
            if part in parts
        ]
    for measure, prefix, rows in wanted:
        # A figure that a task withheld is not brought back here.
        offered = figure(a.run, measure, prefix) and figure(b.run, measure, prefix)
        if offered and (found := _difference(a, b, measure, prefix, rows)):
            yield found


def _difference(a: Entry, b: Entry, measure: Measure, prefix: str, shared: Shared) -> Difference | None:
    unit = partial(unit_of, fixed_terms=a.run.fixed_terms and b.run.fixed_terms)
    scored, missing, unreadable = [], [], []
    for row, other in shared:
        x, y = measure.of(row), measure.of(other)
        if x is not None and y is not None:
            scored.append((row, x, y))
            unreadable.append((row, (y - x) * (row.status in UNREADABLE or other.status in UNREADABLE)))
        elif (x is not None or row.correct is None) and (y is not None or other.correct is None):
            missing.append((row, x, y))
    changes = [(row, y - x) for row, x, y in scored]
    first, change = spread_of([(row, x) for row, x, _ in scored], measure), spread_of(changes, measure, unit)
    if not (first and change):
        return None
    bounds = [each.bounds for entry in (a, b) for each in entry.run.measures if each.name == measure.name]
    ends = [*(value for _, *both in scored for value in both), *(end for pair in bounds for end in pair or ())]
    lowest, highest = min(ends), max(ends)  # each run's penalty sets its own bounds
    seeds = [(seed_variance(entry, measure, prefix, unit), len(entry.seeds)) for entry in (a, b)]

    def tested(sample: Spread) -> Contrast:
        # A probability moves in small steps, which a test for right and wrong would take for noise.
        bounded = all(bounds) and measure != RIGHT_PROBABILITY
        sample = with_seeds(sample, seeds)
        return bounded_contrast(sample, highest - lowest) if bounded else unbounded_contrast(sample)

    def filled(for_a: float, for_b: float) -> Contrast:
        guessed = [(row, (for_b if y is None else y) - (for_a if x is None else x)) for row, x, y in missing]
        return tested(spread_of(changes + guessed, measure, unit) or change)

    worst = None
    if missing:
        least, most = filled(highest, lowest), filled(lowest, highest)
        against = least if change.mean > 0 else most
        worst = Worst(len(missing), least.low, most.high, against.p if against.difference * change.mean > 0 else 1.0)
    return Difference(
        a=a,
        b=b,
        measure=measure,
        prefix=prefix,
        pairs=len(scored),
        questions=count_questions(row for row, _ in changes),
        a_value=first.mean,
        change=change,
        contrast=tested(change),
        worst=worst,
        unreadable=each.mean
        if any(value for _, value in unreadable) and (each := spread_of(unreadable, measure))
        else 0,
    )
