import csv
import random

import pytest

from harness.audit.checks import checked
from harness.audit.rules import question_of
from harness.records import Form, Item
from tests.results.recordings import question, said, written

RULES = ("term", "longest", "shortest", "position", "overlap", "odd_one")
# Per edition: COMA and COST by RULES, then always true on CSJ. Computed independently of this code.
EXPECTED = {
    ("2022", True): ([27.8, 53.0, 12.0, 31.7, 30.1, 41.8], [67.0, 24.9, 23.4, 30.0, 24.5, 24.6], 55.0),
    ("2022", False): ([27.4, 54.7, 12.5, 30.6, 29.6, 41.2], [75.7, 24.4, 23.1, 31.7, 23.8, 24.6], 58.7),
    ("2023", True): (
        [28.0, 39.2, 16.3, 27.7, 28.8, 54.8],
        [58.3, 28.9, 16.0, 30.7, 25.8, 23.3],
        81.5,
    ),  # of 298 whole rows
    ("2023", False): ([28.3, 37.1, 18.0, 26.8, 28.3, 55.9], [62.3, 28.5, 15.8, 29.2, 25.6, 23.3], 85.7),
    ("multilingual", True): ([24.7, 1.3, 82.8, 29.0, 22.6, 61.3], [59.0, 13.8, 33.8, 30.7, 26.9, 25.0], 55.3),
}


@pytest.mark.parametrize(("year", "unfiltered"), EXPECTED)
def test_the_published_editions(cli, published, year, unfiltered):
    edition = "multilingual_2024" if year == "multilingual" else f"benchmark_{year}"
    for name in ("COMA", "COST", "CSJ"):
        published(f"newterm/{edition}/{name}{'' if unfiltered else '_clean'}.jsonl")
    metrics = cli("recipe=audit", f"year={year}", f"task.unfiltered={unfiltered}").metrics
    coma, cost, always_true = EXPECTED[year, unfiltered]
    for part, expected in (("coma", coma), ("cost", cost)):
        assert [100 * metrics[f"{part}/{rule}/accuracy"] for rule in RULES] == pytest.approx(expected, abs=0.051)
    assert 100 * metrics["always_true/accuracy"] == pytest.approx(always_true, abs=0.051)
    assert (metrics["cost/term/flagged"], metrics["coma/odd_one/flagged"], metrics["position/flagged"]) == (1, 1, 0)
    assert (metrics["duplicates"], metrics["passed"]) == (0, 0)


def test_markup_that_gives_answers_away(cli, published):
    published("newterm/benchmark_2023/CSJ_clean.jsonl"), published("newterm/benchmark_2022/COST_clean.jsonl")
    csj = cli("recipe=audit", "task=csj", "year=2023").metrics
    assert (round(csj["markup/accuracy"], 3), csj["markup/flagged"]) == (0.928, 1)
    assert "38 of the 40 marked questions" in said(cli("recipe=audit", "task=cost", "year=2022"))


@pytest.mark.parametrize("task", ["newterm", "choice"])
def test_the_bundled_samples_pass(cli, task):
    outcome = cli("recipe=audit", f"task={task}", "data=sample", "recipe.strict=true")
    assert (outcome.metrics["passed"], outcome.metrics["flagged"]) == (1, 0)
    assert "Passes" in (outcome.folder / "report.html").read_text(encoding="utf-8")


def test_a_users_file_with_a_shortcut_and_flawed_rows(cli, tmp_path):
    rows = [question(n) for n in range(40)]
    for n, row in enumerate(rows):
        row["choices"] = [f"{way}{n}" + " of the river" * (i == n % 4) for i, way in enumerate(row["choices"])]
    rows += [
        rows[0] | {"id": "copy", "question": rows[0]["question"].upper()},
        rows[1] | {"id": "conflict", "answer": "A"},
        question(50, question="=cmd()", choices=["same", "same", "other"], answer="C"),
        question(51, choices=["alone"]),
    ]
    outcome = cli(
        "recipe=audit", "task=choice", f"data={written(tmp_path / 'mine.jsonl', rows)}", "recipe.strict=true", status=3
    )
    metrics = outcome.metrics
    assert (metrics["longest/flagged"], metrics["shortest/flagged"], metrics["position/flagged"]) == (1, 0, 0)
    assert [metrics[name] for name in ("duplicates", "conflicts", "repeated_options", "malformed")] == [1, 1, 1, 1]
    assert "line 44" in said(outcome) and "term/accuracy" not in metrics
    with (outcome.folder / "flaws.csv").open(encoding="utf-8") as file:
        flaws = {row["kind"]: row for row in csv.DictReader(file)}
    assert (flaws["duplicates"]["detail"], flaws["repeated_options"]["question"]) == ("q0", "'=cmd()")


def test_a_majority_answer_is_found_wherever_it_stands(cli, tmp_path):
    rows = [question(n, choices=["yes", "no"][:: n % 2 or -1], answer="yes" if n % 5 else "no") for n in range(80)]
    metrics = cli("recipe=audit", "task=choice", f"data={written(tmp_path / 'mine.jsonl', rows)}").metrics
    assert (metrics["majority/accuracy"], metrics["majority/flagged"], metrics["position/flagged"]) == (0.8, 1, 0)


def test_open_answers_are_refused(cli):
    assert "multiple-choice or true/false" in cli.refused("recipe=audit", "task=qa", "data=sample")


def test_fair_data_is_seldom_flagged():
    rng, words = random.Random(0), ["sun", "**rain**", "a fog", "sleet", "high wind", "hail storm", "dew"]

    def fair(number):
        options, labels = tuple(rng.sample(words, 4)), tuple("ABCD")
        asked = {"question": rng.choice(words), "options": options, "labels": labels, "gold": rng.choice(labels)}
        item = Item(id=str(number), form=Form.CHOICE, kind="choice", **asked)
        return item, question_of(item, options[rng.randrange(4)])

    audits = [checked({"": [fair(number) for number in range(80)]}) for _ in range(150)]
    assert sum(any(check.flagged for check in checks) for checks in audits) <= 0.05 * 150
