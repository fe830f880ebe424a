import re
from xml.etree import ElementTree

import pytest

from harness import api
from tests.knowing import knowing, sample_rows
from tests.results.recordings import question, recorded, said, written
from tests.scripted import Script

ROWS = sample_rows()
TERMS = list(dict.fromkeys(row["term"] for row in ROWS))
SAMPLE = ("data=sample", "task.templates=[0]")


def knows(terms):
    reply = knowing(terms, ROWS)
    return Script(lambda request: reply(" ".join(message["content"] for message in request.messages))).arguments()


def right(count, total=200):
    return [question(n, right=n < count) for n in range(total)]


def gated(cli, runs, *more, status):
    return cli("recipe=compare", f"runs=[{','.join(str(run.folder) for run in runs)}]", *more, status=status)


def failures(done):
    suite = ElementTree.parse(done.folder / "gate.xml").find("testsuite")
    found = [failure.get("type") for failure in suite.findall("testcase/failure")]
    assert (int(suite.get("failures")), int(suite.get("tests"))) == (len(found), len(suite.findall("testcase")))
    return found


def summary(done):
    return (done.folder / "gate.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("count", "expected"), [(190, []), (164, ["cannot tell"]), (120, ["worse"])])
def test_at_least_goes_by_the_interval(cli, tmp_path, count, expected):
    done = recorded(cli, tmp_path, "a", right(count), "gate.at_least=0.8", status=3 if expected else 0)
    assert failures(done) == expected
    assert (done.record["state"], done.metrics["gate/passed"]) == ("complete", not expected)
    assert ("town 199" in summary(done) or count < 175) == bool(expected)


def test_cannot_tell_can_be_let_through_and_an_incomplete_run_cannot(cli, tmp_path):
    lenient = ("gate.at_least=0.8", "gate.unsure=pass")
    assert "The gate passed: cannot tell" in said(recorded(cli, tmp_path, "unsure", right(164), *lenient))
    broken = recorded(cli, tmp_path, "broken", [*right(200), question(200, prediction=None)], *lenient, status=3)
    assert failures(broken) == ["incomplete"]
    whole = recorded(cli, tmp_path, "whole", right(200))
    for runs in ([whole, broken], [broken, whole]):
        assert failures(gated(cli, runs, "gate.max_drop=0.5", "gate.unsure=pass", status=3)) == ["incomplete"]


@pytest.mark.parametrize(("count", "expected"), [(190, []), (180, []), (172, ["cannot tell"]), (140, ["worse"])])
def test_max_drop_holds_a_run_to_the_first(cli, tmp_path, count, expected):
    runs = [recorded(cli, tmp_path, name, right(own)) for name, own in (("old", 180), ("new", count))]
    done = gated(cli, runs, "gate.max_drop=0.05", status=3 if expected else 0)
    assert failures(done) == expected
    assert ("questions would pass" in said(done)) == (count == 172)
    assert (f"Questions that got worse: {180 - count}" in summary(done)) == (count < 180)


def test_the_terms_that_got_worse_are_named_also_between_seeds(cli):
    runs = [cli(*SAMPLE, *knows(terms), f"seed={seed}") for seed, terms in enumerate([TERMS, TERMS[15:]])]
    done = gated(cli, runs, "gate.max_drop=0.05", status=3)
    table = summary(done).partition("Terms that got worse: 15")[2].partition("###")[0]
    assert {term for term in TERMS if f"| {term} |" in table} == set(TERMS[:15])


def test_sweeps_are_gated_cell_by_cell(cli):
    old, new = (cli("-m", "prompt=BASE,GOLD", *SAMPLE, *knows(terms)) for terms in (TERMS, TERMS[30:]))
    done = gated(cli, [old, new], "gate.max_drop=0.1", status=3)
    assert failures(done) == ["worse"]
    assert "GOLD: accuracy is at most 0.1 below the baseline: Passed" in said(done)
    sweep = cli("-m", "prompt=GOLD,BASE", *SAMPLE, *knows([]), "gate.at_least=0.5", "gate.max_drop=0.1", status=3)
    assert failures(sweep) == ["worse", "worse"]
    assert not failures(cli("shards=2", *SAMPLE, *knows(TERMS), "gate.at_least=0.9"))


def test_a_recipe_is_gated_on_any_of_its_metrics(cli):
    command = ["recipe=rag", "rag=bm25", "rag.show=term", *SAMPLE, "task.terms=15", *knows([]), "gate.at_least=0.5"]
    assert failures(cli(*command, "gate.metric=base/accuracy", status=3)) == ["worse"]
    assert not failures(cli(*command))
    unknown = cli(*command, "gate.metric=nonsense", "gate.unsure=pass", status=3)
    assert "rag/gain" in said(unknown)


def test_runs_that_share_nothing_do_not_pass(cli, tmp_path):
    other = [question(n, question=f"Where is lake {n}?") for n in range(200)]
    runs = [recorded(cli, tmp_path, "a", right(200)), recorded(cli, tmp_path, "b", other)]
    assert "lacks 200 of the baseline" in said(gated(cli, runs, "gate.max_drop=0.5", "gate.unsure=pass", status=3))


def test_users_text_stays_text(cli, tmp_path):
    rows = [question(n, right=False, question=f"<b>|{n}\x1b\x00]]>&[x](y)") for n in range(20)]
    done = recorded(cli, tmp_path, "odd", rows, "gate.at_least=0.8", status=3)
    assert "<b>|0" in ElementTree.parse(done.folder / "gate.xml").find(".//failure").text
    assert r"\<b\>\|0" in summary(done) and "\x1b" not in summary(done)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gate.at_least=80"], "write 0.8 for 80%"),
        (["gate.at_least=high"], "must be a number"),
        (["gate.max_drop=0.05"], "needs a baseline"),
        (["gate.metric=accuracy"], "needs gate.at_least"),
        (["gate=0.8"], "gate"),
        (["-m", "gate.at_least=0.5,0.6"], "one value"),
        (["-m", "seed=0,1", "gate.max_drop=-1"], "negative"),
    ],
)
def test_mistakes_are_refused_before_any_call(cli, arguments, message):
    model = Script(lambda request: "A")
    assert message in cli.refused(*SAMPLE, *model.arguments(), *arguments)
    assert not model.requests


def test_python_gets_an_exception_with_the_result(tmp_path):
    data = written(tmp_path / "a.jsonl", right(100))
    with pytest.raises(api.GateFailed) as failed:
        api.run("task=choice", "model=recorded", f"data={data}", "gate.at_least=0.8", "tracking=false")
    assert failed.value.result.metrics["accuracy"] == 0.5


def test_missing_verdicts_in_a_complete_run_count_against_the_floor(cli, tmp_path):
    data = written(
        tmp_path / "qa.jsonl", [{"question": f"{n}?", "answer": ["x"], "prediction": f"y{n}"} for n in range(200)]
    )
    grader = Script(lambda request: "Hmm" if re.search(r"y19[1-9]", str(request.messages)) else "Yes")
    done = cli(
        "task=qa",
        "model=recorded",
        f"data={data}",
        "judge=llm",
        *grader.arguments("grader"),
        "gate.at_least=0.95",
        status=3,
    )
    assert done.record["state"] == "complete" and done.metrics["accuracy_low"] > 0.95
    assert failures(done) == ["cannot tell"]


@pytest.mark.parametrize(("metric", "verdict"), [("majority", "No"), ("pass_at_2", "Yes"), ("majority", "Yes")])
def test_a_missing_verdict_counts_as_one_item_of_a_measure_over_epochs(cli, tmp_path, metric, verdict):
    data = written(tmp_path / "qa.jsonl", [{"question": f"town{n}?", "answer": ["x"]} for n in range(40)])
    model = Script(lambda request: f"guess{request.draw}")
    grader = Script(lambda request: "Hmm" if re.search(r"town7\?.*guess1", str(request.messages)) else verdict)
    done = cli(
        *("task=qa", f"data={data}", "judge=llm", *grader.arguments("grader")),
        *(*model.arguments(), "+model.temperature=0.7", "epochs=2"),
        *(f"gate.metric={metric}", "gate.at_least=0.8", "gate.unsure=pass"),
        status=0 if verdict == "Yes" else 3,
    )
    assert (done.record["state"], done.metrics["judge_failures"]) == ("complete", 1)
    # The exact limits for 1, 40 and 39 right out of 40. One right draw settles pass_at_2.
    ends = {"majority No": "0.000 to 0.132", "pass_at_2 Yes": "0.912 to 1.000", "majority Yes": "0.868 to 1.000"}
    assert f"interval {ends[f'{metric} {verdict}']}" in summary(done)
