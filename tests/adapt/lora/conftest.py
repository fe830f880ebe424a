"""Adapting a tiny model through the real config, without the evaluations around it."""

import json
from dataclasses import dataclass
from functools import cache
from itertools import count

import pytest
from omegaconf import OmegaConf

from harness.adapt.remedy import Outcome, RemedyInput
from harness.records import Run, Sense
from harness.results import folder
from harness.runs.config import compose
from harness.runs.context import Context
from harness.settings import instantiate

GLOSSARY = [Sense("florp", "a teapot"), Sense("wug", "a small bird"), Sense("blick", "to jump"), Sense("dax", "wet")]
CONTEXTS = ["Pour from the {} now.", "My {} has a lid.", "She dropped one {} today.", "That old {} is hot."]


@dataclass
class Adapted:
    run: Run
    outcome: Outcome

    @property
    def adapter(self):
        return self.run.folder / "lora" / "adapter"

    @property
    def tensors(self):
        from safetensors.torch import load_file

        return load_file(self.adapter / "adapter_model.safetensors")

    @property
    def losses(self):
        return [loss for _, loss in self.run.extras["curves"][0]["series"]["lora/loss"]]

    def lines(self, name):
        return [json.loads(line) for line in (self.run.folder / "lora" / name).read_bytes().splitlines()]


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    from tests.tiny_models import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("llama"))


@cache
def composed():
    """Once, since it takes longer than a tiny model's training."""
    small = ["lora=cpu", "lora.steps=2", "lora.batch_size=4", "lora.anchor_share=0"]
    return compose(["recipe=lora", *small, "model=smollm", "model.device=cpu", "model.dtype=float32"])


@pytest.fixture
def sentences(tmp_path):
    lines = [f"{sense.term},{context.format(sense.term)}" for sense in GLOSSARY for context in CONTEXTS]
    path = tmp_path / "sentences.csv"
    path.write_text("\n".join(["term,sentence", *lines]))
    return f"lora.sentences={path}"


@pytest.fixture
def adapt(tmp_path, tiny):
    """Teaches florp and wug. The arguments change settings of lora=cpu."""
    numbers = count()

    def run_with(*arguments, questions=(), teacher=None):
        changes = OmegaConf.from_dotlist([f"model.name={tiny}", *arguments])
        config = OmegaConf.to_container(OmegaConf.merge(composed(), changes))
        if teacher:
            config["teacher"] = {"_target_": "tests.scripted.ScriptedModel", "name": teacher.name}
        remedy = instantiate(config["lora"], "lora", {"seed": config["seed"]})
        with folder.running(config, tmp_path / f"adapted{next(numbers)}") as run:
            lesson = RemedyInput(ctx=Context(run), senses=GLOSSARY[:2], glossary=GLOSSARY, questions=questions)
            remedy.check(lesson)
            return Adapted(run, remedy.adapt(lesson))

    return run_with
