"""recipe=compare: runs named by folder, by a sweep's folder, or by MLflow run id."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness import paths
from harness.errors import UserError, require
from harness.records import Run
from harness.results import folder, tracking
from harness.results.compare.differences import Pairing, compare
from harness.results.compare.entries import leaves
from harness.results.compare.seeds import pooled_entries
from harness.results.measure import record_best
from harness.results.mlflow_mirror import open_client, without_credentials
from harness.results.present import present_comparison


def compare_runs(run: Run, pairs: Pairing = "auto") -> None:
    named = [_located(name, run) for name in run.settings.runs]
    run.subjects = [str(subject.folder) for subject in named]
    runs = list({leaf.id: leaf for subject in named for leaf in leaves(subject)}.values())
    entries = pooled_entries(runs, [key for subject in named for key in subject.swept])
    require(
        any(entry.scored for entry in entries),
        "None of these runs has scored samples. Name the folders of evaluations or sweeps: runs=[DIR_A,DIR_B].",
    )
    if pairs == "auto" and all(subject.measures for subject in named):
        pairs = "all"  # runs that were named one by one form no grid
    comparison = compare(entries, pairs)
    record_best(run, comparison)
    present_comparison(run, comparison)


def _located(name: str, comparison: Run) -> Run:
    path = paths.user_path(name)
    if not path.exists():
        if not re.fullmatch(r"[0-9a-f]{32}", name):
            raise UserError(f"runs: {name} is neither a folder nor an MLflow run id (32 hexadecimal digits).")
        path = _mlflow_folder(name)
    found = folder.load(path.parent if path.is_file() else path, rows=False)
    require(
        found.id != comparison.id,
        f"out= names {name}, a run to compare. Use another out=.",
    )
    return found


def _mlflow_folder(run_id: str) -> Path:
    """Finds an MLflow run's folder, or downloads a copy from its artifacts if the folder is gone."""
    require(
        os.environ.get("MLFLOW_TRACKING_URI") or tracking.database().exists(),
        f"runs: {run_id} looks like an MLflow run id, and there is no {paths.shown(tracking.database())}. "
        "Set HARNESS_HOME or MLFLOW_TRACKING_URI.",
    )
    from mlflow.exceptions import MlflowException

    try:
        client = open_client()
        logged = client.get_run(run_id)
        tags = logged.data.tags
        require("harness.id" in tags, f"runs: MLflow's run {run_id} was not made by this harness.")
        with suppress(UserError):
            if folder.load(place := Path(tags.get("harness.folder", "")), rows=False).id == tags["harness.id"]:
                return place
        return _download(client, logged, paths.home() / "from_mlflow" / run_id)
    except (MlflowException, OSError) as error:
        raise UserError(f"runs: MLflow could not give the run {run_id}: {without_credentials(error)}") from error


def _download(client: Any, logged: Any, place: Path) -> Path:
    run_id = logged.info.run_id
    place.mkdir(parents=True, exist_ok=True)
    for artifact in client.list_artifacts(run_id):
        if artifact.path in (folder.RECORD, folder.CONFIG, folder.SAMPLES, folder.METRICS):
            client.download_artifacts(run_id, artifact.path, str(place))
    inside = f"tags.`mlflow.parentRunId` = '{run_id}'"
    order = ["start_time ASC", "tags.`harness.folder` ASC"]
    for child in client.search_runs([logged.info.experiment_id], inside, order_by=order):
        _download(client, child, place / folder.folder_name(child.info.run_id))
    return place
