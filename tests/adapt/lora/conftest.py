"""Adapting a tiny model through the real config, without the evaluations around it."""

import gc
import json
from dataclasses import dataclass
from itertools import count

import pytest

from harness.adapt.remedy import Lesson, Outcome
from harness.config import compose
from harness.data.glossary import Sense
from harness.instantiate import instantiate
from harness.records import Run
from harness.results import folder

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


@pytest.fixture(autouse=True)
def quick_collections():
    """Releasing weights collects garbage, which would otherwise walk all that torch and trl have imported."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def sentences(tmp_path):
    lines = [f"{sense.term},{context.format(sense.term)}" for sense in GLOSSARY for context in CONTEXTS]
    path = tmp_path / "sentences.csv"
    path.write_text("\n".join(["term,sentence", *lines]))
    return f"lora.sentences={path}"


@pytest.fixture
def adapt(tmp_path, tiny):
    """Teaches florp and wug. Later arguments override earlier ones."""
    numbers = count()

    def run_with(*arguments, questions=()):
        usual = ["recipe=lora", "lora=cpu", "model=hf", f"model.name={tiny}", "model.device=cpu", "lora.steps=2"]
        config = compose([*usual, "lora.batch_size=4", *arguments])
        remedy = instantiate(config["lora"], "lora", {"seed": config["seed"]})
        with folder.running(config, tmp_path / f"adapted{next(numbers)}") as run:
            lesson = Lesson(run=run, senses=GLOSSARY[:2], glossary=GLOSSARY, questions=questions)
            remedy.check(lesson)
            return Adapted(run, remedy.adapt(lesson))

    return run_with
