import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from harness.stats.intervals import bounded_estimate, p_above, spread, unbounded_estimate
from tests.stats.simulation import SCENARIOS, simulate


def independent(values):
    return spread(values, range(len(values)), [("", None)] * len(values))


def test_none_right_of_twenty_is_not_certainty():
    """No right answer, or no wrong one, must not be shown as certain."""
    none, every = (bounded_estimate(independent([value] * 20), 0, 1) for value in (0, 1))
    assert (none.value, none.low, none.high) == (0, 0, pytest.approx(0.1684, abs=1e-4))
    assert (every.value, every.low, every.high) == (1, pytest.approx(0.8316, abs=1e-4), 1)


@given(st.integers(0, 60), st.integers(1, 60))
def test_independent_rows_get_clopper_pearson(right, wrong):
    sample = independent([1] * right + [0] * wrong)
    exact = stats.binomtest(right, right + wrong, 0.25, alternative="greater")
    found = bounded_estimate(sample, 0, 1)
    assert (found.low, found.high) == pytest.approx(stats.binomtest(right, right + wrong).proportion_ci(), abs=1e-7)
    assert p_above(sample, 0.25) == pytest.approx(exact.pvalue, rel=1e-5)


def test_copies_of_an_item_add_nothing():
    values = [1] * 13 + [0] * 7
    once = bounded_estimate(independent(values), 0, 1)
    thrice = bounded_estimate(spread(values * 3, [*range(20)] * 3, [("", None)] * 60), 0, 1)
    assert once.low - 0.01 < thrice.low <= once.low
    assert once.high <= thrice.high < once.high + 0.01


def test_parts_weigh_the_same_whatever_their_size():
    assert spread([1] * 90 + [0] * 10, range(100), [("big", None)] * 90 + [("small", None)] * 10).mean == 0.5


@given(st.lists(st.tuples(st.sampled_from([-0.5, 0, 0.3, 1]), st.integers(0, 5), st.integers(0, 2)), min_size=1))
def test_an_interval_holds_its_value_and_has_width(rows):
    values, clusters, parts = zip(*rows, strict=True)
    found = bounded_estimate(spread(values, clusters, [(part, None) for part in parts]), -0.5, 1)
    assert -0.5 <= found.low <= found.value <= found.high <= 1
    assert found.high - found.low > 0.01


def test_an_unbounded_measure_gets_students_interval():
    values = [3, 8, 1, 40, 12, 7]
    found = unbounded_estimate(independent(values))
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert unbounded_estimate(independent([3])).low is None


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_intervals_cover_and_tests_hold_their_level(scenario):
    score, difference, false_alarms = simulate(scenario, draws=300)
    noise = 2.5 * (0.05 * 0.95 / 300) ** 0.5
    assert min(score, difference) > 0.95 - noise
    assert false_alarms < 0.05 + noise
