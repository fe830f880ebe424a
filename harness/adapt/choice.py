"""Which remedy to recommend: of those that help and cannot be told apart from the best, the safest and cheapest."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from harness.adapt.comparison import Arm, RemedyComparison
from harness.stats.intervals import Estimate
from harness.stats.selection import Contest


@dataclass(frozen=True)
class Choice:
    arm: Arm
    gain: Estimate  # allows for the choice, if there was one
    rivals: list[Arm]  # all the others that could be deployed
    level: list[Arm]  # those that it is not clearly above


def choice_of(compared: RemedyComparison) -> Choice | None:
    def burden(arm: Arm) -> tuple[bool, bool, float, float]:
        return arm.forgotten.is_clear, arm.changes_weights, compared.extra_tokens(arm) or 0, round(arm.seconds or 0, -1)

    gains = {
        arm: gain for arm in compared.arms if arm.is_remedy and arm.groups == 1 and (gain := compared.gain(arm.name))
    }
    arms = sorted(gains, key=burden)
    helps = [compared.helps(arm.name) for arm in arms]
    if not any(helps):
        return None
    if len(arms) == 1:
        return Choice(arms[0], gains[arms[0]], [], [])
    contest = Contest(np.array([gains[arm].value for arm in arms]), _covariance(compared, arms), helps)
    index = contest.chosen or 0
    others = {place: arm for place, arm in enumerate(arms) if place != index}
    level = [arm for place, arm in others.items() if not contest.is_above(index, place)]
    corrected, measured = contest.corrected(index), gains[arms[index]]
    # The correction takes the gains to be normal, so it may only widen the exact interval.
    ends = [end for own in (corrected, measured) for end in (own.low, own.high) if end is not None]
    return Choice(arms[index], Estimate(corrected.value, max(0, min(ends)), max(ends)), list(others.values()), level)


def _covariance(compared: RemedyComparison, arms: list[Arm]) -> np.ndarray:
    """Of the gains, on the questions that all of them scored."""
    spread = compared.spreads(*(arm.name for arm in arms))
    units, covariance = np.eye(len(arms)), np.zeros((len(arms), len(arms)))
    for one, other in product(range(len(arms)), repeat=2):
        summed, apart = (spread(units[one] + sign * units[other]) for sign in (1, -1))
        if summed and apart:
            # Rows that all agree show no variance, so one cluster that changes as a whole is imagined.
            covariance[one, other] = (summed.variance - apart.variance) / 4 + (
                one == other
            ) / summed.effective_clusters**2
    return covariance if covariance.any() else units
