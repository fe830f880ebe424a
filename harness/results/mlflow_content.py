"""What MLflow gets of a run: its name, its parameters, its samples, and the view that shows a command's runs."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from harness.records import AXES, SECOND_MODELS, Run, as_golds
from harness.results import folder
from harness.results.figures import metric_name, outcome_of
from harness.serial import flattened

COMMAND = "harness.command"  # the tag that holds the id of the command's own run
MOST_ROWS = 2000  # of the table; samples.jsonl has them all
_NAMING_AXES = ("task", "prompt", "model", "remedy")


def varied(lineage: Sequence[Run]) -> dict[str, str]:
    """This run's value for each key that a sweep around it varies."""
    settings = flattened(lineage[-1].config) | lineage[-1].axes
    # Some stored cells lack the values as they were typed, so the config supplies those.
    known = {key: str(settings.get(key.removeprefix("model@"))) for outer in lineage[:-1] for key in outer.swept}
    return known | {key: value for run in lineage for key, value in run.cell.items()}


def name_of(lineage: Sequence[Run]) -> str:
    """MLflow's table cuts a name short, so what tells a run from its siblings comes first, the shortest part first."""
    run = lineage[-1]
    usual = [run.recipe] * (run.recipe != "evaluate") + [run.axes[axis] for axis in _NAMING_AXES if axis in run.axes]
    differing = varied(lineage)
    ends = [key.rpartition(".")[2] for key in differing]
    words = [run.axes["remedy"]] if "remedy" in run.axes else []
    for (key, value), end in zip(differing.items(), ends, strict=True):
        setting = f"{end if ends.count(end) == 1 else key}={value}"
        words.append(value.rpartition("/")[2] if value in usual else setting)
    words = [*sorted(filter(None, words), key=len), *usual]
    words += [str(run.settings.shard)] * run.is_shard + ["(unrelated)"] * run.folder.name.startswith("unrelated_")
    words += ["(held back)"] * any(outer.is_control for outer in lineage)
    return " ".join(dict.fromkeys(words))[:250]


def parameters(lineage: Sequence[Run]) -> dict[str, Any]:
    """The settings that bear on this run. The wording is too long to read here."""
    run = lineage[-1]
    if run.recipe == "sweep":  # its config is only that of its first cell
        return run.axes | {"recipe": run.recipe}
    remedies = run.settings.recipe.get("remedies")
    used = {run.recipe, run.axes.get("remedy", "").lower(), *([*remedies, "forgetting", "build"] if remedies else [])}
    used |= {"recipe", *SECOND_MODELS, *(axis for axis in AXES if axis in run.axes)}
    settings = {
        key: value
        for key, value in run.config.items()
        if key not in ("wording", "axes", "out", "year") and (key in used or not _is_a_part(value))
    }
    flat = {key: value for key, value in flattened(settings).items() if not {"wording", "prompts"} & {*key.split(".")}}
    return varied(lineage) | flat | run.axes | {"recipe": run.recipe}


def _is_a_part(value: object) -> bool:
    return isinstance(value, dict) and "_target_" in value


def samples_table(run: Run) -> dict[str, Any]:
    """The run's rows as an MLflow table. Each names its item, since MLflow matches runs by shared columns."""
    lines = [
        [row.id, row.question, " | ".join(as_golds(row.gold)), row.reply, str(row.answer), outcome_of(row), row.score]
        for row in islice(folder.read_rows(run.folder), MOST_ROWS)
    ]
    return {"columns": ["id", "inputs", "targets", "outputs", "answer", "verdict", "score"], "data": lines}


def view_of(command: Run, inside: Sequence[Run]) -> dict[str, Any]:
    """The state of MLflow's table of runs that shows these, the best first."""
    scores = list(dict.fromkeys(metric_name(run.measures[0].name) for run in inside if run.measures))
    metrics = [score + end for score in scores for end in ("", "_low", "_high")]
    keys = dict.fromkeys([*AXES, *["remedy"] * any("remedy" in run.axes for run in inside), *command.swept])
    # A sweep's own row has no score, and with it selected MLflow would list every setting as a difference.
    without_itself = f" and tags.`harness.id` != '{command.id}'" * (command.recipe == "sweep")
    return {
        "searchFilter": f"tags.`{COMMAND}` = '{command.id}'{without_itself}",
        "orderByKey": f"metrics.`{scores[0]}`" if scores else "attributes.start_time",
        "orderByAsc": False,
        "selectedColumns": [*(f"metrics.`{name}`" for name in metrics), *(f"params.`{key}`" for key in keys)],
    }
