"""dry_run=true calls nothing, and counts what a real run then calls."""

from tests.loopback import Loopback, questions
from tests.scripted import Script


def test_it_counts_only_what_is_not_stored_and_brackets_the_cost(cli):
    with Loopback(lambda call: "A, since that is the likeliest of the four.") as server:
        model = [*server.arguments(), "model.prices={input:2,output:10}"]
        cli(*questions(4), *model)
        dry = cli(*questions(10), *model, "dry_run=true")
        assert len(server.calls) == 4
        real = cli(*questions(10), *model)
    plan = dry.record["extras"]["dry_run"]["model"]
    assert (plan["stored"], plan["calls"], len(server.calls)) == (4, 6, 10)
    assert plan["cost_low"] < real.metrics["model/spent"] < plan["cost_high"]
    assert any(call.messages[-1]["content"].splitlines()[1] in dry.stdout for call in server.calls[4:])
    assert not (dry.folder / "metrics.json").exists()


def test_it_counts_the_grader_and_stores_no_stand_in(cli):
    model, grader = Script(lambda request: "A"), Script(lambda request: "Verdict: correct")
    arguments = [*questions(5), *model.arguments(), *grader.arguments("grader"), "judge=llm"]
    plan = cli(*arguments, "dry_run=true").record["extras"]["dry_run"]
    assert not model.requests + grader.requests
    cli(*arguments)
    assert plan["model"]["calls"] == plan["grader"]["calls"] == len(model.requests) == len(grader.requests) == 5


def test_a_sweep_counts_a_shared_call_once(cli):
    script = Script(lambda request: "A")
    arguments = ["-m", *questions(5), *script.arguments(), "prompt=BASE,GOLD", "penalty=none,guessing"]
    dry = cli(*arguments, "dry_run=true")
    assert not script.requests
    cli(*arguments)
    assert dry.record["extras"]["dry_run"]["model"]["calls"] == len(script.requests) == 10


def test_a_local_model_is_not_loaded(cli, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    dry = cli(*questions(3), "model=hf", f"model.name={tmp_path}", "prompt.answer=letter", "dry_run=true")
    assert dry.record["extras"]["dry_run"]["model"]["calls"] == 3


def test_a_dialogue_counts_its_next_call_and_says_so(cli):
    with Loopback() as server:
        dry = cli("task=clarq", "data=sample", *server.arguments(), *server.arguments("provider"), "dry_run=true")
    assert "first call that is not stored" in dry.stdout
    assert not server.calls


def test_multikey_checks_no_key(cli):
    with Loopback() as server:
        assert "Nothing was called" in cli("recipe=multikey", *questions(2), *server.arguments(), "dry_run=true").stdout
    assert not server.calls


def test_other_recipes_are_refused(cli):
    assert "has no dry run" in cli.refused("recipe=track", "runs=[anywhere]", "dry_run=true")
