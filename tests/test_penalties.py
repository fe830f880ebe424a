import pytest

from harness.records import Reply
from tests.newterm_files import right_reply, sample_rows, write_rows
from tests.scripted import Script


@pytest.fixture
def scores(cli, tmp_path):
    """The scores of a right, a wrong, an unreadable and an abstaining reply."""

    def run(name, *overrides, tokens=1):
        rows = [row for row in sample_rows(name) if right_reply(row) in ("A", "YES")][:4]
        replies = iter(["A" if name == "COST" else "YES", "B" if name == "COST" else "NO", "Hmm", "I don't know."])
        script = Script(lambda request: Reply(text=next(replies), output_tokens=tokens))
        file = write_rows(tmp_path / f"{name}.jsonl", rows)
        run.outcome = cli(f"task={name.lower()}", f"data={file}", "task.templates=[0]", *overrides, *script.arguments())
        return [row["score"] for row in run.outcome.rows]

    return run


def test_none(scores):
    assert scores("COST") == [1, 0, 0, 0]
    assert scores.outcome.metrics["unparsed"] == 2


def test_guessing(scores):
    assert scores("COST", "penalty=guessing") == pytest.approx([1, -1 / 3, 0, 0])
    assert scores("CSJ", "penalty=guessing") == [1, -1, 0, 0]
    metrics = scores.outcome.metrics
    assert (metrics["score"], metrics["accuracy"]) == (0, 0.25)
    assert -1 <= metrics["score_low"] < 0 < metrics["score_high"] <= 1


def test_confidence_with_abstaining_offered(scores):
    assert scores("COST", "penalty=confidence", "penalty.threshold=0.9", "prompt.abstain=true") == pytest.approx(
        [1, -9, 0, 0]
    )
    assert [row["status"] for row in scores.outcome.rows] == ["ok", "ok", "unparsed", "abstained"]
    assert "I don't know" in scores.outcome.rows[0]["messages"][0]["content"]


def test_length(scores):
    assert scores("COST", "penalty=length", tokens=16) == [1, 0, 0, 0]
    assert scores("COST", "penalty=length", tokens=26) == pytest.approx([0.9, -0.1, -0.1, -0.1])
    assert scores("COST", "penalty=length", "penalty.allowance=1", tokens=None) == pytest.approx([1, 0, 0, -0.05])
