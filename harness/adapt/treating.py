"""Evaluating a model as a remedy left it, on the ordinary runner."""

from collections.abc import Sequence
from functools import partial

from harness.adapt.remedy import Treatment
from harness.parts import require
from harness.records import Config, Run, State
from harness.results import folder
from harness.runs.evaluation import evaluate, evaluate_with
from harness.runs.gather import merge
from harness.runs.groups import run_inside
from harness.tasks.newterm.items import term_key

_MAKERS = ("teacher", "guesser")  # they have no part in an evaluation


def treated(config: Config, name: str, treatment: Treatment) -> Config:
    prompt = config["prompt"] | treatment.prompt
    axes = {axis: value for axis, value in config["axes"].items() if axis not in _MAKERS}
    return config | {
        "recipe": {"name": "evaluate"},
        "model": config["model"] | treatment.model,
        "prompt": prompt,
        **dict.fromkeys(_MAKERS),
        "axes": axes | {"prompt": prompt["name"], "remedy": name},
    }


def evaluate_arm(study: Run, name: str, treatments: Sequence[Treatment]) -> Run:
    if len(treatments) == 1:
        config, recipe = treated(study.config, name, treatments[0]), evaluate
        return folder.load(run_inside(study, config, name, recipe))
    return folder.load(run_inside(study, treated(study.config, name, Treatment()), name, partial(_merged, treatments)))


def _merged(treatments: Sequence[Treatment], run: Run) -> None:
    """Each group of terms is a shard, with a model of its own."""
    shards = []
    for number, treatment in enumerate(treatments):
        config = treated(run.config, run.axes["remedy"], treatment) | {"shard": number, "shards": len(treatments)}
        recipe = partial(_about, set(map(term_key, treatment.terms or ())))
        shards.append(shard := folder.load(run_inside(run, config, f"group{number}", recipe, number), rows=False))
        require(shard.state is not State.FAILED, f"Group {number} failed: {shard.problem}")
    merge(shards, run)


def _about(terms: set[str], shard: Run) -> None:
    evaluate_with(shard, selection=lambda _, item: item.cluster in terms)
