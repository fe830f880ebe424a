"""Choosing among several gains, and what the chosen one is worth once the choice is allowed for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from harness.stats.intervals import ALPHA, Estimate

Floats = NDArray[np.float64]
_FAR_OUT = ALPHA / 10  # the part of the error that is spent on keeping the interval finite
_STEPS = np.linspace(-8, 8, 801)  # in standard errors


@dataclass(frozen=True)
class Contest:
    """The candidates come in order of preference. The first that helps and is not clearly beaten is chosen."""

    gains: Floats
    covariance: Floats
    helps: Sequence[bool]  # by the exact test

    @property
    def chosen(self) -> int | None:
        return None if (index := int(self._choices(self.gains[None])[0])) < 0 else index

    def is_above(self, one: int, other: int) -> bool:
        return bool(self.gains[one] - self.gains[other] > self._margins[one, other])

    def corrected(self, index: int) -> Estimate:
        """The hybrid estimate of Andrews, Kitagawa and McCloskey (2024), which is as often too high as too low.

        It asks which true gain would make the observed one typical among the outcomes that lead to this choice.
        """
        error = self.covariance[index, index] ** 0.5
        outcomes = self.gains + np.outer(_STEPS, self.covariance[index] / error)
        apart = _STEPS[None, :] - _STEPS[:, None]  # of each outcome from each true gain
        reach = special.ndtri(1 - _FAR_OUT / 2 / len(self.gains))
        density = np.exp(-(apart**2) / 2) * (abs(apart) <= reach) * (self._choices(outcomes) == index)
        possible = abs(_STEPS) < reach
        below = density[possible] @ ((1 - np.sign(_STEPS.round(9))) / 2) / density[possible].sum(1)
        tail = (ALPHA - _FAR_OUT) / (1 - _FAR_OUT) / 2
        steps = np.interp([0.5, 1 - tail, tail], below[::-1], _STEPS[possible][::-1])
        return Estimate(*map(float, np.clip(self.gains[index] + error * steps, 0, 1)))  # it is known to help

    @property
    def _margins(self) -> Floats:
        """By which one gain is clearly above another, allowing for the number of pairs."""
        variances, count = self.covariance.diagonal(), len(self.gains)
        errors = np.sqrt((variances[:, None] + variances - 2 * self.covariance).clip(0))
        return special.ndtri(1 - ALPHA / max(2, count * (count - 1))) * errors

    def _choices(self, outcomes: Floats) -> NDArray[np.int64]:
        """For each row of gains; -1 for none."""
        # The gain at which each would help, moved if need be to agree with the exact test.
        usual = special.ndtri(1 - ALPHA / 2 / (len(self.gains) + 2)) * self.covariance.diagonal() ** 0.5
        bars = np.where(self.helps, np.minimum(usual, self.gains - 1e-9), np.maximum(usual, self.gains + 1e-9))
        helping = outcomes > bars
        beaten = (helping[:, :, None] & (outcomes[:, :, None] - outcomes[:, None, :] > self._margins)).any(1)
        left = helping & ~beaten
        return np.where(left.any(1), left.argmax(1), -1)
