"""Exact bounds on a chance of success: at a fixed sample size, and at a size that depends on the results."""

import math
from bisect import bisect_left

from scipy import special

_BISECTIONS = 60


def clopper_pearson(hits: float, n: float, alpha: float) -> tuple[float, float]:
    """Valid only if n was fixed beforehand."""
    low = special.betaincinv(hits, n - hits + 1, alpha / 2) if hits > 0 else 0.0
    high = special.betaincinv(hits + 1, n - hits, 1 - alpha / 2) if hits < n else 1.0
    return float(low), float(high)


def size_for_width(width: float, alpha: float) -> int:
    """The least n at which Clopper-Pearson is no wider than this in its worst case, half right."""

    def narrow_enough(n: int) -> bool:
        low, high = clopper_pearson(n / 2, n, alpha)
        return high - low <= width

    ample = 1
    while not narrow_enough(ample):
        ample *= 2
    return bisect_left(range(ample), True, lo=1, key=narrow_enough)


def rules_out(chance: float, hits: int, n: int, alpha: float) -> bool:
    """Whether the confidence sequence excludes this chance, which lies strictly between 0 and 1.

    The sequence is the beta-binomial mixture with a uniform prior. By Ville's inequality, the probability
    that it ever excludes the true chance, however often one looks, is at most alpha.
    """
    mixture = math.lgamma(hits + 1) + math.lgamma(n - hits + 1) - math.lgamma(n + 2)
    return mixture - hits * math.log(chance) - (n - hits) * math.log1p(-chance) >= -math.log(alpha)


def confidence_sequence(hits: int, n: int, alpha: float) -> tuple[float, float]:
    """Valid at every n at once, so also where the results decided when to stop."""

    def bound(outside: float) -> float:
        inside = hits / n
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            if middle in (inside, outside):
                break
            inside, outside = (inside, middle) if rules_out(middle, hits, n, alpha) else (middle, outside)
        return outside

    return bound(0.0), bound(1.0)
