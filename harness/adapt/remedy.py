"""The contract of a remedy. It is one subclass, named by `_target_` in a config group of its own."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from harness import paths
from harness.data.glossary import Sense
from harness.parts import Model
from harness.records import Config, Run
from harness.serial import digest


@dataclass(frozen=True)
class Question:
    """An item without its options and answer."""

    term: str
    text: str
    kind: str  # coma, cost or csj
    meaning: str  # of the sense that it is about; for measuring retrieval only


@dataclass(frozen=True, kw_only=True)
class Lesson:
    run: Run  # takes the remedy's files, and its metrics and notes
    senses: Sequence[Sense]  # to be taught
    glossary: Sequence[Sense]  # all of them, also those that are not taught
    questions: Sequence[Question]  # to filter out overlap and to search by; never to learn from


@dataclass(frozen=True, kw_only=True)
class Treatment:
    """What the runner evaluates: the command's config, with these changes."""

    model: Config = field(default_factory=dict)  # joins the model's settings
    prompt: Config = field(default_factory=dict)  # joins the prompt's
    terms: Sequence[str] | None = None  # only these terms' items are asked


@dataclass(frozen=True, kw_only=True)
class Outcome:
    treatments: Sequence[Treatment]  # several, for groups of terms: their rows are merged into one run
    seconds: float  # that adapting took when it was really done, however much was reused now
    controls: dict[str, Treatment] = field(default_factory=dict)  # further runs to compare, by name


class Remedy(ABC):
    name: ClassVar[str]  # in tables, as LoRA

    def obstacle(self, model: Model) -> str:
        """Why this model cannot take the remedy; empty if it can. Loads no weights."""
        return ""

    def check(self, lesson: Lesson) -> None:  # noqa: B027
        """Raise UserError for what is missing or wrong. Called before any model loads."""

    @abstractmethod
    def adapt(self, lesson: Lesson) -> Outcome:
        """Goes on from where an earlier command with the same inputs stopped."""


def workshop(kind: str, *inputs: Any) -> Path:
    """The folder for work that depends on just these inputs, where a later command finds it again."""
    place = paths.home() / "adapted" / kind / digest(*inputs, length=16)
    place.mkdir(parents=True, exist_ok=True)
    return place
