import random

import pytest

from tests.knowing import knowing, sample_rows
from tests.loopback import Loopback
from tests.results.recordings import compared, said

ROWS = sample_rows()
TERMS = list(dict.fromkeys(row["term"] for row in ROWS))
COMA = ("task=coma", "data=sample", "task.templates=[0]")


def answering(known):
    reply = knowing(known, ROWS)
    return lambda call: reply(call.prompt)


@pytest.fixture
def server():
    with Loopback(answering(TERMS)) as own:
        own.version = "old"
        yield own


def test_a_score_never_mixes_versions_and_no_paid_reply_is_lost(cli, server):
    command = [*COMA, *server.arguments()]
    first = cli(*command, "limit=30")
    assert {row["details"]["served_by"] for row in first.rows} == {"old"}
    assert cli(*command, "limit=30").record["models"]["model"]["served_by"] == ["old"]
    server.script, server.version = answering([]), "new"
    stopped = cli(*command, status=2)
    assert "different versions (new, old)" in stopped.stderr and "resume=false" in stopped.stderr
    assert "accuracy" not in stopped.stdout and stopped.record["state"] == "failed"
    assert "has since answered as new" in said(cli(*command, "limit=30"))
    blended = cli(*command, "model.one_version=false")
    assert len(server.answered) == 60 and "Warning: the model's replies come from different" in said(blended)
    fresh = cli(*command, "resume=false")
    assert fresh.metrics["accuracy"] == cli(*command).metrics["accuracy"] == 0
    assert "answered in different versions" in said(compared(cli, first, fresh))


def test_a_gain_never_mixes_versions(cli, server):
    cli(*COMA, *server.arguments())
    server.version = "new"
    assert "resume=false" in cli.refused("recipe=rag", "rag=bm25", *COMA, *server.arguments())


def test_a_grader_is_held_to_one_version_too(cli):
    with Loopback(lambda call: "Yes") as grader, Loopback(lambda call: f"It is {len(call.prompt)}.") as model:
        command = ["task=qa", "data=sample", "judge=llm", *grader.arguments("grader"), *model.arguments()]
        cli(*command, "limit=3")
        grader.version = "new"
        assert "grader.one_version" in cli.refused(*command, "limit=6")


@pytest.mark.parametrize("version", [None, "same", "new"])
def test_verify_notices_a_change_that_a_replay_would_hide(cli, server, version):
    server.version = version and "same"
    command = [*COMA, *server.arguments()]
    cli(*command)
    assert "0 of 20 stored prompts got another reply" in said(cli(*command, "model.verify=true"))
    assert len(server.calls) == 80
    server.script, server.version = answering(TERMS if version == "new" else TERMS[::2]), version
    assert "resume=false" in cli.refused(*command, "model.verify=true")
    assert cli(*command).metrics["accuracy"] == 1


def test_verify_stops_on_a_few_replies_that_have_changed_for_good(cli, server):
    cli(*(command := [*COMA, *server.arguments()]))
    server.script = answering(TERMS[3:])
    assert "3 of 60 stored prompts" in cli.refused(*command, "model.verify=60")


def test_verify_takes_sampling_for_no_change(cli, server):
    rng = random.Random(0)
    server.script = lambda call: rng.choice("AB")
    command = [*COMA, *server.arguments(), "model.temperature=1", "model.concurrency=1"]
    cli(*command)
    assert "vary too much" in said(cli(*command, "model.verify=40"))
