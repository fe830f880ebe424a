"""Finding a run's folder from its MLflow run id."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness import paths
from harness.errors import UserError, require
from harness.results import folder, tracking
from harness.results.mlflow_mirror import open_client, without_credentials


def fetched(run_id: str) -> Path:
    """The folder that the run was made in, if it is still there; otherwise a copy from the artifacts."""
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
