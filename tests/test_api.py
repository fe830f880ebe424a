import asyncio

import pytest

from harness import api
from harness.records import Reply, Status
from tests.loopback import Loopback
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
