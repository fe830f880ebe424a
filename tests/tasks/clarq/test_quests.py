"""Reading the published tasks and users' own."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.published import sources
from harness.tasks.clarq import files
from harness.tasks.clarq.files import read_quests
from tests.dialogues import jax, play, quest_file, script, seeker, turns

GREEDY = seeker(*["?"] * 7, "Goodbye, 再见")


@pytest.fixture
def benchmark(published):
    return [published(name) for name in sources() if name.startswith("clarq/data/")]


@pytest.mark.parametrize(("language", "choices", "narrow"), [("en", 554, 472), ("zh", 428, 0)])
def test_the_test_split_has_the_published_counts(benchmark, language, choices, narrow):
    located, _ = files.read(files.published_files(language, "test"), language, "l2l", [])
    facts = [fact for _, quest in located for fact in quest.facts]
    assert [quest.id for _, quest in located] == [f"{file}.{index}" for file in range(1, 27) for index in range(10)]
    assert len(facts) == 1149
    assert (sum(fact.choice for fact in facts), sum(bool(fact.choice_of) for fact in facts)) == (choices, narrow)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_dev_task_can_be_won_without_explanations(cli, benchmark, language):
    run = play(cli, GREEDY, jax(answers=True), f"task.language={language}", "task.split=dev")
    assert (run.metrics["n"], run.metrics["success_rate"]) == (50, 1)
    assert sum(len(row["gold"]) for row in run.rows) == 198
    assert not any("Purpose" in prompt or "用途：" in prompt for prompt in run.prompts)


def test_a_copy_of_the_published_folder_gives_the_same_tasks(cli, benchmark):
    arguments = ("task.language=zh", "limit=3")
    runs = [
        play(cli, GREEDY, jax(answers=True), *arguments, *data) for data in ([], [f"data={benchmark[0].parents[1]}"])
    ]
    assert runs[0].rows == runs[1].rows
    assert runs[0].metrics["n"] == 3


def test_a_spreadsheet_holds_tasks_with_one_entry_a_line(cli, tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text('Role;Goal;Items;Opening;Facts\r\ncook;bake;;Bake it.;"Use rye.\nWait an hour."\r\n', "utf-8-sig")
    run = play(cli, GREEDY, jax(answers=True), f"data={path}")
    assert turns(run.rows[0])[2:7:2] == ["Jax: Bake it.", "Jax: Use rye.", "Jax: Wait an hour."]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"goal": None}, "'goal' is a required property"),
        ({"facts": []}, "needs 1 to 100 facts"),
        ({"facts": [f"Fact {n}!x" for n in range(101)]}, "needs 1 to 100 facts"),
        ({"facts": ["?"]}, "a fact has no words"),
        ({"facts": [{"text": "Go.", "after": 1}]}, "Name an earlier fact"),
        ({"facts": [{"text": "Go.", "explaination": "x"}]}, "explaination"),
        ({"facts": ["Go left.", "Go left twice."]}, "given unearned"),
        ({"facts": ["To Mara!"]}, "given unearned"),
        ({"transcript": ["Jax: Hello"]}, "2 to 1,000 turns"),
    ],
)
def test_a_broken_task_is_named_by_its_line(cli, tmp_path, changes, message):
    error = cli.refused("task=clarq", quest_file(tmp_path, **changes), "model@provider=smollm")
    assert "quest.jsonl, line 1" in error and message in error


def test_a_misspelt_field_is_not_ignored(cli, tmp_path):
    path = tmp_path / "mine.jsonl"
    path.write_text('{"role": "a", "goal": "b", "scene": ["c"], "opening": "d", "facts": ["Go north."]}')
    assert "'scenes'" in cli.refused("task=clarq", f"data={path}", "model@provider=smollm")


def test_a_language_that_the_file_contradicts_is_refused(cli, tmp_path):
    arguments = (quest_file(tmp_path), "task.language=zh", *script(GREEDY).arguments("provider"))
    assert "is not in Chinese" in cli.refused("task=clarq", *arguments)


@given(st.lists(st.integers(0, 100), min_size=1, max_size=10), st.randoms(use_true_random=False))
def test_both_formats_give_the_same_tree_whatever_the_order_of_lines(tmp_path_factory, picks, random):
    folder = tmp_path_factory.getbasetemp()
    facts = [{"text": f"Fact {number}.", "after": pick % (number + 1) or None} for number, pick in enumerate(picks)]
    quest_file(folder, facts=facts)
    ((_, plain),) = read_quests(folder / "quest.jsonl", "l2l", [])
    shuffled = random.sample(plain.facts, len(facts))
    lines = ["Jax: Go.", *(f" JAX: {f.text} " for f in shuffled), "0", *(".".join(map(str, f.label)) for f in shuffled)]
    (folder / "t.json").write_text(
        json.dumps([{"background_splitted": list("abcde"), "all_response": "\n".join(lines)}])
    )
    ((_, published),) = read_quests(folder / "t.json", "l2l", [])
    assert set(published.facts) == set(plain.facts)
    assert files.problem_in_play(published, []) is None
