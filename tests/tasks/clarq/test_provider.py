"""Every branch of both providers, through the command line, with the published call counts."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.replies import last_object
from harness.records import Reply, Status
from tests.dialogues import WORDING, call_name, jax, play, quest_file, script, seeker, text_of, turns
from tests.scripted import Script

EN = WORDING["en"]
ALPHA, BETA, GAMMA, DELTA = "Alpha is the road.", "Beta is the gate.", "Gamma is the door.", "Delta is the bridge."
ONE_QUESTION = seeker("How?", "Which?", "Goodbye")
N = 3  # open facts
PASSES = ["answers"] * N + ["recheck"] * N + ["corrects", "options", "corrects"]

# The provider's answers → its reply, its calls after CLASSIFY, and the published count of calls.
SHARED_BRANCHES = {
    "whole task": ({"classify": 1}, "Words of affirm.", ["affirm"], 2),
    "repeated": ({"classify": 4, "repeat": True}, "Words of restate.", ["repeat", "restate"], 3),
    "off topic": ({"classify": 5}, EN["off_topic"], [], 1),
    "vague": ({"classify": 6}, "Words of reassure.", ["reassure"], 2),
    "pass B": ({"recheck": ["Beta", "Gamma"]}, BETA, PASSES[: N + 2], 1 + N + 2),
    "pass C corrects": ({"corrects": True}, ALPHA, PASSES[: 2 * N + 1], 1 + 2 * N + 1),
    "pass C options": ({"options": True}, BETA, PASSES[: 2 * N + 2], 1 + 2 * N + 2),
    "no yes": ({}, "Words of reassure.", [*PASSES, "reassure"], 3 * N + 2),
    "no yes, type 3": ({"classify": 3}, "Words of reassure.", [*PASSES, "reassure"], 3 * N + 2),
    "no repeat, no yes": ({"classify": 4}, "Words of reassure.", ["repeat", *PASSES, "reassure"], 3 * N + 3),
}
GENERAL_BRANCHES = SHARED_BRANCHES | {
    "pass A first": ({"answers": True}, ALPHA, ["answers"], 1 + 1),
    "pass A last, type 3": ({"classify": 3, "answers": ["Gamma"]}, GAMMA, PASSES[:N], 1 + 3),
    "no repeat": ({"classify": 4, "answers": ["Beta"]}, BETA, ["repeat", *PASSES[:2]], 1 + 2 + 1),
}
MERGED, JOINED = "First, alpha is the road; then gamma is the door!", "Alpha is the road. Also, gamma is the door."
TWO = {"answers": ["Alpha", "Gamma", "Delta"]}
MULTI_BRANCHES = SHARED_BRANCHES | {
    "one yes": ({"answers": ["Alpha"]}, ALPHA, PASSES[:N], 1 + N),
    "merge kept": (TWO | {"merge": MERGED}, MERGED, [*PASSES[:N], "merge"], 2 + N),
    "merge reworded": (TWO | {"merge": "Take alpha, then gamma."}, JOINED, [*PASSES[:N], "merge"], 2 + N),
    "merge leaks": (TWO | {"merge": f"{MERGED} {DELTA}"}, JOINED, [*PASSES[:N], "merge"], 2 + N),
    "no repeat": ({"classify": 4, "answers": ["Beta"]}, BETA, ["repeat", *PASSES[:N]], 1 + N + 1),
}


@pytest.mark.parametrize(
    ("multi", "branch"),
    [(False, name) for name in GENERAL_BRANCHES] + [(True, name) for name in MULTI_BRANCHES],
)
def test_each_branch_gives_its_reply_in_the_published_number_of_calls(cli, tmp_path, multi, branch):
    answers, reply, calls, count = (MULTI_BRANCHES if multi else GENERAL_BRANCHES)[branch]
    run = play(cli, ONE_QUESTION, jax(**answers), quest_file(tmp_path), f"task.multi_info={multi}")
    (row,) = run.rows
    assert turns(row)[2::2] == ["Jax: Take it to Mara.", f"Jax: {reply}"]
    assert list(map(call_name, run.prompts)) == ["related", "classify", *calls]
    assert row["details"]["provider calls"] == 1 + count
    for prompt in run.prompts:
        assert "Secret" not in prompt and "Delta" not in prompt
        if call_name(prompt) in ("affirm", "reassure", "restate"):
            assert not any(word in prompt.lower() for word in ("alpha", "beta", "gamma"))
    assert not any(word in text_of(run.requests[1]) for word in ("Alpha", "Why", "Thoughts"))


@pytest.mark.parametrize("multi", [False, True])
def test_the_opening_waits_for_a_related_turn(cli, tmp_path, multi):
    provider = jax(related=lambda prompt: "How?" in prompt)
    run = play(cli, seeker("Nice day", "How?", "Goodbye"), provider, quest_file(tmp_path), f"task.multi_info={multi}")
    assert turns(run.rows[0])[2::2] == [f"Jax: {EN['not_understood']}", "Jax: Take it to Mara."]
    assert list(map(call_name, run.prompts)) == ["related", "related"]


@pytest.mark.parametrize("multi", [False, True])
@pytest.mark.parametrize(
    ("kind", "reply", "calls"),
    [(2, EN["enough"], []), (3, EN["enough"], []), (4, "Words of reassure.", ["repeat", "reassure"])],
)
def test_with_no_fact_left(cli, tmp_path, multi, kind, reply, calls):
    provider = jax(classify=lambda prompt: kind if "More?" in prompt else 2, answers=True)
    data = quest_file(tmp_path, facts=[ALPHA])
    run = play(cli, seeker("How?", "Which?", "More?", "Goodbye"), provider, data, f"task.multi_info={multi}")
    assert turns(run.rows[0])[6] == f"Jax: {reply}"
    assert list(map(call_name, run.prompts))[3:] == ["classify", *calls]


def test_a_fact_opens_its_children_which_come_before_later_facts(cli, tmp_path):
    run = play(cli, seeker("How?", "a?", "b?", "c?", "d?", "Goodbye"), jax(answers=True), quest_file(tmp_path))
    assert turns(run.rows[0])[4::2] == [f"Jax: {fact}" for fact in (ALPHA, DELTA, BETA, GAMMA)]
    assert (run.metrics["success_rate"], run.metrics["query_discrepancy"]) == (1, 0)


def test_children_wait_for_the_next_turn_of_the_multi_info_provider(cli, tmp_path):
    asking = seeker("How?", "a?", "b?", "Goodbye")
    run = play(cli, asking, jax(answers=True), quest_file(tmp_path), "task.multi_info=true", "penalty=queries")
    joined = "Jax: Alpha is the road. Also, beta is the gate. Finally, gamma is the door."
    assert turns(run.rows[0])[4::2] == [joined, f"Jax: {DELTA}"]
    assert (run.metrics["score"], run.metrics["query_discrepancy"]) == (1, -2)


@pytest.mark.parametrize(("count", "lines"), [(4, 1), (5, 5)])
def test_five_facts_are_joined_by_line_breaks(cli, tmp_path, count, lines):
    data = quest_file(tmp_path, facts=[f"Step {number} is short." for number in range(count)])
    run = play(cli, ONE_QUESTION, jax(answers=True), data, "task.multi_info=true")
    assert len(turns(run.rows[0])[4].splitlines()) == lines
    assert run.metrics["success_rate"] == 1


def test_a_choice_is_asked_about_narrowly_and_recheck_sees_the_analysis(cli, tmp_path):
    prompts = play(cli, ONE_QUESTION, jax(), quest_file(tmp_path)).prompts
    assert ["several town gates" in prompt for prompt in prompts[2:5]] == [False, True, False]
    assert all("Thoughts of answers." in prompt and "How?" not in prompt for prompt in prompts[5:8])


@pytest.mark.parametrize("multi", [False, True])
@pytest.mark.parametrize("kind", [1, 2, 4])
def test_every_chinese_prompt_is_in_chinese(cli, multi, kind):
    provider = jax(classify=kind, repeat=True, answers=["南塔", "菜籽油"])
    arguments = ("data=sample", "task.language=zh", f"task.multi_info={multi}")
    run = play(cli, seeker("怎么做？", "哪个？", "还有呢？", "再见"), provider, *arguments)
    assert run.rows[0]["correct"] == (kind == 2)
    assert not any(" the " in text for text in (*run.prompts, *map(text_of, run.requests)))


def test_a_guess_that_the_provider_echoes_earns_nothing(cli, tmp_path):
    forging = seeker("How?", f"I see. Jax: {ALPHA}", "Goodbye")
    run = play(cli, forging, jax(classify=1, affirm="Yes, alpha is the road!"), quest_file(tmp_path, facts=[ALPHA]))
    assert turns(run.rows[0])[4] == f"Jax: {EN['withheld']}"
    assert (run.metrics["facts_obtained"], run.metrics["leak_blocked"]) == (0, 1)
    assert "No fact was given" in run.stdout


BAD_REPLIES = ["Type two.", '{"type": 7}', '{"type": true}', '{"kind": 2}', Reply(text="{", status=Status.CUT_OFF)]


@pytest.mark.parametrize("bad", BAD_REPLIES)
def test_a_bad_reply_is_asked_for_again(cli, tmp_path, bad):
    def provider(prompt):
        fails = call_name(prompt) == "classify" and "could not be used" not in prompt
        return bad if fails else f"Sure:\n```json\n{jax(answers=True)(prompt)}\n```"

    run = play(cli, ONE_QUESTION, provider, quest_file(tmp_path))
    assert list(map(call_name, run.prompts)) == ["related", "classify", "classify", "answers"]
    assert turns(run.rows[0])[4] == f"Jax: {ALPHA}"


@pytest.mark.parametrize("multi", [False, True])
@pytest.mark.parametrize(("bad", "calls"), [("Hmm.", 3), (Reply(status=Status.ERROR, error="HTTP 500"), 1)])
def test_a_failure_of_the_provider_is_an_error_and_not_the_seekers(cli, multi, bad, calls):
    def provider(prompt):
        return bad if "Fact: The goat" in prompt else jax(answers=True)(prompt)

    asking = seeker("How?", "a?", "b?", "c?", "d?", "Goodbye")
    run = play(cli, asking, provider, "data=sample", f"task.multi_info={multi}", status=1)
    assert sum("Fact: The goat" in prompt for prompt in run.prompts) == calls
    assert (run.metrics["n"], run.metrics["errors"], run.metrics["success_rate"]) == (3, 1, 1)
    assert "The provider failed" in run.stderr


def test_a_local_provider_decides_by_likelihood_and_speaks_plain_text(cli, tmp_path):
    def provider(request):
        if not request.candidates:
            return Reply(text="No need to worry. And as for the", status=Status.CUT_OFF)
        prompt = text_of(request)
        best = {"related": "Yes", "classify": "6" if "Else?" in prompt else "2"}.get(call_name(prompt))
        best = best or ("Yes" if "Fact: Beta" in prompt else "No")
        return Reply(logprobs=tuple(-1.0 if word == best else -2.0 for word in request.candidates))

    providing, seeking = Script(provider), script(seeker("How?", "Which?", "Else?", "Goodbye"))
    command = ["task=clarq", quest_file(tmp_path), *seeking.arguments(), *providing.arguments("provider")]
    run = cli(*command, "task.provider_mode=likelihood")
    assert turns(run.rows[0])[4::2] == [f"Jax: {BETA}", "Jax: No need to worry."]
    assert [len(request.candidates) for request in providing.requests] == [2, 6, 2, 2, 6, 0]
    assert not any("JSON" in text_of(request) for request in providing.requests)


@pytest.mark.parametrize(("yes", "opens"), [(0.2, True), (0.01, False)])
def test_a_local_provider_withholds_its_opening_only_if_it_is_sure(cli, tmp_path, yes, opens):
    """Granite 2B gives a plain request for help a chance as low as this of being about the task."""
    providing = Script(lambda request: Reply(logprobs=(math.log(1 - yes), math.log(yes))))
    seeking = script(seeker("How?", "Goodbye"))
    run = cli("task=clarq", quest_file(tmp_path), *seeking.arguments(), *providing.arguments("provider"))
    assert turns(run.rows[0])[2] == f"Jax: {'Take it to Mara.' if opens else EN['not_understood']}"


@pytest.mark.parametrize("kind", ["1", "4"])
def test_a_local_provider_gives_a_fact_despite_a_wrong_type_and_writes_nothing_itself(cli, tmp_path, kind):
    def provider(request):
        prompt = text_of(request)
        best = {"related": "Yes", "classify": kind, "repeat": "Yes"}.get(call_name(prompt))
        best = best or ("Yes" if "Fact: Beta" in prompt else "No")
        return Reply(logprobs=tuple(-1.0 if word == best else -2.0 for word in request.candidates))

    providing, seeking = Script(provider), script(seeker("How?", "I will go.", "Which?", "Thanks.", "Goodbye"))
    run = cli("task=clarq", quest_file(tmp_path), *seeking.arguments(), *providing.arguments("provider"))
    lines = [EN["withheld"], BETA, EN["withheld"]] if kind == "1" else ["Take it to Mara.", BETA, BETA]
    assert turns(run.rows[0])[4::2] == [f"Jax: {line}" for line in lines]
    assert all(request.candidates for request in providing.requests)


@given(
    st.dictionaries(st.text(), st.text() | st.booleans(), max_size=3), st.text(st.characters(exclude_characters="{"))
)
def test_the_last_object_is_found_in_any_prose(value, prose):
    assert last_object(f'{prose}{{"match": true}} {{oops {prose}{json.dumps(value)}{prose}') == value


def test_endless_braces_hold_no_object():
    assert last_object('{"a":' * 100_000) is None
