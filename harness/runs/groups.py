"""Runs made inside another run's folder, as a sweep's cells are."""

import sys
import traceback
from collections.abc import Callable
from pathlib import Path

from harness.errors import UserError
from harness.records import Config, Run, State
from harness.results import folder
from harness.results.present import present_group
from harness.runs.dry_run import present_total
from harness.serial import digest


def run_inside(group: Run, config: Config, name: str, recipe: Callable[[Run], None], position: int = 0) -> Path:
    """A failure is recorded in the run's own folder, and does not stop the group."""
    settings = {key: value for key, value in config.items() if key != "out"}
    place = group.folder / "_".join(filter(None, [name, digest(settings, length=6)]))
    try:
        with folder.running(config, place, group, position) as run:
            recipe(run)
    except UserError as error:
        print(f"{place.name} failed: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    return place


def finish_group(group: Run) -> None:
    for run in folder.children(group, rows=False):
        if run.state is not State.COMPLETE:
            group.fall_short(f"{run.folder.name} is {run.state}: {run.problem}")
    (present_total if group.config["dry_run"] else present_group)(group)
