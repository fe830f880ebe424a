"""Running the recipe that a config names.

A recipe's YAML gives its `name`, a `_target_` function, and that function's settings. The function
also gets the `run` to fill in: metrics, notes, outputs, and `fall_short` if it could not finish.
The YAML may list the `axes` that describe such a run, and say `dry_run: true` if it can do one.
"""

from harness.instantiate import instantiate
from harness.parts import require
from harness.records import Run

_ABOUT_THE_RECIPE = ("name", "axes", "dry_run")


def run_recipe(run: Run) -> None:
    recipe = run.config["recipe"]
    require(
        not run.config["dry_run"] or recipe.get("dry_run"),
        f"recipe={recipe['name']} has no dry run. Try it on a few items with limit= instead.",
    )
    run.axes = {axis: value for axis, value in run.axes.items() if axis in recipe.get("axes", run.axes)}
    instantiate({key: value for key, value in recipe.items() if key not in _ABOUT_THE_RECIPE}, "recipe", {"run": run})
