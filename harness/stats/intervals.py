"""Means over clustered rows, with intervals."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None  # None where one cluster is all there is to go on
    high: float | None


@dataclass(frozen=True)
class Spread:
    mean: float
    variance: float  # of the mean, cluster-robust
    rows: int
    clusters: int
    effective_rows: float  # Kish's sample sizes
    effective_clusters: float


def spread(
    values: Sequence[float], clusters: Sequence[Hashable], strata: Sequence[tuple[Hashable, Hashable]]
) -> Spread:
    """A stratum is (part, class). Parts weigh the same, and so do the classes within a part."""
    y = np.asarray(values, dtype=float)
    stratum, cluster = _codes(strata), _codes(clusters)
    classes = Counter(part for part, _ in set(strata))
    sizes = np.bincount(stratum)
    weight = 1 / (len(classes) * np.array([classes[part] for part, _ in strata]) * sizes[stratum])
    residual = y - (np.bincount(stratum, y) / sizes)[stratum]
    totals = np.bincount(cluster, weight * residual)
    count = len(totals)
    return Spread(
        mean=round(float(weight @ y), 12),
        variance=float(totals @ totals) * count / max(count - 1, 1),
        rows=len(y),
        clusters=count,
        effective_rows=1 / float(weight @ weight),
        effective_clusters=1 / float(np.sum(np.bincount(cluster, weight) ** 2)),
    )


def bounded_estimate(sample: Spread, lowest: float, highest: float) -> Estimate:
    """Korn and Graubard's interval: Clopper-Pearson at the sample size that the clustering leaves."""
    width = highest - lowest
    rate = min(1.0, max(0.0, (sample.mean - lowest) / width))
    if sample.variance < 1e-18 or sample.clusters < 2:
        size = sample.effective_clusters  # nothing shows that a cluster's rows are independent
    else:
        size = rate * (1 - rate) * width**2 / sample.variance
        size *= (t_quantile(sample.rows - 1) / t_quantile(sample.clusters - 1)) ** 2
        size = min(size, sample.effective_rows)
    hits, misses = rate * size, (1 - rate) * size
    low = special.betaincinv(hits, misses + 1, ALPHA / 2) if rate > 0 else 0.0
    high = special.betaincinv(hits + 1, misses, 1 - ALPHA / 2) if rate < 1 else 1.0
    return Estimate(sample.mean, lowest + width * float(low), lowest + width * float(high))


def unbounded_estimate(sample: Spread) -> Estimate:
    if sample.clusters < 2:
        return Estimate(sample.mean, None, None)
    margin = t_quantile(sample.clusters - 1) * sample.variance**0.5
    return Estimate(sample.mean, sample.mean - margin, sample.mean + margin)


def t_quantile(degrees: float) -> float:
    return float(special.stdtrit(degrees, 1 - ALPHA / 2))


def _codes(labels: Sequence[Hashable]) -> NDArray[np.int64]:
    codes: dict[Hashable, int] = {}
    return np.array([codes.setdefault(label, len(codes)) for label in labels])
