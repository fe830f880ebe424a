"""Which remedy to recommend: of those that help and cannot be told apart from the best, the safest and cheapest."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from harness.adapt.comparison import RemedyComparison, Variant
from harness.stats.intervals import Estimate
from harness.stats.selection import Contest


@dataclass(frozen=True)
class Choice:
    variant: Variant
    gain: Estimate  # corrected for having been picked as the best
    rivals: list[Variant]  # all the others that could be deployed
    level: list[Variant]  # the rivals that it is not clearly above


def choice_of(compared: RemedyComparison) -> Choice | None:
    def burden(variant: Variant) -> tuple[bool, bool, float, float]:
        return (
            variant.forgotten.is_clear,
            variant.changes_weights,
            compared.extra_tokens(variant) or 0,
            round(variant.seconds or 0, -1),
        )

    gains = {
        variant: gain
        for variant in compared.variants
        if variant.is_remedy and variant.groups == 1 and (gain := compared.gain(variant.name))
    }
    variants = sorted(gains, key=burden)
    helps = [compared.helps(variant.name) for variant in variants]
    if not any(helps):
        return None
    if len(variants) == 1:
        return Choice(variants[0], gains[variants[0]], [], [])
    contest = Contest(np.array([gains[variant].value for variant in variants]), _covariance(compared, variants), helps)
    index = contest.chosen or 0
    others = {place: variant for place, variant in enumerate(variants) if place != index}
    level = [variant for place, variant in others.items() if not contest.is_above(index, place)]
    corrected, measured = contest.corrected(index), gains[variants[index]]
    # The correction takes the gains to be normal, so it may only widen the exact interval.
    ends = [end for estimate in (corrected, measured) for end in (estimate.low, estimate.high) if end is not None]
    return Choice(
        variants[index], Estimate(corrected.value, max(0, min(ends)), max(ends)), list(others.values()), level
    )


def _covariance(compared: RemedyComparison, variants: list[Variant]) -> np.ndarray:
    """The covariance of the variants' gains, on the questions that all of them scored."""
    spread = compared.spreads(*(variant.name for variant in variants))
    units, covariance = np.eye(len(variants)), np.zeros((len(variants), len(variants)))
    for one, other in product(range(len(variants)), repeat=2):
        summed, apart = (spread(units[one] + sign * units[other]) for sign in (1, -1))
        if summed and apart:
            # Rows that all agree show no variance, so one cluster that changes as a whole is imagined.
            covariance[one, other] = (summed.variance - apart.variance) / 4 + (
                one == other
            ) / summed.effective_clusters**2
    return covariance if covariance.any() else units
