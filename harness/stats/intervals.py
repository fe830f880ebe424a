"""Means over clustered rows, with intervals. docs/statistics.md gives the methods and their coverage."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from harness.records import Item, Measure, Row
from harness.stats.binomial import clopper_pearson

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None  # None where one cluster is all there is to go on
    high: float | None


@dataclass(frozen=True)
class Spread:
    mean: float
    magnitude: float  # the mean of the absolute values
    variance: float  # of the mean, cluster-robust; 0 if the rows cannot show it
    clusters: int
    effective_rows: float  # Kish's sample sizes
    effective_clusters: float


def spread(
    values: Sequence[float], clusters: Sequence[Hashable], strata: Sequence[tuple[Hashable, Hashable]]
) -> Spread:
    """A stratum is (part, class). Parts weigh the same, and so do the classes within a part."""
    y = np.asarray(values, dtype=float)
    stratum, cluster = _codes(strata), _codes(clusters)
    distinct = dict.fromkeys(strata)
    classes = Counter(part for part, _ in distinct)
    sizes = np.bincount(stratum)
    weight = (1 / (len(classes) * np.array([classes[part] for part, _ in distinct]) * sizes))[stratum]
    residual = y - (np.bincount(stratum, y) / sizes)[stratum]
    # A cluster pulls its stratum's mean towards itself, which Bell and McCaffrey's correction undoes.
    _, cell, cell_sizes = np.unique(cluster * len(sizes) + stratum, return_inverse=True, return_counts=True)
    outside = 1 - cell_sizes[cell] / sizes[stratum]
    totals = np.bincount(cluster, weight * residual / np.sqrt(outside)) if outside.all() else np.zeros(1)
    return Spread(
        mean=round(float(weight @ y), 12) + 0.0,  # no -0.0
        magnitude=round(float(weight @ np.abs(y)), 12),
        variance=round(float(totals @ totals), 24),
        clusters=int(cluster.max()) + 1,
        effective_rows=1 / float(weight @ weight),
        effective_clusters=1 / float(np.sum(np.bincount(cluster, weight) ** 2)),
    )


def effective_size(sample: Spread, row_variance: float, reach: float) -> float:
    """How many independent rows of this variance would say as much as the sample does.

    A sample may have missed the rare cluster that goes wrong as a whole, and then its rows look
    independent. So one such cluster is imagined, at the end of the scale that is `reach` from the mean.
    """
    rows, clusters = sample.effective_rows, sample.effective_clusters
    if not sample.variance or row_variance <= 0:
        return clusters  # nothing shows that a cluster's rows are independent
    size = min(rows, row_variance * rows / (rows - 1) / sample.variance)
    seen, imagined = clusters * row_variance, reach**2
    return min(size, (seen + imagined) / (seen / size + imagined / clusters))


def bounded_estimate(sample: Spread, lowest: float, highest: float) -> Estimate:
    """After Korn and Graubard: Clopper-Pearson at the sample size that the clustering leaves."""
    hits, misses = _effective_counts(sample, lowest, highest, lowest)
    low, _ = clopper_pearson(hits, hits + misses, ALPHA)
    hits, misses = _effective_counts(sample, lowest, highest, highest)
    _, high = clopper_pearson(hits, hits + misses, ALPHA)
    return Estimate(sample.mean, *(lowest + (highest - lowest) * end for end in (low, high)))


def p_above(sample: Spread, rate: float) -> float:
    """The one-sided p-value that goes with `bounded_estimate`, for a mean of rates being above this one."""
    hits, misses = _effective_counts(sample, 0.0, 1.0, 0.0)
    return float(special.betainc(hits, misses + 1, rate)) if hits else 1.0


def unbounded_estimate(sample: Spread) -> Estimate:
    if sample.clusters < 2:
        return Estimate(sample.mean, None, None)
    margin = t_quantile(degrees_of_freedom(sample)) * sample.variance**0.5
    return Estimate(sample.mean, sample.mean - margin, sample.mean + margin)


def degrees_of_freedom(sample: Spread) -> float:
    return max(sample.effective_clusters - 1, 1)


def _effective_counts(sample: Spread, lowest: float, highest: float, end: float) -> tuple[float, float]:
    rate = min(1.0, max(0.0, (sample.mean - lowest) / (highest - lowest)))
    size = effective_size(sample, rate * (1 - rate) * (highest - lowest) ** 2, end - sample.mean)
    return rate * size, (1 - rate) * size


def t_quantile(degrees: float) -> float:
    return float(special.stdtrit(degrees, 1 - ALPHA / 2))


def _codes(labels: Sequence[Hashable]) -> NDArray[np.int64]:
    codes: dict[Hashable, int] = {}
    return np.array([codes.setdefault(label, len(codes)) for label in labels])


def estimate(rows: Iterable[Row], measure: Measure) -> Estimate | None:
    """None if the measure applies to none of the rows."""
    valued = [(row, value) for row in rows if (value := measure.of(row)) is not None]
    if not (sample := spread_of(valued, measure)):
        return None
    if measure.bounds is None:
        return unbounded_estimate(sample)
    ends = [*measure.bounds, *(value for _, value in valued)]
    return bounded_estimate(sample, min(ends), max(ends))


def spread_of(
    valued: Sequence[tuple[Row | Item, float]], measure: Measure, unit: Callable[[Row | Item], str] | None = None
) -> Spread | None:
    """None if there are no values, or if the measure balances two classes and one is missing."""
    strata = [(row.part, row.gold if measure.balances and isinstance(row.gold, bool) else None) for row, _ in valued]
    classes = {stratum for stratum in strata if stratum[1] is not None}
    both_classes = classes and all((part, not gold) in classes for part, gold in classes)
    if not valued or (measure.balances and not both_classes):
        return None
    clusters = [unit(row) if unit else row.cluster or row.id for row, _ in valued]
    return spread([value for _, value in valued], clusters, strata)
