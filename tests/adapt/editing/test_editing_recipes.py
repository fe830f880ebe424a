"""recipe=rome and recipe=memit from the command line, on tiny random models."""

import json
from unittest.mock import ANY

import numpy as np
import pytest

from harness.adapt.editing import editor
from tests.tiny_models import save_tiny_model

QUICK = ["data=sample", "task=cost", "task.templates=[0]", "prompt.answer=likelihood", "model=hf"]
NO_FORGETTING = ["forgetting.text=null", "forgetting.questions=null"]
TERMS = ["drowsel", "lavique", "tanglet"]


def quick(method, model, *more):
    small = ["steps=3", "corpus_tokens=200", "max_tokens=4", "retention_window=1", "retention_step=2"]
    chosen = [f"recipe={method}", f"{method}=cpu", f"model.name={model}", f"task.terms=[{','.join(TERMS)}]"]
    return [*QUICK, *NO_FORGETTING, *chosen, *(f"{method}.{setting}" for setting in [*small, *more])]


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def logprobs(run):
    return {row["term"]: row["details"]["logprobs"] for row in run.rows}


def arm(study, name):
    [found] = [cell for cell in study.cells if cell.folder.name.startswith(f"{name}_")]
    return found


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("llama"), num_hidden_layers=3)


def test_rome_in_groups_is_in_force_and_its_files_load(cli, llama):
    study = cli(*quick("rome", llama, "group_size=2", "shuffle=false"))
    edits = study.json("rome/edits.json")["edits"]
    files = ["edits_1.safetensors", "edits_1.safetensors", "edits_2.safetensors"]  # the remainder too
    assert [(edit["term"], edit["file"]) for edit in edits] == list(zip(TERMS, files, strict=True))
    base, edited = logprobs(arm(study, "BASE")), logprobs(arm(study, "ROME"))
    assert set(edited) == set(TERMS)
    assert all(edited[term] != pytest.approx(base[term], abs=1e-3) for term in TERMS)
    assert study.json("comparison.json")

    # The last term was asked with its own edit in force, and no other.
    plain = [*QUICK, f"model.name={llama}", "task.terms=[tanglet]", "resume=false"]
    loaded = cli(*plain, f"model.edits={study.folder / 'rome' / files[-1]}")
    assert logprobs(loaded)["tanglet"] == pytest.approx(edited["tanglet"], abs=1e-3)
    alone = cli(*quick("rome", llama, "retention_limit=0"), "task.terms=[tanglet]", "resume=false")
    assert logprobs(arm(alone, "ROME"))["tanglet"] == pytest.approx(edited["tanglet"], abs=1e-3)
    assert "rome/retention_first" not in alone.metrics


def test_memit_measures_definitions_and_retention_and_resumes(cli, tmp_path, monkeypatch):
    (corpus := tmp_path / "corpus.txt").write_text("Some general text.")
    command = quick("memit", save_tiny_model(tmp_path / "gpt2", "gpt2", n_layer=3), f"corpus={corpus}", "layers=[0,1]")
    study = cli(*command)
    assert logprobs(arm(study, "MEMIT")) != logprobs(arm(study, "BASE"))
    assert any("19 tokens are few" in note for note in study.record["notes"])

    definitions = lines(study.folder / "memit" / "definitions.jsonl")
    for metric, edits, paraphrased in [
        ("similarity", 3, False),
        ("similarity_unedited", 0, False),
        ("paraphrase_similarity", 3, True),
        ("paraphrase_similarity_unedited", 0, True),
    ]:
        own = [
            each["similarity"] for each in definitions if (each["edits"], each["paraphrased"]) == (edits, paraphrased)
        ]
        assert len(own) == 3 and study.metrics[f"memit/{metric}"] == pytest.approx(sum(own) / 3)

    order = [edit["term"] for edit in study.json("memit/edits.json")["edits"]]
    retention = lines(study.folder / "memit" / "retention.jsonl")
    assert [(each["edits"], each["end"], each["term"]) for each in retention] == [
        (2, "first", order[0]),
        (2, "latest", order[1]),
        (3, "first", order[0]),
        (3, "latest", order[2]),
    ]
    [curve] = study.record["extras"]["curves"]
    assert curve["series"]["memit/retention_latest"] == [
        [each["edits"], each["similarity"]] for each in retention[1::2]
    ]
    assert curve["title"] in (study.folder / "report.html").read_text(encoding="utf-8")

    monkeypatch.delattr(editor, "search")
    again = cli(*command)
    assert again.metrics == study.metrics | {"bill/model/calls": 0, "bill/model/from_store": ANY}
    assert arm(again, "MEMIT").record["models"]["model"]["calls"] == 0


@pytest.mark.parametrize(
    ("method", "setting", "message"),
    [
        ("rome", "layers=[0,1]", "ROME edits one layer"),
        ("memit", "layers=[1,2]", "from 0 to 1"),
        ("memit", "group_size=0", "memit.group_size must be above 0"),
        ("memit", "corpus=nowhere", "is no file or folder"),
        ("rome", "question=Well", "does not hold the term"),
    ],
)
def test_bad_settings_are_refused_before_the_model_loads(cli, llama, method, setting, message):
    refusal = cli.refused(*quick(method, llama, setting))
    assert message in refusal and "Loading" not in refusal


def test_models_that_cannot_be_edited_are_refused(cli, tmp_path):
    assert "mixture of experts" in cli.refused(*quick("rome", save_tiny_model(tmp_path / "mixture", "qwen3_moe")))
    assert "needs a local model" in cli.refused("recipe=memit", "data=sample", "model=openai", "model.name=any")


def test_edits_made_in_eight_bits_take_hold_and_fit_the_full_weights(cli, tmp_path):
    name = save_tiny_model(tmp_path / "wide", num_hidden_layers=3, hidden_size=64, intermediate_size=128)
    study = cli(*quick("rome", name, "steps=8", "retention_limit=0"), "model.bits=8", "held_back=0", "controls=[]")
    assert study.metrics["rome/last_loss"] < study.metrics["rome/first_loss"]
    file = study.folder / "rome" / "edits_1.safetensors"
    full = cli(*QUICK, f"model.name={name}", f"task.terms=[{','.join(TERMS)}]", f"model.edits={file}")
    base, rounded, exact = (
        np.array([[*logprobs(run)[term].values()] for term in TERMS])
        for run in (arm(study, "BASE"), arm(study, "ROME"), full)
    )
    assert np.linalg.norm(exact - rounded) < np.linalg.norm(exact - base) / 2
