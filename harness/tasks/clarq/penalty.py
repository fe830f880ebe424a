"""penalty=queries."""

from dataclasses import dataclass

from harness.parts import Penalty, require
from harness.records import Episode, Form, Item, Verdict
from harness.tasks.clarq.scoring import NEEDLESS


@dataclass(kw_only=True)
class QueriesPenalty(Penalty):
    """Never below 0, so that giving up at once does not beat trying and failing."""

    forms = frozenset({Form.DIALOGUE})
    per_question: float
    allowance: int = 0

    def __post_init__(self) -> None:
        require(self.per_question >= 0, "penalty.per_question cannot be negative.")
        require(self.allowance >= 0, "penalty.allowance cannot be negative.")

    def score(self, item: Item, episode: Episode, verdict: Verdict) -> float:
        if not verdict.correct:
            return 0.0
        needless = {**episode.details, **verdict.details}[NEEDLESS]
        return max(0.0, 1 - self.per_question * max(0, needless - self.allowance))
