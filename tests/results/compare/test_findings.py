"""What a sweep of models and prompts concludes."""

import re
import zlib

import pytest

from harness.records import Reply, Status
from harness.report import Table
from harness.results import folder
from harness.results.figures import as_latex
from tests.knowing import knowing, sample_rows
from tests.results.recordings import said
from tests.scripted import Script

ROWS = sample_rows()
TERMS = list(dict.fromkeys(row["term"] for row in ROWS))


def model(unaided, told, fails=0):
    """Right on so many of the 60 terms without and with the meaning. `fails` is in tenths of its calls."""
    replies = [knowing(TERMS[:count], [row | {"meaning": "?!"} for row in ROWS]) for count in (unaided, told)]

    def reply(request):
        prompt = " ".join(message["content"] for message in request.messages)
        failed = zlib.crc32(prompt.encode()) % 10 < fails
        return Reply(status=Status.ERROR, error="down") if failed else replies["means:" in prompt](prompt)

    return Script(reply)


def swept(cli, *scripts, status=0):
    """Returns the sweep, and what it said with the models called A, B and C."""
    names = [script.name for script in scripts]
    models = (*scripts[0].arguments()[:2], f"+model.name={','.join(names)}")
    done = cli("-m", "task=coma", "data=sample", "task.templates=[0]", "prompt=BASE,GOLD", *models, status=status)
    return done, re.sub(r"script\d+", lambda name: "ABC"[names.index(name[0])], said(done))


@pytest.mark.parametrize(
    ("scores", "sentences"),
    [
        (
            [(18, 57), (38, 57)],
            "Under BASE, B scores highest, 63.3% accuracy: 33.3 points above A, which is more than noise. "
            "Under GOLD, A and B are level at 95.0% accuracy. The highest",
        ),
        ([(18, 60), (38, 42)], "more than noise. The order flips: B leads under BASE, and A under GOLD."),
        ([(18, 58), (38, 57)], "1.7 points above B, which may be noise. The order flips, though that may be noise"),
        ([(18, 57), (38, 57), (20, 30)], "A and B are level at 95.0% accuracy: 45.0 points above C, which is more"),
    ],
)
def test_models_are_compared_under_each_prompt(cli, scores, sentences):
    assert sentences in swept(cli, *(model(*own) for own in scores))[1]


def test_missing_rows_prevent_a_verdict_and_an_incomplete_run_is_not_the_best(cli):
    scripts = model(18, 45), model(37, 60, fails=3)
    done, text = swept(cli, *scripts, status=1)
    assert "Missing rows prevent a verdict on what the meaning does for B (incomplete)." in text
    assert "no clear difference" not in text and "scores highest" not in text
    sweep = folder.load(done.folder, rows=False)
    assert sweep.best["best/accuracy"] == 0.75
    assert sweep.axes["model"] == ",".join(script.name for script in scripts)


def test_a_long_latex_table_continues_and_long_names_are_wrapped():
    rows = [["organisation/" + "long-name-" * 6 if number == 0 else "", number] for number in range(50)]
    first, second = as_latex(Table("Scores", ["", "n"], rows)).split(r"\end{table}")[:2]
    assert "Scores, continued" in second and "organisation/" in first and "organisation/" in second
    assert re.findall(r"& (\d+) ", first + second) == list(map(str, range(50)))
    assert "long-name-" * 4 not in first and r"\resizebox" in first
