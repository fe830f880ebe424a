"""Tokens, cost and caps, checked against the server's own count."""

import subprocess
import sys
import time

import pytest

from harness.invocation import Invocation
from harness.results import folder
from harness.runs.config import compose
from harness.runs.context import run_inside
from harness.runs.evaluation import evaluate
from tests.loopback import DROP, HANG, Fail, Loopback, Raw, Say, questions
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


@pytest.mark.parametrize("outcome", [DROP, Fail(504), Raw({"choices": [{"message": {"content": "A"}}]})])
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
                with Invocation([sweep]).active():
                    run_inside(sweep, compose([*arguments, f"prompt={prompt}"]), prompt, evaluate)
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


@pytest.mark.parametrize(("thinking", "limit"), [(1000, 1024), (1000, 16)], ids=["within the limit", "beyond it"])
def test_thinking_that_only_the_total_shows_is_counted(cli, thinking, limit):
    with Loopback(lambda call: Say("A", thinking=thinking), latency=0.01) as server:
        arguments = [*server.arguments(), f"model.max_tokens={limit}", PRICES, "budget.tokens=9000"]
        metrics = cli(*questions(30), *arguments, status=1).metrics
    assert 6000 < tokens(server.calls) + thinking * len(server.calls) <= 9000
    assert metrics["model/output_tokens"] == (thinking + 1) * len(server.calls)
    assert metrics["model/cost"] > 10 * thinking * len(server.calls) / 1e6


def test_a_sweeps_job_that_starts_again_goes_on_with_its_share(tmp_path):
    with Loopback() as server:
        config = compose([*questions(60), *server.arguments(), "budget.tokens=4000"])
        for spent in (2000, 4000):  # a repeated command has a fresh cap
            with folder.running(config, tmp_path / "sweep") as sweep:
                sweep.jobs = 2
                folder.save(sweep)
                for _ in range(3):
                    with Invocation([sweep]).active():
                        run_inside(sweep, config, "cell", evaluate)
            assert spent / 2 < tokens(server.calls) <= spent


def test_a_slurm_script_that_is_killed_and_requeued_goes_on_with_its_budget(cli, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    with Loopback(lambda call: HANG if call.number in (3, 4) else "A" + " " * 1020) as server:
        arguments = [*questions(60), *server.arguments(), "budget.tokens=5000", "model.concurrency=2"]
        with subprocess.Popen([sys.executable, "-m", "harness", *cli.completed(arguments)[0]]) as job:
            while len(server.calls) < 5 and job.poll() is None:
                time.sleep(0.01)
            job.kill()
        for restarts in "12":
            monkeypatch.setenv("SLURM_RESTART_COUNT", restarts)
            cli(*arguments, status=1)
        cost_of_one = max(sum(call.tokens) for call in server.calls)
        assert len(server.calls) > 5 and tokens(server.calls) + 2 * cost_of_one <= 5000
        monkeypatch.setenv("SLURM_JOB_ID", "8")
        cli(*arguments, status=1)
    assert tokens(server.calls) > 5000
