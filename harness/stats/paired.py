"""Differences and ratios between runs on the same items, and the correction for making many tests."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from harness.stats.intervals import (
    ALPHA,
    Estimate,
    Spread,
    degrees_of_freedom,
    effective_size,
    t_quantile,
    unbounded_estimate,
)

POWER = 0.8
USUALLY_CHANGED = 0.3  # the share of answers on which two settings are taken to differ, before any is known
_QUANTILES = (np.arange(128) + 0.5) / 128


@dataclass(frozen=True)
class Contrast:
    difference: float
    low: float | None
    high: float | None
    p: float
    detectable: float | None  # the least true difference found with this POWER; None if there is none

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.difference, self.low, self.high)


def bounded_contrast(differences: Spread, width: float) -> Contrast:
    """For a measure whose range has this width. On independent right/wrong pairs, p is McNemar's exact one."""
    mean, changed = differences.mean / width, min(1.0, differences.magnitude / width)
    # Each limit is the lower one of a difference: b - a for the low end, a - b for the high end.
    limits, tails, sizes = [], [], []
    for lead in (mean, -mean):
        size = effective_size(differences, (changed - mean**2) * width**2, (1 + lead) * width)
        gains, losses = (max(0.0, changed + sign * lead) / 2 * size for sign in (1, -1))
        limits.append(width * _lower_limit(gains, losses, (1 - changed) * size))
        tails.append(float(special.betainc(gains, losses + 1, 0.5)) if gains else 1.0)
        sizes.append(size)
    least = detectable(changed, min(sizes))
    return Contrast(differences.mean, limits[0], -limits[1], min(1.0, 2 * min(tails)), least and width * least)


def growth_needed(differences: Spread, gap: float) -> float:
    """How many times as many clusters would show a true gap of this size between two rates, with this POWER."""
    changed = min(1.0, differences.magnitude)
    size = effective_size(differences, changed - differences.mean**2, 1 + abs(differences.mean))
    return bisect_left(range(10**8), True, lo=1, key=lambda n: (detectable(changed, n) or 2) <= gap) / size


def with_seeds(differences: Spread, seeds: Sequence[tuple[float, int]]) -> Spread:
    """Adds what each side's seeds do to all items at once: the variance of one seed's effect, and their number.

    Few seeds measure that badly, so the sum is widened as Student's t would at Satterthwaite's degrees of freedom.
    """
    shares = [(variance / count, count) for variance, count in seeds if variance > 0]
    if not shares:
        return differences
    total = differences.variance + sum(share for share, _ in shares)
    degrees = total**2 / sum(share**2 / (count - 1) for share, count in shares)
    return replace(differences, variance=total * (t_quantile(degrees) / float(special.ndtri(1 - ALPHA / 2))) ** 2)


def unbounded_contrast(differences: Spread) -> Contrast:
    """A paired t test. Where the differences do not vary it has nothing to go on, and their signs are tested."""
    mean, error = differences.mean, differences.variance**0.5
    if not error:
        return Contrast(mean, None, None, min(1.0, 2 ** (1 - differences.effective_clusters)) if mean else 1.0, None)
    degrees, interval = degrees_of_freedom(differences), unbounded_estimate(differences)
    return Contrast(
        difference=mean,
        low=interval.low,
        high=interval.high,
        p=2 * float(special.stdtr(degrees, -abs(mean) / error)),
        detectable=(t_quantile(degrees) + float(special.stdtrit(degrees, POWER))) * error,
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays below the level."""
    adjusted, largest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, p_values[index] * (len(p_values) - rank))
        adjusted[index] = min(1.0, largest)
    return adjusted


def _lower_limit(gains: float, losses: float, ties: float) -> float:
    """Clopper and Pearson's limit for three outcomes: a quantile of Dirichlet(gains, losses + 1, ties)."""
    from scipy.optimize import brentq

    if gains < 1e-9:
        return -float(special.betaincinv(losses + 1, ties, 1 - ALPHA / 2)) if ties else -1.0
    changed = special.betaincinv(gains + losses + 1, ties, _QUANTILES) if ties else np.ones(1)

    def excess(limit: float) -> float:
        return special.betainc(gains, losses + 1, np.clip((limit / changed + 1) / 2, 0, 1)).mean() - ALPHA / 2

    return float(brentq(excess, -1, 1, xtol=1e-8))


def detectable(changed: float, size: float) -> float | None:
    """The usual power formula for McNemar's test, solved for the difference. It changes at least its own share."""
    level, power = special.ndtri(1 - ALPHA / 2), special.ndtri(POWER)
    difference = 0.0
    for _ in range(30):
        share = max(changed, difference)
        difference = (level * share**0.5 + power * max(share - difference**2, 0) ** 0.5) / size**0.5 + 1 / size
    return float(difference) if difference <= 1 else None


def apart(a: Estimate, b: Estimate) -> Estimate:
    """a - b for separate samples, from their own intervals, as in Newcombe's method."""
    value = a.value - b.value
    if a.low is None or a.high is None or b.low is None or b.high is None:
        return Estimate(value, None, None)
    below, above = math.hypot(a.value - a.low, b.high - b.value), math.hypot(a.high - a.value, b.value - b.low)
    return Estimate(value, value - below, value + above)


def lesser(a: Estimate, b: Estimate) -> Estimate:
    """The smaller of two quantities, which is clearly above a limit only if both are."""
    least = min(a, b, key=lambda estimate: estimate.value)
    if a.low is None or b.low is None:
        return Estimate(least.value, None, None)
    return Estimate(least.value, min(a.low, b.low), least.high)


def no_surer_than(ratio: Estimate, top: Estimate) -> Estimate:
    """A ratio cannot rule out 0 while its numerator does not. Their two methods may disagree in a close case."""
    if ratio.low is None or ratio.high is None or top.low is None or top.high is None:
        return ratio
    if ratio.low <= 0 <= ratio.high or not top.low <= 0 <= top.high:
        return ratio
    scale = abs(ratio.value / top.value) if top.value else 1
    if ratio.low > 0:
        return Estimate(ratio.value, top.low * scale, ratio.high)
    return Estimate(ratio.value, ratio.low, top.high * scale)


def fieller(top: Spread, bottom: Spread, total: Spread) -> Estimate | None:
    """For differences of rates. `total` is of top + bottom, row by row, which gives their covariance.

    None if the bottom is not above 0. No interval if it is not clearly so, since any ratio then fits the data.
    """
    if bottom.mean <= 0:
        return None
    covariance = (total.variance - top.variance - bottom.variance) / 2
    # Rows that all agree show no variance, so one cluster that changes as a whole is imagined.
    imagined = 1 / bottom.effective_clusters**2
    limit = t_quantile(degrees_of_freedom(bottom)) ** 2
    # The ratios r for which top - r * bottom is not clearly apart from 0: a r² - 2 b r + c <= 0.
    a = bottom.mean**2 - limit * (bottom.variance + imagined)
    b = top.mean * bottom.mean - limit * covariance
    c = top.mean**2 - limit * (top.variance + imagined)
    if a <= 0:
        return Estimate(top.mean / bottom.mean, None, None)
    reach = math.sqrt(max(0.0, b**2 - a * c))
    return Estimate(top.mean / bottom.mean, (b - reach) / a, (b + reach) / a)
