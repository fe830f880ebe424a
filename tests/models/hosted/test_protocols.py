"""What is sent, and how each kind of response is read."""

import pytest
import yaml

from harness import paths
from tests.loopback import Fail, Loopback, Say, questions, varied


def test_both_protocols_give_the_same_rows_without_a_key(cli):
    with Loopback(varied) as server:
        first, second = (cli(*questions(8), *server.arguments(protocol=name)) for name in ("openai", "anthropic"))
    assert first.rows == second.rows
    assert {call.protocol for call in server.calls} == {"openai", "anthropic"}
    assert all(call.messages in [row["messages"] for row in first.rows] for call in server.calls)


def test_concurrency_bounds_the_requests_in_flight_over_all_keys(cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEYS", "first,second")
    with Loopback(latency=0.2) as server:
        cli(*questions(16), *server.keyed(), "model.concurrency=5")
    assert server.most_in_flight == 5


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("gpt-6-luna", {"model": "gpt-6-luna", "max_completion_tokens": 4096}),
        ("gpt-5.2", {"model": "gpt-5.2", "max_completion_tokens": 512, "temperature": 0, "reasoning_effort": "none"}),
        ("claude-sonnet-5-6", {"model": "claude-sonnet-5-6", "max_tokens": 4096}),
        ("claude-haiku-4-5", {"model": "claude-haiku-4-5", "max_tokens": 512, "temperature": 0}),
        ("chatglm2", {"model": "THUDM/chatglm2-6b", "max_tokens": 512, "temperature": 0}),
    ],
)
def test_a_models_yaml_decides_what_is_sent_and_the_run_records_it(cli, model, sent):
    with Loopback() as server:
        run = cli(*questions(1), f"model={model}", f"model.base_url={server.url}", "model.stop=[END]")
    assert {name: value for name, value in server.calls[0].body.items() if name not in ("messages", "system")} == sent
    assert run.record["models"]["model"]["sent"] == sent


def test_no_bundled_config_states_a_price():

    configs = [yaml.safe_load(path.read_text(encoding="utf-8")) for path in (paths.CONF / "model").rglob("*.yaml")]
    assert {config.get("prices", {}).get("input") for config in configs} == {None}


def test_azures_dated_api(cli, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    with Loopback(keys={"azure-key"}) as server:
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.root)
        url = f"{server.root}/openai/deployments/mine"
        cli(*questions(1), "model=azure", "model.name=mine", f"model.base_url={url}", "model.api_version=2024-10-21")
    assert server.calls[0].query == {"api-version": "2024-10-21"}


def test_a_stop_string_does_not_fire_mid_thought(cli, protocol):
    with Loopback(lambda call: Say("<think>x|y</think>B|A is next", "length")) as server:
        run = cli(*questions(1), *server.arguments(protocol=protocol), "model.stop=['|']")
    assert [(row["reply"], row["answer"]) for row in run.rows] == [("<think>x|y</think>B", "B")]
    assert not {"stop", "stop_sequences"} & set(server.calls[0].body)


def test_a_reply_eaten_by_the_limit_is_cut_off_charged_and_stored(cli, protocol):
    with Loopback(lambda call: Say(None, "length")) as server:
        runs = [cli(*questions(3), *server.arguments(protocol=protocol)) for _ in range(2)]
    assert len(server.calls) == 3
    for run in runs:
        assert (run.metrics["cut_off"], run.metrics["n"], run.metrics["accuracy"]) == (3, 3, 0)
        assert run.metrics["model/output_tokens"] == 3


@pytest.mark.parametrize(
    "outcome", [Say(None, refusal="A no."), Say(None, "content_filter"), Fail(400, "Filtered.", "content_filter")]
)
def test_a_refusal_is_counted_as_one(cli, protocol, outcome):
    with Loopback(lambda call: outcome) as server:
        run = cli(*questions(2), *server.arguments(protocol=protocol))
    assert (run.metrics["refused"], run.metrics["accuracy"], len(server.calls)) == (2, 0, 2)
    assert "None" not in {row["reply"] for row in run.rows}


def test_an_empty_reply_with_a_reason_is_the_models_own(cli, protocol):
    with Loopback(lambda call: "") as server:
        run = cli(*questions(1), *server.arguments(protocol=protocol))
    assert (run.metrics["unparsed"], run.metrics["errors"]) == (1, 0)


def test_any_text_survives(cli, protocol):
    with Loopback(lambda call: "naïve 新词 🦉 \ud83e") as server:
        run = cli(*questions(1), *server.arguments(protocol=protocol))
    assert run.rows[0]["reply"] == "naïve 新词 🦉 \ud83e"


def test_a_rejected_temperature_stops_the_run_with_the_mend(cli, protocol):
    def script(call):
        return Fail(400, "Unsupported value: 'temperature' is not supported.") if "temperature" in call.body else "A"

    with Loopback(script) as server:
        arguments = [*questions(20), *server.arguments(protocol=protocol), "model.concurrency=2"]
        stopped = cli(*arguments, status=1)
        assert len(server.calls) <= 4
        assert "is not supported" in stopped.stderr
        assert "model.temperature=null" in stopped.stderr
        assert cli(*arguments, "model.temperature=null").metrics["n"] == 20


def test_the_other_name_of_the_token_limit_is_tried_once(cli):
    rejection = Fail(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    with Loopback(lambda call: rejection if "max_tokens" in call.body else "A") as server:
        run = cli(*questions(10), *server.arguments(), "model.concurrency=2")
        assert run.stderr.count("sending max_completion_tokens") == 1
        assert run.record["models"]["model"]["sent"]["max_completion_tokens"] == 256
        server.script = lambda call: rejection
        server.calls.clear()
        cli(*questions(1), *server.arguments(name="other"), status=1)
    assert len(server.calls) == 2


@pytest.mark.parametrize("mode", ["letter", "likelihood"])
def test_modes_that_an_endpoint_cannot_serve_are_refused(cli, protocol, mode):
    with Loopback() as server:
        message = cli.refused(*questions(1), *server.arguments(protocol=protocol), f"prompt.answer={mode}")
    assert f"cannot serve prompt.answer={mode}" in message
    assert not server.calls


def test_letter_mode_adds_up_a_labels_tokens_and_needs_real_logprobs(cli):
    with Loopback(lambda call: Say("The", "length", top_tokens={"The": -1, "A": -2, "C": -2.5, " C": -2.5})) as server:
        arguments = [*questions(1), *server.arguments(), "prompt.answer=letter", "model.logprobs=true"]
        assert cli(*arguments).rows[0]["answer"] == "C"
        server.script = lambda call: Say("The", "length", top_tokens={"The": -1})
        assert cli(*arguments, "resume=false").metrics["unparsed"] == 1
        server.script = lambda call: "A"
        assert "no log-probabilities" in cli(*arguments, "resume=false", status=1).stderr


def test_shared_shots_are_marked_for_the_providers_cache(cli):
    with Loopback() as server:
        cli(*questions(2), "prompt=FEW_SHOT", *server.arguments(protocol="anthropic"))
        cli(*questions(2), "prompt=FEW_SHOT", *server.arguments(), "model.prompt_cache=breakpoint")
    bodies = [call.body for call in server.calls]
    for body, mark in zip(bodies, ["cache_control"] * 2 + ["prompt_cache_breakpoint"] * 2, strict=True):
        assert mark in body["messages"][-2]["content"][0]
        assert str(body).count(mark) == 1
    assert bodies[0]["messages"][:-1] == bodies[1]["messages"][:-1]
    assert bodies[2]["prompt_cache_key"] == bodies[3]["prompt_cache_key"]


def test_a_server_that_rejects_the_cache_key_goes_without(cli):
    with Loopback(lambda call: Fail(400, "Unknown: prompt_cache_key") if "prompt_cache_key" in call.body else "A") as s:
        assert cli(*questions(3), "prompt=FEW_SHOT", *s.arguments()).metrics["n"] == 3


def test_only_settings_that_can_change_a_reply_miss_the_store(cli, monkeypatch):
    with Loopback() as server, Loopback() as other:
        arguments = [*questions(1), *server.arguments()]
        cli(*arguments)
        cli(*arguments, "model.concurrency=3", "model.timeout=9", "model.prices={input:1,output:2}")
        assert len(server.calls) == 1
        for change in ("model.max_tokens=9", "model.reasoning_effort=low", "+model.extra.seed=1"):
            cli(*arguments, change)
        assert len(server.calls) == 4
        for place in (server, other):
            monkeypatch.setenv("OPENAI_BASE_URL", place.url)
            cli(*questions(1), *server.arguments()[:2])
        assert (len(server.calls), len(other.calls)) == (4, 1)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("model.base_url=localhost:8000", "base_url must be an address"),
        ("model.concurrency=0", "concurrency must be above 0"),
        ("+model.extra.n=3", "extra cannot set n"),
        ("model.prices.input=1", "both prices.input and prices.output"),
    ],
)
def test_bad_settings_are_refused(cli, setting, words):
    with Loopback() as server:
        assert words in cli.refused(*questions(1), *server.arguments(), setting)
