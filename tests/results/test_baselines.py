import json

import pytest

from tests.results.recordings import question, recorded, said, written
from tests.scripted import Script


def test_chance_and_the_best_rule_stand_beside_a_recorded_score(cli, published, tmp_path):
    lines = published("newterm/benchmark_2022/COST_clean.jsonl").read_bytes().splitlines()
    rows = [json.loads(line) | {"prompt_id": 0, "response": "C"} for line in lines]
    outcome = cli("task=cost", "model=recorded", f"data={written(tmp_path / 'COST_m.jsonl', rows)}")
    metrics = outcome.metrics
    assert (metrics["chance"], round(metrics["best_rule"], 3)) == (0.25, 0.757)
    assert metrics["over_best_rule"] == pytest.approx(metrics["accuracy"] - metrics["best_rule"])
    for phrase in ("pick the term", "below the best rule that needs no model (75.7%)", "C in 100% of its answers"):
        assert phrase in said(outcome)


def test_each_part_has_its_own_chance_and_the_audits_best_rule(cli):
    run, audit = cli("data=sample", *Script(lambda _: "A").arguments()), cli("recipe=audit", "data=sample")
    assert [run.metrics[f"{part}/chance"] for part in ("coma", "cost", "csj")] == [0.25, 0.25, 0.5]
    for name in ("chance", "best_rule", "coma/best_rule", "cost/best_rule"):
        assert run.metrics[name] == pytest.approx(audit.metrics[name])


def test_no_warning_where_the_one_label_is_right(cli, tmp_path):
    rows = [question(4 * n) for n in range(38)] + [question(1), question(2)]
    assert "Warning" not in recorded(cli, tmp_path, "good", rows).stdout
    assert "Warning" in recorded(cli, tmp_path, "stuck", [row | {"prediction": "A"} for row in rows]).stdout


def test_open_answers_have_no_chance(cli, tmp_path):
    data = written(
        tmp_path / "qa.jsonl", [{"question": f"{n}?", "answer": ["x"], "prediction": "y"} for n in range(20)]
    )
    outcome = cli("task=qa", "model=recorded", f"data={data}")
    assert "chance" not in outcome.metrics and "Warning" not in outcome.stdout
    assert "0.0 [0.0, 16.8]" in outcome.stdout
