"""What a build dropped, at which stage and why."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# An entry is one word or sentence of a reply; a candidate is a question with its answer.
Unit = Literal["terms", "replies", "entries", "candidates"]
_LONGEST_TEXT = 1000


class Unusable(Exception):
    """Why a reply, or an entry in it, cannot be used. The model is told, so the words hold no advice for users."""


def demand(condition: object, reason: str) -> None:
    if not condition:
        raise Unusable(reason)


class Drop(NamedTuple):
    stage: str
    unit: Unit
    reason: str
    term: str
    text: str


@dataclass
class Ledger:
    drops: list[Drop] = field(default_factory=list)
    written: Counter[str] = field(default_factory=Counter)  # candidates, by task
    notes: list[str] = field(default_factory=list)  # for the card

    def drop(self, stage: str, unit: Unit, reason: str, term: str, text: object = "") -> None:
        self.drops.append(Drop(stage, unit, reason, term, str(text)[:_LONGEST_TEXT]))

    def counts(self) -> Counter[tuple[str, Unit, str]]:
        """By stage, in the order in which the stages ran."""
        stages = list(dict.fromkeys(drop.stage for drop in self.drops))
        return Counter(drop[:3] for drop in sorted(self.drops, key=lambda drop: stages.index(drop.stage)))
