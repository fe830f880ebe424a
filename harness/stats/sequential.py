"""An interval for a mean difference that holds however often one looks, after Waudby-Smith and Ramdas (2024).

For each possible mean, a gambler bets that the true one is higher, and another that it is lower. A fair bet rarely
multiplies a stake by 2 / ALPHA, so a mean against which that has happened is ruled out.
"""

import numpy as np
from scipy.special import logsumexp

from harness.stats.intervals import ALPHA

_MEANS = np.linspace(0, 1, 2001)[1:]
_BETS = np.array([0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9])[:, None]  # shares of the purse; the stake is split among them


class _LowerLimit:
    """For the mean of values from 0 to 1."""

    def __init__(self) -> None:
        self.value = 0.0
        self._log_purses = np.zeros((len(_BETS), len(_MEANS)))

    def add(self, value: float) -> None:
        self._log_purses += np.log1p(_BETS * (value / _MEANS - 1))
        ruled_out = logsumexp(self._log_purses, axis=0, b=1 / len(_BETS)) >= np.log(2 / ALPHA)
        self.value = float(_MEANS[ruled_out].max(initial=0))


class DifferenceSequence:
    """For differences from -width to width."""

    def __init__(self, width: float = 1.0) -> None:
        self._width = width
        self._from_below, self._from_above = _LowerLimit(), _LowerLimit()

    def add(self, least: float, most: float) -> None:
        """One cluster's difference. The two are equal unless a row is missing."""
        self._from_below.add((1 + least / self._width) / 2)
        self._from_above.add((1 - most / self._width) / 2)

    @property
    def low(self) -> float:
        return round((2 * self._from_below.value - 1) * self._width, 9)

    @property
    def high(self) -> float:
        return round((1 - 2 * self._from_above.value) * self._width, 9)

    def outcome(self, margin: float) -> str | None:
        """None until the interval decides."""
        if self.low > 0 or self.high < 0:
            return "higher" if self.low > 0 else "lower"
        return "equal" if -margin <= self.low and self.high <= margin else None
