"""Tokens, cost and caps, checked against the server's own count."""

import pytest

from harness.results import folder
from harness.runs.config import compose
from harness.runs.context import run_inside
from harness.runs.evaluation import evaluate_in
from tests.loopback import DROP, Loopback, Raw, Say, questions
from tests.scripted import Script

PRICES = "model.prices={input:2,output:10}"


def tokens(calls):
    return sum(sum(call.tokens) for call in calls)


def test_tokens_and_cost_are_kept_per_role_and_a_rerun_spends_nothing(cli):
    with Loopback() as model, Loopback(lambda call: "Verdict: correct") as grader:
        arguments = [*questions(5), *model.arguments(), *grader.arguments("grader", "anthropic"), "judge=llm", PRICES]
        first, again = cli(*arguments).metrics, cli(*arguments).metrics
    for role, server in (("model", model), ("grader", grader)):
        assert first[f"{role}/input_tokens"] == sum(call.tokens[0] for call in server.calls)
        assert first[f"{role}/output_tokens"] == sum(call.tokens[1] for call in server.calls)
    cost = (2 * first["model/input_tokens"] + 10 * first["model/output_tokens"]) / 1e6
    assert first["model/cost"] == first["model/spent"] == pytest.approx(cost)
    assert "grader/cost" not in first
    assert again == pytest.approx(first | {"model/spent": 0})


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_cached_tokens_have_their_own_price(cli, protocol):
    prices = "model.prices={input:1000000,output:0,cache_read_factor:0.1,cache_write_factor:1.25}"
    with Loopback(lambda call: Say("A", cache_read=20, cache_write=8)) as server:
        run = cli(*questions(1), *server.arguments(protocol=protocol), prices)
    prompt = server.calls[0].tokens[0]
    assert run.metrics["model/input_tokens"] == prompt
    assert run.metrics["model/cost"] == pytest.approx(prompt - 28 + 2 + 10)


@pytest.mark.parametrize("cap", ["budget.tokens=6000", "budget.cost=0.006"])
def test_a_cap_holds_with_calls_in_flight_and_the_run_resumes(cli, cap):
    with Loopback(lambda call: "A" + " " * 1020, latency=0.02) as server:
        arguments = [
            *questions(30),
            *server.arguments(),
            "model.concurrency=64",
            "model.prices={input:1,output:1}",
            cap,
        ]
        run = cli(*arguments, status=1)
        assert 5000 < tokens(server.calls) <= 6000
        assert cap in run.stderr
        assert run.metrics["n"] == len(server.calls) == run.record["models"]["model"]["keys"]["no key"]["requests"]
        assert cli(*arguments).metrics["n"] == 30
    assert len(server.calls) == 30


@pytest.mark.parametrize("outcome", [DROP, Raw({"choices": [{"message": {"content": "A"}}]})])
def test_a_call_of_unknown_cost_counts_as_the_most_it_can_cost(cli, outcome):
    with Loopback(lambda call: outcome) as server:
        run = cli(*questions(30), *server.arguments(), "budget.tokens=3000", status=1)
    assert len(server.calls) <= 3000 / 500
    assert "budget.tokens" in run.stderr


def test_a_cap_holds_over_a_sweep(cli):
    with Loopback() as server:
        sweep = cli(
            "-m", *questions(20), "prompt=BASE,GOLD,PLACEBO", *server.arguments(), "budget.tokens=3500", status=1
        )
    assert 2500 < tokens(server.calls) <= 3500
    assert sorted(cell.record["state"] for cell in sweep.cells) == ["complete", "incomplete", "incomplete"]


def test_each_cluster_job_gets_a_share(tmp_path):
    with Loopback() as server:
        arguments = [*questions(60), *server.arguments(), "budget.tokens=8000", "budget.share=0.5"]
        with folder.running(compose(arguments), tmp_path / "sweep") as sweep:
            sweep.extras["jobs"] = 2
            folder.save(sweep)
            for prompt in ("BASE", "GOLD"):
                run_inside(sweep, compose([*arguments, f"prompt={prompt}"]), prompt, evaluate_in)
                assert 1000 < tokens(server.calls) <= 2000
                server.calls.clear()


def test_a_token_cap_holds_for_any_model(cli):
    script = Script(lambda request: "A")
    run = cli(*questions(30), *script.arguments(), "budget.tokens=2000", status=1)
    assert 0 < run.metrics["n"] == len(script.requests) < 30


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("budget.cost=5", "needs model.prices.input"),
        ("budget=5", "budget.tokens=N"),
        ("budget.tokens=-1", "negative"),
        ("budget.cost=lots", "must be a number"),
    ],
)
def test_a_cap_that_cannot_hold_is_refused(cli, setting, words):
    with Loopback() as server:
        assert words in cli.refused(*questions(1), *server.arguments(), setting)
    assert not server.calls
