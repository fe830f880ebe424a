"""Scoring transcripts: the published figures, and the three judges."""

import json
import os
from pathlib import Path

import pytest

from harness.records import Reply, Status
from harness.tasks.clarq.text import is_farewell
from tests.browser import opened
from tests.dialogues import jax, quest_file, script, text_of

RESULTS = "clarq/results/l2l_GPT-4o_seeker_vs_GPT-4o_provider.{}.json"
# Successes, summed discrepancy, query length, literal successes, and dialogues that need a judge.
REFERENCE = {
    "Comp.En": (126, 128, 70.4906, 125, 113),
    "Comp.Ch": (132, 56, 129.8562, 132, 82),
    "Chat.En": (35, -310, 50.0359, 35, 122),
    "Chat.Ch": (47, -303, 84.5808, 47, 71),
}
SCORE = ("task=clarq", "model=recorded")


@pytest.fixture
def verdicts():
    path = Path(os.environ.get("HARNESS_DATA", "")) / "clarq" / "recorded_verdicts.jsonl"
    if not path.is_file():
        pytest.skip("clarq/recorded_verdicts.jsonl has no download address, and is in no HARNESS_DATA mirror")
    return path


@pytest.mark.parametrize("name", REFERENCE)
def test_the_published_figures(cli, published, verdicts, name):
    successes, discrepancy, length, *_ = REFERENCE[name]
    run = cli(*SCORE, f"data={published(RESULTS.format(name))}", "judge=clarq_recorded", f"judge.path={verdicts}")
    assert (run.metrics["n"], run.metrics["judge_failures"]) == (260, 0)
    assert run.metrics["success_rate"] == pytest.approx(successes / 260)
    assert run.metrics["query_discrepancy"] == pytest.approx(discrepancy / 260)
    assert run.metrics["query_length"] == pytest.approx(length, abs=5e-5)
    assert run.record["axes"]["prompt"] == ("CHAT" if "Chat" in name else "COMPLETION")


@pytest.mark.parametrize("name", REFERENCE)
def test_the_literal_figures(cli, published, name):
    _, discrepancy, length, literal, left_open = REFERENCE[name]
    metrics = cli(*SCORE, f"data={published(RESULTS.format(name))}").metrics
    found = (metrics["success_rate"], metrics["query_discrepancy"], metrics["query_length"], metrics["left_open"])
    assert found == pytest.approx((literal / 260, discrepancy / 260, length, left_open), abs=5e-5)


@pytest.mark.parametrize(("name", "overlooked"), [("Comp.En", 12), ("Chat.En", 2)])
def test_the_published_rule_ends_the_recorded_dialogues_and_overlooks_lower_case(published, name, overlooked):
    files = json.loads(published(RESULTS.format(name)).read_bytes())
    dialogues = [task["l2l"][0] for tasks in files[:26] for task in tasks]
    assert not any(is_farewell(turn, "en", "published") for turns in dialogues for turn in turns[1:-1:2])
    assert all(is_farewell(turns[-1], "en", "published") or len(turns) == 24 for turns in dialogues)

    def missed(turn):
        return is_farewell(turn, "en", "any_case") and not is_farewell(turn, "en", "published")

    assert sum(any(map(missed, turns[1::2])) for turns in dialogues) == overlooked


def said(*answers):
    return ["Jax: Hello.", "How?", "Jax: Take it.", *(t for a in answers for t in ("And?", f"Jax: {a}")), "Goodbye"]


def result_file(path, *dialogues):
    task = {
        "background_splitted": ["courier", "deliver", "", "", "Mill"],
        "all_response": "Jax: Take it.\nJax: Go north.\nKnock twice!",
        "gold_structure": ["1", "2"],
    }
    path.write_text(json.dumps([[task | {"l2l": [dialogue, []]} for dialogue in dialogues]]))
    return f"data={path}"


def test_a_partial_multi_info_file_is_scored_over_the_dialogues_played(cli, tmp_path):
    run = cli(*SCORE, result_file(tmp_path / "r.json", said("Go north, and then knock twice."), [], said("Go north.")))
    assert [row["id"] for row in run.rows] == ["1.0", "1.2"]
    assert [run.metrics[name] for name in ("success_rate", "facts_obtained", "query_discrepancy")] == [0.5, 0.75, -1]
    assert "1 tasks have no recorded dialogue" in run.record["notes"][0]


def test_result_files_in_a_folder_are_never_pooled(cli, tmp_path):
    (tmp_path / "results").mkdir()
    result_file(tmp_path / "results" / "a.json", said("Go north.", "Knock twice."))
    result_file(tmp_path / "results" / "b.json", said())
    run = cli(*SCORE, f"data={tmp_path / 'results'}")
    assert [cell.metrics["success_rate"] for cell in run.cells] == [1, 0]


def test_an_answer_given_twice_is_a_needless_question(cli, tmp_path):
    data = result_file(tmp_path / "r.json", said("Go north.", "Go north.", "Relax.", "Knock twice."))
    assert cli(*SCORE, data, "penalty=queries").metrics["score"] == pytest.approx(0.8)
    assert cli(*SCORE, data, "penalty=queries", "penalty.allowance=1").metrics["score"] == pytest.approx(0.9)
    assert cli(*SCORE, data, "penalty=queries", "penalty.per_question=2").metrics["score"] == 0


def judged(cli, data, reply, status=0):
    grader = script(reply)
    run = cli(*SCORE, data, "judge=clarq_llm", "judge.mode=json", *grader.arguments("grader"), status=status)
    return run, list(map(text_of, grader.requests))


@pytest.mark.parametrize(
    ("answers", "match", "correct", "calls"),
    [
        (["Go north.", "Knock twice.", "Relax."], False, True, 0),
        (["Go north."], True, False, 0),
        (["Head up.", "Two knocks."], True, True, 2),
        (["Head up.", "Two knocks."], False, False, 1),
    ],
)
def test_the_llm_judge_is_asked_only_what_literal_matching_leaves_open(cli, tmp_path, answers, match, correct, calls):
    run, prompts = judged(cli, result_file(tmp_path / "r.json", said(*answers)), jax(judge=match))
    assert (run.rows[0]["correct"], len(prompts)) == (correct, calls)
    assert all("(1) head up.\n(2) two knocks.\n" in prompt for prompt in prompts)
    assert (run.metrics["facts_obtained"] == 1) == correct


@pytest.mark.parametrize(("reply", "count"), [("Hmm.", "judge_failures"), (Reply(status=Status.ERROR), "errors")])
def test_a_dialogue_without_a_verdict_is_left_out_and_counted(cli, tmp_path, reply, count):
    data = result_file(tmp_path / "r.json", said("Head up."), said("Go north.", "Knock twice."))
    run, _ = judged(cli, data, lambda prompt: reply, status=1)
    assert (run.metrics[count], run.metrics["n"], run.metrics["query_discrepancy"]) == (1, 1, 0)


def test_a_verdict_that_was_not_recorded_is_never_a_no(cli, tmp_path):
    path = tmp_path / "verdicts.jsonl"
    path.write_text('{"gold": "go north", "candidates": ["head up"], "match": true}\n')
    data = result_file(tmp_path / "r.json", said("Head up.", "Knock twice."), said("Upwards.", "Knock twice."))
    run = cli(*SCORE, data, "judge=clarq_recorded", f"judge.path={path}", status=1)
    assert [row["correct"] for row in run.rows] == [True, None]
    assert "success rate 0.500" in run.record["notes"][-1]
    path.write_text(path.read_text() + path.read_text().replace("true", "false"))
    assert "line 2: an earlier line says" in cli.refused(*SCORE, data, "judge=clarq_recorded", f"judge.path={path}")


def test_the_language_is_the_files_and_not_each_strings(cli, tmp_path):
    transcript = ["Jax: 你好", "OK Jax, go", "Jax: 去吧", "邮箱？", "Jax: 写给george@example.org。", "再见"]
    opening = "给教授写一封邮件，请他准许你进入实验室，然后把试验的结果记下来。"
    run = cli(*SCORE, quest_file(tmp_path, opening=opening, facts=["写给george@example.org。"], transcript=transcript))
    assert (run.record["axes"]["language"], run.metrics["success_rate"], run.metrics["query_length"]) == ("zh", 1, 5)


def test_the_report_shows_the_conversation_with_facts_obtained_and_missed(cli, tmp_path):
    run = cli(*SCORE, result_file(tmp_path / "r.json", said("Go north.", "<b>Relax.</b>")))
    with opened(run.folder / "report.html") as page:
        page.get_by_text("deliver").first.click()
        page.get_by_text("Jax: <b>Relax.</b>").wait_for()
        shown = " ".join(page.inner_text("body").lower().split())
    assert "facts obtained go north. facts missed knock twice!" in shown
