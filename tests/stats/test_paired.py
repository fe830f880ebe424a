import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from harness.stats.intervals import Estimate, spread
from harness.stats.paired import bounded_contrast, holm, no_surer_than, unbounded_contrast


def differences(values, clusters=None):
    return spread(values, clusters or range(len(values)), [("", None)] * len(values))


@given(st.integers(0, 40), st.integers(1, 40), st.integers(0, 200))
def test_independent_pairs_get_mcnemars_exact_p(gains, losses, ties):
    found = bounded_contrast(differences([1] * gains + [-1] * losses + [0] * ties), 1)
    assert found.p == pytest.approx(stats.binomtest(gains, gains + losses).pvalue, rel=1e-5)


@given(st.lists(st.tuples(st.sampled_from([-1, 0, 0, 0.25, 1, 1, 1]), st.integers(0, 30)), min_size=1, max_size=90))
def test_interval_and_p_agree_and_swapping_the_runs_mirrors_them(rows):
    values, clusters = zip(*rows, strict=True)
    found, swapped = (bounded_contrast(differences([sign * v for v in values], clusters), 1) for sign in (1, -1))
    assert -1 <= found.low <= found.difference <= found.high <= 1
    assert (found.p < 0.05) == (found.low > 0 or found.high < 0)
    assert (swapped.low, swapped.high, swapped.p) == pytest.approx((-found.high, -found.low, found.p), abs=1e-6)


def test_equal_runs_are_not_shown_to_be_equal():
    found = bounded_contrast(differences([0] * 20), 1)
    assert (found.p, found.low, found.high) == pytest.approx((1, -0.1684, 0.1684), abs=1e-4)
    assert found.detectable > 0.3
    assert bounded_contrast(differences([1, 1, 0]), 1).detectable is None


@pytest.mark.parametrize(("items", "changed"), [(60, 0.5), (400, 0.2)])
def test_a_gap_of_the_detectable_size_shows_four_times_in_five(items, changed):
    each = round(items * changed / 2)
    gap = bounded_contrast(differences([1, -1] * each + [0] * (items - 2 * each)), 1).detectable
    shares = [(changed + gap) / 2, (changed - gap) / 2, 1 - changed]
    draws = np.random.default_rng(0).choice([1, -1, 0], (400, items), p=shares)
    assert np.mean([bounded_contrast(differences(draw), 1).p < 0.05 for draw in draws]) == pytest.approx(0.8, abs=0.07)


def test_unbounded_differences_get_the_paired_t_test():
    values = [2.5, -1, 4, 0, 7, 3]
    found, expected = unbounded_contrast(differences(values)), stats.ttest_1samp(values, 0)
    assert (found.p, found.low, found.high) == pytest.approx((expected.pvalue, *expected.confidence_interval()))
    constant = unbounded_contrast(differences([2, 2, 2]))
    assert (constant.p, constant.low) == (pytest.approx(0.25), None)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_share_rules_out_0_only_if_its_gain_does(sign):
    def estimate(value, *ends):
        return Estimate(sign * value, *sorted(sign * end for end in ends))

    share = estimate(0.4, 0.02, 0.6)
    assert no_surer_than(share, estimate(0.2, -0.01, 0.3)) == estimate(0.4, -0.02, 0.6)
    assert no_surer_than(share, estimate(0.2, 0.005, 0.3)) == share
    assert no_surer_than(estimate(0.4, -0.01, 0.6), estimate(0.2, -0.1, 0.3)) == estimate(0.4, -0.01, 0.6)
