"""recipe=gather: for sweeps whose own command ended before their jobs did."""

from harness import paths
from harness.errors import require
from harness.records import Run, State
from harness.results import folder
from harness.runs.shards import gather_sweep


def gather(run: Run) -> None:
    for name in run.settings.runs:
        sweep = folder.load(paths.user_path(name), rows=False)
        require(sweep.cells, f"{name} is not a sweep's folder. To compare runs, use recipe=compare.")
        sweep.state, sweep.problem = State.COMPLETE, ""
        gather_sweep(sweep)
        folder.save(sweep)
        if sweep.problem:
            run.fall_short(sweep.problem)
        run.subjects = run.tracked_instead = [*run.tracked_instead, str(sweep.folder)]
