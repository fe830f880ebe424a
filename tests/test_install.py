"""The wheel, in a new environment without torch, used from another directory."""

import json
import os
import re
import signal
import subprocess
import sys
import sysconfig
import urllib.request
import zipfile
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.generating import QUICK, Generator, glossary
from tests.loopback import Loopback

pytestmark = pytest.mark.wheel


def call(*command, status=0, **options):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "HARNESS_HOME")}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


class Installation:
    def __init__(self, folder):
        call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
        (self.wheel,) = folder.glob("*.whl")
        call(sys.executable, "-m", "venv", "--without-pip", folder / "env")
        self.python = folder / "env" / "bin" / "python"
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        call(*pip, "install", "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt", self.wheel)
        (self.packages,) = (folder / "env").glob("lib/*/site-packages")

    def harness(self, *arguments, status=0):
        return call(self.python, "-m", "harness", *arguments, status=status)

    def files(self):
        found = (path for path in self.packages.rglob("*") if "__pycache__" not in path.parts and path.is_file())
        return {path: path.stat().st_mtime_ns for path in found}


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("install"))


@pytest.fixture
def installed(installation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH")
    before = installation.files()
    yield installation
    assert installation.files() == before, "Something was written into site-packages."


def test_the_wheel_holds_every_file_of_the_product_and_no_other(installation):
    tracked = call(
        "git", "ls-files", "-co", "--exclude-standard", "harness", "conf", "recipes", "data", "examples", cwd=ROOT
    )
    present = [name for name in tracked.splitlines() if (ROOT / name).exists()]
    expected = {name if name.startswith("harness/") else f"harness/_bundled/{name}" for name in present}
    assert {name for name in zipfile.ZipFile(installation.wheel).namelist() if ".dist-info/" not in name} == expected


def test_a_missing_extra_is_named_with_its_command(installed):
    assert not (installed.packages / "torch").exists()
    message = installed.harness("data=sample", "tracking=false", status=2)
    assert f'pip install "harness[local] @ {installed.wheel.as_uri()}"' in message
    assert "Traceback" not in message


def test_the_command_for_a_missing_extra_works_after_an_install_from_git(tmp_path):
    call(sys.executable, "-m", "venv", tmp_path / "env")  # with the pip that users start from
    python = tmp_path / "env" / "bin" / "python"
    git = ["git", "--git-dir", tmp_path / "repository", "--work-tree", ROOT]  # so that uncommitted changes count
    call(*git, "init", cwd=ROOT)
    call(*git, "add", ".", cwd=ROOT)
    call(*git, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "--message", "All", cwd=ROOT)
    install = [python, "-m", "pip", "install", "--quiet", "--no-deps"]
    call(*install, f"git+{(tmp_path / 'repository').as_uri()}")
    script = "from harness.errors import require_extra; require_extra('local', 'It')"
    message = call(python, "-c", script, status=1, cwd=tmp_path)
    call(*install, re.search(r'pip install "(harness\[local\] @ git\+\S+)"', message)[1])


def test_a_tracked_sweep_of_a_hosted_model_with_the_users_own_yaml(installed, tmp_path):
    (tmp_path / "mine" / "wording").mkdir(parents=True)
    (tmp_path / "mine" / "wording" / "terse.yaml").write_text("defaults: [newterm, _self_]\ncoma: {system: Be terse.}")
    with Loopback() as server:
        sweep = ["-m", "task=coma", "data=sample", "limit=2", "prompt=BASE,GOLD", "out=sweep", *server.arguments()]
        printed = installed.harness("--config-dir", "mine", "wording=terse", *sweep)
    assert all("Be terse." in call.prompt for call in server.calls)
    assert json.loads(Path("sweep/comparison.json").read_bytes())[0]["pairs"] == 6
    assert "mlflow ui" in printed


def test_a_glossary_gets_its_verdict_without_torch(installed, tmp_path):
    with Loopback(Generator()) as teacher, Loopback() as server:
        models = [*server.arguments(), *teacher.arguments("teacher")]
        terms = f"data={glossary(tmp_path)}"
        printed = installed.harness("recipe=glossary", terms, *models, *QUICK, "tracking=false")
    assert "recipe.remedies=[lookup,rag,lora,distill,rome,memit]" in printed
    assert re.search(r"(?m)^Lookup +\d", printed) and re.search(r"(?m)^RAG +\d", printed)
    assert "the model gave one label nearly always" in " ".join(printed.split())  # the server always says A


def test_terms_are_mined_without_torch(installed):
    Path("lakes.md").write_text("A **blim** is a cold spot in the lake. Report each blim.\n\nWe then note the blim.")
    installed.harness("recipe=mine", "data=lakes.md", "out=mined", "tracking=false")
    assert "blim,A blim is a cold spot in the lake." in Path("mined/glossary.csv").read_text(encoding="utf-8-sig")


def test_the_review_site_serves_its_pages_and_assets(installed):
    command = [installed.python, "-m", "harness", "recipe=review", "data=sample", "recipe.port=0", "tracking=false"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as site:
        try:
            address = next(found[1] for line in site.stdout if (found := re.search(r"Reviewers: +(\S+)", line)))
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            asset = re.search(r'"(static/[^"]+)"', direct.open(address).read().decode())[1]
            assert direct.open(address + asset).read()
        finally:
            site.send_signal(signal.SIGTERM)
            site.communicate()
    assert site.returncode == 0


def test_the_quick_start_once_torch_is_there(installation, tmp_path):
    borrowed = installation.packages / "borrowed.pth"  # spares a second installation of torch
    borrowed.write_text(sysconfig.get_path("purelib"))
    try:
        quick = ["experiment=demo", "model=flan-t5-small", "task.terms=2", "tracking=false"]
        printed = call(installation.python, "-m", "harness", *quick, cwd=tmp_path)
    finally:
        borrowed.unlink()
    assert re.search(r"(?m)^Lookup +\d", printed)
    assert len(list(tmp_path.glob("outputs/runs/*/report.html"))) == 1
