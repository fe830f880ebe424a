"""What is settled before the first reply: how many draws, at what confidence, and when to stop."""

from dataclasses import dataclass
from typing import Any, Literal

from harness.stats.binomial import clopper_pearson, confidence_sequence, rules_out

Decision = Literal["above", "below", "undecided"]


@dataclass(frozen=True, kw_only=True)
class Plan:
    counts: dict[str, int]  # draws for each pivot; under a gate, the most
    alpha: float  # for each pivot
    joint_confidence: float | None
    width: float | None
    gate: float | None

    @property
    def method(self) -> str:
        return "Clopper-Pearson" if self.gate is None else "beta-binomial confidence sequence, Beta(1, 1) prior"

    def bounds(self, hits: int, n: int) -> tuple[float, float]:
        return (clopper_pearson if self.gate is None else confidence_sequence)(hits, n, self.alpha)

    def decision(self, hits: int, n: int) -> Decision:
        if self.gate is None or not rules_out(self.gate, hits, n, self.alpha):
            return "undecided"
        return "above" if hits > self.gate * n else "below"

    def is_finished(self, pivot: str, hits: int, n: int) -> bool:
        return n == self.counts[pivot] or self.decision(hits, n) != "undecided"

    def stopping_rule(self, pivot: str) -> dict[str, Any]:
        if self.gate is not None:
            return {"rule": "gate", "threshold": self.gate, "max_n": self.counts[pivot]}
        if self.width is not None:
            return {"rule": "target width", "width": self.width, "n": self.counts[pivot]}
        return {"rule": "fixed n", "n": self.counts[pivot]}
