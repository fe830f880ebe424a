"""The seeker's side: modes, endings, metrics, resuming, and seekers that are not API models."""

import shutil

import pytest

from harness.records import Reply, Status
from harness.tasks.clarq.text import is_farewell
from tests.conftest import ROOT
from tests.dialogues import jax, play, quest_file, script, seeker, turns
from tests.loopback import Fail, Loopback

GIVING = jax(answers=True)
THOROUGH = seeker("How?", "a?", "b?", "c?", "d?", "Goodbye")


def test_chat_mode_sends_the_briefing_as_system_text_and_each_turn_as_a_message(cli, tmp_path):
    run = play(cli, seeker("You: How?", "Goodbye"), GIVING, quest_file(tmp_path, skills=[]), "prompt=CHAT")
    system, *history = run.requests[-1].messages
    assert system["role"] == "system"
    assert "Secret item" in system["content"] and "skills" not in system["content"]
    assert [tuple(message.values()) for message in history] == [
        ("user", "Jax: How can I help you?"),
        ("assistant", "You: How?"),
        ("user", "Jax: Take it to Mara."),
    ]


def test_completion_mode_is_the_default_and_cuts_the_seekers_own_label(cli, tmp_path):
    run = play(cli, seeker("you: How {{ 1 }}?", "Goodbye"), GIVING, quest_file(tmp_path))
    (message,) = run.requests[-1].messages
    assert "Jax: How can I help you?\nYou: How {{ 1 }}?\nJax: Take it to Mara.\n" in message["content"]
    assert message["content"].endswith("\nYou:")
    assert run.rows[0]["messages"] == [message]


@pytest.mark.parametrize(
    ("turn", "language", "any_case", "published"),
    [
        ("Goodbye", "en", True, True),
        ("Thanks.Goodbye", "en", True, True),
        ("Thanks and goodbye!", "en", True, False),
        ("**GOODBYE**", "en", True, False),
        ("Is it a good buy?", "en", False, False),
        ("再见Jax", "zh", True, True),
        ("谢谢，再见", "zh", True, True),
        ("那就再见", "zh", True, False),
        ("我怎样才能再见到她？", "zh", False, False),
    ],
)
def test_farewells(turn, language, any_case, published):
    assert (is_farewell(turn, language, "any_case"), is_farewell(turn, language, "published")) == (any_case, published)


@pytest.mark.parametrize(("rule", "entries", "ending"), [("any_case", 4, "farewell"), ("published", 24, "turn limit")])
def test_a_dialogue_ends_at_a_farewell_or_after_twelve_turns(cli, tmp_path, rule, entries, ending):
    run = play(cli, seeker("How?", "goodbye"), jax(classify=5), quest_file(tmp_path), f"task.farewell={rule}")
    assert (len(turns(run.rows[0])), run.rows[0]["details"]["ended by"]) == (entries, ending)


def test_thinking_is_kept_but_not_said(cli, tmp_path):
    thought = "<think>Not Goodbye yet.</think>How?"
    run = play(cli, seeker(thought, "Goodbye"), GIVING, quest_file(tmp_path))
    assert turns(run.rows[0])[1::2] == ["How?", "Goodbye"]
    assert thought in run.rows[0]["details"]["replies with thinking"]


@pytest.mark.parametrize(
    ("reply", "count", "scored"),
    [
        (Reply(text="And wh", status=Status.CUT_OFF), "cut_off", 1),
        (Reply(status=Status.REFUSED), "refused", 1),
        (Reply(text="<think>Hm.</think>"), "unparsed", 1),
        (Reply(status=Status.ERROR, error="HTTP 500"), "errors", 0),
    ],
)
def test_a_seekers_failure_is_counted_under_its_own_name(cli, tmp_path, reply, count, scored):
    run = play(cli, seeker("How?", "Which?", reply), GIVING, quest_file(tmp_path), status=1 - scored)
    assert (run.metrics[count], run.metrics["n"]) == (1, scored)
    assert (run.metrics.get("success_rate"), run.metrics.get("facts_obtained")) == (
        (0, 0.25) if scored else (None, None)
    )


def test_a_cut_turn_can_be_kept(cli, tmp_path):
    asking = seeker("How?", Reply(text="Which ro", status=Status.CUT_OFF), "Goodbye")
    run = play(cli, asking, GIVING, quest_file(tmp_path, facts=["Go north."]), "task.keep_cut_turns=true")
    assert (run.metrics["success_rate"], run.metrics["cut_off"], run.metrics["cut_turn"]) == (1, 0, 1)


def test_tasks_with_one_briefing_are_played_apart(cli, tmp_path):
    data = quest_file(tmp_path)
    (tmp_path / "quest.jsonl").write_text((tmp_path / "quest.jsonl").read_text() * 2)
    assert len(play(cli, seeker("Goodbye"), GIVING, data).requests) == 2


def test_metrics_and_the_penalty(cli):
    # Three questions, for tasks of 2, 3, 2 and 4 facts.
    asking = seeker("How do I start?", "a?", "b?", "c?", "Thanks, Goodbye")
    run = play(cli, asking, GIVING, "data=sample", "penalty=queries", "penalty.per_question=0.2")
    expected = {
        "success_rate": 3 / 4,
        "facts_obtained": 3.75 / 4,
        "query_discrepancy": 1 / 4,
        "success_discrepancy": 2 / 3,
        "query_length": 4 / 5,
        "score": (0.8 + 1 + 0.8 + 0) / 4,
    }
    assert {name: run.metrics[name] for name in expected} == pytest.approx(expected)
    assert all(run.metrics[f"{name}_low"] <= run.metrics[name] <= run.metrics[f"{name}_high"] for name in expected)
    assert run.rows[3]["details"]["facts missed"] == ["Only the brass gear fits."]


def test_dialogues_overlap_and_an_interrupted_run_resumes_in_mid_dialogue(cli):
    down = True

    def answer(call):
        if call.body["model"] == "jax":
            return GIVING(call.prompt)
        return Fail(500) if down and "You: b?" in call.prompt else THOROUGH(call.prompt)

    with Loopback(answer, latency=0.02) as server:
        models = [*server.arguments(name="seeker"), *server.arguments("provider", name="jax"), "model.retries=0"]
        assert cli("task=clarq", "data=sample", *models, status=1).metrics["errors"] == 4
        down = False
        assert cli("task=clarq", "data=sample", *models).metrics["success_rate"] == 1
        answered = [call.prompt for call in server.answered]
    assert len(answered) == len(set(answered))
    assert server.most_in_flight > 1


def test_the_documented_seeker_plays_from_outside_the_checkout(cli, tmp_path):
    example = shutil.copytree(ROOT / "examples" / "own_seeker", tmp_path / "mine")

    def model(prompt):
        return THOROUGH(prompt) if "My doubts" in prompt else "My doubts. Goodbye."

    run = play(cli, model, GIVING, "data=sample", "--config-dir", example, "prompt=CHECKLIST")
    assert (run.metrics["success_rate"], len(run.requests)) == (1, 4 * 6 * 2)
    assert not any("My doubts" in prompt for prompt in run.prompts)


@pytest.mark.parametrize("mode", ["CHAT", "COMPLETION"])
def test_smollm_plays_both_sides(cli, tmp_path, mode):
    data = quest_file(tmp_path, items=[], skills=[], scenes=[], facts=["Mara is at the mill."])
    models = ("model=smollm", "model@provider=smollm", "model.max_tokens=8", "task.keep_cut_turns=true")
    (row,) = cli("task=clarq", data, f"prompt={mode}", *models, "task.max_turns=2").rows
    assert (row["status"], len(turns(row)), row["details"]["provider calls"]) == ("ok", 4, 1)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("task.language=fr", "task.language must be one of en, zh"),
        ("task.attempts=0", "task.attempts must be above 0"),
        ("prompt=BASE", "prompt=BASE does not fit"),
        ("judge=careful", "judge=careful does not fit"),
        ("penalty=guessing", "penalty=guessing does not fit"),
        ("judge=clarq_llm", "model@grader="),
        ("wording=newterm", "Start from wording=clarq"),
        ("model@provider=null", "needs a second model"),
    ],
)
def test_mistakes_are_refused_before_any_call(cli, argument, message):
    seeking = script(THOROUGH)
    provider = [] if "provider" in argument else ["model@provider=smollm", argument]
    assert message in cli.refused("task=clarq", "data=sample", *seeking.arguments(), *provider)
    assert not seeking.requests
