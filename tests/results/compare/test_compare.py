import csv
import json
from dataclasses import dataclass

import pytest
from scipy import stats

from harness.records import Measure
from harness.tasks.tabular.choice import Choice
from tests.results.recordings import compared, question, recorded, said
from tests.scripted import Script

SAMPLE = ("data=sample", "task.templates=[0]")


def by_meaning(request):
    told = len(request.messages[0]["content"]) % 3
    return "ABC"[told] if "A" in request.messages[-1]["content"] else "YES"


def main_rows(outcome):
    return [row for row in outcome.json("comparison.json") if row["metric"] == "accuracy"]


def test_two_runs_are_paired_by_item(cli, tmp_path):
    a = recorded(cli, tmp_path, "a", [question(n, right=n < 20) for n in range(40)])
    b = recorded(cli, tmp_path, "b", [question(n, right=2 <= n < 34) for n in reversed(range(40))])
    outcome = compared(cli, a, b)
    (row,) = outcome.json("comparison.json")
    assert (row["metric"], row["pairs"], row["difference"], row["a_value"]) == ("accuracy", 40, 0.3, 0.5)
    assert row["p"] == row["p_adjusted"] == pytest.approx(stats.binomtest(14, 16).pvalue)
    assert 0 < row["low"] < 0.3 < row["high"]
    assert (row["a"], row["b"]) == ("a", "b")
    assert "b is 30.0 points above a in accuracy, which is more than noise" in said(outcome)


def test_a_small_gap_is_called_unclear_with_what_could_have_shown(cli, tmp_path):
    a, b = (recorded(cli, tmp_path, f"r{k}", [question(n, right=n < k) for n in range(40)]) for k in (22, 20))
    assert "No clear difference: r22 is 5.0 points above" in said(outcome := compared(cli, a, b))
    assert "could have shown a gap of" in said(outcome)


def test_runs_are_compared_on_the_items_they_share(cli, tmp_path):
    a = recorded(cli, tmp_path, "a", [question(n, right=n < 10) for n in range(30)])
    b = recorded(cli, tmp_path, "b", [question(n) for n in range(10)])
    outcome = compared(cli, a, b)
    (row,) = outcome.json("comparison.json")
    assert (row["pairs"], row["difference"], row["p"]) == (10, 0, 1)
    assert "rests on the 10 shared rows, of 10 and 30" in said(outcome)


def test_equal_ids_on_other_questions_are_not_the_same_items(cli, tmp_path):
    a = recorded(cli, tmp_path, "a", [question(n) for n in range(8)])
    b = recorded(cli, tmp_path, "b", [question(n, question=f"Where is lake {n}?") for n in range(8)])
    outcome = compared(cli, a, b)
    assert outcome.json("comparison.json") == []
    assert "share no items" in said(outcome)


def test_a_subtask_pairs_with_the_whole_and_shuffled_options_with_unshuffled(cli):
    model = Script(by_meaning).arguments()
    whole, coma, cost = (
        cli(*more, *SAMPLE, *model) for more in (["task=newterm"], ["task=coma", "task.shuffle=true"], ["task=cost"])
    )
    outcome = compared(cli, whole, coma, cost)
    assert [(row["b"], row["pairs"]) for row in main_rows(outcome)] == [("coma", 60), ("cost", 60)]
    assert main_rows(outcome)[1]["difference"] == 0
    assert "without a test: coma and cost" in said(outcome)


def test_an_incomplete_run_is_marked_and_its_errors_are_not_paired(cli, tmp_path):
    a = recorded(cli, tmp_path, "a", [question(n) for n in range(12)])
    b = recorded(
        cli, tmp_path, "b", [question(n, **({"prediction": None} if n < 3 else {})) for n in range(12)], status=1
    )
    outcome = compared(cli, a, b)
    (row,) = outcome.json("comparison.json")
    assert (row["pairs"], row["difference"], row["complete"]) == (9, 0, False)
    for text in (said(outcome), *((outcome.folder / f"comparison.{kind}").read_text() for kind in ("md", "tex"))):
        assert "b (incomplete)" in text


def test_a_sweep_ends_as_a_comparison_of_its_folder_does(cli):
    sweep = cli("-m", "prompt=BASE,GOLD", "limit=30,40", *SAMPLE, *Script(by_meaning).arguments())
    again = compared(cli, sweep)
    assert again.json("comparison.json") == sweep.json("comparison.json")
    table = sweep.stdout.partition("Results:")[0]
    assert table == again.stdout.partition("Results:")[0]
    assert max(map(len, table.splitlines())) <= 100
    assert "BASE: limit=40 - limit=30" in table and "limit=30: GOLD - BASE" in table
    assert not any(" score " in line for line in table.splitlines() if "accuracy" in line)
    assert [len(main_rows(compared(cli, sweep, more=[f"recipe.pairs={how}"]))) for how in ("all", "first")] == [6, 3]
    assert len(main_rows(sweep)) == 4


def test_a_penalty_brings_the_score_into_the_table(cli):
    sweep = cli("-m", "task=coma", "penalty=none,guessing", *SAMPLE, *Script(lambda _: "A").arguments())
    accuracy, score = sweep.json("comparison.json")
    assert (accuracy["difference"], score["metric"], score["difference"]) == (0, "score", pytest.approx(-0.25))


def test_a_sweep_shows_its_failed_cells_and_those_of_other_recipes(cli):
    failed = cli("-m", "task=coma", "prompt.shots=0,99", *SAMPLE, *Script(lambda _: "A").arguments(), status=1)
    assert "prompt.shots=99 (failed) did not finish and is left out" in said(failed)
    audits = cli("-m", "recipe=audit", "task=coma,cost", "data=sample")
    assert "2 of 2 runs finished" in said(audits)
    assert "longest/accuracy" in (audits.folder / "report.html").read_text(encoding="utf-8")


@dataclass(kw_only=True)
class Wordy(Choice):
    """An unbounded headline, and a conclude() that withholds it on request."""

    measures = (Measure("length", None), Measure("accuracy"))

    def values(self, item, episode, verdict):
        return {"length": len(episode.reply.text), "accuracy": float(verdict.correct)}

    def conclude(self, run):
        if self.seed:
            run.metrics = {name: value for name, value in run.metrics.items() if "length" not in name}


def test_other_measures_compare_and_a_withheld_one_stays_withheld(cli, tmp_path):
    def run(name, dots, *more):
        rows = [question(n, prediction="A" + "." * (dots * n)) for n in range(10)]
        return recorded(cli, tmp_path, name, rows, f"task._target_={__name__}.Wordy", *more)

    short, long, withheld = run("short", 0), run("long", 1), run("withheld", 1, "seed=1")
    length = compared(cli, short, long).json("comparison.json")[0]
    assert (length["metric"], length["difference"]) == ("length", 4.5)
    assert length["p"] == pytest.approx(stats.ttest_1samp(range(10), 0).pvalue)
    assert "length" not in {row["metric"] for row in compared(cli, short, withheld).json("comparison.json")}


def test_newterm_gets_the_papers_layout_per_edition(cli, published):
    for name in ("COMA", "COST", "CSJ"):
        for year in (2022, 2023):
            published(f"newterm/benchmark_{year}/{name}_clean.jsonl")
    model = Script(by_meaning).arguments()
    sweep = cli("-m", "year=2022,2023", "prompt=BASE,GOLD", "limit=10", "task.templates=[0]", *model)
    with (sweep.folder / "newterm.csv").open(encoding="utf-8") as file:
        (line,) = csv.DictReader(file)
    for cell in sweep.cells:
        year, prompt = (cell.record["axes"][axis] for axis in ("year", "prompt"))
        assert line[f"{year} {'mean' if prompt == 'BASE' else 'Gold'}"] == f"{100 * cell.metrics['accuracy']:.2f}"
        assert prompt == "GOLD" or line[f"{year} COST"] == f"{100 * cell.metrics['cost/accuracy']:.2f}"
    assert [(row["a"], row["b"]) for row in main_rows(sweep)] == [(f"BASE {y}", f"GOLD {y}") for y in (2022, 2023)]
    assert "2022 COMA" in sweep.stdout and "share no items" in said(sweep)
    alone = cli("-m", "task=coma", "prompt=BASE,GOLD", "limit=10", "task.templates=[0]", *model)
    with (alone.folder / "newterm.csv").open(encoding="utf-8") as file:
        (line,) = csv.DictReader(file)
    expected = {cell.record["axes"]["prompt"]: f"{100 * cell.metrics['accuracy']:.2f}" for cell in alone.cells}
    assert (line["2023 COMA"], line["2023 Gold COMA"]) == (expected["BASE"], expected["GOLD"])


def test_names_stay_text_in_every_export(cli, tmp_path):
    a, b = (recorded(cli, tmp_path, name, [question(n) for n in range(6)]) for name in "ab")
    record = b.record
    record["axes"]["model"] = "=SUM(1)|<b>_50%_&\\input{x}\x1b[2J"
    (b.folder / "run.json").write_text(json.dumps(record))
    outcome = compared(cli, b, a)
    for name in ("leaderboard.csv", "comparison.csv"):
        with (outcome.folder / name).open(encoding="utf-8") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        assert any(cell.startswith("'=SUM") for cell in cells) and not any(cell.startswith("=") for cell in cells)
    assert r"=SUM(1)\|\<b\>\_50%\_\&\\input{x}" in (outcome.folder / "comparison.md").read_text()
    assert r"\_50\%\_\&\textbackslash{}input\{x\}" in (outcome.folder / "comparison.tex").read_text()
    assert "<b>_50" not in (outcome.folder / "report.html").read_text(encoding="utf-8")
    assert "\x1b" not in outcome.stdout


def test_mistakes_are_named_and_lose_nothing(cli, tmp_path):
    a = recorded(cli, tmp_path, "a", [question(n) for n in range(4)])
    assert "neither a folder nor an MLflow run id" in cli.refused("recipe=compare", f"runs=[{a.folder},nowhere]")
    assert "not a run's folder" in cli.refused("recipe=compare", f"runs=[{tmp_path}]")
    assert "HARNESS_HOME" in cli.refused("recipe=compare", f"runs=[{'a' * 32}]")
    assert "scored samples" in cli.refused("recipe=compare", "runs=[]")
    assert "another out=" in cli.refused("recipe=compare", f"runs=[{a.folder}]", f"out={a.folder}")
    assert a.metrics["accuracy"] == 1


def test_a_swept_wording_goes_by_its_name(cli):
    model = Script(lambda request: "A").arguments()
    done = cli("-m", "task=coma", "data=sample", "limit=2", "wording=newterm,newterm_direct", *model)
    assert {(row["a"], row["b"]) for row in done.json("comparison.json")} == {
        ("wording=newterm", "wording=newterm_direct")
    }


def test_a_model_stays_one_line_when_a_variant_of_it_ran_under_one_prompt(cli):
    common = ("task=coma", "data=sample", "limit=4", "task.templates=[0]", *Script(by_meaning).arguments())
    plain = cli("-m", "prompt=BASE,GOLD", *common, "+model.temperature=0")
    both = compared(cli, plain, cli(*common, "+model.temperature=0.5"))
    assert len((both.folder / "newterm.csv").read_text(encoding="utf-8").splitlines()) == 3
