"""A gate passes only on fresh evidence about all that its baseline covered."""

import json
import random
import re
import shutil
import sys
from types import ModuleType

import pytest

from tests.knowing import knowing, sample_rows
from tests.loopback import Loopback
from tests.results.recordings import question, recorded, said, written
from tests.results.test_gate import SAMPLE, TERMS, failures, gated, knows, right
from tests.scripted import Script

COUNT = 120


class Town:
    """An application that knows the way to some towns, and can get worse behind its name."""

    def __init__(self, known=range(COUNT)):
        self.known = set(known)

    def answer(self, prompt):
        number = int(re.search(r"town (\d+)", prompt)[1])
        return "ABCD"[(number + (number not in self.known)) % 4]

    def script(self):
        return Script(lambda request: self.answer(request.messages[-1]["content"]))


def asking(path, numbers=range(COUNT), **changes):
    rows = [{k: v for k, v in question(n, **changes).items() if k != "prediction"} for n in numbers]
    return ["task=choice", f"data={written(path, rows)}"]


@pytest.fixture(params=["an address", "a class"])
def application(request):
    town = Town()
    with Loopback(lambda call: town.answer(call.prompt)) as server:
        script = town.script()
        hosted = request.param == "an address"
        town.arguments, town.calls = (
            (server.arguments(), server.calls) if hosted else (script.arguments(), script.requests)
        )
        yield town


def test_a_gate_asks_again_unless_the_user_names_a_version(cli, tmp_path, application):
    command = [*asking(tmp_path / "q.jsonl"), *application.arguments, "gate.at_least=0.8"]
    cli(*command)
    cli(*command, "model.version=1e3")
    application.known, application.calls[:] = set(range(71)), []
    assert cli(*command, "model.version=1e3").metrics["accuracy"] == 1 and not application.calls
    for more in ([], ["model.version=1000"]):
        assert cli(*command, *more, status=3).metrics["accuracy"] == pytest.approx(71 / COUNT)


@pytest.mark.parametrize("more", [[], ["limit=119"], ["-m", "penalty=none"]])
def test_a_comparison_does_not_pass_on_replies_that_an_earlier_command_stored(cli, tmp_path, application, more):
    command = [*asking(tmp_path / "q.jsonl"), *application.arguments]
    baseline = cli(*command, *more[:1] * (len(more) == 1))
    replayed = gated(cli, [baseline, cli(*command, *more[:2] * (len(more) == 2))], "gate.max_drop=0.05", status=3)
    assert failures(replayed) == ["incomplete"] and "resume=false" in said(replayed)
    gated(cli, [baseline, cli(*command, "resume=false")], "gate.max_drop=0.05", status=0)


def test_one_command_asks_each_prompt_once_and_its_cells_count_as_fresh(cli, tmp_path):
    script = Town().script()
    command = ["-m", *asking(tmp_path / "q.jsonl"), *script.arguments(), "penalty=none,guessing"]
    runs = [cli(*command, more) for more in ("gate.at_least=0.8", "resume=false")]
    assert len(script.requests) == 2 * COUNT
    gated(cli, runs, "gate.max_drop=0.05", status=0)


def test_weights_that_are_fingerprinted_are_not_asked_again(cli, tmp_path, monkeypatch):
    from tests.tiny_models import save_tiny_model

    save_tiny_model(tmp_path / "tiny")
    command = [
        "task=coma",
        *SAMPLE,
        "limit=3",
        "model=hf",
        f"model.name={tmp_path / 'tiny'}",
        "prompt.answer=likelihood",
    ]
    first, again = cli(*command), cli(*command, "gate.at_least=0")
    assert again.record["models"]["model"]["calls"] == 0
    assert "earlier command" not in said(gated(cli, [first, again], "gate.max_drop=0.9", status=None))
    monkeypatch.setattr("harness.models.local.weights.HASHED_BYTES", 100)
    assert [cli(*command, "gate.at_least=0").record["models"]["model"]["calls"] for _ in range(2)] == [3, 3]


def test_a_suite_is_asked_afresh_and_must_keep_its_tasks(cli, tmp_path):
    town, (task, data) = Town(), asking(tmp_path / "q.jsonl")
    model = town.script().arguments()

    def suite(*names, more=(), status=0):
        (path := tmp_path / "suite.yaml").write_text("".join(f"{name}: {task} {data}\n" for name in names))
        return cli("recipe=suite", f"suite={path}", *model, *more, status=status)

    runs = [suite("one", "two"), suite("one", "other", more=["resume=false"])]
    assert "lacks 120 of the baseline's 240" in said(gated(cli, runs, "gate.max_drop=0.05", status=3))
    town.known = set()
    suite("one", "two", more=["gate.at_least=0.8"], status=3)


@pytest.mark.parametrize("limit", ["gate.max_drop=0.05", "gate.at_least=0.8"])
@pytest.mark.parametrize(
    "changed",
    [
        None,
        {"question": "Where now?"},
        {"choices": ["north", "south", "east", "cheese"]},
        {"answer": "B", "prediction": "B"},
    ],
)
def test_questions_that_were_removed_or_changed_do_not_pass(cli, tmp_path, limit, changed):
    rows = [question(0, **changed)] if changed else []
    runs = [recorded(cli, tmp_path, "old", right(200)), recorded(cli, tmp_path, "new", rows + right(200)[1:])]
    done = gated(cli, runs, limit, "gate.unsure=pass", status=3)
    assert "lacks 1 of the baseline's 200 questions" in said(done) and "town 0" in said(done)


def test_added_questions_and_shuffled_options_still_cover_the_baseline(cli, tmp_path):
    turned = [question(n, choices=["west", "north", "south", "east"]) for n in range(300)]
    turned = [row | dict.fromkeys(("answer", "prediction"), "BCDA"[n % 4]) for n, row in enumerate(turned)]
    runs = [recorded(cli, tmp_path, "old", right(200)), recorded(cli, tmp_path, "new", turned)]
    gated(cli, runs, "gate.max_drop=0.05", status=0)


def test_a_task_of_two_questions_counts_as_in_the_baselines_score(cli, tmp_path):
    big, small = asking(tmp_path / "big.jsonl", range(118)), asking(tmp_path / "small.jsonl", [118, 119])
    (path := tmp_path / "suite.yaml").write_text(f"big: {' '.join(big)}\nsmall: {' '.join(small)}\n")
    runs = [cli("recipe=suite", f"suite={path}", *Town(range(n)).script().arguments()) for n in (120, 118)]
    assert "from 1.000 to 0.500" in said(gated(cli, runs, "gate.max_drop=0.05", status=3))


def test_the_baseline_cannot_stand_for_the_new_run(cli, tmp_path):
    baseline = recorded(cli, tmp_path, "old", right(200))
    shutil.copytree(baseline.folder, tmp_path / "copy")
    for runs in (f"[{baseline.folder},{tmp_path / 'copy'}]", f"[{baseline.folder}]"):
        done = cli("recipe=compare", f"runs={runs}", "gate.max_drop=0.05", "gate.at_least=0.5", status=3)
        assert failures(done) == ["incomplete"]


def test_another_judge_does_not_pass_for_the_baselines(cli, tmp_path):
    runs = [recorded(cli, tmp_path, name, right(200), f"judge={name}") for name in ("careful", "newterm_paper")]
    assert "Score both in the same way" in said(gated(cli, runs, "gate.max_drop=0.05", status=3))


@pytest.mark.parametrize("mistake", ["data=missing.jsonl", "no.such=setting", "gate.at_least=80"])
def test_a_failed_command_does_not_leave_the_earlier_run_to_pass(cli, tmp_path, mistake):
    runs = [recorded(cli, tmp_path, name, right(200)) for name in ("old", "new")]
    cli.refused("task=choice", "model=recorded", mistake, "dry_run=true", f"out={runs[1].folder}")
    gated(cli, runs, "gate.max_drop=0.05", status=0)
    cli.refused("task=choice", "model=recorded", mistake, f"out={runs[1].folder}")
    assert "failed, so this run is from an earlier one" in said(gated(cli, runs, "gate.max_drop=0.05", status=3))
    assert runs[1].metrics["n"] == 200
    recorded(cli, tmp_path, "new", right(200))
    gated(cli, runs, "gate.max_drop=0.05", status=0)


def test_a_dry_run_moves_nothing_of_the_users(cli, tmp_path):
    (wiki := tmp_path / "wiki").mkdir()
    (wiki / "a.md").write_text("A **blim** is a cold spot. Report each blim to us. We then note the blim.")
    mined = cli("recipe=mine", f"data={wiki}").folder
    (mined / "glossary.csv").write_text("term,meaning\nblim,corrected\n")
    before = {path: path.read_bytes() for path in mined.rglob("*")}
    cli("recipe=mine", f"data={wiki}", "dry_run=true", f"out={mined}")
    assert {path: path.read_bytes() for path in mined.rglob("*")} == before


@pytest.mark.parametrize("limit", ["gate.max_drop=5", "gate.max_drop=1", "gate.at_least=-5"])
def test_a_limit_in_percent_never_passes(cli, tmp_path, limit):
    rows = [[{"question": f"{n}?", "answer": "x", "prediction": own} for n in range(50)] for own in "xy"]
    runs = [cli("task=qa", "model=recorded", f"data={written(tmp_path / 'qa.jsonl', own)}") for own in rows]
    assert "is a share" in gated(cli, runs, limit, "gate.metric=accuracy", status=2).stderr
    assert "is a share" in said(gated(cli, runs, limit, "gate.metric=f1", status=3))


def test_a_count_is_held_to_its_limits_as_it_is(cli, tmp_path):
    recorded(cli, tmp_path, "a", right(200), "gate.metric=n", "gate.at_least=200")
    garbled = [question(n, prediction="?") for n in range(4)]
    recorded(cli, tmp_path, "b", garbled, "gate.metric=unparsed", "gate.at_most=4")
    assert failures(recorded(cli, tmp_path, "c", garbled, "gate.metric=unparsed", "gate.at_most=3", status=3)) == [
        "worse"
    ]


def test_a_sequential_run_goes_on_until_the_gates_limit_is_decided(cli, tmp_path):
    good, bad = (Town(known).script().arguments() for known in (range(COUNT), ()))
    command = ["recipe=sequential", *asking(tmp_path / "q.jsonl"), *good, f"recipe.b=[{','.join(bad)}]"]
    lenient = ["gate.max_drop=0.3", "gate.unsure=pass"]
    assert failures(cli(*command, *lenient, status=3)) == ["worse"]
    assert "no gate.metric" in cli.refused(*command, *lenient, "gate.metric=acuracy")
    equal = cli(*command[:-1], f"recipe.b=[{','.join(Town().script().arguments())}]", "gate.max_drop=0.3")
    assert equal.metrics["calls_saved"] > 0 and "The gate was decided before" in said(equal)
    worse = cli(*asking(tmp_path / "q.jsonl"), *bad, "resume=false")
    gated(cli, [equal, worse], *lenient, status=3)
    fewer = asking(tmp_path / "fewer.jsonl", range(100))[1]
    assert "lacks 20 items" in said(cli(*command[:-1], f"recipe.b=[{fewer}]", *lenient, status=3))


def test_a_study_is_gated_on_its_remedy_and_compared_line_by_line(cli):
    def study(recipe, *more, status=0):
        return cli(f"recipe={recipe}", "recipe.remedies=[lookup]", "task=csj", *SAMPLE, *more, status=status)

    assert "lookup/accuracy is at least 0.8: Passed" in said(study("lookup", *knows([]), "gate.at_least=0.8"))
    assert "base/accuracy is at least 0.8: Worse" in said(study("glossary", *knows([]), "gate.at_least=0.8", status=3))
    old, same, worse = (study("glossary", *knows(terms)) for terms in (TERMS, TERMS, []))
    gated(cli, [old, same], "gate.max_drop=0.1", status=0)
    gated(cli, [old, worse], "gate.max_drop=0.1", status=3)
    done = gated(cli, [old, worse], "gate.max_drop=0.1", "gate.metric=lookup/accuracy", status=0)
    assert said(done).count(": Passed") == 1
    reply = knowing([], sample_rows())
    deaf = study("glossary", *Script(lambda request: reply(request.messages[-1]["content"])).arguments())
    assert failures(gated(cli, [old, deaf], "gate.max_drop=0.1", "gate.metric=lookup/accuracy", status=3)) == ["worse"]


def test_no_mix_of_changes_lets_a_worse_model_pass(cli, tmp_path):
    """The true drop is at least the limit, so at most one trial in forty may pass, and none of a larger drop."""
    trials, passed = 20, []
    for seed in range(trials):
        rng, town, place = random.Random(seed), Town(), tmp_path / f"trial{seed}"
        place.mkdir()
        command, new = [*asking(place / "q.jsonl"), *town.script().arguments()], f"out={place / 'new'}"
        baseline = cli(*command)
        cli(*command, "resume=false", new)
        drop = rng.choice([0.05, 0.1, 0.6])
        town.known = {n for n in range(COUNT) if rng.random() >= drop}
        changes = {name for name in ("delete", "reword", "add", "replay", "fail", "percent") if rng.random() < 0.25}
        rows = list(map(json.loads, (place / "q.jsonl").read_text().splitlines()))
        for number, row in enumerate(rows):
            if number not in town.known and "reword" in changes and rng.random() < 0.8:
                row["question"] = f"Now, which way is town {number + 4 * COUNT}?"
                town.known.add(number + 4 * COUNT)
        rows = [row for n, row in enumerate(rows) if "delete" not in changes or n in town.known or rng.random() < 0.2]
        town.known |= (added := set(range(COUNT, 3 * COUNT)) if "add" in changes else set())
        written(place / "q.jsonl", rows + [question(n, prediction="") for n in sorted(added)])
        more = ["resume=false"] * ("replay" not in changes) + ["limit=0"] * ("fail" in changes)
        cli(*command, *more, new, status=None)
        limit = ["gate.max_drop=5", "gate.metric=accuracy"] if "percent" in changes else ["gate.max_drop=0.05"]
        if cli("recipe=compare", f"runs=[{baseline.folder},{place / 'new'}]", *limit, status=None).status == 0:
            passed.append((seed, drop, changes))
    assert len(passed) <= 1 and all(drop == 0.05 for _, drop, _ in passed), passed


def test_a_class_with_no_source_file_is_not_replayed_after_an_edit(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook", notebook := ModuleType("notebook"))
    command = [*asking(tmp_path / "q.jsonl", [0]), "model=recorded", "model._target_=notebook.Mine"]
    for letter, accuracy in (("A", 1), ("B", 0)):
        cell = f"class Mine(Model):\n    async def reply(self, request):\n        return {letter!r}"
        exec(f"from harness.parts import Model\n{cell}", vars(notebook))
        assert cli(*command).metrics["accuracy"] == accuracy
