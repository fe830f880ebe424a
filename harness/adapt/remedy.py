"""The contract of a remedy. It is one subclass, named by `_target_` in conf/remedy/NAME.yaml."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from harness.models.local.model import LocalModel
from harness.parts import Model
from harness.records import Config, Run, Sense
from harness.runs.context import Context

_MAKERS = ("teacher", "guesser")  # these models write material, and have no part in an evaluation


@dataclass(frozen=True)
class Question:
    """An item without its options and answer."""

    term: str  # empty, like the meaning, if the questions name no term
    text: str
    kind: str  # coma, cost or csj
    meaning: str  # of the sense that it is about; for measuring retrieval only


@dataclass(frozen=True, kw_only=True)
class RemedyInput:
    ctx: Context
    senses: Sequence[Sense]  # to be taught
    glossary: Sequence[Sense]  # all of them, also those that are not taught
    questions: Sequence[Question]  # to filter out overlap and to search by; never to learn from

    @property
    def run(self) -> Run:
        """The run to which the remedy adds its files, metrics and notes."""
        return self.ctx.run

    @property
    def names_terms(self) -> bool:
        """Whether each question says which term it is about. A team's own questions do not."""
        return all(question.term for question in self.questions)


@dataclass(frozen=True, kw_only=True)
class Treatment:
    """What the runner evaluates: the command's config, with these changes."""

    model: Config = field(default_factory=dict)  # joins the model's settings
    prompt: Config = field(default_factory=dict)  # joins the prompt's
    terms: Sequence[str] | None = None  # in one of several groups: only these terms' items are asked

    @property
    def is_trained(self) -> bool:
        return "adapter" in self.model or "edits" in self.model

    def applied_to(self, config: Config, name: str) -> Config:
        """The config of the evaluation called `name`."""
        prompt = config["prompt"] | self.prompt
        axes = {axis: value for axis, value in config["axes"].items() if axis not in _MAKERS}
        return config | {
            "recipe": {"name": "evaluate"},
            "model": config["model"] | self.model,
            "prompt": prompt,
            **dict.fromkeys(_MAKERS),
            "axes": axes | {"prompt": prompt.get("name", axes["prompt"]), "remedy": name},
        }


@dataclass(frozen=True, kw_only=True)
class Outcome:
    treatments: Sequence[Treatment]  # several, for groups of terms: their rows are merged into one run
    seconds: float  # how long adapting first took, even if its work was reused now
    controls: dict[str, Treatment] = field(default_factory=dict)  # further runs to compare, by name
    usage: str = ""  # Markdown: how to use what it left in its `deploy_folder`
    card: Config = field(default_factory=dict)  # that README's front matter, which makes it a model card


def local_model(ctx: Context) -> LocalModel:
    """The model under test, for a remedy whose `obstacle` has checked that it is local."""
    model = ctx.parts.models["model"].model
    assert isinstance(model, LocalModel)
    return model


def untrained(ctx: Context, remedy: str) -> Treatment:
    """A dry run's stand-in for weights that do not exist yet. It has the same prompts, and no stored reply."""
    return Treatment(model={"chat_options": ctx.settings.model.get("chat_options", {}) | {"planned": remedy}})


def deploy_folder(run: Run, remedy: str) -> Path:
    """The folder for the files that are needed to use a remedy outside the harness."""
    folder = run.output("deploy") / remedy.lower()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


class Remedy(ABC):
    name: ClassVar[str]  # in tables, as LoRA
    description: ClassVar[str] = ""  # a few words for the report
    shows_meanings: ClassVar[bool] = False  # True if it puts meanings into the prompt

    def obstacle(self, model: Model) -> str:
        """Why this model cannot take the remedy; empty if it can. Loads no weights."""
        return ""

    def check(self, lesson: RemedyInput) -> None:  # noqa: B027
        """Raise UserError for what is missing or wrong. Called before any model loads."""

    def rehearse(self, lesson: RemedyInput) -> Outcome | None:
        """For a dry run: stand-ins for what `adapt` would return, at no cost. None if that cannot be foreseen."""
        return None

    @abstractmethod
    def adapt(self, lesson: RemedyInput) -> Outcome | Treatment:
        """Does costly work through `lesson.ctx.cached`, so that a later command goes on from it."""
