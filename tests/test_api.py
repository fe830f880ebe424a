import asyncio
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import hydra
import pytest

from harness import api
from harness.records import Reply, Status
from tests.loopback import HANG, Loopback
from tests.scripted import Script

QUICK = ("task=coma", "data=sample", "limit=4", "tracking=false")


def test_it_works_inside_a_running_event_loop_and_leaves_that_loop_working():
    async def notebook_cell(server):
        loop = asyncio.get_running_loop()
        neighbour = asyncio.create_task(asyncio.sleep(0.01, "done"))
        result = api.run(*QUICK, *server.arguments())
        assert asyncio.get_running_loop() is loop
        return result, await neighbour

    with Loopback(lambda call: "A") as server:
        result, neighbour = asyncio.run(notebook_cell(server))
    assert neighbour == "done"
    assert result.metrics["accuracy"] == sum(row["gold"] == "A" for row in result.samples) / 12
    assert api.load(result.folder).metrics == result.metrics
    assert result.report.is_file()


def test_a_sweep_gives_its_runs_and_their_comparison():
    result = api.sweep(*QUICK, "prompt=BASE,GOLD", *Script(lambda request: "B").arguments())
    assert [run.axes["prompt"] for run in result.runs] == ["BASE", "GOLD"]
    assert (result.comparison[0]["pairs"], result.comparison[0]["difference"]) == (12, 0)


def test_mistakes_and_incomplete_runs_raise():
    with pytest.raises(api.UserError, match="There is no prompt named"):
        api.run("prompt=SILVER")
    with pytest.raises(api.Incomplete, match="12 of 12 rows are errors") as raised:
        api.run(*QUICK, *Script(lambda request: Reply(status=Status.ERROR, error="down")).arguments())
    assert raised.value.result.metrics["errors"] == 12


def test_two_commands_in_two_threads_keep_separate_budgets():
    both_under_way, stdout = threading.Barrier(2, timeout=60), sys.stdout

    def spend(tokens):
        def answer(request):
            if len(script.requests) == 1:
                both_under_way.wait()
            return Reply(text="A", input_tokens=1000, output_tokens=0)

        script = scripts[tokens]
        script.answer = answer
        with pytest.raises(api.Incomplete, match=f"budget.tokens={tokens} "):
            api.run(*QUICK, *script.arguments(), f"budget.tokens={tokens}")
        return len(script.requests)

    scripts = {tokens: Script(None) for tokens in (3000, 8000)}
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(spend, scripts)) == [2, 7]  # one more call could go beyond each cap
    assert sys.stdout is stdout


def test_a_program_with_a_hydra_of_its_own_keeps_it():
    with hydra.initialize(config_path=None, version_base="1.3"):
        assert api.sweep(*QUICK, "prompt=BASE,GOLD", *Script(lambda request: "B").arguments()).complete
        assert hydra.compose(overrides=["+mine=1"]) == {"mine": 1}


def interrupted_in_a_notebook(*arguments):
    """A kernel's loop, unlike asyncio.run, leaves Ctrl-C to raise KeyboardInterrupt."""

    async def cell():
        return api.run(*arguments)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    try:
        with closing(asyncio.new_event_loop()) as loop:
            loop.run_until_complete(cell())
    finally:
        signal.signal(signal.SIGINT, previous)


def test_an_interrupt_in_a_notebook_keeps_the_replies_and_the_same_call_goes_on():
    def answer(call):
        if call.number == 3:
            os.kill(os.getpid(), signal.SIGINT)
        return HANG if call.number == 3 else "A"

    with Loopback(answer) as server:
        command = [*QUICK, *server.arguments(), "model.concurrency=1"]
        with pytest.raises(api.Incomplete, match="Interrupted") as raised:
            interrupted_in_a_notebook(*command)
        assert raised.value.result.metrics["n"] == 3
        assert api.run(*command).metrics["n"] == 12
    assert len(server.calls) == 13


def busy():
    os.kill(os.getpid(), signal.SIGINT)
    for _ in range(3000):
        time.sleep(0.01)


def test_an_interrupt_in_a_notebook_also_stops_work_that_calls_no_model():
    with pytest.raises(KeyboardInterrupt):
        interrupted_in_a_notebook(*QUICK, f"recipe._target_={__name__}.busy")
