"""Simulated benchmarks with a known truth, for the tests and for benchmarks/coverage.py."""

from dataclasses import dataclass

import numpy as np

from harness.stats.intervals import ALPHA, bounded_estimate, spread
from harness.stats.paired import bounded_contrast


@dataclass(frozen=True)
class Scenario:
    name: str
    parts: tuple[tuple[float, tuple[int, ...]], ...]  # each part's true rate, and its rows in each cluster
    correlation: float = 0.0  # between the rows of a cluster, also across parts

    @property
    def truth(self):
        return np.mean([rate for rate, _ in self.parts])

    def layout(self):
        rows = [(p, c) for p, (_, sizes) in enumerate(self.parts) for c, size in enumerate(sizes) for _ in range(size)]
        return np.array(rows).T

    def draw(self, rng, part, cluster, gain=0.0):
        """A row takes its cluster's luck or has its own; either way it is right at its part's rate."""
        shared = rng.random(len(part)) < self.correlation**0.5
        luck = np.where(shared, rng.random(cluster.max() + 1)[cluster], rng.random(len(part)))
        return (luck < np.array([rate + gain for rate, _ in self.parts])[part]).astype(float)


UNEVEN = (102, 30, 18, 12, *[6] * 20, *[3] * 120)  # as NewTerm, where one term has 34 items
SCENARIOS = [
    Scenario("5 items", ((0.5, (1,) * 5),)),
    Scenario("20 items, rate 0.02", ((0.02, (1,) * 20),)),
    Scenario("200 items, rate 0.99", ((0.99, (1,) * 200),)),
    Scenario("200 items, rate 0.5", ((0.5, (1,) * 200),)),
    Scenario("100 clusters of 3", ((0.6, (3,) * 100),), 0.6),
    Scenario("100 clusters of 3, rate 0.98", ((0.98, (3,) * 100),), 0.6),
    Scenario("5 clusters of 3", ((0.5, (3,) * 5),), 0.8),
    Scenario("10 clusters of 20", ((0.5, (20,) * 10),), 0.3),
    Scenario("10 clusters of 20, rate 0.05", ((0.05, (20,) * 10),), 0.3),
    Scenario("30 clusters of 9, rate 0.95", ((0.95, (9,) * 30),), 0.6),
    Scenario("uneven clusters", ((0.6, UNEVEN),), 0.4),
    Scenario("uneven clusters, rate 0.9", ((0.9, UNEVEN),), 0.4),
    Scenario("3 subtasks, shared clusters", ((0.4, (3,) * 60), (0.6, (3,) * 40), (0.9, (3,) * 80)), 0.5),
    Scenario("subtasks of 8 and 300 items", ((0.5, (1,) * 8), (0.97, (1,) * 300))),
]


def simulate(scenario, draws, seed=0):
    """Shares of the draws: interval covers the score, interval covers a difference, test errs between equals."""
    rng = np.random.default_rng(seed)
    part, cluster = scenario.layout()
    clusters, strata = cluster.tolist(), [(p, None) for p in part.tolist()]
    gain = -0.1 if min(rate for rate, _ in scenario.parts) > 0.2 else 0.1
    outcomes = []
    for _ in range(draws):
        first, equal, other = (scenario.draw(rng, part, cluster, shift) for shift in (0, 0, gain))
        score = bounded_estimate(spread(first, clusters, strata), 0, 1)
        moved = bounded_contrast(spread(other - first, clusters, strata), 1)
        unmoved = bounded_contrast(spread(equal - first, clusters, strata), 1)
        outcomes.append((score.low <= scenario.truth <= score.high, moved.low <= gain <= moved.high, unmoved.p < ALPHA))
    return np.mean(outcomes, axis=0)
