import math
import re

import pytest

from harness.records import Reply
from harness.runs.assembly import assemble
from harness.runs.config import compose
from tests.loopback import questions
from tests.newterm_files import sample_rows, write_rows
from tests.scripted import Script


def requests(*overrides):
    parts = assemble(compose(["data=sample", *overrides]))
    return [(item, parts.prompt.request(item)) for item in parts.task.load().items]


@pytest.mark.parametrize("prompt", ["BASE", "GOLD", "PLACEBO", "FEW_SHOT", "FEW_SHOT_GOLD"])
def test_each_setting_shows_what_it_should(prompt):
    asked = requests(f"prompt={prompt}", "limit=10")
    assert len({str(request.messages) for _, request in asked}) == 90
    for item, request in asked:
        system, *shots, question = (message["content"] for message in request.messages)
        assert (item.fields["meaning"] in system) == prompt.endswith("GOLD")
        assert (f'"{item.fields["term"]}"' in system) == (prompt.endswith("GOLD") or prompt == "PLACEBO")
        assert len(shots) == (10 if prompt.startswith("FEW") else 0)
        assert item.question.rstrip(".") in question
        assert all(f"{label}. {option}" in question for label, option in zip(item.labels, item.options, strict=True))
        assert question.endswith("\nAnswer:")


def test_the_shots_use_every_label_and_no_term_of_the_sample():
    for item, request in requests("prompt=FEW_SHOT", "limit=1"):
        assert len({m["content"] for m in request.messages if m["role"] == "assistant"}) == (len(item.labels) or 2)
    assert not {"quillet", "brask", "porch tide", "ladder", "velm"} & {row["term"] for row in sample_rows("new_terms")}


def test_a_placebo_is_never_a_sense_of_the_same_term(tmp_path):
    rows = [row | {"term": "break" if number else "other"} for number, row in enumerate(sample_rows("CSJ"))]
    parts = assemble(compose(["task=csj", "prompt=PLACEBO", f"data={write_rows(tmp_path / 'CSJ.jsonl', rows)}"]))
    for item in parts.task.load().items:
        shown = rows[0]["meaning"] in parts.prompt.request(item).messages[0]["content"]
        assert shown == (item.fields["term"] == "break")


def test_an_item_keeps_its_placebo_under_any_limit_or_task():
    everything = {item.id: request for item, request in requests("prompt=PLACEBO")}
    assert all(everything[item.id] == request for item, request in requests("prompt=PLACEBO", "task=cost", "limit=3"))


def test_braces_reach_the_model_unchanged(cli, tmp_path):
    question = "{question} {{ 7 * 7 }} {% raw %} ${oc.env:HOME} _"
    file = write_rows(tmp_path / "COST.jsonl", [sample_rows("COST")[0] | {"question": question}])
    script = Script(lambda request: '{"answer": "A"} {question}')
    outcome = cli("task=cost", f"data={file}", """wording.cost.system='Reply as {"pick": "A"}'""", *script.arguments())
    for request, row in zip(script.requests, outcome.rows, strict=True):
        assert request.messages[0]["content"] == 'Reply as {"pick": "A"}'
        assert question in request.messages[1]["content"]
        assert (row["messages"], row["reply"]) == (list(request.messages), '{"answer": "A"} {question}')


def test_letter_mode_picks_the_likeliest_label(cli):
    script = Script(lambda request: Reply(logprobs=(-3, -1, -2, -4)[: len(request.candidates)]))
    rows = cli("data=sample", "limit=1", "prompt.answer=letter", *script.arguments()).rows
    assert [row["answer"] for row in rows] == ["B"] * 6 + [False] * 3
    assert script.requests[-1].candidates == ("Acceptable", "Unacceptable")


@pytest.mark.parametrize(("per_character", "answer"), [(True, "B"), (False, "A")])
def test_likelihood_mode_scores_options_that_the_prompt_does_not_list(cli, tmp_path, per_character, answer):
    options = ["Ox", "Hippopotamus", "Yak", "Gnu"]
    file = write_rows(tmp_path / "COST.jsonl", [sample_rows("COST")[0] | {"choices": options}])
    script = Script(lambda request: Reply(logprobs=(-4, -6, -9, -9)))
    settings = ("prompt.answer=likelihood", f"prompt.per_character={per_character}")
    assert cli("task=cost", f"data={file}", *settings, *script.arguments()).rows[0]["answer"] == answer
    assert script.requests[0].candidates == tuple(options)
    assert "Yak" not in str(script.requests[0].messages)


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("wording.coma.system='{{ nonsense }}'", "'nonsense' is undefined"),
        ("wording.coma.system='{{ question.__class__.__mro__ }}'", "unsafe"),
        ("task.templates=[3]", "templates 0 to 2"),
        ("prompt.shots=6", "needs 6 worked examples"),
    ],
)
def test_wording_that_cannot_work_is_refused(cli, override, words):
    assert words in cli.refused("data=sample", override)


@pytest.mark.parametrize("prompt", ["FEW_SHOT_GOLD", "PLACEBO"])
def test_the_meaning_can_follow_the_examples_so_that_prompts_share_them(cli, prompt):
    scripts = Script(lambda request: "A"), Script(lambda request: "A")
    for script, place in zip(scripts, ("system", "question"), strict=True):
        cli(*questions(2), f"prompt={prompt}", f"prompt.meaning_at={place}", *script.arguments())
    for published, moved in zip(*(script.requests for script in scripts), strict=True):
        meaning = published.messages[0]["content"].removesuffix(moved.messages[0]["content"]).strip()
        assert meaning.startswith("Here ")
        assert moved.messages[-1]["content"] == f"{meaning}\n\n{published.messages[-1]['content']}"
        assert moved.messages[: moved.shared_messages] == scripts[1].requests[0].messages[:-1]


@pytest.mark.parametrize(("each", "warned"), [(0.2, False), (1e-6, True)])
def test_labels_with_hardly_any_probability_are_warned_of_first(cli, each, warned):
    script = Script(lambda request: Reply(logprobs=(math.log(each),) * 4))
    sweep = cli("-m", *questions(12), "prompt=BASE,GOLD", "prompt.answer=letter", *script.arguments())
    assert sweep.cells[0].metrics["label_probability"] == pytest.approx(4 * each)
    for run in (sweep, sweep.cells[0]):
        first = re.search(r"<li>(.*?)</li>", (run.folder / "report.html").read_text(encoding="utf-8"))[1]
        assert ("labels hold only" in first) == warned
