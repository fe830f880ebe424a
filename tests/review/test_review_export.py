"""From answers to clean files, and from those to an evaluation."""

import json
import shutil

import pytest

from harness.review import export as exporting
from harness.review.benchmark import load_benchmark
from harness.runs.config import compose
from harness.tasks.newterm.files import SAMPLE
from tests.scripted import Script

EVALUATE = ["task=newterm", "task.templates=[0]", *Script(lambda request: "A").arguments()]


def but(gold, exceptions):
    return lambda question, options: exceptions.get(question, gold(question, options))


@pytest.fixture
def reviewed(folder, application):
    """COMA's rows: all agree; one of three says None; two of three do not agree; nobody answered."""
    site, rows = application(folder), folder.rows("COMA.jsonl")
    _, second, third, fourth = (row["question"] for row in rows)
    wrong = rows[2]["choices"][rows[2]["gold"] - 1]
    site.join("Ada").answer_all(but(site.gold, {fourth: None}))
    site.join("Bo").answer_all(but(site.gold, {third: "Other", fourth: None}))
    site.join("=Cy").answer_all(but(site.gold, {second: "None", third: wrong, fourth: None}))
    return site


@pytest.mark.parametrize(
    ("settings", "kept"),
    [([], [0]), (["recipe.rule=majority"], [0, 1]), (["recipe.unreviewed=true"], [0, 3])],
)
def test_each_rule_keeps_its_rows_and_the_evaluation_reads_them(cli, folder, reviewed, settings, kept):
    run = cli("recipe=review_export", f"data={folder}", *settings)
    assert folder.rows("COMA_clean.jsonl") == [folder.rows("COMA.jsonl")[line] for line in kept]
    assert folder.rows("CSJ_clean.jsonl") == folder.rows("CSJ.jsonl")
    assert (run.metrics["kept"], run.metrics["unreviewed"]) == (8 + len(kept), 1)
    assert cli(*EVALUATE, f"data={folder}").metrics["n"] == 8 + len(kept)


def test_the_report_gives_progress_agreement_and_disputes_and_a_dry_run_writes_nothing(cli, folder, reviewed):
    before = folder.contents()
    run = cli("recipe=review_export", f"data={folder}", "dry_run=true")
    assert folder.contents() == before
    expected = {"reviewers": 3, "reviewed": 11, "disputed": 2, "answers": 33, "coma/answers_gold": 6}
    expected |= {"answers_wrong": 1, "answers_none": 1, "answers_other": 1, "gold_share": 30 / 33}
    # COMA's golds are A, D and x, so its answers are AAA, D D None and x Other y.
    third = folder.rows("COMA.jsonl")[2]["gold"]
    totals = [[0, 0, 0, 3, 3, third, (third - 1) % 4].count(option) for option in range(4)] + [1, 1]
    chance = sum(total**2 for total in totals) / 81
    expected |= {"coma/fleiss_kappa": ((1 + 1 / 3 + 0) / 3 - chance) / (1 - chance), "cost/krippendorff_alpha": 1}
    assert {name: run.metrics[name] for name in expected} == pytest.approx(expected)
    report = (run.folder / "report.html").read_text(encoding="utf-8")
    assert "Krippendorff" in run.stdout and "=Cy: None" in report
    assert ",'=Cy,none," in (run.folder / "answers.csv").read_text(encoding="utf-8")


def test_a_tie_is_no_majority_and_the_owner_can_leave_a_reviewer_out(cli, folder, reviewed):
    reviewed.send("PUT", "/api/owner/reviewers/2", reviewed.owner, {"counted": False})
    run = cli("recipe=review_export", f"data={folder}", "recipe.rule=majority")
    assert folder.rows("COMA_clean.jsonl") == folder.rows("COMA.jsonl")[:1]
    assert "left out the answers of: Bo" in run.stdout


def test_answers_follow_their_items_content(cli, folder, reviewed):
    cli("recipe=review_export", f"data={folder}")
    rows = folder.rows("COST.jsonl")[::-1]
    rows[0] |= {"choices": rows[0]["choices"][::-1], "gold": 3 - rows[0]["gold"]}
    rows[1]["question"] += " Indeed."
    rows[2]["gold"] = (rows[2]["gold"] + 1) % 4
    folder.write("COST.jsonl", rows)
    assert "COST.jsonl has changed" in cli.refused(*EVALUATE, f"data={folder}")
    run = cli("recipe=review_export", f"data={folder}")
    assert folder.rows("COST_clean.jsonl") == [rows[0], rows[3]]
    assert [run.metrics[name] for name in ("outdated_answers", "cost/unreviewed", "cost/disputed")] == [3, 1, 1]


def test_a_task_that_nobody_reviewed_gets_no_clean_file_and_none_is_left_empty(cli, folder, application):
    assert "no answer" in cli.refused("recipe=review_export", f"data={folder}", "recipe.unreviewed=true")
    site = application(folder)
    ada = site.join("Ada")
    assert not exporting.has_answers(site.benchmark)
    ada.answer_all(lambda question, options: None if "True" in options else site.gold(question, options))
    assert exporting.has_answers(site.benchmark)
    assert "Nobody reviewed CSJ" in cli("recipe=review_export", f"data={folder}").stdout
    assert sorted(path.name for path in folder.path.glob("*_clean*")) == ["COMA_clean.jsonl", "COST_clean.jsonl"]
    assert cli("task=coma", f"data={folder}", *Script(lambda request: "A").arguments()).metrics["questions"] == 4
    ada.answer_all(lambda question, options: str(site.gold(question, options) != "True") if "True" in options else None)
    assert "stale" in cli("recipe=review_export", f"data={folder}", "dry_run=true").stdout
    before = folder.contents()
    assert "No CSJ item would be left" in cli.refused("recipe=review_export", f"data={folder}")
    assert folder.contents() == before


def test_a_clean_file_of_someone_elses_is_never_overwritten(cli, folder, reviewed):
    folder.write("coma_clean.jsonl", theirs := folder.rows("COMA.jsonl")[2:])
    before = folder.contents()
    assert "coma_clean.jsonl" in cli.refused("recipe=review_export", f"data={folder}")
    assert folder.contents() == before
    cli("recipe=review_export", f"data={folder}", "recipe.replace=true")
    assert [folder.rows(path) for path in folder.path.glob("earlier/*/*")] == [theirs]
    for path in folder.path.glob("*.jsonl"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    cli(*EVALUATE, f"data={folder}")
    cli("recipe=review_export", f"data={folder}")
    folder.change("CSJ_clean.jsonl", 0, question="Mended by hand.")
    assert "CSJ_clean.jsonl" in cli.refused("recipe=review_export", f"data={folder}")


def test_a_mix_of_files_is_not_evaluated(cli, folder, reviewed, monkeypatch):
    def dying(path, content):
        if path.name == "COST_clean.jsonl":
            raise KeyboardInterrupt
        path.write_bytes(content)

    with monkeypatch.context() as patch:
        patch.setattr(exporting, "write_whole", dying)
        cli("recipe=review_export", f"data={folder}", status=130)
    assert "cut short" in cli.refused(*EVALUATE, f"data={folder}")
    cli("recipe=review_export", f"data={folder}", "recipe.rule=majority")
    (folder.path / "COST_clean.jsonl").unlink()
    assert "COST.jsonl has lost its clean file" in cli.refused(*EVALUATE, f"data={folder}")
    (folder.path / "review_export.json").write_text(json.dumps({"format_version": 2}))
    assert "later harness" in cli.refused(*EVALUATE, f"data={folder}")


@pytest.mark.parametrize("kind", ["sample", "mirror", "read-only"])
def test_folders_that_are_not_ours_to_change_are_exported_as_a_copy(cli, folder, application, home, monkeypatch, kind):
    data, source = ("sample", SAMPLE) if kind == "sample" else (folder, folder.path)
    if kind == "mirror":
        monkeypatch.setenv("HARNESS_DATA", str(source.parent))
        folder.write("COMA_clean.jsonl", folder.rows("COMA.jsonl")[:1])
    if kind == "read-only":
        source.chmod(0o555)
    before = {path: path.read_bytes() for path in source.iterdir()}
    site = application(data)
    site.join("Ada", 6).answer_all(site.gold)
    done = exporting.export(load_benchmark(str(data)))
    assert done.folder.is_relative_to(home) and done.counts["kept"] == 6
    assert {path: path.read_bytes() for path in source.iterdir()} == before
    assert (done.folder / "COMA.jsonl").read_bytes() == before[source / "COMA.jsonl"]
    assert cli(*EVALUATE, f"data={done.folder}").metrics["n"] == 6


def test_answers_travel_with_their_folder(cli, folder, reviewed, tmp_path):
    build = tmp_path / "build"
    shutil.copytree(folder.path, build / "benchmark")
    (build / "run.json").write_text("{}")
    (build / "benchmark").chmod(0o555)
    assert cli("recipe=review_export", f"data={build}").metrics["kept"] == 9


def test_a_published_edition_is_read_unfiltered_without_its_broken_rows(cli, published):
    published("newterm/benchmark_2023/CSJ.jsonl")
    run = cli("recipe=review_export", "year=2023", "dry_run=true")
    assert (run.metrics["items"], run.metrics["skipped_rows"]) == (898, 2)


def test_bad_data_is_named(cli, folder, tmp_path):
    assert "has no COMA.jsonl" in cli.refused("recipe=review", f"data={tmp_path}")
    assert "is no folder" in cli.refused("recipe=review", f"data={folder}/COMA.jsonl")
    assert "Only NewTerm" in cli.refused("recipe=review", "task=qa", "data=sample")
    folder.change("COST.jsonl", 1, gold=7)
    assert "COST.jsonl, line 2: field 'gold'" in cli.refused("recipe=review", f"data={folder}")


def test_an_evaluation_refuses_reviews_that_its_files_do_not_follow(cli, folder, reviewed):
    evaluate = [*EVALUATE, f"data={folder}"]
    assert "wrongly asked or left out: 2" in cli.refused(*evaluate)  # never exported
    assert cli(*evaluate, "task.unfiltered=true").metrics["n"] == 12
    cli("recipe=review_export", f"data={folder}")
    fourth = folder.rows("COMA.jsonl")[3]["question"]
    (dee := reviewed.join("Dee")).answer_all(but(reviewed.gold, {fourth: None}))
    assert cli(*evaluate).metrics["n"] == 9  # more answers, and the same items pass
    dee.answer_all(but(reviewed.gold, {fourth: None, folder.rows("COST.jsonl")[0]["question"]: "None"}))
    assert "wrongly asked or left out: 1" in cli.refused(*evaluate)
    assert "recipe=review_export" in cli.refused(*EVALUATE, f"data={folder}/COST_clean.jsonl")
    cli("recipe=review_export", f"data={folder}")
    assert cli(*evaluate).metrics["n"] == 8
    reviewed.send("PUT", "/api/owner/reviewers/4", reviewed.owner, {"counted": False})
    assert "wrongly asked or left out: 1" in cli.refused(*evaluate)


def test_reviewers_names_go_to_mlflow_only_when_asked():
    assert [compose(["recipe=review_export", *more])["tracking"] for more in ([], ["tracking=true"])] == [False, True]
