"""recipe=track: mirror existing run folders into MLflow."""

from harness import paths
from harness.parts import require
from harness.records import Run
from harness.results import folder


def track(run: Run) -> None:
    require(run.config["tracking"], "recipe=track does nothing with tracking=false.")
    named = run.config["runs"]
    runs = [folder.load(paths.user_path(name), rows=False) for name in ([named] if isinstance(named, str) else named)]
    run.extras["also_track"] = [str(other.folder) for other in runs]
