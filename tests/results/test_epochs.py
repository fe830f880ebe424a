import json
from itertools import combinations, product
from math import prod
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.records import Reply, Status
from harness.results.repeats import pass_at
from tests.scripted import Script

DRAWS = {"a": ["4", "4.0", "5", "6"], "b": ["5", "5", "4", "?"], "c": ["5", "4", "?", "?"], "d": ["1", "2", "3", "3"]}
WARM = "+model.temperature=0.7"


@pytest.fixture
def sums(tmp_path):
    (tmp_path / "q.jsonl").write_text("\n".join(json.dumps({"question": name, "answer": 4}) for name in DRAWS))
    return ["task=qa", "judge=number", f"data={tmp_path / 'q.jsonl'}"]


def drawn(request):
    return DRAWS[request.messages[-1]["content"].split()[1]][request.draw]


def test_the_mean_the_majority_and_pass_at_k(cli, sums):
    script = Script(drawn)
    cli(*sums, *script.arguments(), WARM)
    outcome = cli(*sums, *script.arguments(), WARM, "epochs=4")
    assert len(script.requests) == 16  # the first draws were stored
    expected = {
        "n": 16,
        "questions": 4,
        "accuracy": 4 / 16,
        "majority": 1.5 / 4,
        "pass_at_2": 11 / 24,
        "pass_at_4": 3 / 4,
    }
    assert {name: outcome.metrics[name] for name in expected} == pytest.approx(expected)
    assert "pass at 4" in outcome.stdout
    merged = [
        cell
        for cell in cli(*sums, *script.arguments(), WARM, "epochs=4", "shards=2").cells
        if cell.record["recipe"] != "shard"
    ]
    assert {name: merged[0].metrics[name] for name in expected} == pytest.approx(expected)


def test_numbers_with_the_same_digits_do_not_vote_together(cli, tmp_path):
    (tmp_path / "q.jsonl").write_text(json.dumps({"question": "a", "answer": 7}))
    script = Script(lambda request: ["1.25", "12.5", "7", "7"][request.draw])
    outcome = cli("task=qa", "judge=number", f"data={tmp_path / 'q.jsonl'}", *script.arguments(), WARM, "epochs=4")
    assert outcome.metrics["majority"] == 1


def test_repeating_the_same_answers_does_not_narrow_the_interval(cli):
    arguments = ["task=choice", "data=sample", *Script(lambda request: "A").arguments(), WARM]
    once, often = cli(*arguments).metrics, cli(*arguments, "epochs=20").metrics
    assert (
        often["accuracy_low"] <= once["accuracy_low"] + 0.01 and often["accuracy_high"] >= once["accuracy_high"] - 0.01
    )
    assert cli(*arguments, "epochs=2", "task.rotations=true").metrics["questions"] == 12


def test_a_failed_draw_is_no_wrong_one(cli, sums):
    script = Script(lambda request: Reply(status=Status.ERROR, error="down") if request.draw == 3 else drawn(request))
    metrics = cli(*sums, *script.arguments(), WARM, "epochs=4", status=1).metrics
    assert metrics["pass_at_2"] == pytest.approx((1 + 2 / 3 + 2 / 3) / 4)
    assert not {"pass_at_4", "majority"} & metrics.keys()


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        (["task=choice", "epochs=3"], "model.temperature"),
        (["task=choice", "epochs=3", WARM, "prompt.answer=letter"], "prompt.answer=generate"),
        (["task=quacer", "task.auto_pivots=1", "epochs=3", WARM], "takes no epochs"),
        (["task=choice", "epochs=0"], "epochs must be at least 1"),
    ],
)
def test_epochs_that_would_say_nothing_are_refused(cli, arguments, fix):
    assert fix in cli.refused("data=sample", *Script(drawn).arguments(), *arguments)


@given(rate=st.floats(0, 1), draws=st.integers(1, 6), data=st.data())
def test_pass_at_k_is_unbiased(rate, draws, data):
    k = data.draw(st.integers(1, draws))
    outcomes = list(product([True, False], repeat=draws))
    expected = sum(pass_at(k, own) * prod(rate if right else 1 - rate for right in own) for own in outcomes)
    assert expected == pytest.approx(1 - (1 - rate) ** k, abs=1e-9)
    own = data.draw(st.sampled_from(outcomes))
    assert pass_at(k, own) == pytest.approx(fmean(map(any, combinations(own, k))))
