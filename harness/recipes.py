"""Running the recipe that a config names.

A recipe's YAML gives its `name`, a `_target_` function, and that function's settings. The function
also gets the `run` to fill in: metrics, notes, outputs, and `fall_short` if it could not finish.
"""

from harness.instantiate import instantiate
from harness.parts import require
from harness.records import Run


def run_recipe(run: Run) -> None:
    require(
        not run.config["dry_run"] or run.config["recipe"]["name"] in ("evaluate", "multikey"),
        "dry_run=true works with recipe=evaluate and recipe=multikey. Try this recipe with limit= instead.",
    )
    step = {key: value for key, value in run.config["recipe"].items() if key not in ("name", "axes")}
    run.axes = {axis: value for axis, value in run.axes.items() if axis in run.config["recipe"].get("axes", run.axes)}
    instantiate(step, "recipe", {"run": run})
