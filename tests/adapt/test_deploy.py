"""What a remedy leaves in deploy/ gives the measured answers in a process that cannot import the harness."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from tests.knowing import sample_rows
from tests.scripted import Script
from tests.tiny_models import TEMPLATE, save_tiny_model

SAMPLE = ("task=coma", "data=sample", "task.templates=[0]")
ALONE = 'import json, sys\nsys.modules["harness"] = None\ngiven = json.load(sys.stdin)\n'
SCORING = """
import os, torch

def scores(usage, folder, rows):
    os.chdir(folder)
    exec(usage, loaded := {})
    found = []
    for messages in rows:
        ids = loaded["tokenizer"].apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        with torch.no_grad():
            logprobs = loaded["model"](input_ids=ids["input_ids"]).logits[0, -1].log_softmax(-1)
        found.append({label: logprobs[loaded["tokenizer"].convert_tokens_to_ids(label)].item() for label in "ABCD"})
    return found

print(json.dumps([scores(*own) for own in given]))
"""


def elsewhere(code, given, folder):
    command = [sys.executable, "-c", ALONE + code]
    done = subprocess.run(command, cwd=folder, input=json.dumps(given), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def rows_by_line(done):
    return {cell.record["axes"]["remedy"]: cell.rows for cell in done.cells if cell.record["measures"]}


@pytest.mark.parametrize(("architecture", "names"), [("llama", ("LoRA", "Distill", "MEMIT")), ("gpt2", ("ROME",))])
def test_every_change_of_weights_loads_with_peft_as_its_card_says(cli, tmp_path, architecture, names):
    tiny = save_tiny_model(tmp_path / "tiny", architecture, TEMPLATE.replace("] ", "]"))  # a label is then one token
    model = ["model=hf", f"model.name={tiny}", "prompt.answer=letter"]
    quick = ["lora=cpu", "lora.untaught_terms=0", "distill.steps=4", "distill.learning_rate=0.01", "held_back=0"]
    quick += ["forgetting.text=null", "forgetting.questions=null", f"recipe.remedies=[{','.join(names).lower()}]"]
    for method in ("rome", "memit"):
        quick += [f"{method}=cpu", f"{method}.steps=3", f"{method}.corpus_tokens=512", f"{method}.max_tokens=2"]
        quick += [f"{method}.retention_limit=0"]
    done = cli("recipe=remedies", *SAMPLE, "task.terms=2", *model, *quick)
    lines, given = rows_by_line(done), []
    for name in names:
        folder = done.folder / "deploy" / name.lower()
        card = (folder / "README.md").read_text(encoding="utf-8")
        assert yaml.safe_load(card.split("---")[1])["library_name"] == "peft"
        given.append(
            [re.search(r"(?s)```python\n(.*?)```", card)[1], str(folder), [r["messages"] for r in lines[name]]]
        )
    for name, found in zip(names, elsewhere(SCORING, given, tmp_path), strict=True):
        for scores, row, base in zip(found, lines[name], lines["BASE"], strict=True):
            assert scores == pytest.approx(row["details"]["logprobs"], abs=1e-4)
            assert scores != pytest.approx(base["details"]["logprobs"], abs=1e-4), name


@pytest.mark.parametrize("settings", [["rag=bm25", "rag.top=5", "rag.layout=list"], ["rag.candidates=6"]])
def test_retrieval_sends_the_same_messages(cli, settings):
    done = cli("recipe=rag", *SAMPLE, "limit=5", *settings, *Script(lambda _: "A").arguments())
    lines, terms = rows_by_line(done), {row["question"]: row["term"] for row in sample_rows()}
    given = [[row["messages"], row["question"], terms[row["question"]]] for row in lines["BASE"]]
    code = "from search import with_passages\nprint(json.dumps([with_passages(*own) for own in given]))"
    assert elsewhere(code, given, done.folder / "deploy" / "rag") == [row["messages"] for row in lines["RAG"]]
    assert "it changed the accuracy by" in (done.folder / "deploy" / "rag" / "README.md").read_text(encoding="utf-8")
