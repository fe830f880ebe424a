"""Failed calls, outages and interruptions."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from harness.models.hosted import retry
from tests.loopback import DROP, HANG, Fail, Loopback, Raw, Say, questions, varied

TRANSIENT = [
    Fail(500),
    Fail(529, "Overloaded"),
    Fail(408),
    Fail(200, "Upstream failed."),
    Raw("<html>Bad gateway</html>", 502),
    Raw("<html>Sign in</html>"),
    Raw('{"choices": [{"mess'),
    Raw("[" * 100_000),
    Raw({"choices": [], "content": None}),
    Raw({"choices": [{"message": {"content": 5}}], "content": [{"type": "text", "text": 5}]}),
    Say(None, None),
    DROP,
    HANG,
]


def faulty(times):
    """Gives each question a fault of its own, for so many tries."""
    tries = Counter()

    def script(call):
        tries[call.prompt] += 1
        return TRANSIENT[list(tries).index(call.prompt)] if tries[call.prompt] <= times else varied(call)

    return script


def test_passing_faults_are_retried_and_change_no_score(cli, protocol):
    with Loopback(faulty(times=1)) as server:
        arguments = [*questions(len(TRANSIENT)), *server.arguments(protocol=protocol), "model.patience=600"]
        troubled = cli(*arguments, "model.timeout=1")
        server.script = varied
        assert cli(*arguments, "resume=false").rows == troubled.rows


def test_a_fault_that_stays_is_an_error_after_bounded_tries(cli, protocol):
    with Loopback(faulty(times=99)) as server:
        arguments = [*questions(len(TRANSIENT)), *server.arguments(protocol=protocol), "model.patience=600"]
        run = cli(*arguments, "model.timeout=1", "model.retries=1", status=1)
    assert (run.metrics["errors"], run.metrics["n"]) == (len(TRANSIENT), 0)
    assert len(server.calls) == 2 * len(TRANSIENT)
    assert all(row["error"] and not row["reply"] for row in run.rows)


def test_an_outage_is_not_scored_or_stored(cli, protocol):
    doomed = []

    def script(call):
        doomed.extend([call.prompt] if len(doomed) < 3 and call.prompt not in doomed else [])
        return Fail(500) if call.prompt in doomed else "A"

    with Loopback(script) as server:
        arguments = [*questions(10), *server.arguments(protocol=protocol)]
        run = cli(*arguments, status=1)
        assert (run.metrics["errors"], run.metrics["n"]) == (3, 7)
        server.script = varied
        server.calls.clear()
        assert cli(*arguments).metrics["n"] == 10
    assert sorted(call.prompt for call in server.calls) == sorted(doomed)


@pytest.mark.parametrize(
    "fault",
    [Fail(400, "'max_tokens' is too large: the maximum context length is 9."), Fail(429, "Request too large for x.")],
)
def test_a_request_that_can_never_succeed_is_tried_once_and_the_rest_go_on(cli, fault):
    with Loopback(lambda call: fault if call.number == 0 else "A") as server:
        run = cli(*questions(5), *server.arguments(), status=1)
    assert (run.metrics["errors"], len(server.calls)) == (1, 5)
    assert fault.message in run.stderr


@pytest.mark.parametrize("fault", [Fail(503), DROP, HANG])
def test_a_server_that_fails_everything_stops_the_run_resumably(cli, fault):
    with Loopback(lambda call: "A" if call.number < 10 else fault) as server:
        arguments = [*questions(60), *server.arguments(), "model.retries=1000", "model.patience=0.3"]
        run = cli(*arguments, "model.timeout=1", status=1)
        assert "has given no answer" in run.stderr
        assert "the same command" in run.stderr
        assert run.metrics["n"] == 10
        server.script = varied
        assert cli(*arguments).record["models"]["model"]["calls"] == 50


def test_a_server_that_is_gone_stops_the_run(cli, protocol):
    with Loopback() as server:
        cli(*questions(2), *server.arguments(protocol=protocol))
    run = cli(*questions(30), *server.arguments(protocol=protocol), status=1)
    assert "Cannot connect" in run.stderr
    assert "has given no answer" in run.stderr
    assert run.metrics["n"] == 2


def test_a_slow_server_with_some_quick_failures_is_no_outage(cli):
    async def script(call):
        if 0 < call.number < 40:
            return Fail(500)
        await asyncio.sleep(0.5)
        return "A"

    with Loopback(script) as server:
        run = cli(*questions(15), *server.arguments(), "model.patience=0", "model.retries=40")
    assert run.metrics["n"] == 15


def test_a_server_that_rejects_every_request_is_not_asked_them_all(cli):
    with Loopback(lambda call: Fail(400, "This server holds another model.")) as server:
        run = cli("task=coma", "data=sample", *server.arguments(), status=1)
    assert "holds another model" in run.stderr
    assert len(server.calls) < len(run.rows) / 2


def test_requests_that_were_rejected_before_do_not_stop_a_resumed_run(cli, monkeypatch):
    monkeypatch.setattr(retry, "MOST_REJECTIONS", 3)
    with Loopback(lambda call: Fail(400) if 0 < call.number < 6 else "A" if call.number < 7 else Fail(401)) as server:
        arguments = [*questions(12), *server.arguments(), "model.concurrency=1"]
        assert cli(*arguments, status=1).metrics["n"] == 2
        filtered = {call.prompt for call in server.calls if call.status == 400}
        server.script = lambda call: Fail(400) if call.prompt in filtered else "A"
        assert cli(*arguments, status=1).metrics["n"] == 7


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_after_ctrl_c_or_a_kill_only_the_calls_in_flight_are_repeated(cli, stop):
    with Loopback(lambda call: "A" if call.number < 12 else HANG) as server:
        arguments = [*questions(30), *server.arguments(), "model.concurrency=4"]
        command = [sys.executable, "-m", "harness", *cli.completed(arguments)[0]]
        with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
            while len(server.calls) < 16 and process.poll() is None:
                time.sleep(0.05)
            os.kill(process.pid, stop)
            _, errors = process.communicate(timeout=60)
        assert process.returncode != 0
        assert stop == signal.SIGKILL or "the same command" in errors
        assert "Traceback" not in errors
        server.script = varied
        assert cli(*arguments).metrics["n"] == 30
    assert len(server.calls) == 30 + 4
