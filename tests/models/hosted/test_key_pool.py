"""Reading keys, spreading calls over them, and never showing one."""

import json
import string
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import UserError
from harness.models.hosted.keys import Redactor, read_chains
from harness.models.hosted.openai_model import OpenAIModel
from harness.models.hosted.pool import retry_after, seconds
from harness.redaction import hidden
from tests.loopback import Fail, Loopback, RateLimit, questions

KEYS = ["sk-first-Aq81mZx0Lp", "sk-second-Bw72nYc1Ko", "sk-third-Ce63bXv2Ji"]


@pytest.fixture
def three_keys(monkeypatch):
    for variable in ("OPENAI_API_KEYS", "ANTHROPIC_API_KEYS"):
        monkeypatch.setenv(variable, ", ".join(KEYS))


def from_file(tmp_path, content):
    (tmp_path / "keys").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_chains("OPENAI_API_KEY", str(tmp_path / "keys"))


@pytest.mark.parametrize(
    ("content", "chains"),
    [
        ('["k1", ["k2", "k3"]]', [["k1"], ["k2", "k3"]]),
        ("# ours\n[\n\t'k1',  # Ada's\n\t['k2', 'k1', '007'],\n]\n", [["k1"], ["k2", "007"]]),
        ("\ufeffk1\r\n\r\n k2 # spare\r\nk1,k3==\r\n", [["k1"], ["k2"], ["k3=="]]),
        ("k1\nk2\n".encode("utf-16"), [["k1"], ["k2"]]),
    ],
)
def test_key_files(tmp_path, content, chains):
    assert from_file(tmp_path, content) == chains


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[]",
        '["hush", "hush2"',
        '["a", ["b", ["hush"]]]',
        '{"key": "hush"}',
        "AWS_SECRET=hush",
        "“hush”",
        pytest.param("[" * 5000 + "hush", id="deep"),
        pytest.param("hush\n" * 20_000, id="large"),
    ],
)
def test_a_bad_key_file_is_named_and_not_quoted(tmp_path, content):
    with pytest.raises(UserError, match="keys") as error:
        from_file(tmp_path, content)
    assert "hush" not in str(error.value)


def test_the_provider_itself_needs_a_key():
    with pytest.raises(UserError, match="Set OPENAI_API_KEY, or OPENAI_API_KEYS"):
        assert not OpenAIModel(name="any", key_env="OPENAI_API_KEY").chains


@given(st.text(string.ascii_letters + string.digits + "-_", min_size=8, max_size=60), st.text(), st.text())
def test_no_error_text_keeps_a_key(key, before, after):
    assert key not in Redactor([key]).error(before + key + after)


def test_cut_and_starred_keys_are_hidden_and_placeholders_left_in_replies():
    redactor = Redactor([KEYS[0], "EMPTY"])
    assert redactor.error("Bad key sk-fi****x0Lp or sk-first-Aq8... here") == "Bad key [key] or [key] here"
    assert hidden(f"EMPTY {KEYS[0]}") == "EMPTY [key]"


def test_waits_in_every_form():
    forms = {"2": 2, "6m0s": 360, "120ms": 0.12, "1h2m3.5s": 3723.5, "2001-01-01T00:00:00Z": 0, "-1": None, "nan": None}
    assert {text: seconds(text) for text in forms} == forms
    assert seconds("Fri, 01 Jan 2100 00:00:00 GMT") > 10**8
    assert retry_after({"retry-after": "9", "retry-after-ms": "50"}) == 0.05


@given(st.text("0123456789.:-+TZmshd, GMTJan"))
def test_no_header_crashes_the_pacing(text):
    assert (seconds(text) or 0) >= 0


def test_a_revoked_key_is_retired_after_one_call_with_one_line(cli, three_keys, protocol):
    with Loopback(keys=KEYS[1:], latency=0.02) as server:
        run = cli(*questions(40), *server.keyed(protocol))
    calls = Counter(call.key for call in server.calls)
    assert calls[KEYS[0]] == 1
    assert min(calls[KEYS[1]], calls[KEYS[2]]) >= 5
    assert run.stderr.count("key 1 is retired") == 1


def test_a_fallback_is_used_only_once_the_key_before_it_is_exhausted(cli, tmp_path):
    (tmp_path / "keys.json").write_text(json.dumps(["k1", ["k2", "k3", "k4"]]))
    spent = Fail(429, "You exceeded your current quota.", "insufficient_quota")
    with Loopback(lambda call: spent if call.key == "k2" and call.number > 10 else "A", latency=0.01) as server:
        cli(*questions(40), *server.keyed(), f"model.key_file={tmp_path / 'keys.json'}", "model.concurrency=2")
    order = [call.key for call in server.calls if call.key != "k1"]
    assert order == sorted(order)
    assert set(order) == {"k2", "k3"}


@pytest.mark.parametrize(
    "fault",
    [
        Fail(429, "You exceeded your current quota.", "insufficient_quota"),
        Fail(400, "Your credit balance is too low."),
        Fail(429, "You have reached your spend limit.", "rate_limit_error"),
        Fail(429, "Come back tomorrow.", headers={"retry-after": "86400"}),
    ],
)
def test_with_every_key_exhausted_the_run_stops_and_resumes(cli, three_keys, fault):
    with Loopback(lambda call: "A" if call.number < 5 else fault) as server:
        arguments = [*questions(20), *server.keyed(), "model.concurrency=1"]
        run = cli(*arguments, status=1)
        assert "all 3 keys are retired" in run.stderr
        assert fault.message in run.stderr
        assert (run.metrics["n"], len(server.calls)) == (5, 8)
        server.script = lambda call: "A"
        assert cli(*arguments).record["models"]["model"]["calls"] == 15


def test_retry_after_is_obeyed_and_mentioned(cli):
    with Loopback(lambda call: "A" if call.number else Fail(429, headers={"Retry-After": "2"})) as server:
        run = cli(*questions(1), *server.keyed())
    assert server.calls[1].time - server.calls[0].time >= 2
    assert "waiting 2 s" in run.stderr
    assert len(run.rows) == 1


def test_a_limited_key_does_not_hold_up_the_others(cli, three_keys):
    limited = Fail(429, headers={"Retry-After": "100"})
    with Loopback(lambda call: limited if call.key == KEYS[0] else "A") as server:
        run = cli(*questions(20), *server.keyed())
    assert len(server.calls) == 21
    assert run.record["models"]["model"]["keys"]["key 1"]["rate_limited"] == 1


@pytest.mark.parametrize("steady", [True, False])
def test_pacing_by_the_headers_avoids_most_refusals(cli, three_keys, protocol, steady):
    with Loopback(rate_limit=RateLimit(4, period=0.3, steady=steady), latency=0.01) as server:
        run = cli(*questions(60), *server.keyed(protocol))
    assert len(server.calls) <= 60 + 12
    assert all(key["waited"] > 0 for key in run.record["models"]["model"]["keys"].values())


def test_a_server_that_only_says_429_is_not_flooded(cli):
    with Loopback(rate_limit=RateLimit(10, period=0.2, headers=False), latency=0.01) as server:
        cli(*questions(60), *server.keyed(), "model.concurrency=32")
    assert len(server.calls) < 3 * 60


def test_a_stated_limit_spaces_the_calls(cli):
    with Loopback() as server:
        run = cli(*questions(6), *server.keyed(), "model.requests_per_minute=300")
    assert run.record["seconds"] >= 1


def test_multikey_checks_evaluates_and_shows_each_key(cli, three_keys):
    with Loopback(keys=KEYS[:2]) as server:
        run = cli("recipe=multikey", *questions(20), *server.keyed())
    assert "key 1: works" in run.stderr
    assert "key 3: retired. HTTP 401" in run.stderr
    assert "waited (s)" in run.stdout
    for key, shown in zip(KEYS, run.record["models"]["model"]["keys"].values(), strict=True):
        calls = [call for call in server.calls if call.key == key]
        assert (shown["requests"], shown["input_tokens"]) == (len(calls), sum(call.tokens[0] for call in calls))
    assert len(server.calls) == 23


def test_multikey_with_no_working_key_asks_no_question(cli, three_keys):
    with Loopback(keys=[]) as server:
        assert "all 3 keys are retired" in cli("recipe=multikey", *questions(9), *server.keyed(), status=1).stderr
    assert len(server.calls) == 3
    assert "needs a hosted model" in cli.refused("recipe=multikey", *questions(1))


@pytest.mark.usefixtures("mlflow_ready")
def test_no_key_is_shown_or_saved(cli, three_keys, tmp_path):
    def script(call):
        return [Fail(400, f"Bad request from {call.key}!"), f"Your key is {call.key}", "A"][call.number % 3]

    with Loopback(script, keys=KEYS[1:]) as server:
        run = cli("recipe=multikey", *questions(9), *server.keyed(), "tracking=true", status=1)
        refusal = cli.refused(*questions(1), *server.keyed(), f"+model.api_key={KEYS[0]}")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert any(path.name == "mlflow.db" and run.record["id"].encode() in path.read_bytes() for path in files)
    everything = b"".join(path.read_bytes() for path in files) + (run.stdout + run.stderr + refusal).encode()
    assert b"Bad request from [key]" in everything
    assert not [key for key in KEYS if key[-10:].encode() in everything]
