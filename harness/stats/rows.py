"""A measure's mean over a run's rows, with their clusters and weights."""

from collections.abc import Iterable, Sequence

from harness.records import Item, Measure, Row
from harness.stats.intervals import Estimate, Spread, bounded_estimate, spread, unbounded_estimate


def estimate(rows: Iterable[Row], measure: Measure) -> Estimate | None:
    """None if the measure applies to none of the rows."""
    valued = [(row, value) for row in rows if (value := measure.of(row)) is not None]
    if not (sample := spread_of(valued, measure)):
        return None
    if measure.bounds is None:
        return unbounded_estimate(sample)
    ends = [*measure.bounds, *(value for _, value in valued)]
    return bounded_estimate(sample, min(ends), max(ends))


def spread_of(valued: Sequence[tuple[Row | Item, float]], measure: Measure) -> Spread | None:
    """None if there are no values, or if the measure balances two classes and one is missing."""
    strata = [(row.part, row.gold if measure.balances and isinstance(row.gold, bool) else None) for row, _ in valued]
    classes = {stratum for stratum in strata if stratum[1] is not None}
    both_classes = classes and all((part, not gold) in classes for part, gold in classes)
    if not valued or (measure.balances and not both_classes):
        return None
    return spread([value for _, value in valued], [row.cluster or row.id for row, _ in valued], strata)
