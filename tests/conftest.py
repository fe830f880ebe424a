"""Fixtures for every test: a private HARNESS_HOME, the command line, and published data."""

import copy
import gc
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from hydra.core.config_store import ConfigStore
from hypothesis import settings

from harness.cli.main import main
from harness.data import published as published_files
from harness.invocation import Invocation, current
from harness.results import folder
from harness.runs import config as configs
from harness.runs.config import compose
from harness.runs.context import Context

# Test files run side by side, one to a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
if os.environ.get("HARNESS_DATA"):
    os.environ["HARNESS_DATA"] = str(Path(os.environ["HARNESS_DATA"]).absolute())

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
gc.set_threshold(50_000)  # as harness/__main__.py does


def pytest_collection_modifyitems(items):
    """The slow folders go first, so that the workers end together on quick files."""
    slow = ("releases", "adapt", "models", "review", "cli", "results", "recipes")
    items.sort(key=lambda item: [*slow, top := item.path.relative_to(ROOT).parts[1]].index(top))


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    folder: Path

    def json(self, name):
        return json.loads((self.folder / name).read_bytes())

    @property
    def metrics(self):
        return self.json("metrics.json")

    @property
    def record(self):
        return self.json("run.json")

    @property
    def rows(self):
        return [json.loads(line) for line in (self.folder / "samples.jsonl").read_bytes().splitlines()]

    @property
    def cells(self):
        folders = sorted(path.parent for path in self.folder.glob("*/run.json"))
        return [Outcome(self.status, self.stdout, self.stderr, folder) for folder in folders]


class CommandLine:
    """Runs `python -m harness` with tracking off and a new `out`, unless the arguments say otherwise.

    `status` is the exit status to expect; None takes any.
    """

    def __init__(self, folder, capsys):
        self._folder = folder
        self._capsys = capsys
        self._runs = 0

    def __call__(self, *arguments, status=0):
        """In this process, which saves the imports."""
        arguments, out = self.completed(arguments)
        self._capsys.readouterr()
        code = main(arguments)
        return self._checked(Outcome(code, *self._capsys.readouterr(), out), status)

    def process(self, *arguments, status=0, env=None, **options):
        """In a process of its own."""
        arguments, out = self.completed(arguments)
        done = subprocess.run(
            [sys.executable, "-m", "harness", *arguments],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, **(env or {})},
            timeout=600,
            **options,
        )
        return self._checked(Outcome(done.returncode, done.stdout, done.stderr, out), status)

    def refused(self, *arguments):
        """The message for a user's mistake."""
        outcome = self(*arguments, status=2)
        assert "Traceback" not in outcome.stderr
        return outcome.stderr

    def completed(self, arguments):
        self._runs += 1
        arguments = [str(argument) for argument in arguments]
        given = dict(argument.partition("=")[::2] for argument in arguments)
        defaults = {"tracking": "false", "out": self._folder / f"run{self._runs}"}
        arguments += [f"{key}={value}" for key, value in defaults.items() if key not in given]
        return arguments, Path(given.get("out", defaults["out"]))

    @staticmethod
    def _checked(outcome, status):
        assert status in (None, outcome.status), outcome.stdout + outcome.stderr
        return outcome


@pytest.fixture(autouse=True, scope="module")
def frozen_imports():
    """Freeing a model collects garbage, which would each time walk all that torch and MLflow have imported."""
    gc.collect(1)
    gc.freeze()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps every test away from the developer's runs, keys and servers."""
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_", "MLFLOW_TRACKING_")):
            monkeypatch.delenv(name)
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def invocation():
    """Code that a test calls outside any command gets state of its own, and leaves no secret behind."""
    with Invocation(resident=current().resident).active() as own:
        yield own


@pytest.fixture(autouse=True)
def bundled_configs():
    """Hydra's store lasts as long as the process, so one test's config folder would reach the tests after it."""
    configs.use_configs(None)
    configs.hydra_app()  # registers Hydra's own groups
    store = ConfigStore.instance()
    before = {name: copy.copy(group) for name, group in store.repo.items()}
    yield
    if store.repo != before:
        store.repo = before
        configs._composed.cache_clear()


@pytest.fixture(scope="session")
def empty_mlflow_database(tmp_path_factory):
    """Made once for all workers, since MLflow's migrations take seconds."""
    from mlflow import MlflowClient

    base = tmp_path_factory.getbasetemp()
    path = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "empty_mlflow.db"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            MlflowClient(f"sqlite:///{path}").search_experiments(max_results=1)
    return path


@pytest.fixture
def mlflow_ready(home, empty_mlflow_database):
    """For a test that tracks runs, and is not about a new home."""
    home.mkdir(exist_ok=True)
    shutil.copy(empty_mlflow_database, home / "mlflow.db")


@pytest.fixture
def cli(tmp_path, capsys):
    return CommandLine(tmp_path, capsys)


@pytest.fixture
def ctx(tmp_path):
    """The context of a recipe on the sample."""
    with folder.running(compose(["task=coma", "data=sample", "limit=4"]), tmp_path / "recipe") as run:
        yield Context(run)


@pytest.fixture
def published():
    """The path of a published file, named `<source>/<path>`."""

    def fetch(name):
        try:
            return published_files.fetch(name)
        except published_files.Unreachable:
            pytest.skip(f"{name} is in no HARNESS_DATA mirror, and there is no network to download it")

    return fetch
