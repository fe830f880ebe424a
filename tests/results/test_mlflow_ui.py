import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, build_opener

import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect

from harness.results.tracking import USUAL_SITE
from tests.browser import chromium
from tests.knowing import needing_meanings
from tests.scripted import Script

PATIENCE = 120  # seconds


@contextmanager
def mlflow_server(command, artifacts):
    """Runs a command as it stands. The environment gives it a free port, and makes it lighter."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    settings = {"PORT": port, "WORKERS": 1, "ARTIFACTS_DESTINATION": artifacts, "SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = subprocess.Popen(
        [sys.executable, "-m", *shlex.split(command)],
        env=os.environ | {f"MLFLOW_{name}": str(value) for name, value in settings.items()},
        start_new_session=True,
    )
    try:
        for _ in range(PATIENCE * 5):
            with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def by_level(request):
    """Right on every question only under GOLD with the other system text."""
    system = request.messages[0]["content"]
    return needing_meanings()(request) if "Careful" in system else "ABCD"[len(request.messages[-1]["content"]) % 4]


@pytest.fixture(scope="module")
def site(tmp_path_factory, empty_mlflow_database):
    """One server, since it takes long to start. It shows its home's database, and also takes runs over HTTP."""
    home = tmp_path_factory.mktemp("site")
    shutil.copy(empty_mlflow_database, home / "mlflow.db")
    command = shlex.join(["mlflow", "ui", "--backend-store-uri", f"sqlite:///{home / 'mlflow.db'}"])
    with mlflow_server(command, home / "served") as address:
        yield home, address, command


def follow(link, address):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 2400, "height": 900})
        page.set_default_timeout(PATIENCE * 1000)
        # Only this server is reached, and its assistant is not asked to look for providers.
        page.route(lambda url: "mlflow/assistant" in url or address not in url, lambda route: route.abort())
        page.goto(link)
        for column in ("accuracy_low", "task", "prompt", "model", "judge", "penalty", "wording.coma.system"):
            page.get_by_role("columnheader").get_by_text(column, exact=True).wait_for()
        best = page.locator(".ag-row[row-index='0']").get_by_role("link", name="coma").first
        expect(best).to_have_text(re.compile(r"^GOLD shuffle=\w+ system=Careful coma"))
        expect(page.get_by_text("8 matching runs")).to_be_visible()  # the sweep's own row is not among them
        best.click()
        page.get_by_text("scores 100.0% accuracy").first.wait_for()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html").first.click()
        report = page.frame_locator("iframe")
        report.locator(".sample > summary").first.click()
        expect(report.locator(".sides")).to_contain_text("verdict: right")


@pytest.mark.parametrize("store", ["local", "server"])
def test_the_printed_link_leads_to_a_sweeps_best_cell_and_its_samples(cli, site, monkeypatch, store):
    home, address, command = site
    monkeypatch.setenv(*(("HARNESS_HOME", str(home)) if store == "local" else ("MLFLOW_TRACKING_URI", address)))
    grid = ("prompt=BASE,GOLD", "wording.coma.system=Quick,Careful", "task.shuffle=true,false")
    tracked = ("tracking=true", f"mlflow_experiment={store}")
    sweep = cli(
        "-m",
        "task=coma",
        "data=sample",
        "limit=12",
        "task.templates=[0]",
        *grid,
        *Script(by_level).arguments(),
        *tracked,
    )
    assert (f"{command}\n" in sweep.stdout) == (store == "local")
    link = re.search(r"http://\S+", sweep.stdout)[0].replace(USUAL_SITE, address)
    client = MlflowClient(address)
    runs = client.search_runs([client.get_experiment_by_name(store).experiment_id])
    assert len({run.info.run_name for run in runs}) == 9
    (parent,) = (run for run in runs if "mlflow.parentRunId" not in run.data.tags)
    assert parent.data.metrics["best/accuracy"] == 1 and "lifts" in parent.data.tags["mlflow.note.content"]

    if store == "local":  # the site shows both alike, and its page takes long to load
        follow(link, address)

    def tests(outcome):
        return sorted(row["p"] for row in outcome.json("comparison.json"))

    expected, by_id = tests(sweep), ("recipe=compare", f"runs=[{parent.info.run_id}]")
    assert tests(cli(*by_id)) == expected
    shutil.rmtree(sweep.folder)  # now the files come from the artifacts
    assert tests(cli(*by_id)) == expected
    assert "MLflow could not give the run" in cli.refused("recipe=compare", f"runs=[{'f' * 32}]")
