"""A tiny random network of each family, through scoring, training and editing."""

import io
import json
import math
import re
from dataclasses import replace
from functools import cache
from importlib.resources import files

import pytest
import torch
import transformers
from peft import PeftModel
from safetensors.torch import load_file, save_file

from harness.adapt.editing.editor import Editor
from harness.adapt.lora import training
from harness.adapt.lora.job import ADAPTER, Job
from harness.adapt.lora.rows import TrainingRow, encode
from harness.adapt.lora.targets import target_modules
from harness.models.local import weights
from harness.models.local.model import LocalModel
from harness.records import Request, Sense
from harness.runs.config import compose
from harness.settings import instantiate
from tests.tiny_models import ask, save_adapter, save_tiny_model, user

ROW = TrainingRow("sentence", "florp", "A florp?", "tea")
ASKED = Request(messages=ROW.messages, candidates=(ROW.completion,))
DENSE = ["llama", "smollm3", "granite", "phi3", "gemma2", "gemma3", "gemma4", "olmo3", "lfm2", "mistral3", "qwen3_vl"]
DENSE += ["qwen3_5", "gpt_neox"]
MIXTURES = ["gpt_oss", "qwen3_moe", "llama4", "deepseek_v3"]


@pytest.fixture(autouse=True)
def free_weights():
    yield
    weights.release()


@cache
def composed():
    return compose(["recipe=remedies", "lora=cpu", "rome=cpu", "memit=cpu", "model=hf", "model.name=any"])


def remedy(name, **changes):
    return instantiate(composed()[name] | changes, name, {"seed": 0})


def job_for(model, folder, teacher=False, **changes):
    settings = remedy("lora", **{"batch_size": 2, "learning_rate": 0.01, "warmup": 0.0} | changes)
    folder.mkdir()
    return Job(
        folder=folder,
        model=composed()["model"] | {"name": model.name, "dtype": model.dtype},
        settings=settings,
        modules=target_modules(model.weights, settings),
        steps=1,
        rows=encode(model, [ROW, replace(ROW, prompt="And a florp?")], 512, []),
        teacher_prompts=[model.chat.encode(user("It is tea. A florp?")).ids if teacher else []] * 2,
    )


def trained(job):
    training.train(job, io.StringIO())
    return job.folder / ADAPTER


def score(model, request=ASKED, **changes):
    return ask(replace(model, **changes), request)[0].logprobs[0]


def outside(base, adapter, encoded):
    """The score under plain PEFT, on the class that the checkpoint names, as vLLM reads it."""
    kind = getattr(transformers, transformers.AutoConfig.from_pretrained(base).architectures[0])
    network, [tokens] = PeftModel.from_pretrained(kind.from_pretrained(base), adapter), encoded.candidates
    with torch.no_grad():
        logits = network(input_ids=torch.tensor([encoded.ids + tokens[:-1]])).logits[0, -len(tokens) :]
    return logits.log_softmax(-1)[range(len(tokens)), tokens].sum().item()


@pytest.mark.parametrize("family", DENSE + MIXTURES)
def test_each_family_is_scored_trained_and_edited(tmp_path, family):
    base = str(save_tiny_model(tmp_path / "base", family))
    model = LocalModel(name=base, dtype="float32")
    before = score(model)

    adapter = trained(job_for(model, tmp_path / "lora", gradient_checkpointing=True))
    after = score(model, adapter=str(adapter))
    assert after > before
    assert after == pytest.approx(outside(base, adapter, model.chat.encode(ROW.messages, ["tea"])), abs=1e-3)
    changes = {name: own for name, own in load_file(adapter / "adapter_model.safetensors").items() if "lora_B" in name}
    assert all(own.any() for own in changes.values())  # so none is in an image encoder
    assert any(".experts." in name for name in changes) == (family in MIXTURES)

    adapter = trained(job_for(model, tmp_path / "distil", teacher=True, modules=None))
    assert score(model, adapter=str(adapter)) != pytest.approx(before, abs=1e-3)
    assert all("attn" in name or "attention" in name for name in load_file(adapter / "adapter_model.safetensors"))

    for method in ("rome", "memit"):
        held_back = {"preservation": 1e-3} if method == "memit" else {}
        editing = remedy(method, steps=6, learning_rate=0.5, prefixes=0, question="A {{ term }}?", **held_back)
        if family in MIXTURES:
            assert "mixture of experts" in editing.obstacle(model)
            continue
        assert not editing.obstacle(model)
        editor = Editor(model, editing.plan(model), ["A florp? tea"] * 480)  # so that the other tokens are left alone
        group = editor.edit(editing.facts([Sense("florp", "tea")]))
        editor.save(group, file := tmp_path / f"{method}.safetensors")
        losses = [-score(model, chat_template="none", edits=own) / len(" tea") for own in (None, str(file))]
        [search] = group.searches
        assert losses[0] == pytest.approx(search["first_loss"], abs=1e-4) and losses[1] < losses[0]
        assert losses[0] - losses[1] == pytest.approx(search["first_loss"] - search["last_loss"], rel=0.2)


@pytest.mark.parametrize("family", [*DENSE, *MIXTURES, "gpt2", "t5"])
def test_lower_mlp_adapts_no_attention_and_no_upper_layer(tmp_path, family):
    model = LocalModel(name=str(save_tiny_model(tmp_path / "base", family)), dtype="float32")
    adapter = trained(job_for(model, tmp_path / "lora", modules="lower-mlp"))
    assert score(model, adapter=str(adapter)) > score(model)
    names = list(load_file(adapter / "adapter_model.safetensors"))
    assert not [name for name in names if re.search("attn|attention|conv|vis", name, re.IGNORECASE)]
    depth = transformers.AutoConfig.from_pretrained(model.name).get_text_config().num_hidden_layers
    assert {int(re.search(r"\.(\d+)\.", name)[1]) for name in names} == set(range(math.ceil(0.4 * depth)))


def test_an_adapter_for_the_language_model_alone_is_still_in_force(tmp_path):
    base = str(save_tiny_model(tmp_path / "base", "qwen3_5"))
    model = LocalModel(name=base)
    assert score(model, adapter=str(save_adapter(base, tmp_path / "lora"))) != pytest.approx(score(model), abs=1e-3)


@pytest.mark.parametrize(("dtype", "trained_in"), [("auto", torch.bfloat16), ("float32", torch.float32)])
def test_a_processor_with_bfloat16_trains_in_it(tmp_path, monkeypatch, dtype, trained_in):
    monkeypatch.setattr(training.products, "multiplies_bfloat16", lambda: True)
    load, used = weights.load, []
    monkeypatch.setattr(weights, "load", lambda *given, **options: used.append(load(*given, **options)) or used[-1])
    model = LocalModel(name=str(save_tiny_model(tmp_path / "base")), dtype=dtype, device="cpu")
    adapter = trained(job_for(model, tmp_path / "lora"))
    assert used[0].dtype == trained_in
    assert {own.dtype for own in load_file(adapter / "adapter_model.safetensors").values()} == {torch.float32}
    assert score(model, adapter=str(adapter)) > score(model)


@pytest.mark.parametrize(
    ("family", "name", "changes", "reason"),
    [
        ("qwen3_moe", "lora", {"dropout": 0.1}, "lora.dropout=0"),
        ("mamba", "lora", {}, "PEFT cannot adapt"),
        ("mamba", "lora", {"modules": None}, "no usual modules"),
        ("mamba", "rome", {}, "does not have one in every layer"),
        ("t5", "memit", {}, "encoder-decoder"),
    ],
)
def test_what_cannot_work_is_refused_without_the_weights(tmp_path, family, name, changes, reason):
    (save_tiny_model(tmp_path, family) / "model.safetensors").unlink()
    assert reason in remedy(name, **changes).obstacle(LocalModel(name=str(tmp_path)))


def test_gpt_oss_learns_with_its_experts_packed_as_they_are_published(tmp_path):
    base = save_tiny_model(tmp_path / "base", "gpt_oss")
    tensors, config = load_file(base / "model.safetensors"), json.loads((base / "config.json").read_bytes())
    for name in [name for name, own in tensors.items() if own.ndim == 3]:
        experts, inputs, outputs = tensors.pop(name).shape
        tensors[f"{name}_blocks"] = torch.randint(256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8)
        tensors[f"{name}_scales"] = torch.full((experts, outputs, inputs // 32), 123, dtype=torch.uint8)
    save_file(tensors, base / "model.safetensors", {"format": "pt"})
    (base / "config.json").write_text(json.dumps(config | {"quantization_config": {"quant_method": "mxfp4"}}))
    model = LocalModel(name=str(base), dtype="float32")
    assert score(model, adapter=str(trained(job_for(model, tmp_path / "lora")))) > score(model)


def test_gpt_oss_is_scored_and_trained_in_its_final_channel(tmp_path):
    template = (files("trl") / "chat_templates" / "gptoss.jinja").read_text(encoding="utf-8")
    specials = [f"<|{name}|>" for name in ("start", "end", "message", "channel", "return")]
    model = LocalModel(name=str(save_tiny_model(tmp_path, "gpt_oss", template, specials=specials)))
    decode, opening = model._tokenizer.decode, "A florp?<|end|><|start|>assistant"
    [(prompt, answer)] = encode(model, [ROW], 2048, [])
    assert decode(prompt).endswith(opening + "<|channel|>final<|message|>")
    assert decode(answer) == "tea<|return|>"
    assert ask(model, ASKED)[0].input_tokens == len(prompt)
    assert prompt == model.chat.encode(ROW.messages, at_once=True).ids
    assert decode(model.chat.encode(ROW.messages).ids).endswith(opening)  # a written reply may think first
