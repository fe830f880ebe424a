"""How well a judge agrees with labels and raters with each other, and the accuracy that a judge's errors hide."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harness.stats.binomial import clopper_pearson
from harness.stats.intervals import ALPHA, Estimate

DRAWS = 4000
CELLS = ("tp", "fp", "fn", "tn")

Floats = NDArray[np.float64]

# Half a row is imagined for each of these, so that a small sample in which the judge never errs is not trusted fully.
_IMAGINED_LABELS, _IMAGINED_VERDICTS = np.array([[0.0, 0.0, 1.0, 1.0], [0.0, 1.0, 0.0, 1.0]])
_IMAGINED_WEIGHT = 0.5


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


def cohen_kappa(pairs: Sequence[tuple[str, str]], clusters: Sequence[str], seed: int) -> Estimate | None:
    """Between two raters with any number of classes. None if they use only one."""
    classes, codes = np.unique(np.array(pairs, dtype=str), return_inverse=True)
    if (size := len(classes)) < 2:
        return None
    names, rows = np.unique(clusters, return_inverse=True)
    counts = np.zeros((len(names), size * size))
    np.add.at(counts, (rows, codes.reshape(-1, 2) @ (size, 1)), 1)

    def kappa(totals: Floats) -> Floats:
        shares = (totals / totals.sum(axis=-1, keepdims=True)).reshape(*totals.shape[:-1], size, size)
        by_chance = (shares.sum(axis=-1) * shares.sum(axis=-2)).sum(axis=-1)
        return (np.trace(shares, axis1=-2, axis2=-1) - by_chance) / (1 - by_chance)

    return _estimate(kappa(counts.sum(axis=0)), kappa(_redrawn(counts, seed, 2 / size**2)))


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


@dataclass(frozen=True)
class Corrected:
    estimate: Estimate
    weight: float  # 0: the judge is ignored
    worth: float  # how many labels alone would say as much


def corrected_accuracy(
    labels: ArrayLike, verdicts: ArrayLike, clusters: ArrayLike | None = None, weight: float | None = None
) -> Corrected:
    """One entry per row in each; a label is NaN where there is none. `weight=0` gives the labels alone.

    This is prediction-powered inference with a tuned weight: the mean label, plus the weight times the amount by
    which the judge rates the unlabelled part above the labelled one.
    """
    every_label, every_verdict = np.asarray(labels, dtype=float), np.asarray(verdicts, dtype=float)
    known = ~np.isnan(every_label)
    y, f, rest = every_label[known], every_verdict[known], every_verdict[~known]
    padded = np.cov(
        np.r_[y, _IMAGINED_LABELS],
        np.r_[f, _IMAGINED_VERDICTS],
        aweights=np.r_[np.ones(len(y)), np.full(4, _IMAGINED_WEIGHT)],
    )
    if not len(rest) or np.ptp(y) == 0 or np.ptp(every_verdict) == 0:
        weight = 0.0
    elif weight is None:
        weight = float(np.clip(padded[0, 1] / padded[1, 1] * len(rest) / len(known), 0, 1))
    # Each row's term in the estimate's error.
    terms = np.zeros(len(known))
    terms[known] = (y - y.mean() - weight * (f - f.mean())) / len(y)
    value, worth = float(y.mean()), float(len(y))
    if weight:
        terms[~known] = weight * (rest - rest.mean()) / len(rest)
        value = float(np.clip(value + weight * (rest.mean() - f.mean()), 0, 1))
        residual = padded[0, 0] - 2 * weight * padded[0, 1] + weight**2 * padded[1, 1]
        variance = residual / len(y) + weight**2 * padded[1, 1] / len(rest)
        worth = min(len(known), padded[0, 0] / variance)
    if clusters is not None:
        worth /= _design_effect(terms, np.unique(np.asarray(clusters), return_inverse=True)[1], known)
    return Corrected(Estimate(value, *clopper_pearson(value * worth, worth, ALPHA)), weight, worth)


def _design_effect(terms: NDArray[np.float64], cluster: NDArray[np.intp], known: NDArray[np.bool_]) -> float:
    if not terms.any():  # nothing shows that a cluster's rows are independent
        return known.sum() / len(set(cluster[known]))
    totals = np.bincount(cluster, terms)
    rows, groups = known.sum(), len(set(cluster[known]))
    if groups < 2:
        return float(rows)
    return max(1.0, (totals @ totals) / (terms @ terms) * (1 - 1 / rows) / (1 - 1 / groups))
