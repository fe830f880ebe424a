"""The ratio of two means over the same clustered rows."""

import math

from harness.stats.intervals import Estimate, Spread, degrees_of_freedom, t_quantile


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
