from statistics import fmean

import pytest

from harness.recipes.suite import _members
from harness.records import Reply, Status
from tests.scripted import Script


@pytest.fixture
def suite(tmp_path):
    def write(text):
        (tmp_path / "ours.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
        return ["recipe=suite", f"suite={tmp_path / 'ours.yaml'}"]

    return write


def test_one_table_with_the_unweighted_mean(cli, suite):
    arguments = suite("quiz: task=choice data=sample\nsums:\n  - task=gsm8k\n  - data=sample\n  - limit=6\n")
    model = Script(lambda request: "22" if "####" in request.messages[0]["content"] else "B").arguments()
    outcome = cli(*arguments, *model)
    alone = [
        cli("task=choice", "data=sample", *model).metrics,
        cli("task=gsm8k", "data=sample", "limit=6", *model).metrics,
    ]
    for name, own in zip(("quiz", "sums"), alone, strict=True):
        for metric in ("n", "accuracy", "accuracy_low", "accuracy_high"):
            assert outcome.metrics[f"{name}/{metric}"] == own[metric]
    assert outcome.metrics["accuracy"] == pytest.approx(fmean(own["accuracy"] for own in alone))
    assert outcome.stdout.count("Scores") == 1 and (outcome.folder / "report.html").is_file()
    assert cli(*arguments, *model, "limit=2").metrics["n"] == 4
    assert cli(*arguments, *model, "gate.at_least=0.99", status=3)


def test_the_same_questions_twice_are_no_more_evidence(cli, suite):
    model = Script(lambda request: "B").arguments()
    twice = cli(*suite("one: task=choice\ntwo: task=choice\n"), "data=sample", *model).metrics
    assert twice["accuracy_high"] >= twice["one/accuracy_high"] - 0.01


def test_suites_are_swept_and_compared(cli):
    arguments = [
        "recipe=suite",
        "suite=[mmlu,arc]",
        "data=sample",
        *Script(lambda request: "AB"[len(request.messages) > 2]).arguments(),
    ]
    outcome = cli("-m", *arguments, "prompt=BASE,FEW_SHOT")
    assert [cell.metrics["n"] for cell in outcome.cells] == [16, 16]
    assert outcome.json("comparison.json")
    assert "Nothing was called" in cli(*arguments, "dry_run=true").stdout


def test_a_task_without_a_score_leaves_no_mean(cli):
    script = Script(lambda r: Reply(status=Status.ERROR, error="down") if "####" in r.messages[0]["content"] else "A")
    outcome = cli("recipe=suite", "suite=[arc,gsm8k]", "data=sample", *script.arguments(), status=1)
    assert not (outcome.folder / "samples.jsonl").exists() and "gsm8k" in outcome.stderr


@pytest.mark.parametrize("space", [" ", "\u00a0", "\u202f"])
@pytest.mark.parametrize(
    "text",
    [
        "quiz: task=choice  limit=2 # ours",
        'quiz: "task=choice limit=2"',
        "quiz: [task=choice, limit=2]",
        "quiz:\n  - task=choice \n  - limit=2",
    ],
)
def test_a_no_break_space_is_a_space(tmp_path, text, space):
    (path := tmp_path / "ours.yaml").write_text(text.replace(" ", space), encoding="utf-8")
    assert _members(path) == {"quiz": ["task=choice", "limit=2"]}


@pytest.mark.parametrize("quote", "'\"")
def test_what_is_quoted_stays_as_it_is(tmp_path, quote):
    file = "C:\\our data\\ward\u00a07.csv"
    (path := tmp_path / "ours.yaml").write_text(f"Bo's: task=qa\u00a0data={quote}{file}{quote}", encoding="utf-8")
    assert _members(path) == {"Bo's": ["task=qa", f"data={file}"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: task=choice data=sample\nb: task=qa data=nowhere.csv", "task b: There is no file"),
        ("a: task=choice\na: task=qa", "line 2: two tasks are named a"),
        ("a: data=sample", "needs a setting task=NAME"),
        ("a: task=choice model=gpt2", "belongs to the whole command"),
        ("a:\n  task: choice", "line 1 is nested"),
        ("", "lists no tasks"),
    ],
)
def test_a_mistake_is_found_before_any_call(cli, suite, text, cause):
    script = Script(lambda request: "A")
    assert cause in cli.refused(*suite(text), *script.arguments())
    assert not script.requests
