"""recipe=track: mirror existing run folders into MLflow."""

from harness import paths
from harness.errors import require
from harness.records import Run
from harness.results import folder


def track(run: Run) -> None:
    require(run.settings.tracking, "recipe=track does nothing with tracking=false.")
    runs = [folder.load(paths.user_path(name), rows=False) for name in run.settings.runs]
    run.tracked_instead = [str(other.folder) for other in runs]
