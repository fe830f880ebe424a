"""How well a judge's verdicts agree with labels, and raters with each other."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from harness.stats.intervals import ALPHA, Estimate

DRAWS = 4000
CELLS = ("tp", "fp", "fn", "tn")

Floats = NDArray[np.float64]


def confusion(verdicts: Sequence[bool], labels: Sequence[bool], clusters: Sequence[Hashable]) -> Floats:
    """For each cluster, its count in each of CELLS."""
    rows = {cluster: row for row, cluster in enumerate(dict.fromkeys(clusters))}
    counts = np.zeros((len(rows), len(CELLS)))
    for verdict, label, cluster in zip(verdicts, labels, clusters, strict=True):
        counts[rows[cluster], 2 * (not verdict) + (not label)] += 1
    return counts


def agreement_estimates(counts: Floats, seed: int) -> dict[str, Estimate]:
    """Agreement, precision, recall and Cohen's kappa, where they are defined."""
    drawn = _statistics(_redrawn(counts, seed))
    observed = _statistics(counts.sum(axis=0))
    return {name: _estimate(value, drawn[name]) for name, value in observed.items() if np.isfinite(value)}


def kappa_gain(counts: Floats, baseline: Floats, seed: int) -> Estimate | None:
    """One judge's kappa less another's, on the same pairs."""

    def gain(totals: Floats) -> Floats:
        return _statistics(totals[..., : len(CELLS)])["kappa"] - _statistics(totals[..., len(CELLS) :])["kappa"]

    both = np.hstack([counts, baseline])
    value = gain(both.sum(axis=0))
    return _estimate(value, gain(_redrawn(both, seed))) if np.isfinite(value) else None


def rater_agreement(
    ratings: Sequence[Sequence[Hashable]], clusters: Sequence[Hashable], seed: int
) -> dict[str, Estimate]:
    """Krippendorff's alpha for categories, and Fleiss' kappa if each item has equally many ratings.

    `ratings` holds each item's. Items with fewer than two are left out, and one category alone defines neither.
    """
    rated = [(Counter(own), cluster) for own, cluster in zip(ratings, clusters, strict=True) if len(own) > 1]
    categories = list(dict.fromkeys(category for votes, _ in rated for category in votes))
    if len(categories) < 2:
        return {}
    votes = np.array([[own[category] for category in categories] for own, _ in rated], dtype=float)
    raters = votes.sum(axis=1)
    # In items' worth of ratings, so that the bootstrap imagines half an item on which all disagree.
    discord = (raters**2 - (votes**2).sum(axis=1)) / (raters - 1) / raters.mean()
    rows = {cluster: row for row, cluster in enumerate(dict.fromkeys(cluster for _, cluster in rated))}
    counts = np.zeros((len(rows), 1 + len(categories)))
    np.add.at(counts, [rows[cluster] for _, cluster in rated], np.column_stack([discord, votes]))

    def disagreement(totals: Floats) -> Floats:
        """As a share of what chance would give."""
        size = totals[..., 1:].sum(axis=-1)
        return totals[..., 0] * raters.mean() * size / (size**2 - (totals[..., 1:] ** 2).sum(axis=-1))

    # The upper end imagines no such item, which would pull it below the truth too often.
    hopeful = np.array([0.0, *[0.5] * len(categories)])
    observed = float(disagreement(counts.sum(axis=0)))
    most = max(observed, float(np.quantile(disagreement(_redrawn(counts, seed)), 1 - ALPHA / 2)))
    least = min(observed, float(np.quantile(disagreement(_redrawn(counts, seed, hopeful)), ALPHA / 2)))
    # Alpha's chance draws two ratings without putting the first back.
    factors = {"krippendorff_alpha": 1 - 1 / int(raters.sum())} | ({"fleiss_kappa": 1} if np.ptp(raters) == 0 else {})
    return {name: Estimate(1 - by * observed, max(1 - by * most, -1.0), 1 - by * least) for name, by in factors.items()}


def kendall_tau(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Tau-b; None if either side is all ties."""
    from scipy.stats import kendalltau

    return float(kendalltau(first, second).statistic) if min(len(set(first)), len(set(second))) > 1 else None


def _redrawn(counts: Floats, seed: int, imagined: float | Floats = 0.5) -> Floats:
    """A Bayesian bootstrap over clusters. Half a pair in each cell keeps a flawless sample from seeming certain."""
    rng = np.random.default_rng(abs(seed))
    # Clusters with the same counts share one draw: a sum of exponential weights is a gamma one.
    kinds, repeats = np.unique(counts, axis=0, return_counts=True)
    return rng.gamma(repeats, size=(DRAWS, len(kinds))) @ kinds + rng.gamma(imagined, size=(DRAWS, counts.shape[1]))


def _statistics(totals: Floats) -> dict[str, Floats]:
    tp, fp, fn, tn = totals.T
    with np.errstate(invalid="ignore"):
        return {
            "agreement": (tp + tn) / (tp + fp + fn + tn),
            "precision": tp / (tp + fp),
            "recall": tp / (tp + fn),
            "kappa": 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
        }


def _estimate(value: Floats, drawn: Floats) -> Estimate:
    low, high = np.quantile(drawn, [ALPHA / 2, 1 - ALPHA / 2])
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))
