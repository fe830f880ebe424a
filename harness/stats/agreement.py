"""How well a judge's verdicts agree with labels."""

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


def kendall_tau(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Tau-b; None if either side is all ties."""
    from scipy.stats import kendalltau

    return float(kendalltau(first, second).statistic) if min(len(set(first)), len(set(second))) > 1 else None


def _redrawn(counts: Floats, seed: int) -> Floats:
    """A Bayesian bootstrap over clusters. Half a pair in each cell keeps a flawless sample from seeming certain."""
    rng = np.random.default_rng(abs(seed))
    # Clusters with the same counts share one draw: a sum of exponential weights is a gamma one.
    kinds, repeats = np.unique(counts, axis=0, return_counts=True)
    return rng.gamma(repeats, size=(DRAWS, len(kinds))) @ kinds + rng.gamma(0.5, size=(DRAWS, counts.shape[1]))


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
