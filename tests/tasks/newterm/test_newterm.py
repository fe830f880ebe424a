import json
from collections import Counter

import pytest

from harness.runs.assembly import assemble
from harness.runs.config import compose
from tests.newterm_files import right_reply, sample_rows, write_results, write_rows
from tests.scripted import Script


def load(*overrides):
    return assemble(compose(overrides)).task.load()


@pytest.fixture
def always_a():
    return Script(lambda request: "A" if "letter" in request.messages[0]["content"] else "YES").arguments()


@pytest.mark.parametrize(
    ("year", "folder", "unfiltered", "counts", "kind"),
    [
        ("2022", "benchmark_2022", False, [255, 230, 259], "clean"),
        ("2023", "benchmark_2023", False, [228, 236, 251], "clean"),
        ("2022", "benchmark_2022", True, [300, 300, 300], "unfiltered"),
        ("2023", "benchmark_2023", True, [300, 300, 298], "unfiltered"),
        ("multilingual", "multilingual_2024", False, [300, 300, 300], "unfiltered"),
    ],
)
def test_published_editions(published, year, folder, unfiltered, counts, kind):
    published(f"newterm/{folder}/COMA.jsonl")
    dataset = load(f"year={year}", f"task.unfiltered={unfiltered}")
    assert list(Counter(item.part for item in dataset.items).values()) == [3 * count for count in counts]
    assert dataset.description == f"NewTerm {year}, {kind} files"
    assert len({item.id for item in dataset.items}) == len(dataset.items)


def test_the_2024_edition_has_only_unfiltered_files(monkeypatch):
    from harness.data import published
    from harness.tasks.newterm import files

    asked = []
    monkeypatch.setattr(published, "fetch", lambda name: asked.append(name) or files.SAMPLE / name.split("/")[-1])
    assert load("year=2024").description == "NewTerm 2024, unfiltered files"
    assert asked == [f"newterm/benchmark_2024/{name}.jsonl" for name in ("COMA", "COST", "CSJ")]


def test_broken_published_rows_are_named_and_counted(cli, published, always_a):
    published("newterm/benchmark_2023/CSJ.jsonl")
    outcome = cli("task=csj", "task.unfiltered=true", *always_a)
    assert outcome.metrics["skipped_rows"] == 2
    assert all(words in outcome.stdout for words in ("line 170", "line 300", "unfiltered"))


def test_scores_of_a_constant_answer_match_the_published_counts(cli, published, always_a):
    published("newterm/benchmark_2023/CSJ_clean.jsonl")
    metrics = cli("task=newterm", *always_a).metrics
    parts = {"coma": 59 / 228, "cost": 69 / 236, "csj": 215 / 251}
    assert {part: metrics[f"{part}/accuracy"] for part in parts} == pytest.approx(parts)
    assert metrics["accuracy"] == pytest.approx(sum(parts.values()) / 3)
    assert metrics["csj/balanced_accuracy"] == pytest.approx(0.5)
    assert metrics["balanced_accuracy"] == pytest.approx((parts["coma"] + parts["cost"] + 0.5) / 3)
    assert metrics["n"] == 2145 == 3 * metrics["template_1/n"]
    assert sum(metrics[f"{kind}/n"] for kind in ("new_words", "new_phrases", "new_senses")) == 2145


def test_the_sample_is_balanced():
    terms = sample_rows("new_terms")
    assert len({row["term"] for row in terms}) == 60
    assert set(Counter(row["type"] for row in terms).values()) == {20}
    for name in ("COMA", "COST", "CSJ"):
        rows = sample_rows(name)
        assert {(r["term"], r["meaning"]) for r in rows} == {(r["term"], r["meaning"]) for r in terms}
        assert set(Counter(row["gold"] for row in rows).values()) == {30 if name == "CSJ" else 15}
    assert sum(r["choices"][r["gold"]].lower() == r["term"].lower() for r in sample_rows("COST")) == 15


def test_in_the_demo_ignoring_the_term_scores_exactly_chance():
    golds = {}
    for item in load("task=newterm", "data=demo", "task.templates=[0]").items:
        golds.setdefault(item.options, []).append(item.gold)
    assert len(golds) == 36 and all(len(set(own)) == len(own) == 4 for own in golds.values())


def test_a_users_own_folder_named_demo_comes_before_the_bundled_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demo").mkdir()
    write_rows(tmp_path / "demo" / "COMA.jsonl", sample_rows("COMA")[:2])
    assert len(load("task=coma", "data=demo", "task.templates=[0]").items) == 2


def test_ids_and_subsets_ignore_order_and_task(tmp_path):
    write_rows(tmp_path / "COST.jsonl", reversed(sample_rows("COST")))

    def ids(*overrides):
        return {item.id for item in load(*overrides).items}

    few = ids("task=cost", "data=sample", "limit=5")
    assert len(few) == 15
    assert few == ids("task=cost", f"data={tmp_path}", "limit=5")
    assert few < ids("task=cost", "data=sample", "limit=9") < ids("task=newterm", "data=sample", "limit=9")
    assert few != ids("task=cost", "data=sample", "limit=5", "seed=1")


def test_shuffling_moves_the_gold_with_its_option():
    plain, shuffled, again, reseeded = (
        load("task=coma", "data=sample", *more).items
        for more in ([], ["task.shuffle=true"], ["task.shuffle=true"], ["task.shuffle=true", "seed=1"])
    )
    assert shuffled == again
    assert [item.options for item in shuffled] != [item.options for item in reseeded]
    assert sum(a.gold != b.gold for a, b in zip(plain, shuffled, strict=True)) > 100
    for a, b in zip(plain, shuffled, strict=True):
        assert (a.id, a.options[a.labels.index(a.gold)]) == (b.id, b.options[b.labels.index(b.gold)])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"gold": 4}, "'gold' must be the right option's index"),
        ({"gold": True}, "'gold'"),
        ({"choices": ["a", "a", "b", "c"]}, "4 different options"),
        ({"question": "No blank here."}, "one blank"),
        ({"meaning": ""}, "'meaning'"),
    ],
)
def test_a_users_broken_row_stops_the_run_before_any_call(cli, tmp_path, change, words):
    rows = sample_rows("COST")[:3]
    write_rows(tmp_path / "mine" / "COST.jsonl", [rows[0], rows[1] | change, rows[2]])
    script = Script(lambda request: "A")
    arguments = ("task=cost", f"data={tmp_path / 'mine'}", *script.arguments())
    message = cli.refused(*arguments)
    assert "COST.jsonl, line 2" in message
    assert words in message
    assert not script.requests
    metrics = cli(*arguments, "task.skip_broken=true").metrics
    assert (metrics["n"], metrics["skipped_rows"]) == (6, 1)


def test_a_folder_without_the_task_is_refused(cli, tmp_path, always_a):
    write_rows(tmp_path / "mine" / "COST.jsonl", sample_rows("COST"))
    assert "has no COMA_clean.jsonl or COMA.jsonl" in cli.refused(f"data={tmp_path / 'mine'}", *always_a)


def test_one_class_has_no_balanced_accuracy(cli, tmp_path, always_a):
    file = write_rows(tmp_path / "CSJ.jsonl", [row for row in sample_rows("CSJ") if row["gold"]])
    metrics = cli("task=csj", f"data={file}", *always_a).metrics
    assert metrics["accuracy"] == 1
    assert "balanced_accuracy" not in metrics


def test_one_result_file_under_both_judges(cli, tmp_path):
    rows = sample_rows("COMA")
    file = write_results(tmp_path / "COMA_my_model_gold.jsonl", rows, lambda r: f"A good fit is {right_reply(r)}.")
    careful = cli("task=coma", "model=recorded", f"data={file}")
    paper = cli("task=coma", "model=recorded", f"data={file}", "judge=newterm_paper")
    assert (careful.metrics["accuracy"], paper.metrics["accuracy"]) == (1, 0.25)
    assert careful.record["axes"].items() >= {"model": "my_model", "prompt": "GOLD"}.items()
    assert {row["id"] for row in careful.rows} == {item.id for item in load("task=coma", "data=sample").items}


def test_a_results_folder_is_one_run_for_each_model_and_setting(cli, tmp_path):
    for name in ("COMA", "COST", "CSJ"):
        write_results(tmp_path / "results" / f"{name}_a_b.jsonl", sample_rows(name), lambda row: "...")
        write_results(tmp_path / "results" / f"{name}_a_b_few_gold_LoRA.jsonl", sample_rows(name))
    outcome = cli("model=recorded", f"data={tmp_path / 'results'}")
    found = {(c.record["axes"]["model"], c.record["axes"]["prompt"]): c.metrics for c in outcome.cells}
    assert {run: (m["accuracy"], m["unparsed"]) for run, m in found.items()} == {
        ("a_b", "BASE"): (0, 540),
        ("a_b_LoRA", "FEW_SHOT_GOLD"): (1, 0),
    }
    assert abs(outcome.json("comparison.json")[0]["difference"]) == 1


def test_a_null_response_is_an_outage_not_a_wrong_answer(cli, tmp_path):
    rows = sample_rows("COST")[:2]
    file = write_results(tmp_path / "COST_m.jsonl", rows, lambda row: None if row is rows[0] else right_reply(row))
    metrics = cli("task=cost", "model=recorded", f"data={file}", status=1).metrics
    assert (metrics["accuracy"], metrics["n"], metrics["errors"]) == (1, 3, 3)


def test_a_benchmark_is_not_a_result(cli, tmp_path):
    file = write_rows(tmp_path / "COST.jsonl", sample_rows("COST"))
    assert "prompt_id" in cli.refused("task=cost", "model=recorded", f"data={file}")
    assert "holds no result files" in cli.refused("task=cost", "model=recorded", f"data={tmp_path}")


def test_text_survives_a_locale_that_is_not_utf8(cli, tmp_path):
    text = "naïve 新词 🦉"
    row = sample_rows("COST")[0] | {"question": f"{text} _", "type": text, "prompt_id": 0}
    lines = [json.dumps(row | {"response": text}), json.dumps(row | {"prompt_id": 1, "response": "B \ud83e"})]
    (file := tmp_path / "COST_m.jsonl").write_text("\n".join(lines))
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    outcome = cli.process("task=cost", "model=recorded", f"data={file}", env=env)
    assert [row["reply"] for row in outcome.rows] == [text, "B \ud83e"]
    assert text.encode() in (outcome.folder / "samples.jsonl").read_bytes()
