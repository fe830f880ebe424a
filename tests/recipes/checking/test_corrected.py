import json
import random
from collections import defaultdict

import numpy as np
import pytest

from benchmarks.corrected_coverage import populations, simulate
from harness.data.tables import read_records
from harness.stats.agreement import corrected_accuracy
from tests.scripted import Script

# People accept 70% of the answers, and exact match sees only 50%.
ANSWERS = random.Random(0).sample(["fox"] * 200 + ["vix"] * 80 + ["hen"] * 120, 400)


@pytest.fixture
def runs(cli, tmp_path):
    rows = ({"question": f"q{n}", "answer": "fox", "prediction": answer} for n, answer in enumerate(ANSWERS))
    (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return f"runs=[{cli('task=qa', f'data={tmp_path}/mine.jsonl', 'model=recorded').folder}]"


def labelled(folder, numbers, answers=ANSWERS):
    lines = (f"q{n},{answers[n]},{'No' if answers[n] == 'hen' else 'Yes'}" for n in numbers)
    (folder / "labels.csv").write_text("\n".join(["Question,Model answer,Acceptable?", *lines]))
    return f"labels={folder / 'labels.csv'}"


def test_draw_label_and_correct(cli, runs, tmp_path):
    drawn = read_records(cli("recipe=corrected", runs).folder / "to_label.tsv")
    outcome = cli("recipe=corrected", runs, labelled(tmp_path, [int(fields["Question"][1:]) for _, fields in drawn]))
    metrics = outcome.metrics
    assert (metrics["labelled"], metrics["judge_only/accuracy"]) == (100, 0.5)
    assert 0.5 < metrics["accuracy_low"] < 0.7 < metrics["accuracy_high"]
    alone = metrics["labels_only/accuracy_high"] - metrics["labels_only/accuracy_low"]
    assert metrics["accuracy_high"] - metrics["accuracy_low"] < alone
    assert "Warning" not in outcome.stdout


@pytest.mark.parametrize(
    ("numbers", "sign"),
    [
        ([n for n, answer in enumerate(ANSWERS) if answer != "fox"][::3], "the judge passes 0% of them"),
        (range(60), "one stretch"),
    ],
)
def test_a_part_that_is_not_random_is_refused(cli, runs, tmp_path, numbers, sign):
    arguments = ["recipe=corrected", runs, labelled(tmp_path, numbers)]
    assert sign in cli.refused(*arguments)
    assert "may not be random" in cli(*arguments, "recipe.assume_random=true").stdout


def test_labels_of_another_system_are_refused(cli, runs, tmp_path):
    other = [answer if n % 3 else "owl" for n, answer in enumerate(ANSWERS)]
    assert "only other answers" in cli.refused("recipe=corrected", runs, labelled(tmp_path, range(0, 400, 4), other))


def test_an_answer_that_is_given_in_every_template_is_no_likelier_to_be_labelled(cli, tmp_path):
    def reply(request):
        item = request.item_id.rpartition("-")[0]
        return "A" if int(item[-1], 16) % 2 else f"Unsure about {request.item_id}"

    judged = cli("task=coma", "data=sample", *Script(reply).arguments())
    drawn = read_records(cli("recipe=corrected", f"runs=[{judged.folder}]", "recipe.sample=50").folder / "to_label.tsv")
    answers = defaultdict(list)
    for _, fields in drawn:
        answers[fields["Question"]].append(fields["Model answer"])
    assert 50 <= len(drawn) <= 52
    assert all(own == ["A"] or len(own) == 3 for own in answers.values())


def test_too_few_labels_are_refused(cli, runs, tmp_path):
    assert "at least 20" in cli.refused("recipe=corrected", runs, labelled(tmp_path, range(0, 400, 40)))


def test_with_every_answer_labelled_the_judge_plays_no_part(cli, runs, tmp_path):
    metrics = cli("recipe=corrected", runs, labelled(tmp_path, range(400))).metrics
    assert (metrics["accuracy"], metrics["weight"]) == (0.7, 0)


@pytest.mark.parametrize(("judge", "most_width"), [("gpt-4", 0.85), ("exact", 0.9), ("coin", 1.01)])
def test_the_interval_covers_and_a_poor_judge_does_no_harm(published, judge, most_width):
    for name in ("NQ301_human.tsv", "NQ301_gpt-4.tsv", "NQ301_BEM.tsv", "model_outputs/NQ_DPR.jsonl"):
        published(f"qa-eval/data/{name}")
    (system,) = populations(["NQ_DPR.jsonl"])[judge]
    coverage, width, _, width_alone = simulate(*system, 100, 1000, np.random.default_rng(0))
    assert coverage >= 0.935  # 95%, less two standard errors of the simulation
    assert width < most_width * width_alone


def test_copies_of_a_row_add_no_certainty():
    rng = np.random.default_rng(0)
    verdicts = rng.random(300) < 0.6
    labels = np.r_[verdicts[:60] ^ (rng.random(60) < 0.2), np.full(240, np.nan)]
    once = corrected_accuracy(labels, verdicts)
    thrice = corrected_accuracy(np.repeat(labels, 3), np.repeat(verdicts, 3), np.repeat(range(300), 3))
    assert thrice.worth == pytest.approx(once.worth, rel=0.1)


def test_unanimous_labels_are_not_certainty():
    found = corrected_accuracy([1] * 20 + [np.nan] * 500, [1] * 520).estimate
    assert (found.value, round(found.low, 2)) == (1, 0.83)
