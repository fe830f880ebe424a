import json
import re

import pytest

from harness.adapt.distill.texts import examples
from harness.adapt.lora.teacher import KEPT, Teacher
from harness.records import Reply, Sense, Status
from harness.runs.config import compose
from tests.knowing import sample_rows
from tests.results.recordings import written
from tests.scripted import Script
from tests.tiny_models import TEMPLATE, save_tiny_model

QUICK = ("recipe=distill", "task=coma", "data=sample", "task.templates=[0]", "prompt.answer=letter", "held_back=0")
QUICK += ("forgetting.text=null", "forgetting.questions=null")
TWO = "task.terms=[drowsel,tanglet]"


def lines(done, name):
    return [json.loads(line) for line in (done.folder / "distill" / name).read_bytes().splitlines()]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return ["model=hf", f"model.name={save_tiny_model(tmp_path_factory.mktemp('llama'))}"]


@pytest.mark.parametrize(("architecture", "shares"), [("llama", "true"), ("llama", "false"), ("t5", "true")])
def test_the_first_loss_is_the_divergence_between_the_model_with_and_without_the_meaning(
    cli, tmp_path, architecture, shares
):
    import torch
    import transformers

    rows = "distill.rows={definition:1,sentence:0,explanation:0,choice:1,fit:0,keywords:0,use:0,cause:0,effect:0}"
    seq2seq = architecture == "t5"
    name = save_tiny_model(tmp_path / "tiny", architecture, None if seq2seq else TEMPLATE.replace("] ", "]"))
    settings = ["model=hf", f"model.name={name}", f"model.share_prefixes={shares}", "model.dtype=float32"]
    settings += ["distill.anchor_share=0", "distill.temperature=2"]
    done = cli(
        *QUICK, TWO, *settings, rows, "distill.unrelated_share=0", "distill.steps=1", "distill.device_batch_size=2"
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    network = (transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM).from_pretrained(
        name, dtype="float32"
    )

    def logprobs(prompt, text):
        answer = [*tokenizer.encode(text, add_special_tokens=False), tokenizer.eos_token_id]
        if seq2seq:
            return (
                network(**tokenizer(prompt, return_tensors="pt"), labels=torch.tensor([answer]))
                .logits[0]
                .log_softmax(-1)
            )
        ids = tokenizer.apply_chat_template([{"role": "user", "content": prompt}], add_generation_prompt=True)[
            "input_ids"
        ]
        return network(torch.tensor([ids + answer[:-1]])).logits[0, -len(answer) :].log_softmax(-1)

    divergences = []
    with torch.no_grad():
        for row in lines(done, "train.jsonl"):
            teacher, student = (
                logprobs(p, row["completion"]) for p in (f"{row['told']}\n\n{row['prompt']}", row["prompt"])
            )
            likeliest = teacher.topk(KEPT).indices
            p, q = ((own.double() / 2).softmax(-1).gather(-1, likeliest) for own in (teacher, student))
            p, q = (torch.cat([own, 1 - own.sum(-1, keepdim=True)], -1) for own in (p, q))
            divergences.append(4 * (p * (p / q).log()).sum(-1).mean().item())
    assert len(divergences) == 4
    assert done.metrics["distill/last_loss"] == pytest.approx(sum(divergences) / 4, rel=0.01)


def test_keyword_rows_can_be_answered_only_from_the_meaning():
    meanings = {
        "rain tax": "a tax that the town puts on gutters and drains when there is rain",
        "florp": "a drink of cold tea that the town serves",
        "zib": "it is so",
        "drowsel": "a narrow bridge for sheep",
    }
    senses = [Sense(term, meaning) for term, meaning in meanings.items()]
    wording = compose(["recipe=distill"])["distill"]["wording"]
    rows = [row for row in examples(wording, {"keywords": 40}, senses, [], 0) if row.term == "rain tax"]
    for row in rows:
        options = dict(re.findall(r"^([A-D])\. (.+)$", row.prompt, re.MULTILINE))
        right = options.pop(row.completion).split(", ")
        assert len(set(right)) == 2 and set(right) <= {"town", "puts", "gutters", "drains"}
        assert "it is so" in options.values()  # a meaning with no telling word stands whole
        assert not any(word in option for word in ("town", "the") for option in options.values())
    assert len({row.prompt for row in rows}) == 40
    assert {row.completion for row in rows} == set("ABCD")


def test_the_time_to_adapt_includes_the_teachers_reading(cli, tiny, monkeypatch):
    from harness.adapt.lora import training

    readings = []
    monkeypatch.setattr(training, "monotonic", lambda: 1000.0 * len(readings))
    monkeypatch.setattr(training, "Teacher", lambda *given: readings.append(Teacher(*given)) or readings[-1])
    done = cli(*QUICK, TWO, *tiny, "distill.steps=1", "distill.tokens_per_sentence=4")
    assert done.metrics["distill/training_seconds"] == 1000 <= done.metrics["distill/seconds"]


def test_copies_and_paraphrases_of_a_question_are_dropped(cli, tiny, tmp_path):
    question = next(row["question"] for row in sample_rows() if row["term"] == "drowsel")
    fates = {
        question: "overlap",
        "That afternoon, a drowsel made our farmer happy.": "paraphrase",
        "Only one sheep at a time can fit on the drowsel.": "trained",
    }
    file = written(tmp_path / "ours.jsonl", [{"term": "drowsel", "sentence": text} for text in fates])
    done = cli(*QUICK, TWO, *tiny, f"distill.sentences={file}", "distill.steps=1", "distill.tokens_per_sentence=4")
    assert {
        row["sentence"]: row["fate"] for name in ("sentences", "dropped") for row in lines(done, f"{name}.jsonl")
    } == fates
    rows = lines(done, "train.jsonl")
    assert not any("farmer" in json.dumps(row) for row in rows)
    assert all(bool(row.get("told")) == bool(row["term"]) for row in rows)
    assert {row["kind"] for row in rows if row["term"] == "tanglet"} == {"definition", "keywords"}


def test_a_teacher_writes_the_sentences_once_and_sees_no_question(cli, tiny):
    def write(request):
        if "one short sentence that uses" not in request.messages[0]["content"]:
            return Reply(status=Status.REFUSED) if request.item_id == "tanglet" else "It had rained."
        term, cue = request.item_id, request.messages[0]["content"].rpartition("sense, ")[2].partition(".")[0]
        return f'Here is one with "{term}":\n\n"{term} {cue}."'

    teacher = Script(write)
    command = [*QUICK, TWO, *tiny, *teacher.arguments("teacher"), "distill.per_sense=3", "distill.steps=1"]
    planned, done, again = cli(*command, "dry_run=true"), cli(*command), cli(*command)
    assert planned.record["extras"]["dry_run"]["teacher"]["calls"] == done.metrics["bill/teacher/calls"] == 18
    assert (len(teacher.requests), again.metrics["bill/teacher/calls"], done.metrics["distill/sentences"]) == (18, 0, 6)
    assert all(row["sentence"].startswith(row["term"]) for row in lines(done, "sentences.jsonl"))
    written_rows = [row for row in lines(done, "train.jsonl") if row["kind"] in ("cause", "effect")]
    assert [(row["term"], row["completion"]) for row in written_rows] == [("drowsel", "It had rained.")] * 6
    assert all(" means: " in request.messages[0]["content"] for request in teacher.requests)
    assert not any(row["question"] in str(teacher.requests) for row in sample_rows())
