"""One task of the benchmark. It is called a quest here, since a Task is the benchmark as a whole."""

from dataclasses import dataclass
from typing import Literal

Language = Literal["en", "zh"]


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """All that the seeker knows at the start."""

    role: str
    goal: str
    items: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    scenes: tuple[str, ...] = ()
    language: Language = "en"


@dataclass(frozen=True, kw_only=True)
class Fact:
    label: tuple[int, ...]  # (1, 2) can be given once (1,) has been
    text: str
    explanation: str = ""
    choice: bool = False  # it decides between several options
    choice_of: str = ""  # what those options are, where that is known


@dataclass(frozen=True, kw_only=True)
class Quest:
    id: str
    briefing: Briefing
    opening: str  # the provider's incomplete first answer
    facts: tuple[Fact, ...]
    topic: str = ""  # quests on one topic are not independent draws
    split: Literal["test", "dev"] = "test"
    transcripts: tuple[tuple[str, ...], ...] = ()  # recorded; the provider has the even turns
