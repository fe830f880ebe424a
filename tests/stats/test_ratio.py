import numpy as np
import pytest

from harness.stats.intervals import spread
from harness.stats.paired import fieller


def share(top, bottom, clusters):
    strata = [("", None)] * len(top)
    return fieller(*(spread(values, clusters, strata) for values in (top, bottom, np.add(top, bottom))))


@pytest.mark.parametrize(("terms", "truth"), [(12, 0.5), (60, 0.05), (60, 0.9), (200, 0.5)])
def test_the_interval_covers_the_true_share_when_terms_are_learnt_as_a_whole(terms, truth):
    rng, covered, bounded = np.random.default_rng(0), 0, 0
    clusters = np.repeat(np.arange(terms), 6)
    for _ in range(500):
        learnt = (rng.random(terms) < truth)[clusters]
        luck = rng.random(len(clusters))
        base, gold = luck < 0.3, luck < 0.85
        remedy = rng.random(len(clusters)) < np.where(learnt, 0.85, 0.3)
        found = share(remedy * 1.0 - base, gold * 1.0 - base, clusters.tolist())
        bounded += found.low is not None
        covered += found.low is None or found.low <= truth <= found.high
    assert covered >= 0.93 * 500
    assert bounded >= 0.95 * 500


def test_a_remedy_that_changes_nothing_is_not_certain_to_be_worthless():
    found = share([0.0] * 20, [1.0] * 20, range(20))
    assert found.low < found.value == 0 < 0.1 < found.high


def test_an_unclear_gap_has_no_interval_and_no_gap_has_no_share():
    assert share([1, 0, 0, 0], [1, 1, -1, 0], range(4)).low is None
    assert share([1, 0, 0, 0], [1, -1, 0, 0], range(4)) is None
