"""The papers' tables, from recorded replies where there are any."""

import csv
from statistics import fmean

from tests.newterm_files import sample_rows, write_rows
from tests.results.recordings import compared
from tests.scripted import Script


def table(outcome, name):
    header, *rows = csv.reader((outcome.folder / f"{name}.csv").read_text(encoding="utf-8").splitlines())
    assert r"\toprule" in (outcome.folder / f"{name}.tex").read_text(encoding="utf-8")
    return {row[0]: row[1:] for row in [header, *rows]}


def test_newterm_by_type_and_the_overlap_of_known_terms(cli, tmp_path):
    rows = list({row["term"]: row for row in sample_rows("COMA")}.values())[:6]
    types = ["frequently word not deduced"] * 2 + ["new words not deduced"] * 4
    for model, known in (("wide", range(4)), ("narrow", (0, 5))):
        replies = ("ABCD"[(row["gold"] + (n not in known)) % 4] for n, row in enumerate(rows))
        own = [row | {"type": t, "prompt_id": 0, "response": r} for row, t, r in zip(rows, types, replies, strict=True)]
        write_rows(tmp_path / "results" / f"COMA_{model}.jsonl", own)
    outcome = cli("task=coma", "model=recorded", f"data={tmp_path / 'results'}")
    by_type, overlap = table(outcome, "newterm_types"), table(outcome, "newterm_overlap")
    assert by_type == {"model": ["new word", "old word"], "narrow": ["25.0", "50.0"], "wide": ["50.0", "100.0"]}
    assert [overlap[name] for name in ("model", "narrow", "wide", "all terms")] == [
        ["terms known", "narrow", "wide"],
        ["2", "100.0", "50.0"],
        ["4", "25.0", "100.0"],
        ["6", "33.3", "66.7"],
    ]
    assert "overlap of known terms" in (outcome.folder / "report.html").read_text(encoding="utf-8")


def test_quacers_mean_bounds_by_setting(cli):
    grid = ("-m", "task=quacer", "data=sample", "task.auto_pivots=2", "task.queries=8", "task.setting=shuffle,vanilla")
    outcome = cli(*grid, *Script(lambda request: "Answer: 1").arguments())
    (header, line), cells = table(outcome, "quacer").values(), outcome.cells
    for cell in cells:
        certificates = [cell.json(path) for path in cell.folder.glob("certificates/*.json")]
        for column, end in (("lower", "accuracy_low"), ("upper", "accuracy_high")):
            shown = line[header.index(f"{cell.record['extras']['cell']['task.setting']}: {column}")]
            assert shown == f"{100 * fmean(own[end] for own in certificates):.1f}"


def test_qa_evals_systems_are_ranked_on_the_labelled_questions(cli, published):
    systems = ",".join(
        str(published(f"qa-eval/data/model_outputs/NQ_{name}.jsonl")) for name in ("DPR", "FiD-KD", "R2D2")
    )
    labels = f"judge.path={published('qa-eval/data/NQ301_human.tsv')}"
    grid = ("-m", "task=qa", "model=recorded", f"data={systems}")
    assert table(compared(cli, cli(*grid), cli(*grid, "judge=labels", labels)), "qa_eval") == {
        "system": ["NQ301_human", "exact", "exact rank"],
        "NQ_FiD-KD": ["73.1", "50.8", "-1"],
        "NQ_R2D2": ["71.4", "52.8", "+1"],
        "NQ_DPR": ["58.8", "45.8", "+0"],
        "Kendall's tau": ["", "0.333", ""],
    }


def test_clarqs_published_row(cli, published):
    names = (f"clarq/results/l2l_GPT-4o_seeker_vs_GPT-4o_provider.Comp.{language}.json" for language in ("En", "Ch"))
    outcome = cli("-m", "task=clarq", "model=recorded", f"data={','.join(map(str, map(published, names)))}")
    success = {cell.record["axes"]["language"]: cell.metrics["success_rate"] for cell in outcome.cells}
    assert (outcome.folder / "clarq.csv").read_text().splitlines()[1:] == [
        f"GPT-4o,completion,en,{success['en']:.3f},0.492,70.5",
        f"GPT-4o,completion,zh,{success['zh']:.3f},0.215,129.9",
    ]
