"""Which terms does a meaning help, and how many? A mixture of two kinds of term, fitted to all terms at once.

A known term is answered as well without its meaning as with it, and an unknown one at least LEAST_GAP worse. How well
each kind is answered, and how common it is, are learnt from the answers. docs/statistics.md has the method.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from harness.stats.intervals import Estimate

Floats = NDArray[np.float64]
Asked = Sequence[tuple[bool, bool]]  # one question in each of its templates: right without the meaning, and with it

LEAST_GAP = 0.1
_USUAL_GAP = 0.45  # smaller gaps are taken to be rarer, or noise would pass for a slight gap on every term
_RATES = np.linspace(0, 1, 21).clip(0.01, 0.99)  # that a single term can have
_SCATTERS = (0.02, 0.08, 0.16)  # of terms around their kind's usual rate
_COUPLINGS = np.array([0.0, 0.3, 0.6, 0.85])  # how far the same questions are hard both times
_ODD_TERMS = 0.02  # may have any rates, as one with faulty questions does
_SHARES = np.sin(np.linspace(0, np.pi / 2, 33)) ** 2  # of unknown terms; denser near none and all
_NONE_OR_ALL = 0.1  # the prior probability of each
_TAIL = 0.01  # less than 2.5%, so that the interval also covers counts that the prior finds unlikely
_DRAWS = 2000


@dataclass(frozen=True)
class Mixture:
    p_unknown: Sequence[float]  # for each term
    count: Estimate


def fit(terms: Sequence[Sequence[Asked]]) -> Mixture:
    """Bayes's rule on a grid. The same answers always give the same result."""
    cells = _cells(terms)
    likelihoods = {own: _likelihoods(own) for own in set(cells)}
    prior = (1 - 2 * _NONE_OR_ALL) * np.gradient(_SHARES)
    prior[[0, -1]] += _NONE_OR_ALL
    log_posterior = np.log(np.outer(np.tile(_priors()[2], len(_COUPLINGS)), prior))
    for own, times in sorted(Counter(cells).items()):
        known, unknown = likelihoods[own]
        log_posterior = log_posterior + times * np.log(np.outer(known, 1 - _SHARES) + np.outer(unknown, _SHARES))
    posterior = np.exp(log_posterior - log_posterior.max())
    rng = np.random.default_rng(0)
    drawn = rng.choice(posterior.size, _DRAWS, p=posterior.ravel() / posterior.sum())
    worlds, places = np.unravel_index(drawn, posterior.shape)
    share, counts, p_unknown = _SHARES[places], np.zeros(_DRAWS), {}
    for own, times in sorted(Counter(cells).items()):
        known, unknown = (kind[worlds] for kind in likelihoods[own])
        p = share * unknown / (share * unknown + (1 - share) * known)
        counts += rng.binomial(times, p)
        p_unknown[own] = round(float(p.mean()), 4)
    median, low, high = np.quantile(counts, [0.5, _TAIL, 1 - _TAIL], method="inverted_cdf")
    return Mixture([p_unknown[own] for own in cells], Estimate(int(median), int(low), int(high)))


def _cells(terms: Sequence[Sequence[Asked]]) -> list[tuple[float, ...]]:
    """For each term, how many independent questions were wrong twice, fixed, spoilt, and right twice."""
    answers = [[np.array(question, dtype=int) for question in term] for term in terms]
    alike = _correlation(answers)
    cells = []
    for term in answers:
        total = np.zeros(4)
        for question in term:
            total += np.bincount(question @ [2, 1], minlength=4) / (1 + (len(question) - 1) * alike)
        cells.append(tuple(map(float, total.round(3))))
    return cells


def _correlation(terms: Sequence[Sequence[NDArray[np.int64]]]) -> float:
    """Between the templates of a question: how much less they disagree than two questions on one term do."""
    within, between = [], []
    for term in terms:
        repeated = [question.var(0, ddof=1).mean() for question in term if len(question) > 1]
        if repeated and len(term) > 1:
            means = np.array([question.mean(0) for question in term])
            within.append(np.mean(repeated))
            between.append(means.var(0, ddof=1).mean() + (means * (1 - means)).mean())
    return max(0.0, 1 - float(sum(within) / sum(between))) if sum(between) else 1.0


def _likelihoods(cells: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Of a term's answers if it is known and if it is unknown, in each world: a coupling with a pair of priors."""
    log_likelihood = _log_chances() @ cells
    likelihood = np.exp(log_likelihood - log_likelihood.max())
    known, unknown, _ = _priors()
    same_rates = likelihood.diagonal(axis1=1, axis2=2)
    return (same_rates @ known.T).ravel() + 1e-300, (
        likelihood.reshape(len(_COUPLINGS), -1) @ unknown.T
    ).ravel() + 1e-300


@cache
def _log_chances() -> Floats:
    """Of the four cells, by coupling, rate without the meaning and rate with it."""
    coupling, without, told = np.meshgrid(_COUPLINGS, _RATES, _RATES, indexing="ij")
    both = (1 - coupling) * without * told + coupling * np.minimum(without, told)
    return np.log(np.stack([1 - without - told + both, told - both, without - both, both], axis=-1))


@cache
def _priors() -> tuple[Floats, Floats, Floats]:
    """Row by row: how the rate of known terms may be spread, how the two rates of unknown ones, and its weight."""
    helped = _RATES[None, :] - _RATES[:, None] > LEAST_GAP - 0.02  # the outermost rates are moved in
    known, unknown, weights = [], [], []
    for (low, high), scatter in product(np.argwhere(helped), _SCATTERS):
        without, told = (np.exp(-(((_RATES - _RATES[usual]) / scatter) ** 2) / 2) for usual in (low, high))
        both = np.outer(without, told) * helped
        known.append((1 - _ODD_TERMS) * told / told.sum() + _ODD_TERMS / len(_RATES))
        unknown.append((1 - _ODD_TERMS) * both / both.sum() + _ODD_TERMS * helped / helped.sum())
        weights.append(min(1, (_RATES[high] - _RATES[low]) / _USUAL_GAP) ** 2)
    return np.array(known), np.array(unknown).reshape(len(unknown), -1), np.array(weights)
