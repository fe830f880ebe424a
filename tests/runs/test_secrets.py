"""A key that reaches a setting is sent where the user said, and is saved and shown nowhere."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import redaction
from harness.models.masking import from_store, to_store
from harness.records import Reply
from tests.loopback import Fail, Loopback, questions
from tests.scripted import Script, ScriptedModel

KEY, HEADER = "sk-live-4f9Xq27Lm0Zp81Tt", "Bearer gw-7Hc2Vn55Rr90Kd"


def holders(outcome, *folders, secret=KEY):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert files
    found = [path.name for path in files if secret.encode() in path.read_bytes() or secret in str(path)]
    return found + ["output"] * (secret in outcome.stdout + outcome.stderr)


@pytest.mark.usefixtures("mlflow_ready")
def test_a_key_in_a_setting_reaches_no_file_and_not_mlflow(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with Loopback(lambda call: Fail(400, f"Bad: {KEY}") if call.number == 0 else f"A {KEY}") as server:
        leaking = ["+model.extra.user=${oc.env:OPENAI_API_KEY} at home", "wording.coma.system=${oc.env:OPENAI_API_KEY}"]
        arguments = [*questions(3), *server.arguments(), *leaking]
        outcome = cli(*arguments, "tracking=true", status=1)
        assert cli(*arguments).metrics["n"] == 3
    assert len(server.calls) == 4 and server.calls[0].body["user"] == f"{KEY} at home"
    assert not holders(outcome, tmp_path)
    for shown in (["--cfg", "job"], ["dry_run=true", "resume=false"]):
        printed = cli(*arguments, *shown).stdout
        assert KEY not in printed and ("[key]" in printed)
    assert cli("recipe=compare", f"runs=[{outcome.folder}]", status=None).status != 2
    assert "holds a key" in cli.refused("recipe=export_store", f"runs=[{outcome.folder}]")


def test_a_typed_key_is_not_saved_with_a_sweeps_jobs(cli, tmp_path):
    with Loopback() as server:
        grid = ["-m", "hydra/launcher=submitit_local", *questions(1), *server.arguments(), f"+model.extra.user={KEY},x"]
        outcome = cli.process(*grid, env={"OPENAI_API_KEY": KEY})
    assert {call.body["user"] for call in server.calls} == {KEY, "x"}
    assert not holders(outcome, tmp_path)


def test_a_key_from_a_file_is_known_before_anything_is_saved(cli, tmp_path, monkeypatch, home):
    (tmp_path / "keys").write_text(secret := "file-3Qw8Ee41Yy65Uu")
    monkeypatch.setenv("HARMLESS", secret)
    with Loopback() as server:
        own = [f"model.key_file={tmp_path / 'keys'}", "+model.extra.user=${oc.env:HARMLESS}"]
        outcome = cli(*questions(1), *server.arguments(), *own)
    assert not holders(outcome, outcome.folder, home, secret=secret)


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_a_gateways_header_comes_from_the_environment(cli, tmp_path, monkeypatch, protocol):
    with Loopback() as server:
        plain = [*questions(2), *server.arguments(protocol=protocol)]
        arguments = [*plain, "+model.headers_env.Proxy-Authorization=GATEWAY"]
        assert "set the variable GATEWAY" in cli.refused(*arguments)
        monkeypatch.setenv("GATEWAY", HEADER)
        outcome = cli(*arguments)
        cli(*plain)  # a credential is no part of the store's key
    assert [call.headers["Proxy-Authorization"] for call in server.calls] == [HEADER] * 2
    assert not holders(outcome, tmp_path, secret=HEADER.split()[1])
    assert "other-9Zz" not in cli.refused(*plain, "+model.headers_env.X-Token=other-9Zz")


WORD = "customer_reference"


@pytest.fixture
def question(tmp_path):
    (path := tmp_path / "inputs" / "q.csv").parent.mkdir()
    path.write_text(f"question,answer\nWhich column sorts the orders?,{WORD}\n")
    return ["task=qa", f"data={path}"]


def test_a_variable_that_the_command_does_not_use_changes_no_text(cli, monkeypatch, question):
    monkeypatch.setenv("SORT_KEY", WORD)
    with Loopback(lambda call: WORD) as server:
        runs = [cli(*question, *server.arguments()) for _ in range(2)]
    assert [(run.rows[0]["reply"], run.metrics["accuracy"]) for run in runs] == [(WORD, 1)] * 2
    assert len(server.calls) == 1


@pytest.mark.parametrize("hosted", [True, False])
def test_a_reply_that_holds_a_secret_is_judged_as_it_came_and_in_a_replay_too(cli, monkeypatch, home, question, hosted):
    monkeypatch.setenv("OPENAI_API_KEY", WORD)
    script = Script(lambda request: WORD)
    with Loopback(lambda call: WORD) as server:
        runs = [cli(*question, *(server.keyed() if hosted else script.arguments())) for _ in range(2)]
    assert [run.metrics["accuracy"] for run in runs] == [1, 1] and runs[0].rows == runs[1].rows
    assert len(server.calls) + len(script.requests) == 1
    assert not holders(runs[0], runs[0].folder, home, secret=WORD)


@given(st.lists(st.sampled_from([KEY, KEY + "x", WORD, "[key]", "[", "key]", " ", "a"])).map("".join))
def test_masking_is_undone_exactly(text):
    redaction.remember([KEY, KEY + "x", WORD])
    saved = to_store(reply := Reply(text=text, details={"served_by": "v1"}))
    assert redaction.hidden(saved.text) == saved.text and from_store(saved) == reply


def test_a_reply_whose_secret_is_unknown_is_not_replayed(invocation):
    redaction.remember([WORD])
    saved = to_store(Reply(text=WORD))
    invocation.secrets.clear()
    redaction.remember([KEY])
    assert from_store(saved) is None


@pytest.mark.parametrize(("stored", "calls"), [("[key]", 2), ("by_[key]", 2), ("row[key]", 1)])
def test_a_stored_reply_that_lost_a_word_is_asked_again_once(cli, home, question, stored, calls):
    with Loopback(lambda call: WORD) as server:
        cli(*question, *server.arguments())
        (path,) = home.glob("store/*/*/*.jsonl")
        path.write_text(path.read_text().replace(json.dumps(WORD), json.dumps(stored)))
        replies = {cli(*question, *server.arguments()).rows[0]["reply"] for _ in range(2)}
    assert (replies, len(server.calls)) == ({WORD if calls == 2 else stored}, calls)


def test_a_key_that_a_server_repeats_does_not_reach_the_grader(cli, monkeypatch, question):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with Loopback(lambda call: f"It is {call.key}") as server, Loopback(lambda call: "Verdict: incorrect") as grader:
        cli(*question, *server.keyed(), "judge=llm", *grader.arguments("grader"))
    assert "It is [key]" in grader.calls[0].prompt


class Leaky(ScriptedModel):
    """Names APPLICATION_TOKEN, as a user's class that reads it would."""


@pytest.mark.parametrize(
    ("variable", "use"),
    [
        ("HF_TOKEN", []),
        ("MLFLOW_TRACKING_PASSWORD", []),
        ("BRAVE_API_KEY", []),
        ("APPLICATION_TOKEN", ["model._target_=tests.runs.test_secrets.Leaky"]),
        ("OUR_SECRET", ["wording.coma.system=${oc.env:OUR_SECRET}"]),
    ],
)
def test_every_secret_that_the_command_uses_is_hidden(cli, monkeypatch, tmp_path, variable, use):
    monkeypatch.setenv(variable, KEY)
    assert not holders(cli(*questions(1), *Script(lambda request: f"A {KEY}").arguments(), *use), tmp_path)
