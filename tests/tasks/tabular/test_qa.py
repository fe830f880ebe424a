import json

import pytest

from harness.data.tables import read_records
from harness.records import Reply, Status
from tests.scripted import Script

# QA-eval's figures: hits and F1 over 3,610 and over 301, hits under each judgment file, and unjudged answers.
JUDGMENTS = ("human", "BEM", "gpt-4", "text-davinci-003")
REFERENCE = {
    "NQ_ANCE-plus_FiD": ((1707, 54.84), (145, 55.88), (198, 179, 188, 190), 1),
    "NQ_DPR": ((1477, 47.78), (138, 52.29), (177, 158, 170, 166), 10),
    "NQ_EMDR2": ((1858, 59.46), (160, 62.56), (220, 194, 206, 206), 27),
    "NQ_FiD-KD": ((1789, 57.37), (153, 61.17), (220, 198, 209, 212), 1),
    "NQ_FiD": ((1678, 53.69), (144, 55.35), (195, 175, 186, 185), 1),
    "NQ_R2D2": ((1890, 59.03), (159, 61.41), (215, 192, 199, 206), 1),
    "NQ_Rocketv2_FiD": ((1722, 55.57), (150, 58.66), (211, 188, 202, 199), 2),
    "NQ301_text-davinci-003_zeroshot": (None, (38, 27.54), (215, 191, 207, 232), 0),
}


def lexical(metrics):
    return round(metrics["em"] * metrics["n"]), round(100 * metrics["f1"], 2)


def recorded(folder, *rows):
    (folder / "mine.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "task=qa", f"data={folder / 'mine.jsonl'}", "model=recorded"


@pytest.mark.parametrize("system", REFERENCE)
def test_the_published_figures(cli, published, system):
    whole, part, hits, unjudged = REFERENCE[system]
    arguments = ["task=qa", f"data={published(f'qa-eval/data/model_outputs/{system}.jsonl')}", "model=recorded"]
    if whole:
        metrics = cli(*arguments).metrics
        assert (metrics["n"], lexical(metrics), metrics["accuracy"]) == (3610, whole, metrics["em"])
    for judge, expected in zip(JUDGMENTS, hits, strict=True):
        metrics = cli(*arguments, "judge=labels", f"judge.path={published(f'qa-eval/data/NQ301_{judge}.tsv')}").metrics
        assert (metrics["n"], lexical(metrics), round(metrics["accuracy"] * 301)) == (301, part, expected)
        assert judge != "human" or metrics["unjudged"] == unjudged


def test_a_lexical_run_imports_no_model_library(cli):
    outcome = cli.process("task=qa", "data=sample", "model=recorded", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in outcome.stderr.splitlines()}
    assert "harness.runner" in imported
    assert not imported & {"torch", "transformers", "mlflow", "datasets", "openai", "pandas"}


def test_a_model_answers_the_published_questions(cli, published):
    published("qa-eval/data/model_outputs/NQ_FiD.jsonl")
    script = Script(lambda request: "no idea")
    outcome = cli("task=qa", "limit=4", "prompt=FEW_SHOT", *script.arguments())
    assert (outcome.metrics["n"], len(script.requests), len(script.requests[0].messages)) == (4, 4, 12)
    assert {row["reply"] for row in outcome.rows} == {"no idea"}


def test_predictions_of_every_shape(cli, tmp_path):
    predictions = [[" The Nile. ", "Amazon"], ["Amazon", "Nile"], "", "<think>Amazon?</think>Nile", "<think>Nile", None]
    rows = [{"question": f"q{n}", "answer": ["Nile"], "prediction": value} for n, value in enumerate(predictions)]
    rows += [{"question": "year", "answer": 1969, "prediction": 1969.0}, {"question": "none", "answer": []}]
    outcome = cli(*recorded(tmp_path, *rows), status=1)
    assert [row["correct"] for row in outcome.rows] == [True, False, False, True, False, None, True]
    assert [outcome.metrics[name] for name in ("n", "errors", "unparsed", "skipped_rows")] == [6, 1, 1, 1]


def test_a_repeated_question_keeps_each_prediction(cli, tmp_path):
    rows = cli(*recorded(tmp_path, *({"question": "q", "answer": "x | y", "prediction": p} for p in "yz"))).rows
    assert [row["correct"] for row in rows] == [True, False]
    assert rows[0]["cluster"] == rows[1]["cluster"]


def test_the_f1_threshold_is_inclusive(cli, tmp_path):
    arguments = recorded(tmp_path, {"question": "q", "answer": "red fox", "prediction": "red hen"})
    assert cli(*arguments, "judge=f1").metrics["accuracy"] == 1
    assert cli(*arguments, "judge=f1", "judge.threshold=0.51").metrics["accuracy"] == 0


def test_a_cut_off_reply_earns_no_lexical_credit(cli):
    script = Script(lambda request: Reply(text="Canberra", status=Status.CUT_OFF))
    metrics = cli("task=qa", "data=sample", *script.arguments()).metrics
    assert (metrics["em"], metrics["f1"], metrics["cut_off"]) == (0, 0, 24)


def test_abstaining_costs_nothing(cli):
    script = Script(lambda request: "I don't know.")
    metrics = cli("task=qa", "data=sample", "prompt.abstain=true", "penalty=confidence", *script.arguments()).metrics
    assert (metrics["abstained"], metrics["score"]) == (24, 0)


def test_unjudged_answers_go_out_for_labelling_and_come_back(cli, tmp_path):
    arguments = recorded(tmp_path, {"question": "Sum?", "answer": ["two"], "prediction": '=1+1 "so"\tthere'})
    labels = tmp_path / "labels.tsv"
    labels.write_text("Question\tGold answers\tModel answer\tAcceptable?\nsum\t\tthree\tno\n")
    first = cli(*arguments, "judge=labels", f"judge.path={labels}")
    assert (first.metrics["unjudged"], first.metrics["accuracy"]) == (1, 0)
    exported = first.folder / "unjudged.tsv"
    assert read_records(exported)[0].fields["Model answer"].startswith("'=")
    exported.write_text(exported.read_text().rstrip("\n") + "Yes")
    second = cli(*arguments, "judge=labels", f"judge.path=[{labels},{exported}]").metrics
    assert (second["unjudged"], second["accuracy"]) == (0, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "There is no file"),
        ("Question\tModel answer\tAcceptable?\nq\ta\tmaybe", "line 2: 'Acceptable?' must be Yes, No or blank"),
        ("Question\tModel answer\tAcceptable?\nother\ta\tYes", "None of the 24 questions has a label"),
    ],
)
def test_an_unusable_judgment_file_is_refused(cli, tmp_path, content, cause):
    if content:
        (tmp_path / "labels.tsv").write_text(content)
    path = f"judge.path={tmp_path / 'labels.tsv'}"
    assert cause in cli.refused("task=qa", "data=sample", "model=recorded", "judge=labels", path)


def test_a_column_of_aliases_adds_accepted_answers(cli, tmp_path):
    arguments = recorded(tmp_path, {"question": "Salt?", "answer": "halite", "aliases": ["NaCl"], "prediction": "NaCl"})
    assert cli(*arguments).metrics["accuracy"] == 1
    assert cli(*arguments, "task.columns.answer=answer").metrics["accuracy"] == 0


def test_an_assertion_is_not_taken_for_a_gold(cli, tmp_path):
    row = {"question": "Grass?", "__expected": "green", "prediction": "Green"}
    assert cli(*recorded(tmp_path, row)).metrics["accuracy"] == 1
    assert "promptfoo" in cli.refused(*recorded(tmp_path, row | {"__expected": "icontains:green"}))
