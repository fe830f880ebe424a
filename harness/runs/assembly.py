"""Building the five parts from a config, and refusing pairings that make no sense. Loads no model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness import paths
from harness.config import Settings
from harness.data.text import read_text
from harness.errors import require
from harness.models.human import HumanModel
from harness.models.recorded import RecordedModel
from harness.models.stored import Models, StoredModel, forbid_calls
from harness.models.system_prompt import WithSystemPrompt
from harness.parts import Judge, Model, Penalty, Prompt, Task
from harness.records import SECOND_MODELS, Config, Dataset, Form
from harness.runner import Runner
from harness.runs.checks import guard
from harness.runs.spending import check_prices
from harness.serial import source_sha256
from harness.settings import instantiate, takes, target_of

_BEHIND_A_SCORE = ("model", "grader", "provider")


@dataclass(frozen=True, kw_only=True)
class Parts:
    task: Task
    prompt: Prompt
    judge: Judge
    penalty: Penalty
    models: Models  # "model" is the one under test
    recorded: bool
    asked: Model  # the model under test, with the team's system prompt if there is one

    def runner(self, on_scored: Callable[[], object] = lambda: None) -> Runner:
        return Runner(
            task=self.task,
            prompt=self.prompt,
            model=self.asked,
            judge=self.judge,
            penalty=self.penalty,
            on_scored=on_scored,
        )


def assemble(config: Config) -> Parts:
    models = build_models(config)
    for role, stored in models.items():
        stored.versions.strict = config[role].get("one_version", True)
    recorded = isinstance(models["model"].model, RecordedModel)
    person = isinstance(models["model"].model, HumanModel)
    prompt = dict(config["prompt"])
    asked = _with_system_prompt(models["model"], prompt.pop("system_file", None))
    of_the_model = {"recorded": recorded, "person": person, "room": asked.room}
    offered = offered_to_parts(config, models) | of_the_model
    parts = Parts(
        task=build_part(config, "task", Task, offered),
        prompt=build_part(config | {"prompt": prompt}, "prompt", Prompt, offered),
        judge=build_part(config, "judge", Judge, offered),
        penalty=build_part(config, "penalty", Penalty, offered),
        models=models,
        recorded=recorded,
        asked=asked,
    )
    _check_pairings(parts, config["axes"])
    for role, stored in models.items():
        if role in _BEHIND_A_SCORE and parts.task.has_gate():
            stored.require_fresh()
    return parts


def build_models(config: Config) -> Models:
    models, settings = Models(), Settings.of(config)
    for role in ("model", *SECOND_MODELS):
        if config[role] is not None:
            own, version = _without_version(config[role], role)
            model = build_part(config | {role: own}, role, Model, {"seed": settings.seed})
            stored = models.add(role, model, own | version, seed=settings.seed, resume=settings.resume)
            stored.pinned |= bool(version)
            # A class from a notebook has no file to hash, so it too can change unnoticed.
            changes_unseen = model.is_application or not source_sha256(type(model))
            if changes_unseen or (role in _BEHIND_A_SCORE and settings.gate.is_set):
                stored.require_fresh()
    check_prices(settings.budget, models)
    if settings.dry_run:
        for model in models.values():
            model.stand_in = forbid_calls
    return models


def _with_system_prompt(stored: StoredModel, file: str | None) -> Model:
    if not file:
        return stored
    require(
        not isinstance(stored.model, RecordedModel), "Recorded replies are not asked. Leave out prompt.system_file."
    )
    text = require(read_text(paths.user_path(file)).strip(), f"prompt.system_file: {file} is empty.")
    return WithSystemPrompt(stored, text)


def _without_version(settings: Any, role: str) -> tuple[Any, Config]:
    """Any model takes a `version`, which only joins the store's key, unless its class has a setting of that name."""
    if not isinstance(settings, dict) or "version" not in settings or takes(target_of(settings, role), "version"):
        return settings, {}
    rest = {name: value for name, value in settings.items() if name != "version"}
    return rest, {"version": str(settings["version"])} if settings["version"] not in (None, "") else {}


def offered_to_parts(config: Config, models: dict[str, StoredModel]) -> dict[str, Any]:
    settings = {name: config[name] for name in ("seed", "limit", "data", "year", "wording")}
    return settings | {role: models.get(role) for role in SECOND_MODELS}


def build_part(config: Config, key: str, kind: type, offered: dict[str, Any]) -> Any:
    require(isinstance(config[key], dict), f"Choose a config for {key}, as in model@{key}=llama3.")
    part = instantiate(config[key], key, offered)
    require(isinstance(part, kind), f"{key}._target_ must name a subclass of {kind.__module__}.{kind.__name__}.")
    guard(part, config["seed"])
    return part


def check_epochs(parts: Parts, dataset: Dataset) -> None:
    """Draws that must come out alike would only cost more, and pass for evidence."""
    require(
        type(parts.task).play is Task.play and parts.task.divisible() and isinstance(dataset.items, list),
        "This task plays its items in a way of its own, so it takes no epochs. Sweep seed=range(3) instead.",
    )
    require(not parts.recorded, "Recorded replies hold one draw of each item. Leave out epochs.")
    require(parts.prompt.answer == "generate", "A likelihood is the same in every epoch. Use prompt.answer=generate.")
    require(
        parts.models["model"].temperature != 0,
        "A model at temperature 0 says the same in every epoch. Add model.temperature=0.7.",
    )


def _check_pairings(parts: Parts, axes: dict[str, str]) -> None:
    forms = parts.task.forms()
    for axis, suited in (
        ("prompt", parts.prompt.forms),
        ("judge", parts.judge.forms),
        ("penalty", parts.penalty.forms),
    ):
        require(
            forms <= suited,
            f"{axis}={axes[axis]} does not fit task={axes['task']}: it takes {' and '.join(sorted(suited))} items, "
            f"not {' or '.join(sorted(forms - suited))} ones. Leave out {axis}= to get the task's default.",
        )
    modes = parts.models["model"].answer_modes()
    require(
        parts.prompt.answer in modes,
        f"model={axes['model']} cannot serve prompt.answer={parts.prompt.answer}. "
        f"It serves: {', '.join(sorted(modes))}.",
    )
    # A batch needs a first pass, which asks for nothing twice only if replies are stored.
    replayable = parts.recorded or parts.models["model"].model.storable
    for role, stored in parts.models.items():
        require(
            not stored.meter.batch or (Form.DIALOGUE not in forms and replayable),
            f"{role}.batch=true needs all requests in advance, which a dialogue or a person cannot give. Leave it out.",
        )
