"""The bounds that certificates rest on."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.stats.binomial import clopper_pearson, confidence_sequence, size_for_width
from harness.tasks.quacer.certificates import Plan


def gate_at(threshold):
    return Plan(counts={}, alpha=0.05, joint_confidence=None, width=None, gate=threshold)


@pytest.mark.parametrize(
    ("hits", "n", "alpha", "fixed", "sequence"),
    [
        (0, 10, 0.05, (0, 0.308497), (0, 0.416880)),
        (7, 10, 0.05, (0.347547, 0.933260), (0.266741, 0.963360)),
        (125, 250, 0.05, (0.436343, 0.563657), (0.395952, 0.604048)),
        (200, 250, 0.05, (0.744974, 0.847760), (0.705825, 0.876029)),
        (200, 250, 0.01, (0.727342, 0.860884), (0.692400, 0.884477)),
        (250, 250, 0.05, (0.985353, 1), (0.966490, 1)),
        (800, 1000, 0.05, (0.773841, 0.824379), (0.752119, 0.842745)),
    ],
)
def test_reference_bounds(hits, n, alpha, fixed, sequence):
    assert clopper_pearson(hits, n, alpha) == pytest.approx(fixed, abs=1e-6)
    assert confidence_sequence(hits, n, alpha) == pytest.approx(sequence, abs=1e-6)


@pytest.mark.parametrize(
    ("chance", "by_gate", "by_peeking"), [(0.5, 0.018, 0.209), (0.8, 0.008, 0.187), (0.95, 0.001, 0.131)]
)
def test_false_passes_of_the_gate_stay_under_its_level(chance, by_gate, by_peeking):
    """The threshold is the true chance, so every pass is false. Each of 20,000 runs looks after every draw."""
    plan, rng = gate_at(chance), np.random.default_rng(0)
    hits = np.zeros(20_000, dtype=int)
    decisions, peeked = np.full(len(hits), "undecided"), np.zeros(len(hits), dtype=bool)
    for n in range(1, 1001):
        hits += rng.random(len(hits)) < chance
        seen = range(hits.min(), hits.max() + 1)
        now = np.array([plan.decision(x, n) for x in seen])[hits - seen.start]
        decisions = np.where(decisions == "undecided", now, decisions)
        peeked |= np.array([clopper_pearson(x, n, 0.05)[0] > chance for x in seen])[hits - seen.start]
    print(f"false passes at {chance}: gate {np.mean(decisions == 'above')}, peeking {peeked.mean()}")
    assert np.mean(decisions != "undecided") < 0.05
    assert np.mean(decisions == "above") == pytest.approx(by_gate, abs=0.004)
    assert peeked.mean() == pytest.approx(by_peeking, abs=0.015)


@given(st.integers(1, 5000), st.floats(0, 1), st.floats(0.01, 0.99))
def test_the_gate_decides_just_when_its_bounds_clear_the_threshold(n, share, threshold):
    plan, hits = gate_at(threshold), round(n * share)
    low, high = plan.bounds(hits, n)
    assert 0 <= low <= hits / n <= high <= 1
    assert plan.decision(hits, n) == ("above" if low >= threshold else "below" if high <= threshold else "undecided")


@pytest.mark.parametrize(("width", "alpha", "size"), [(0.1, 0.05, 402), (0.2, 0.05, 104)])
def test_the_size_for_a_width_serves_every_outcome(width, alpha, size):
    def widest(n):
        return max(high - low for low, high in (clopper_pearson(hits, n, alpha) for hits in range(n + 1)))

    assert size_for_width(width, alpha) == size
    assert widest(size) <= width < widest(size - 1)
