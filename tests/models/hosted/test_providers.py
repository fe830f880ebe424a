"""What single providers do, as their documents and their users report it."""

import json

import pytest

from tests.loopback import Fail, Loopback, Raw, Say, questions, varied

BATCH = ["model.batch=true", "model.poll_seconds=0.02"]
LIMIT_REACHED = Fail(400, "Could not finish the message because max_tokens or model output limit was reached.")


def test_a_reply_that_deepseek_had_no_resources_for_is_an_outage(cli):
    with Loopback(lambda call: Say("The answer is A, or", "insufficient_system_resource")) as server:
        arguments = [*questions(1), *server.arguments(), "model.retries=2"]
        assert (cli(*arguments, status=1).metrics["errors"], len(server.calls)) == (1, 3)
        server.script = lambda call: "B"
        assert cli(*arguments).rows[0]["reply"] == "B"


@pytest.mark.parametrize("way", [[], BATCH])
def test_a_400_for_the_output_limit_is_a_reply_that_was_cut_off(cli, way):
    with Loopback(lambda call: LIMIT_REACHED if call.number == 0 else "A") as server:
        for _ in range(2):
            metrics = cli(*questions(3), *server.arguments(), *way).metrics
            assert (metrics["cut_off"], metrics["n"], len(server.calls)) == (1, 3, 3)
    assert all("max_tokens" in call.body for call in server.calls)


@pytest.mark.parametrize("way", [[], BATCH])
@pytest.mark.parametrize("refusal", [LIMIT_REACHED, Fail(400, "Invalid 'max_tokens': integer below minimum value.")])
def test_letters_within_the_limits_of_newer_models(cli, way, refusal):
    def newer(call):
        if call.body["top_logprobs"] > 5:
            return Fail(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
        return refusal if call.body["max_tokens"] < 16 else Say("C. Since", top_tokens={"C": -0.1, "A": -3})

    with Loopback(newer) as server:
        rows = cli(*questions(20), *server.arguments(), "model.logprobs=true", "prompt.answer=letter", *way).rows
    assert [row["answer"] for row in rows] == ["C"] * 20 and len(server.answered) == 20


def test_a_model_that_takes_no_top_logprobs_at_all_stops_the_run(cli):
    with Loopback(lambda call: Fail(400, "Unsupported parameter: 'top_logprobs'.")) as server:
        arguments = [*questions(1), *server.arguments(), "model.logprobs=true", "prompt.answer=letter"]
        assert "prompt.answer=generate" in cli(*arguments, status=1).stderr
    assert len(server.calls) == 2


@pytest.mark.parametrize("at_once", [False, True])
def test_a_batch_beyond_the_accounts_queue_goes_in_parts(cli, home, at_once):
    with Loopback(varied) as server:
        server.queue, server.refuses_at_once = 0, at_once
        assert "no room for one request" in cli(*questions(4), *server.arguments(), *BATCH, status=1).stderr
        server.queue = 6
        assert cli(*questions(20), *server.arguments(), *BATCH).metrics["n"] == 20
    assert len(server.calls) == 20 and not list(home.rglob("batches/*"))


@pytest.mark.parametrize("preset", ["gpt-5.6-terra", "gpt-6-luna"])
def test_cache_writes_cost_a_quarter_more(cli, preset):
    with Loopback(lambda call: Say("A", cache_write=40)) as server:
        prices = ["model.prices.input=1000000", "model.prices.output=0"]
        metrics = cli(*questions(1), f"model={preset}", f"model.base_url={server.url}", *prices).metrics
    assert metrics["model/cost"] == metrics["model/input_tokens"] + 10


def test_gemini_gets_no_field_that_it_would_refuse(cli, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "gemini-key")
    with Loopback() as server:
        address = [f"model.base_url={server.url}", "model.key_env=GEMINI_API_KEY"]
        cli(*questions(1), "prompt=FEW_SHOT", "model=gemini", "model.name=flash", *address)
    assert (server.calls[0].key, set(server.calls[0].body)) == (
        "gemini-key",
        {"model", "messages", "max_tokens"},
    )


@pytest.mark.parametrize(("text", "finish"), [(None, "content_filter: PROHIBITED_CONTENT"), ("A", "RECITATION")])
def test_geminis_filters_are_refusals(cli, text, finish):
    with Loopback(lambda call: Say(text, finish)) as server:
        metrics = cli(*questions(2), "model=gemini", "model.name=flash", f"model.base_url={server.url}").metrics
    assert (metrics["refused"], metrics["errors"], len(server.calls)) == (2, 0, 2)


def test_the_key_of_a_disabled_organisation_is_retired(cli, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEYS", "held,sound")
    error = {"type": "invalid_request_error", "message": "Disabled.", "details": {"error_code": "organization_on_hold"}}
    with Loopback(lambda call: Raw({"type": "error", "error": error}, 400) if call.key == "held" else "A") as server:
        outcome = cli(*questions(8), *server.keyed("anthropic"))
    assert outcome.metrics["n"] == 8 and [call.key for call in server.calls].count("held") == 1


@pytest.mark.parametrize("dated", [False, True])
def test_azures_batches_use_its_endpoint_and_leave_no_lasting_file(cli, dated):
    with Loopback(varied) as server:
        address = [f"model.base_url={server.url}{'/deployments/ours' * dated}", *["model.api_version=v"] * dated]
        assert cli(*questions(2), "model=azure", "model.name=ours", *address, *BATCH).metrics["n"] == 2
    (upload, batch) = server.orders
    assert int(upload["expires_after[seconds]"]) == batch["output_expires_after"]["seconds"] == 30 * 86400
    assert batch["endpoint"] == json.loads(server.files["file-0"].splitlines()[0])["url"] == "/chat/completions"
