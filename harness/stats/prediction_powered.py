"""The accuracy that people would have given, from a judge's verdicts and labels on a random part.

This is prediction-powered inference with a tuned weight: the mean label, plus the weight times
the amount by which the judge rates the unlabelled part above the labelled one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harness.stats.binomial import clopper_pearson
from harness.stats.intervals import ALPHA, Estimate

# Half a row is imagined for each of these, so that a small sample in which the judge never errs is not trusted fully.
_IMAGINED_LABELS, _IMAGINED_VERDICTS = np.array([[0.0, 0.0, 1.0, 1.0], [0.0, 1.0, 0.0, 1.0]])
_IMAGINED_WEIGHT = 0.5


@dataclass(frozen=True)
class Corrected:
    estimate: Estimate
    weight: float  # 0: the judge is ignored
    worth: float  # how many labels alone would say as much


def corrected_accuracy(
    labels: ArrayLike, verdicts: ArrayLike, clusters: ArrayLike | None = None, weight: float | None = None
) -> Corrected:
    """One entry per row in each; a label is NaN where there is none. `weight=0` gives the labels alone."""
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
