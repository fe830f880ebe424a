"""Fleiss' kappa and Krippendorff's alpha."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.stats.agreement import rater_agreement


def values(ratings):
    return {name: found.value for name, found in rater_agreement(ratings, range(len(ratings)), seed=0).items()}


def by_item(*raters):
    return [[rating for rating in own if rating != "."] for own in zip(*raters, strict=True)]


def test_kappa_on_the_worked_example_in_wikipedia():
    table = [[0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1]]
    table += [[7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7]]
    assert round(values([np.repeat(range(5), row).tolist() for row in table])["fleiss_kappa"], 3) == 0.210


@pytest.mark.parametrize(
    ("raters", "alpha"),
    [
        (["0100000010", "1110010000"], 0.095),
        (["aabbdcccedda", "babbbccceddd"], 0.692),
        (["123321412...", "1233224125.3", ".3332342251.", "12332441251."], 0.743),
    ],
)
def test_alpha_on_the_worked_examples_in_krippendorff_2011(raters, alpha):
    found = values(by_item(*raters))
    assert round(found["krippendorff_alpha"], 3) == alpha
    assert ("fleiss_kappa" in found) == (len(raters) == 2)


@given(st.lists(st.lists(st.sampled_from("abc"), max_size=5), max_size=8))
def test_alpha_is_its_definition_over_pairs(ratings):
    rated = [own for own in ratings if len(own) > 1]
    pooled = [rating for own in rated for rating in own]
    found = rater_agreement(ratings, range(len(ratings)), seed=0)
    if len(set(pooled)) < 2:
        assert found == {}
        return
    within = sum((a != b) / (len(own) - 1) for own in rated for a, b in permutations(own, 2))
    between = sum(a != b for a, b in permutations(pooled, 2)) / (len(pooled) - 1)
    alpha = found["krippendorff_alpha"]
    assert alpha.value == pytest.approx(1 - within / between)
    assert alpha.low <= alpha.value <= alpha.high <= 1


def test_full_agreement_on_a_few_items_is_not_certain():
    kappa = rater_agreement([[n % 4] * 2 for n in range(12)], range(12), seed=0)["fleiss_kappa"]
    assert kappa.value == 1 and kappa.low < 0.8


@pytest.mark.parametrize(("items", "raters", "care"), [(20, 2, 0.95), (40, 3, 0.7)])
def test_intervals_cover(items, raters, care):
    """A rater gives the true category with probability `care`, and else guesses; alpha is then its square."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        truth, guess = rng.integers(4, size=(items, 1)), rng.integers(4, size=(items, raters))
        ratings = np.where(rng.random((items, raters)) < care, truth, guess).tolist()
        alpha = rater_agreement(ratings, range(items), seed=0)["krippendorff_alpha"]
        covered.append(alpha.low <= care**2 <= alpha.high)
    assert np.mean(covered) > 0.9
