import re

import pytest

from harness.records import Reply, Status
from tests.results.recordings import question, written
from tests.scripted import Script


def north(request):
    return re.search(r"([A-D])\W+north", request.messages[-1]["content"])[1]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [(north, (0.25, 1, 0.25)), (lambda _: "B", (0.25, 0, 0)), (lambda _: "Hmm.", (0, 0, 0))],
    ids=["by content", "by position", "unreadable"],
)
def test_consistency_tells_content_from_position(cli, tmp_path, answer, expected):
    data = written(tmp_path / "ways.jsonl", [question(n) for n in range(12)])
    outcome = cli(
        "task=choice", f"data={data}", "task.rotations=true", "task.shuffle=true", *Script(answer).arguments()
    )
    metrics = outcome.metrics
    assert (metrics["accuracy"], metrics["consistency"], metrics["right_in_all_rotations"]) == expected
    assert metrics["n"] == 48 and metrics["consistency_high"] - metrics["consistency_low"] > 0.25
    assert sorted(row["gold"] for row in outcome.rows[:4]) == list("ABCD")
    assert " consistency " in outcome.stdout


def test_an_item_with_a_failed_rotation_is_left_out_of_consistency(cli, tmp_path):
    def answer(request):
        return Reply(status=Status.ERROR, error="down") if request.item_id == "q1@2" else north(request)

    data = written(tmp_path / "ways.jsonl", [question(n) for n in range(3)])
    outcome = cli("task=choice", f"data={data}", "task.rotations=true", *Script(answer).arguments(), status=1)
    assert (outcome.metrics["consistency"], outcome.metrics["right_in_all_rotations"]) == (1, 0.5)


def test_true_false_items_are_not_rotated_and_runs_show_their_consistency_together(cli):
    arguments = ("data=sample", "limit=5", "task.templates=[0]", "task.rotations=true", "prompt=BASE,GOLD")
    sweep = cli("-m", *arguments, *Script(lambda _: "A").arguments())
    metrics = sweep.cells[0].metrics
    assert (metrics["coma/n"], metrics["csj/n"], metrics["coma/consistency"]) == (20, 5, 0)
    assert "csj/consistency" not in metrics and "consistency" in sweep.stdout
