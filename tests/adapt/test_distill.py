import json

import pytest
import yaml

from tests.knowing import sample_rows
from tests.results.recordings import written
from tests.scripted import Script
from tests.tiny_models import save_tiny_model

QUICK = ("recipe=distill", "task=coma", "data=sample", "task.templates=[0]", "prompt.answer=letter", "held_back=0")
QUICK += ("forgetting.text=null", "forgetting.questions=null")
TWO = "task.terms=[drowsel,tanglet]"


def lines(done, name):
    return [json.loads(line) for line in (done.folder / "distill" / name).read_bytes().splitlines()]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return ["model=hf", f"model.name={save_tiny_model(tmp_path_factory.mktemp('llama'))}"]


@pytest.mark.parametrize(
    "settings", [["model=smollm"], ["model=smollm", "model.share_prefixes=false"], ["model=flan-t5-small"]]
)
def test_the_first_loss_is_the_divergence_between_the_model_with_and_without_the_meaning(cli, settings):
    import torch
    import transformers

    rows = "distill.rows={definition:1,sentence:0,explanation:0,choice:1,fit:0,use:0}"
    settings = [*settings, "model.dtype=float32"]
    done = cli(
        *QUICK, TWO, *settings, rows, "distill.unrelated_share=0", "distill.steps=1", "distill.device_batch_size=2"
    )
    name = yaml.safe_load((done.folder / "config.yaml").read_text())["model"]["name"]
    seq2seq = "t5" in name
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
            divergences.append((teacher.exp() * (teacher - student)).sum(-1).mean().item())
    assert len(divergences) == 4
    assert done.metrics["distill/last_loss"] == pytest.approx(sum(divergences) / 4, rel=0.01)


def test_copies_and_paraphrases_of_a_question_are_dropped(cli, tiny, tmp_path):
    question = next(row["question"] for row in sample_rows() if row["term"] == "drowsel")
    fates = {
        question: "overlap",
        "That afternoon, a drowsel made our farmer happy.": "paraphrase",
        "Only one sheep at a time can fit on the drowsel.": "trained",
    }
    file = written(tmp_path / "ours.jsonl", [{"term": "drowsel", "sentence": text} for text in fates])
    done = cli(*QUICK, TWO, *tiny, f"distill.sentences={file}", "distill.steps=1")
    assert {
        row["sentence"]: row["fate"] for name in ("sentences", "dropped") for row in lines(done, f"{name}.jsonl")
    } == fates
    rows = lines(done, "train.jsonl")
    assert not any("farmer" in json.dumps(row) for row in rows)
    assert all(bool(row["told"]) == (row["kind"] != "unrelated") for row in rows)
    assert {row["kind"] for row in rows if row["term"] == "tanglet"} == {"definition", "fit"}


def test_a_teacher_writes_the_sentences_once_and_sees_no_question(cli, tiny):
    def write(request):
        term, cue = request.item_id, request.messages[0]["content"].rpartition("sense, ")[2].partition(".")[0]
        return f'Here is one with "{term}":\n\n"{term} {cue}."'

    teacher = Script(write)
    command = [*QUICK, TWO, *tiny, *teacher.arguments("teacher"), "distill.per_sense=3", "distill.steps=1"]
    planned, done, again = cli(*command, "dry_run=true"), cli(*command), cli(*command)
    assert planned.record["extras"]["dry_run"]["teacher"]["calls"] == done.metrics["bill/teacher/calls"] == 6
    assert (len(teacher.requests), again.metrics["bill/teacher/calls"], done.metrics["distill/sentences"]) == (6, 0, 6)
    assert all(row["sentence"].startswith(row["term"]) for row in lines(done, "sentences.jsonl"))
    assert not any(row["question"] in str(teacher.requests) for row in sample_rows())
