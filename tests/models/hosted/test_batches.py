"""The batch APIs: the same results, and nothing paid twice."""

import os
import signal
import subprocess
import sys
import time

import pytest

from harness.models.hosted.batch_apis import BatchApi
from tests.loopback import Fail, Loopback, questions, varied

BATCH = ["model.batch=true", "model.poll_seconds=0.02"]


def test_a_batch_gives_the_rows_of_direct_calls_at_its_own_price(cli, protocol, monkeypatch):
    for api in BatchApi.__subclasses__():
        monkeypatch.setattr(api, "max_requests", 4)
    with Loopback(varied) as server:
        prices = "model.prices={input:2,output:8,batch_factor:0.5}"
        arguments = [*questions(10), *server.arguments(protocol=protocol), prices, "resume=false"]
        batched = cli(*arguments, *BATCH)
        assert (len(server.batches), len(server.calls)) == (3, 10)
        direct = cli(*arguments)
    assert batched.rows == direct.rows
    assert batched.metrics["model/spent"] == pytest.approx(direct.metrics["model/spent"] / 2)


def test_a_restart_after_a_kill_picks_up_the_batch(cli, protocol, monkeypatch, home):
    variable = f"{protocol.upper()}_API_KEYS"
    monkeypatch.setenv(variable, "revoked,first,second")
    with Loopback(varied, keys={"first", "second"}) as server:
        server.batches_end = False
        model = [*server.keyed(protocol), *BATCH]
        command = [sys.executable, "-m", "harness", *cli.completed([*questions(8), *model])[0]]
        with subprocess.Popen(command) as process:
            while not server.batches and process.poll() is None:
                time.sleep(0.01)
            os.kill(process.pid, signal.SIGKILL)
        server.batches_end = True
        monkeypatch.setenv(variable, "second")
        assert "is not among the keys" in cli(*questions(8), *model, status=1).stderr
        monkeypatch.setenv(variable, "second,first")
        assert "picking up" in cli(*questions(3), *model).stderr
        assert "paid for and unread" in cli(*questions(3), *model, "model.batch=false").stderr
        assert cli(*questions(10), *model).metrics["n"] == 10
    assert len(server.calls) == 10
    assert not list(home.rglob("batches/[!.]*"))  # the kill may leave a hidden, half-written file


def test_a_submission_whose_answer_is_lost_is_found_and_not_repeated(cli, protocol):
    with Loopback(varied) as server:
        arguments = [*questions(5), *server.arguments(protocol=protocol), *BATCH]
        server.submissions_to_drop = 2
        cli(*arguments, "model.retries=0", status=1)
        assert cli(*arguments).metrics["n"] == 5
        assert cli(*arguments, "prompt=GOLD").metrics["n"] == 5
    assert len(server.batches) == 2


def test_failed_lines_are_errors_and_only_they_are_submitted_again(cli, protocol):
    with Loopback(lambda call: Fail(500, "It broke.") if call.number < 2 else "A") as server:
        arguments = [*questions(6), *server.arguments(protocol=protocol), *BATCH]
        run = cli(*arguments, status=1)
        assert (run.metrics["errors"], len(server.calls)) == (2, 6)
        assert "It broke." in run.stderr
        assert cli(*arguments).metrics["n"] == 6
    assert len(server.calls) == 8


def test_batches_stay_inside_the_budget(cli):
    with Loopback() as server:
        run = cli(*questions(60), *server.arguments(), *BATCH, "budget.tokens=3000", status=1)
    assert 2000 < sum(sum(call.tokens) for call in server.calls) <= 3000
    assert "budget.tokens=3000" in run.stderr


def test_a_grader_can_use_a_batch_too(cli):
    with Loopback(lambda call: "Verdict: correct" if call.body["model"] == "grader" else "A") as server:
        grader = [*server.arguments("grader", name="grader"), "grader.batch=true", "judge=llm"]
        run = cli(*questions(4), *server.arguments(), *grader, "resume=false")
    assert (run.metrics["accuracy"], len(server.batches), len(server.calls)) == (1, 1, 8)


def test_a_dialogue_is_refused(cli):
    with Loopback() as server:
        message = cli.refused("task=clarq", "data=sample", *server.arguments(), *server.arguments("provider"), *BATCH)
    assert "needs all requests in advance" in message
