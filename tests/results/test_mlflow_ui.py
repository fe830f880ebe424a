import os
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

from tests.browser import chromium
from tests.scripted import Script

PATIENCE = 120  # seconds


@contextmanager
def mlflow_ui(database):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    options = ["--backend-store-uri", database, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", "ui", *options],
        env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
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


@pytest.mark.usefixtures("mlflow_ready")
def test_a_sweep_in_mlflow_compares_by_id_and_in_the_ui(cli, home):
    model = Script(lambda request: "ABCD"[len(str(request.messages)) % 4])
    sweep = cli("-m", "task=coma", "data=sample", "limit=9", "prompt=BASE,GOLD", *model.arguments(), "tracking=true")
    database = f"sqlite:///{home / 'mlflow.db'}"
    client = MlflowClient(database)
    experiment = client.get_experiment_by_name("harness").experiment_id
    ids = {run.data.params["prompt"]: run.info.run_id for run in client.search_runs([experiment])}
    scores = [cell.metrics["accuracy"] for cell in sweep.cells]

    def differences(*names):
        outcome = cli("recipe=compare", f"runs=[{','.join(ids[name] for name in names)}]")
        return [(row["a"], row["b"], row["difference"], row["p"]) for row in outcome.json("comparison.json")]

    from_folders = differences("BASE", "GOLD")
    assert from_folders == [(r["a"], r["b"], r["difference"], r["p"]) for r in sweep.json("comparison.json")]
    shutil.rmtree(sweep.folder)
    assert differences("BASE", "GOLD") == differences("BASE,GOLD") == from_folders
    assert "MLflow could not give the run" in cli.refused("recipe=compare", f"runs=[{'f' * 32}]")

    with chromium() as browser, mlflow_ui(database) as address:
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(PATIENCE * 1000)
        # Only this server is reached, and its assistant is not asked to look for providers.
        page.route(lambda url: "mlflow/assistant" in url or address not in url, lambda route: route.abort())
        page.goto(address)
        page.get_by_role("button", name="Model training").click()
        page.get_by_role("link", name="harness", exact=True).first.click()
        page.get_by_role("gridcell", name="sweep").get_by_role("button").first.click()
        for prompt in ("BASE", "GOLD"):
            page.get_by_role("row").filter(has_text=f"coma {prompt} ").get_by_role("checkbox").first.check()
        page.get_by_role("button", name="Compare", exact=True).click()
        page.get_by_text("accuracy_high", exact=True).last.wait_for()
        metrics = page.get_by_role("grid").all_inner_texts()
        assert {f"{round(score, 3):g}" for score in scores} <= set(" ".join(metrics).split())

        page.goto(f"{address}/#/experiments/{experiment}/runs/{ids['BASE,GOLD']}/artifacts")
        page.get_by_text("report.html").first.click()
        report = page.frame_locator("iframe")
        report.locator(".sample > summary").first.click()
        expect(report.locator("h1")).to_contain_text("GOLD")
        expect(report.locator(".sides")).to_contain_text("verdict")
