"""penalty=queries."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat, NonNegativeInt

from harness.parts import Penalty
from harness.records import Episode, Form, Item, Verdict
from harness.tasks.clarq.dialogue import NEEDLESS


@dataclass(kw_only=True)
class QueriesPenalty(Penalty):
    """Never below 0, so that giving up at once does not beat trying and failing."""

    forms = frozenset({Form.DIALOGUE})
    per_question: NonNegativeFloat
    allowance: NonNegativeInt = 0

    def score(self, item: Item, episode: Episode, verdict: Verdict) -> float:
        if not verdict.correct:
            return 0.0
        needless = {**episode.details, **verdict.details}[NEEDLESS]
        return max(0.0, 1 - self.per_question * max(0, needless - self.allowance))
