"""The tracker's helper process: reads run folders' paths from standard input and logs them to MLflow."""

import gc
import json
import os
import re
import sys
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from harness import paths
from harness.records import Run, State
from harness.redaction import remember_variables
from harness.results import folder, tracking
from harness.serial import flattened, utf8

MAX_VALUE_LENGTH = 6000
SILENT_SECONDS = 10
_STATUSES = {State.COMPLETE: "FINISHED", State.RUNNING: "RUNNING"}


class Mirror:
    def __init__(self, experiment: str) -> None:
        uri = os.environ.get("MLFLOW_TRACKING_URI", "")
        artifacts = None if uri.startswith(("http", "databricks")) else (paths.home() / "mlartifacts").as_uri()
        paths.home().mkdir(parents=True, exist_ok=True)
        # Processes that create the database or the experiment together would crash each other.
        with FileLock(paths.home() / "mlflow.lock"):
            self._client = open_client()
            found = self._client.get_experiment_by_name(experiment)
            self._experiment = found.experiment_id if found else self._client.create_experiment(experiment, artifacts)
        self._ids: dict[str, str] = {}
        self._done: set[str] = set()

    def mirror(self, run: Run) -> None:
        """Safe to repeat: a run is found again by its id."""
        if run.id not in self._done:
            self._log(run, self._mlflow_id(run))
            self._done.add(run.id)
        for child in folder.children(run, rows=False):
            self.mirror(child)

    def _mlflow_id(self, run: Run) -> str:
        if run.id not in self._ids:
            found = self._client.search_runs([self._experiment], f"tags.`harness.id` = '{run.id}'")
            self._ids[run.id] = (found[0] if found else self._create(run)).info.run_id
        return self._ids[run.id]

    def _create(self, run: Run) -> Any:
        tags = {"harness.id": run.id}
        if run.parent and (run.folder.parent / folder.RECORD).is_file():
            parent = folder.load(run.folder.parent, rows=False)
            if parent.id == run.parent:
                tags["mlflow.parentRunId"] = self._mlflow_id(parent)
        words = [run.axes[axis] for axis in ("task", "prompt", "model", "remedy") if axis in run.axes]
        name = " ".join(dict.fromkeys(words if run.recipe == "evaluate" else [run.recipe, *words]))
        return self._client.create_run(self._experiment, _milliseconds(run), tags, run_name=name)

    def _log(self, run: Run, run_id: str) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        # A sweep's config is only that of its first cell, and the wording is too long to read as parameters.
        hidden = run.config if run.recipe == "sweep" else ("wording", "axes", "out")
        settings = {name: value for name, value in run.config.items() if name not in hidden}
        params = flattened(settings) | run.axes | {"recipe": run.recipe}
        if run.state is State.RUNNING:  # its axes may yet change, and MLflow's parameters cannot
            params = {}
        tags = {"harness.folder": str(run.folder), "harness.state": run.state, "harness.data": run.data}
        tags |= flattened(run.models, "harness.") | {"harness.problem": run.problem}
        series: dict[str, Sequence[Sequence[float]]] = {name: [(0, value)] for name, value in run.metrics.items()}
        for curves in run.report.curves:
            series |= curves.series
        self._client.log_batch(
            run_id,
            metrics=[Metric(_key(name), y, now, int(x)) for name, points in series.items() for x, y in points],
            params=[Param(_key(name), _value(value)) for name, value in params.items() if value is not None],
            tags=[RunTag(_key(name), _value(value)) for name, value in tags.items() if value not in ("", None)],
        )
        for name in dict.fromkeys([*folder.USUAL_FILES, *run.outputs]):
            if (path := run.folder / name).is_dir():
                for file in filter(_is_shared, path.rglob("*")):
                    self._client.log_artifact(run_id, str(file), file.parent.relative_to(run.folder).as_posix())
            elif path.is_file():
                self._client.log_artifact(run_id, str(path))
        ended = _milliseconds(run) + int(run.seconds * 1000)
        self._client.set_terminated(run_id, _STATUSES.get(run.state, "FAILED"), ended)


def open_client() -> Any:
    # MLflow's defaults would wait minutes for a server that is down. recipe=track tries again.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", str(SILENT_SECONDS))
    from mlflow import MlflowClient

    return MlflowClient(os.environ.get("MLFLOW_TRACKING_URI") or _embedded_database())


def without_credentials(error: Exception) -> str:
    return re.sub(r"://[^/@\s]+@", "://", " ".join(f"{type(error).__name__}: {error}".split()))[:300]


def _embedded_database() -> str:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    def uri(path: Path) -> str:
        return f"sqlite:///{quote(path.as_posix(), safe='/: ')}"

    database = tracking.database()
    if not database.exists():
        # Built under another name, so that a kill never leaves a half-made database in its place.
        partial = database.with_suffix(".partial")
        for leftover in database.parent.glob(f"{partial.name}*"):
            leftover.unlink()
        store = SqlAlchemyStore(uri(partial), (paths.home() / "mlartifacts").as_uri())
        store.engine.dispose()  # Windows cannot rename a file that is open
        partial.replace(database)
    return uri(database)


def _is_shared(path: Path) -> bool:
    """A review's database holds the reviewers' names, and stays with its benchmark."""
    return path.is_file() and ".sqlite" not in path.name


def _key(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)[:250]


def _value(value: Any) -> str:
    text = utf8(str(value)).decode()
    note = "… (whole in the run's files)"
    return text if len(text) <= MAX_VALUE_LENGTH else text[: MAX_VALUE_LENGTH - len(note)] + note


def _milliseconds(run: Run) -> int:
    return int(datetime.fromisoformat(run.started).timestamp() * 1000)


def main(experiment: str) -> int:
    remember_variables()
    try:
        mirror = Mirror(experiment)
        for line in sys.stdin:
            mirror.mirror(folder.load(Path(json.loads(line)), rows=False))
    except Exception as error:
        silent = f"its server did not answer within {os.environ.get('MLFLOW_HTTP_REQUEST_TIMEOUT')} s"
        print(
            (silent if "timed out" in str(error) else without_credentials(error))
            .encode("ascii", "backslashreplace")
            .decode()
        )
        return 1
    return 0


if __name__ == "__main__":
    gc.set_threshold(50_000)  # importing MLflow makes many objects and little garbage
    status = main(sys.argv[1])
    sys.stdout.flush()
    os._exit(status)  # everything is committed, and unloading MLflow would keep the user waiting
