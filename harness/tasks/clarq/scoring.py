"""What a dialogue's text shows: which facts were stated, and at what cost in questions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from harness.records import Episode, Item
from harness.tasks.clarq import text
from harness.tasks.clarq.quest import Fact, Quest

# Turn 0 is the greeting, and turn 2 is taken for the opening answer whatever it says.
FIRST_ANSWER = 4
OBTAINED, MISSED, NEEDLESS = "facts obtained", "facts missed", "needless questions"


@dataclass(frozen=True)
class Tally:
    quest: Quest
    turns: Sequence[str]

    @classmethod
    def of(cls, item: Item, episode: Episode) -> "Tally":
        return cls(item.fields["quest"], [turn["content"] for turn in episode.details["transcript"]])

    @property
    def answers(self) -> Sequence[str]:
        return self.turns[FIRST_ANSWER::2]

    def unstated(self) -> list[Fact]:
        return [fact for fact in self.quest.facts if self._first_stated(fact) is None]

    def leftovers(self) -> list[str]:
        """The answers that state no fact, normalised: all that a judge has to go on."""
        return [
            text.normalised(answer, self.quest.briefing.language)
            for answer in self.answers
            if not any(self._states(answer, fact) for fact in self.quest.facts)
        ]

    def discrepancy(self) -> int:
        return len(self.answers) - len(self.quest.facts)

    def query_length(self) -> float | None:
        queries = self.turns[1::2]
        return fmean(text.length(query, self.quest.briefing.language) for query in queries) if queries else None

    def details(self, granted: Collection[Fact] = ()) -> dict[str, Any]:
        """`granted` are facts that a judge found in other words."""
        missed = [fact for fact in self.unstated() if fact not in granted]
        fruitful = {self._first_stated(fact) for fact in self.quest.facts} - {None}
        return {
            OBTAINED: [fact.text for fact in self.quest.facts if fact not in missed],
            MISSED: [fact.text for fact in missed],
            NEEDLESS: max(0, len(self.answers) - len(fruitful) - len(granted)),
        }

    def _first_stated(self, fact: Fact) -> int | None:
        return next((index for index, answer in enumerate(self.answers) if self._states(answer, fact)), None)

    def _states(self, answer: str, fact: Fact) -> bool:
        return text.states(answer, fact.text, self.quest.briefing.language)
