"""One task of the benchmark, and the wording in its language.

It is called a quest here, since a Task is the benchmark as a whole.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from harness.errors import require
from harness.templating import render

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


@dataclass(frozen=True)
class Wording:
    sections: Mapping[str, Any]
    language: Language

    def say(self, name: str, /, **variables: Any) -> str:
        section = self.sections.get(self.language)
        source = section.get(name) if isinstance(section, dict) else None
        require(
            isinstance(source, str),
            f"The wording has no text for {self.language}.{name}. Start from wording=clarq, which has them all.",
        )
        return render(str(source), **variables)
