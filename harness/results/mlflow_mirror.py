"""The tracker's helper process: reads run folders' paths from standard input and logs them to MLflow."""

import gc
import io
import json
import os
import platform
import re
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from harness import paths
from harness.records import Run, State
from harness.redaction import remember_variables
from harness.results import folder, tracking
from harness.results import mlflow_content as content
from harness.results.figures import markdown_text
from harness.results.mlflow_traces import log_traces
from harness.serial import digest, flattened, utf8

MAX_VALUE_LENGTH = 6000
SILENT_SECONDS = 10
_TABLE = "eval_results_table.json"  # the name that MLflow opens by itself
_CLASSIC = "workflowType=machine_learning"  # its other mode hides the runs
_STATUSES = {State.COMPLETE: "FINISHED", State.RUNNING: "RUNNING"}


class Mirror:
    def __init__(self, experiment: str, traces: bool = False) -> None:
        self._traces = traces
        paths.home().mkdir(parents=True, exist_ok=True)
        # Processes that create the database or the experiment together would crash each other.
        with FileLock(paths.home() / "mlflow.lock"):
            self._client = open_client()
            self.name, self._experiment = self._active_experiment(experiment)
        self._ids: dict[str, str] = {}
        self._done: set[str] = set()

    def mirror(self, run: Run) -> list[Run]:
        """Logs a run and those inside it, and returns them all. A repeat finds each again by its id."""
        if run.id not in self._done:
            lineage = _lineage(run)
            self._log(lineage, self._mlflow_id(lineage))
            self._done.add(run.id)
        return [run, *(inner for child in folder.children(run, rows=False) for inner in self.mirror(child))]

    def address_of(self, command: Run, inside: Sequence[Run]) -> str:
        """The path on MLflow's site to a single run's page, or to a saved view of the runs inside it."""
        runs = f"#/experiments/{self._experiment}/runs"
        if not inside or command.parent:
            return f"{runs}/{self._ids[command.id]}?{_CLASSIC}"
        view = content.view_of(command, inside)
        view["selectedColumns"] = [
            re.sub("`(.*)`", lambda name: f"`{_key(name[1])}`", c) for c in view["selectedColumns"]
        ]
        self._client.set_experiment_tag(self._experiment, f"mlflow.sharedViewState.{command.id[:12]}", json.dumps(view))
        return f"{runs}?viewStateShareKey={command.id[:12]}&{_CLASSIC}"

    def close_killed(self) -> None:
        """Marks as KILLED this machine's runs that MLflow lists as running and whose process is gone."""
        running = f"attributes.status = 'RUNNING' and tags.`harness.host` = '{_host()}'"
        for logged in self._client.search_runs([self._experiment], running):
            if not folder.is_in_use(Path(logged.data.tags["harness.folder"])):
                self._client.set_terminated(logged.info.run_id, "KILLED")

    def _active_experiment(self, name: str) -> tuple[str, str]:
        """Finds or creates the experiment. A deleted one keeps its name, so the new one gets a number."""
        remote = os.environ.get("MLFLOW_TRACKING_URI", "").startswith(("http", "databricks"))
        for candidate in chain([name], (f"{name} ({number})" for number in count(2))):
            if not (found := self._client.get_experiment_by_name(candidate)):
                break
            if found.lifecycle_stage == "active":
                return candidate, found.experiment_id
        artifacts = None if remote else (paths.home() / "mlartifacts").as_uri()
        return candidate, self._client.create_experiment(
            candidate, artifacts, {"mlflow.experimentKind": "custom_model_development"}
        )

    def _mlflow_id(self, lineage: Sequence[Run]) -> str:
        if (run := lineage[-1]).id not in self._ids:
            found = self._client.search_runs([self._experiment], f"tags.`harness.id` = '{run.id}'")
            self._ids[run.id] = (found[0] if found else self._create(lineage)).info.run_id
        return self._ids[run.id]

    def _create(self, lineage: Sequence[Run]) -> Any:
        run = lineage[-1]
        tags = {"harness.id": run.id, "harness.folder": _value(run.folder), "harness.host": _host()}
        tags |= {"mlflow.parentRunId": self._mlflow_id(lineage[:-1])} if lineage[:-1] else {}
        name = _value(content.name_of(lineage))
        return self._client.create_run(self._experiment, _milliseconds(run), tags, run_name=name)

    def _log(self, lineage: Sequence[Run], run_id: str) -> None:
        from mlflow.entities import Metric, Param, RunTag

        run, now = lineage[-1], int(time.time() * 1000)
        earlier = self._client.get_run(run_id).data
        # A running run's axes may yet change, and MLflow's parameters cannot.
        params = {} if run.state is State.RUNNING else content.parameters(lineage)
        tags = {"harness.folder": str(run.folder), "harness.state": run.state, "harness.data": run.data}
        tags |= flattened(run.models, "harness.") | {"harness.problem": run.problem, content.COMMAND: lineage[0].id}
        if "mlflow.note.content" not in earlier.tags:  # the user may have rewritten it
            tags["mlflow.note.content"] = markdown_text(" ".join(run.said))
        metrics = run.metrics or run.best
        series: dict[str, Sequence[Sequence[float]]] = {name: [(0, value)] for name, value in metrics.items()}
        for curves in run.report.curves:
            series |= curves.series
        self._client.log_batch(
            run_id,
            metrics=[Metric(_key(name), y, now, int(x)) for name, points in series.items() for x, y in points],
            params=[
                Param(key, _value(value))
                for key, value in {_key(name): value for name, value in params.items()}.items()
                if value is not None and key not in earlier.params
            ],
            tags=[RunTag(_key(name), _value(value)) for name, value in tags.items() if value not in ("", None)],
        )
        self._log_files(run, run_id)
        if run.measures and run.state in (State.COMPLETE, State.INCOMPLETE) and not run.is_shard:
            self._log_samples(run, run_id, traced="harness.traced" in earlier.tags)
        status = _STATUSES.get(run.state, "FAILED")
        status = "KILLED" if status == "RUNNING" and not folder.is_in_use(run.folder) else status
        self._client.set_terminated(run_id, status, _milliseconds(run) + int(run.seconds * 1000))

    def _log_files(self, run: Run, run_id: str) -> None:
        for name in dict.fromkeys([*folder.USUAL_FILES, *run.outputs]):
            if not (path := run.folder / name).is_dir():
                if path.is_file():
                    self._client.log_artifact(run_id, str(path))
            elif all(_is_shared(file) for file in path.rglob("*") if file.is_file()):
                self._client.log_artifacts(run_id, str(path), name)
            else:
                for file in filter(_is_shared, path.rglob("*")):
                    self._client.log_artifact(run_id, str(file), file.parent.relative_to(run.folder).as_posix())

    def _log_samples(self, run: Run, run_id: str, traced: bool) -> None:
        from mlflow.entities import Dataset, DatasetInput, InputTag

        source = json.dumps({"tags": run.data_hashes})
        data = Dataset(_value(run.data)[:500] or "data", digest(run.data_hashes, length=16), "code", source[:60_000])
        self._client.log_inputs(run_id, [DatasetInput(data, [InputTag("mlflow.data.context", "eval")])])
        # MLflow's own log_table would add the rows again at each repeat.
        self._client.log_text(run_id, json.dumps(content.samples_table(run)), _TABLE)
        self._client.set_tag(run_id, "mlflow.loggedArtifacts", json.dumps([{"path": _TABLE, "type": "table"}]))
        if self._traces and not traced:
            log_traces(self._client, self._experiment, run_id, run)
            self._client.set_tag(run_id, "harness.traced", "true")


def _lineage(run: Run) -> list[Run]:
    """The command's own run first, and this one last. This process knows them only from their folders."""
    runs = [run]
    for place in run.folder.parents:
        if runs[0].parent and (place / folder.RECORD).is_file():
            outer = folder.load(place, rows=False)
            runs = [outer, *runs] if outer.id == runs[0].parent else runs
    return runs


def _host() -> str:
    return _key(platform.node())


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


def main(experiment: str, traces: bool) -> dict[str, str]:
    """Mirrors the folders named on standard input. Returns a problem, or the address of the results."""
    remember_variables()
    try:
        mirror, runs = Mirror(experiment, traces), []
        for line in sys.stdin:
            runs = mirror.mirror(folder.load(Path(json.loads(line)), rows=False))
        mirror.close_killed()
        return {"experiment": mirror.name, "address": mirror.address_of(runs[0], runs[1:]) if runs else ""}
    except Exception as error:
        silent = f"its server did not answer within {os.environ.get('MLFLOW_HTTP_REQUEST_TIMEOUT')} s"
        return {"problem": silent if "timed out" in str(error) else without_credentials(error)}


if __name__ == "__main__":
    gc.set_threshold(50_000)  # importing MLflow makes many objects and little garbage
    with redirect_stdout(io.StringIO()):  # against a server, MLflow prints a line for each run
        outcome = main(sys.argv[1], "--traces" in sys.argv[2:])
    print(json.dumps(outcome), flush=True)
    os._exit(0)  # everything is committed, and unloading MLflow would keep the user waiting
