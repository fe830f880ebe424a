"""Sweeps as jobs, and runs in shards."""

import json
import shutil

import pytest
from mlflow import MlflowClient

from harness import paths
from harness.runs import config as configs
from tests.scripted import Script

OWN_MODEL = ("--config-dir", paths.ROOT / "examples" / "own_model", "model=longest", "data=sample")


def by_length(request):
    return ["A", "B", "YES", "NO", "1", "2", "Hmm"][len(str(request.messages)) % 7]


def merged(outcome):
    return [cell for cell in outcome.cells if cell.record["recipe"] == "evaluate"]


@pytest.mark.parametrize(
    "task",
    [
        ["task=newterm", "limit=12", "penalty=guessing"],
        ["task=cost", "limit=1", "task.rotations=true"],
        ["task=quacer", "task.queries=10"],
    ],
)
def test_shards_merge_into_exactly_the_unsplit_result(cli, task):
    script = Script(by_length)
    arguments = ("data=sample", *task, *script.arguments())
    (split,) = merged(cli(*arguments, "shards=3"))
    whole = cli(*arguments)
    assert whole.record["models"]["model"]["calls"] == 0
    assert split.rows == whole.rows
    assert split.metrics == whole.metrics
    assert split.record["outputs"] == whole.record["outputs"]


def test_a_failed_shard_gives_no_score(cli):
    asked = []

    def fails_once(request):
        asked.append(request)
        if len(asked) == 1:
            raise RuntimeError("the node fell over")
        return "A"

    arguments = ("task=cost", "data=sample", "limit=9", "shards=2", *Script(fails_once).arguments())
    first = cli(*arguments, status=1)
    assert not merged(first) or all(cell.record["state"] == "failed" for cell in merged(first))
    assert not any("accuracy" in path.read_text() for path in first.folder.glob("*/metrics.json"))
    assert merged(cli(*arguments, f"out={first.folder}"))[0].metrics["n"] == 27


def test_a_run_that_stops_early_cannot_be_split(cli):
    arguments = ("task=quacer", "data=sample", "task.gate=0.5", "shards=2", *Script(by_length).arguments())
    assert "cannot be split" in cli(*arguments, status=1).stderr


def test_four_jobs_start_at_once_on_a_new_home_and_gathering_can_be_repeated(cli, home):
    grid = ("-m", "hydra/launcher=submitit_local", "task=coma", "prompt=BASE,GOLD", "shards=2", *OWN_MODEL)
    outcome = cli.process(*grid, "tracking=true")
    assert [cell.metrics["n"] for cell in merged(outcome)] == [180, 180]
    assert len(list(home.glob("store/*/*/*.jsonl"))) == 4
    comparison = outcome.json("comparison.json")
    assert (comparison[0]["pairs"], comparison[0]["difference"]) == (180, 0)

    def tracked():
        client = MlflowClient(f"sqlite:///{home / 'mlflow.db'}")
        runs = client.search_runs([client.get_experiment_by_name("harness").experiment_id])
        return {run.info.run_id: (run.info.status, run.data.metrics) for run in runs}

    before = tracked()
    assert len(before) == 1 + 4 + 2
    cli("recipe=gather", f"runs=[{outcome.folder}]", "tracking=true")
    assert (tracked(), outcome.json("comparison.json")) == (before, comparison)


def test_gathering_finishes_a_sweep_whose_command_died_and_names_what_is_missing(cli):
    outcome = cli("task=coma", "shards=2", *OWN_MODEL)
    (whole,) = merged(outcome)
    metrics = whole.metrics
    shutil.rmtree(whole.folder)
    (outcome.folder / "run.json").write_text(json.dumps(outcome.record | {"state": "running"}))
    cli("recipe=gather", f"runs=[{outcome.folder}]")
    assert (whole.metrics, outcome.record["state"]) == (metrics, "complete")
    shutil.rmtree(whole.folder)
    shutil.rmtree(outcome.cells[0].folder)
    assert "1 of 2 cells have not started" in cli("recipe=gather", f"runs=[{outcome.folder}]", status=1).stderr
    assert not merged(outcome)


def test_each_joblib_worker_gets_a_gpu_of_its_own(cli, tmp_path):
    (tmp_path / "mine" / "model").mkdir(parents=True)
    (tmp_path / "mine" / "model" / "echo.yaml").write_text("_target_: echo_gpu.Echo")
    (tmp_path / "mine" / "echo_gpu.py").write_text(
        "import os\nfrom harness.parts import Model\nfrom harness.records import Reply\n"
        "class Echo(Model):\n"
        "    async def reply(self, request):\n"
        "        return Reply(text=f\"{os.getpid()} {os.environ['CUDA_VISIBLE_DEVICES']}\")\n"
    )
    grid = ("-m", "hydra/launcher=gpus", "task=coma,cost", "prompt=BASE,GOLD", "data=sample", "limit=1", "model=echo")
    outcome = cli.process(*grid, "--config-dir", tmp_path / "mine", env={"CUDA_VISIBLE_DEVICES": "5,7"})
    pairs = {tuple(cell.rows[0]["reply"].split()) for cell in outcome.cells}
    assert len(outcome.cells) == 4
    assert {gpu for _, gpu in pairs} <= {"5", "7"}
    assert len(pairs) == len({worker for worker, _ in pairs}) == len({gpu for _, gpu in pairs})


@pytest.mark.parametrize("launcher", ["slurm", "gpus"])
def test_a_dry_run_submits_no_job(cli, launcher):
    grid = (
        "-m",
        "task=coma",
        "prompt=BASE,GOLD",
        "data=sample",
        "limit=2",
        "dry_run=true",
        *Script(by_length).arguments(),
    )
    outcome = cli(*grid, f"hydra/launcher={launcher}")
    assert outcome.record["extras"]["dry_run"] == cli(*grid).record["extras"]["dry_run"]
    assert "jobs" not in outcome.stdout and not list(outcome.folder.rglob("*.sh"))


def test_the_slurm_config_asks_for_one_gpu_and_requeue():
    configs.use_configs(None)
    launcher = configs.compose_tree(["hydra/launcher=slurm"]).hydra.launcher
    assert launcher._target_.endswith("SlurmLauncher")
    assert (launcher.gpus_per_node, launcher.additional_parameters.requeue) == (1, True)
