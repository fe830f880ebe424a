import json
from string import ascii_uppercase

import pytest

from tests.scripted import Script


@pytest.fixture
def table(tmp_path):
    def write(content, name="mine.csv"):
        if not isinstance(content, str):
            content, name = "\n".join(map(json.dumps, content)), "mine.jsonl"
        (tmp_path / name).write_text(content, encoding="utf-8")
        return f"data={tmp_path / name}"

    return write


def golds(cli, *arguments):
    rows = cli("task=choice", *arguments, *Script(lambda request: "A").arguments()).rows
    return [row["options"][ascii_uppercase.index(row["gold"])] for row in rows]


def test_the_sample_is_scored_by_topic(cli):
    metrics = cli("task=choice", "data=sample", "model=recorded", "task.breakdowns=[Topic]").metrics
    assert (metrics["n"], metrics["accuracy"]) == (12, pytest.approx(10 / 12))
    assert metrics["places/n"] == 6


@pytest.mark.parametrize("cells", [("a", "(C)"), ("A. x", "Option C"), ("0", "2.0"), ("1", "3"), ("X", "z")])
def test_gold_as_letter_index_or_text(cli, table, cells):
    data = table("QUESTION;a;b;c;Gold\none;x;y;z;{}\ntwo;x;y;z;{}".format(*cells))
    assert golds(cli, data) == ["x", "z"]


@pytest.mark.parametrize(
    "fields",
    [
        {"choices": ["x", "y"], "answer": "B"},
        {"choices": ["(A)x", "(B)y"], "answer": None, "label": "B"},
        {"options": "['x' 'y']", "answer": "y"},
        {"choices": ["A) x", "B) y"], "answer": "B) y"},
        {"choices": {"A": "x", "B": "y"}, "label": "b"},
        {"choices": {"text": ["x", "y"], "label": ["A", "B"]}, "answerKey": "B"},
        {"option_1": "x", "option_2": "y", "option_3": None, "answer": "option_2"},
    ],
)
def test_the_usual_layouts_of_options(cli, table, fields):
    assert golds(cli, table([{"question": "q", **fields}])) == ["y"]


@pytest.mark.parametrize(
    ("options", "gold", "settled"),
    [
        (["x", "y", "z"], 1, {"index0": "y", "index1": "x"}),
        (["2", "0", "1"], 0, {"index0": "2", "text": "0"}),
        (["B", "A", "O"], "A", {"letter": "B", "text": "A"}),
    ],
)
def test_an_ambiguous_gold_column_is_refused_with_the_settings_that_settle_it(cli, table, options, gold, settled):
    data = table([{"question": "q", "choices": options, "answer": gold}])
    message = cli.refused("task=choice", data)
    for reading, option in settled.items():
        assert f"task.gold={reading}" in message
        assert golds(cli, data, f"task.gold={reading}") == [option]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("question,A,B,answer\nq,x,y,A\nr,x,y,E", "line 3: 'answer' is 'E'"),
        ("question,A,B,C,answer\nq,x,,z,A", "line 2: option 2 is empty"),
        ("question,A,B,D,answer\nq,x,y,z,A", "column d but no c"),
        ("question,A,B,answer,gold\nq,x,y,A,B", "task.columns.answer=NAME"),
        ("stem,A,B,answer\nq,x,y,A", "task.columns.question=NAME"),
        ("question,choices,answer\nq,x/y,A", "task.separator"),
        ([{"question": "q", "choices": ["x"], "answer": "A"}], "2 to 26 options"),
        ([{"question": "q", "choices": list(range(27)), "answer": "A"}], "2 to 26 options"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(cli, table, content, cause):
    assert cause in cli.refused("task=choice", table(content))


def test_broken_rows_can_be_skipped_and_are_counted(cli, table):
    data = table("question,A,B,answer,prediction\nq,x,y,A,A\nr,x,y,E,A\n,x,y,B,A")
    outcome = cli("task=choice", data, "model=recorded", "task.skip_broken=true")
    assert (outcome.metrics["n"], outcome.metrics["skipped_rows"]) == (1, 2)


def test_26_options(cli, table):
    row = {"question": "q", "choices": [f"word{n}" for n in range(26)], "answer": 26, "prediction": "Z"}
    assert cli("task=choice", table([row]), "model=recorded").metrics["accuracy"] == 1


def test_a_numbered_prediction_counts_as_the_gold_does(cli, table):
    data = table("question,A,B,C,answer,prediction\nq,x,y,z,0,0\nr,x,y,z,1,1\ns,x,y,z,2,1")
    assert [row["answer"] for row in cli("task=choice", data, "model=recorded").rows] == ["A", "B", "B"]


def test_columns_are_mapped_on_the_command_line(cli, table):
    mapped = ["task.columns.question=Die Frage", "task.columns.choices=[eins,zwei]", "task.columns.answer=Lösung"]
    assert golds(cli, table("Die Frage,eins,zwei,Lösung\nq,x,y,y"), *mapped) == ["y"]


def test_shuffles_and_rotations_keep_the_gold(cli):
    plain = golds(cli, "data=sample")
    assert golds(cli, "data=sample", "task.shuffle=true") == plain
    assert set(golds(cli, "data=sample", "task.rotations=true")) == set(plain)


def test_examples_are_shared_and_never_the_item_or_a_copy_of_it(cli, table):
    rows = [{"question": f"question {n}?", "choices": ["x", "y"], "answer": "A"} for n in range(20)]
    copies = [{**row, "question": row["question"].upper(), "choices": ["y", "x"]} for row in rows]
    arguments = ["task=choice", table(rows + copies), "prompt=FEW_SHOT", *Script(lambda request: "A").arguments()]
    openings = {row["id"]: (row["question"], row["messages"][:-1]) for row in cli(*arguments).rows}
    for question, opening in openings.values():
        assert len(opening) == 11
        assert question.lower() not in str(opening).lower()
    assert len({str(opening) for _, opening in openings.values()}) == 6  # one list, and one for each of its five
    assert all(row["messages"][:-1] == openings[row["id"]][1] for row in cli(*arguments, "limit=3").rows)


def test_too_few_rows_for_the_examples(cli, table):
    data = table("question,A,B,answer\nq,x,y,A\nr,x,y,B")
    assert "needs 5 worked examples, and this task has 1" in cli.refused("task=choice", data, "prompt=FEW_SHOT")


def test_a_glossary_in_the_table_serves_gold_and_placebo(cli, table):
    data = table("term,meaning,question,A,B,answer\nflorp,a teapot,q,x,y,A\nblick,a sock,r,x,y,B")
    for prompt, meaning in (("GOLD", "a teapot"), ("PLACEBO", "a sock")):
        row = cli("task=choice", data, f"prompt={prompt}", *Script(lambda request: "A").arguments()).rows[0]
        assert f'"florp" means: {meaning}' in row["messages"][0]["content"]


def test_a_new_task_is_one_yaml_file_outside_the_checkout(cli, table, tmp_path):
    path = table("stem,A,B,key,ward\nq,x,y,B,cardiology").removeprefix("data=")
    (tmp_path / "mine" / "task").mkdir(parents=True)
    (tmp_path / "mine" / "task" / "wards.yaml").write_text(
        f"""# @package _global_
defaults: [choice, _self_]
data: {path}
task:
  columns: {{question: stem, answer: key}}
wording:
  choice:
    system: You work in {{{{ row.ward }}}}.
"""
    )
    outcome = cli("--config-dir", tmp_path / "mine", "task=wards", *Script(lambda request: "B").arguments())
    assert outcome.metrics["accuracy"] == 1
    assert outcome.rows[0]["messages"][0]["content"] == "You work in cardiology."


def test_a_hugging_face_dataset_folder(cli, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    splits = {
        name: datasets.Dataset.from_list([{"question": name, "choices": ["x", "y"], "answer": 0}])
        for name in ("train", "test")
    }
    datasets.DatasetDict(splits).save_to_disk(tmp_path / "saved")
    for name, rows in splits.items():
        rows.to_parquet(tmp_path / "repository" / "data" / f"{name}-00000-of-00001.parquet")
    for data in (f"data={tmp_path / 'saved'}", f"data=hf:{tmp_path / 'repository'}"):
        model = Script(lambda request: "A").arguments()
        (row,) = cli("task=choice", data, "prompt.shots=1", "task.examples_split=train", *model).rows
        assert (row["question"], row["correct"]) == ("test", True)
        assert "train" in row["messages"][1]["content"]
        assert "task.split=NAME" in cli.refused("task=choice", data, "task.split=dev")


def test_a_mistyped_path_is_not_looked_up_on_the_hub(cli):
    assert "There is no file" in cli.refused("task=choice", "data=nowhere/mine.csv")


@pytest.mark.parametrize(
    "named", [[], ["task.columns.choices=[Correct Answer,Wrong 1,Wrong 2]", "task.columns.answer=Correct Answer"]]
)
def test_a_right_option_in_a_column_of_its_own_is_not_always_the_first(cli, tmp_path, named):
    lines = "".join(f"{n} times 3?,{3 * n},{3 * n + 1},{3 * n + 2}\n" for n in range(30))
    (tmp_path / "q.csv").write_text(f"Question,Correct Answer,Wrong 1,Wrong 2\n{lines}")
    arguments = ["task=choice", f"data={tmp_path / 'q.csv'}", *named, *Script(lambda request: "A").arguments()]
    rows = cli(*arguments).rows
    assert [row["options"]["ABC".index(row["gold"])] for row in rows] == [str(3 * n) for n in range(30)]
    assert {row["gold"] for row in rows} == set("ABC")
    assert cli(*arguments, "task.shuffle=false").metrics["accuracy"] == 1


def test_golds_that_all_have_one_place_are_shuffled(cli, table):
    data = table([{"question": f"q{n}", "choices": ["w", "x", "y", "z"], "answer": "A"} for n in range(12)])
    arguments = ["task=choice", data, *Script(lambda request: "A").arguments()]
    outcome = cli(*arguments)
    assert outcome.metrics["accuracy"] < 0.6 and "shuffled by the seed" in " ".join(outcome.record["notes"])
    assert {row["options"][ord(row["gold"]) - ord("A")] for row in outcome.rows} == {"w"}
    assert cli(*arguments, "task.shuffle=false").metrics["accuracy"] == 1
