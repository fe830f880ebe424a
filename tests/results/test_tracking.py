import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import yaml
from mlflow import MlflowClient
from mlflow.utils.file_utils import local_file_uri_to_path

from harness.results.figures import metric_name
from tests.loopback import HANG, Loopback, questions
from tests.newterm_files import sample_rows, write_rows
from tests.scripted import Script

FEW = ("task=cost", "data=sample", "limit=4")


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory, empty_mlflow_database):
    shutil.copy(empty_mlflow_database, (home := tmp_path_factory.mktemp("mlflow home")) / "mlflow.db")
    return home


@pytest.fixture
def tracked(shared_home, monkeypatch, request):
    """Arguments that track a run in this test's own experiment, and a function that lists its runs."""
    monkeypatch.setenv("HARNESS_HOME", str(shared_home))  # one database: making it takes seconds

    def runs():
        client = MlflowClient(f"sqlite:///{shared_home / 'mlflow.db'}")
        return client.search_runs([client.get_experiment_by_name(request.node.name).experiment_id])

    return ("tracking=true", f"mlflow_experiment={request.node.name}"), runs


def artifact(run, name):
    return Path(local_file_uri_to_path(run.info.artifact_uri)) / name


def test_a_sweep_is_one_group_of_runs(cli, tracked):
    tracking, runs = tracked
    first, second = Script(lambda request: "A"), Script(lambda request: "B")
    models = (*first.arguments()[:2], f"+model.name={first.name},{second.name}")
    outcome = cli("-m", *FEW, "prompt=BASE,GOLD", *models, *tracking)
    by_folder = {run.data.tags["harness.folder"]: run for run in runs()}
    parent = by_folder.pop(str(outcome.folder))
    assert len(by_folder) == 4
    for cell in outcome.cells:
        run = by_folder[str(cell.folder)]
        assert run.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert run.data.metrics == cell.metrics
        assert run.data.params.items() >= cell.record["axes"].items()
        assert run.data.params.keys() >= {"task", "prompt", "model", "judge", "penalty"}
        assert artifact(run, "samples.jsonl").read_bytes() == (cell.folder / "samples.jsonl").read_bytes()
        assert run.info.status == "FINISHED"
    assert artifact(parent, "comparison.json").is_file()


def test_long_values_and_odd_names_are_logged(cli, tracked, tmp_path):
    tracking, runs = tracked
    file = write_rows(tmp_path / "COST.jsonl", [row | {"type": "hit@3"} for row in sample_rows("COST")[:2]])
    long = "x" * 7000
    script = Script(lambda request: "A")
    outcome = cli(
        "task=cost", f"data={file}", f"wording.cost.system={long}", f"+note={long}", *script.arguments(), *tracking
    )
    (run,) = runs()
    assert run.data.metrics == outcome.metrics
    assert f"{metric_name('hit@3')}/accuracy" == "hit_3/accuracy" in run.data.metrics
    assert len(run.data.params["note"]) == 6000
    assert yaml.safe_load(artifact(run, "config.yaml").read_bytes())["wording"]["cost"]["system"] == long


def test_a_dead_server_loses_nothing_and_the_run_is_mirrored_later_once(cli, tracked, monkeypatch):
    tracking, runs = tracked
    with socket.socket() as unanswered, monkeypatch.context() as patch:
        unanswered.bind(("127.0.0.1", 0))
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        outcome = cli(*FEW, *Script(lambda request: "A").arguments(), *tracking)
    assert "recipe=track" in outcome.stderr
    cli("recipe=track", f"runs=[{outcome.folder}]", *tracking)
    cli("recipe=track", f"runs=[{outcome.folder}]", *tracking)
    assert [run.data.metrics for run in runs()] == [outcome.metrics]


def test_a_run_has_its_data_its_samples_its_plots_and_on_request_its_traces(cli, tracked):
    tracking, runs = tracked
    grader = ("judge=llm", *Script(lambda request: "Verdict: yes").arguments("grader"))
    outcome = cli(*FEW, *Script(lambda request: "A").arguments(), *grader, *tracking, "tracking_traces=true")
    cli("recipe=track", f"runs=[{outcome.folder}]", *tracking, "tracking_traces=true")
    (run,) = runs()
    assert f"/runs/{run.info.run_id}" in outcome.stdout and "scores 100.0%" in run.data.tags["mlflow.note.content"]
    (used,) = run.inputs.dataset_inputs
    assert (used.dataset.name, len(used.dataset.digest)) == (outcome.record["data"], 16)
    client = MlflowClient(f"sqlite:///{os.environ['HARNESS_HOME']}/mlflow.db")
    assert list(client.load_table(run.info.experiment_id, "eval_results_table.json")["id"]) == [
        row["id"] for row in outcome.rows
    ]
    assert list(artifact(run, "plots").glob("*.svg"))
    traces = client.search_traces(locations=[run.info.experiment_id], run_id=run.info.run_id)
    assert len(traces) == len(outcome.rows)
    assert [span.name for span in traces[0].data.spans][1:] == ["model", "grader"]


def test_a_recipes_runs_have_only_the_settings_that_they_used(cli, tracked):
    tracking, runs = tracked
    few = ("data=sample", "task.terms=2", "task.templates=[0]", "recipe.remedies=[lookup]")
    cli("recipe=glossary", *few, *Script(lambda request: "A").arguments(), *tracking)
    assert len({run.info.run_name for run in runs()}) == len(runs())
    for run in runs():
        groups = {name.partition(".")[0] for name in run.data.params}
        assert not groups & {"lora", "rome", "memit", "rag", "distill", "year"}
        assert ("lookup" in groups) == (
            run.data.params["recipe"] == "glossary" or run.data.params.get("remedy") == "Lookup"
        )


def test_a_deleted_experiment_does_not_stop_later_runs(cli, tracked):
    tracking, runs = tracked
    arguments = (*FEW, *Script(lambda request: "A").arguments(), *tracking)
    cli(*arguments)
    client = MlflowClient(f"sqlite:///{os.environ['HARNESS_HOME']}/mlflow.db")
    client.delete_experiment(runs()[0].info.experiment_id)
    outcome = cli(*arguments)
    assert "was deleted" in outcome.stdout and "Warning: MLflow" not in outcome.stderr
    successor = client.get_experiment_by_name(f"{tracking[1].partition('=')[2]} (2)")
    assert len(client.search_runs([successor.experiment_id])) == 1


def test_a_killed_sweep_does_not_stay_running(cli, tracked):
    tracking, runs = tracked
    with Loopback(lambda call: "A" if call.number < 1 else HANG) as server:
        arguments, _ = cli.completed(["-m", *questions(1), "prompt=BASE,GOLD", *server.arguments(), *tracking])
        with subprocess.Popen([sys.executable, "-m", "harness", *arguments]) as command:
            while len(server.calls) < 2 and command.poll() is None:
                time.sleep(0.05)
            helpers = psutil.Process(command.pid).children()
            command.kill()
    while any(helper.is_running() and helper.status() != psutil.STATUS_ZOMBIE for helper in helpers):
        time.sleep(0.1)
    assert sorted(run.info.status for run in runs()) == ["FINISHED", "KILLED"]
