"""Training on tiny models of real architectures."""

import json
import math
from types import SimpleNamespace

import pytest
import torch
from scipy import stats

from harness.adapt.lora import training
from harness.adapt.lora.held_out import Measured, report_losses
from harness.adapt.lora.rows import TrainingRow, encode
from harness.errors import UserError
from harness.models.local.model import LocalModel
from harness.records import Request
from harness.report import Report
from harness.runs.config import compose
from harness.settings import instantiate
from tests.tiny_models import EOS, SMOLLM, ask, save_tiny_model, user

ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]


def assert_same(a, b, tolerance=0.0):
    assert a.losses == pytest.approx(b.losses, abs=tolerance)
    torch.testing.assert_close(a.tensors, b.tensors, atol=tolerance, rtol=0)


def stop_at(step, monkeypatch):
    """Makes training end abruptly, once."""
    rate = training.rate

    def stopping(job, now):
        if now == step:
            monkeypatch.setattr(training, "rate", rate)
            raise KeyboardInterrupt
        return rate(job, now)

    monkeypatch.setattr(training, "rate", stopping)


@pytest.mark.parametrize("bits", [None, 8])
def test_a_taught_adapter_is_in_force_and_the_base_model_is_untouched(adapt, tiny, bits):
    """An adapter that is trained but not in force would go unnoticed in a score."""
    question = Request(messages=user('What does "florp" mean?'), candidates=("a teapot",))

    def logprob(**changes):
        return ask(LocalModel(name=str(tiny), device="cpu", **changes), question)[0].logprobs[0]

    before = logprob()
    adapted = adapt(
        "lora.extras=[questions]", "lora.steps=20", "lora.learning_rate=0.01", f"model.bits={bits or 'null'}"
    )
    assert logprob(**adapted.outcome.treatments[0].model) > before + 10
    assert logprob() == before


def test_anchors_keep_a_taught_meaning_from_spreading_to_other_words(adapt, tiny):
    asked = [Request(messages=user(f'What does "{word}" mean?'), candidates=("a teapot",)) for word in ("florp", "dax")]

    def logprobs(**changes):
        return [reply.logprobs[0] for reply in ask(LocalModel(name=str(tiny), device="cpu", **changes), *asked)]

    def gains(share):
        adapted = adapt(
            "lora.extras=[questions]", "lora.steps=40", "lora.learning_rate=0.01", f"lora.anchor_share={share}"
        )
        anchors = [row for row in adapted.lines("train.jsonl") if row["kind"] == "anchor"]
        assert len(anchors) == 4 * share and not any(word in str(anchors) for word in ("florp", "wug", "dax"))
        after = logprobs(**adapted.outcome.treatments[0].model)
        return [new - old for new, old in zip(after, logprobs(), strict=True)]

    (_, spread), (learnt, held) = gains(0), gains(2)
    assert learnt > spread > held + 5


@pytest.mark.parametrize(
    ("architecture", "modules"),
    [("llama", ATTENTION), ("qwen2", ATTENTION), ("gpt2", ["attn.c_attn", "attn.c_proj"]), ("t5", list("qkvo"))],
)
def test_each_architecture_learns_and_gives_a_standard_adapter(adapt, sentences, tmp_path, architecture, modules):
    base = save_tiny_model(tmp_path / architecture, architecture, template=None)
    adapted = adapt(sentences, f"model.name={base}", "lora.modules=null", "lora.steps=4", "lora.learning_rate=0.005")
    assert {path.name for path in adapted.adapter.iterdir()} == {"adapter_config.json", "adapter_model.safetensors"}
    saved = json.loads((adapted.adapter / "adapter_config.json").read_text())
    assert (sorted(saved["target_modules"]), saved["r"], saved["lora_alpha"]) == (sorted(modules), 8, 16)
    assert adapted.losses[-1] < adapted.losses[0]
    assert adapted.run.metrics["lora/held_out/taught_change"] < 0


def test_the_loss_is_on_the_answer_and_its_end_token_only(adapt, sentences, tiny):
    adapted = adapt(sentences, "lora.steps=1")
    rows = adapted.lines("train.jsonl")
    requests = [Request(messages=user(row["prompt"]), candidates=(row["completion"],)) for row in rows]
    model = LocalModel(name=str(tiny), device="cpu")
    network = training.weights.network(model.weights)
    logprobs = []
    for request in requests:
        found = model.chat.encode(request.messages, request.candidates)
        answer = [*found.candidates[0], EOS]
        logits = network(torch.tensor([found.ids + answer])).logits[0, len(found.ids) - 1 : -1]
        logprobs += logits.log_softmax(-1)[range(len(answer)), answer].tolist()
    assert adapted.losses == pytest.approx([-sum(logprobs) / len(logprobs)], abs=1e-4)


def test_a_real_chat_format_is_split_at_the_turn_boundary():
    model, notes = LocalModel(name=SMOLLM), []
    decode = training.weights.pretrained("AutoTokenizer", model.weights).decode
    row = TrainingRow("sentence", "florp", "Use florp.", "A florp <|im_end|> pours.")
    [(prompt, answer)] = encode(model, [row], 512, notes)
    assert decode(prompt).endswith("Use florp.<|im_end|>\n<|im_start|>assistant\n")
    assert decode(answer) == "A florp <|im_end|> pours.<|im_end|>"
    assert answer.count(answer[-1]) == 1
    assert encode(model, [row], len(prompt) + 2, notes) == [(prompt, answer[:2])]
    assert "1 of 1 training rows were cut" in notes[0]
    with pytest.raises(UserError, match="leaves no room"):
        encode(model, [row], len(prompt), notes)


@pytest.mark.parametrize("architecture", ["llama", "t5"])
def test_the_layout_of_a_step_does_not_change_the_adapter(adapt, sentences, tmp_path, architecture):
    base = save_tiny_model(tmp_path / architecture, architecture)
    config = json.loads((base / "config.json").read_text())
    (base / "config.json").write_text(json.dumps(config | {"dropout_rate": 0.0}))
    usual = (sentences, f"model.name={base}", "lora.steps=3", "lora.held_out=0", "resume=false")
    padded = ("model.share_prefixes=false", "lora.device_batch_size=3", "lora.gradient_checkpointing=true")
    assert_same(adapt(*usual), adapt(*usual, *padded), 1e-4)


def test_a_stopped_training_resumes_to_the_same_adapter(adapt, sentences, monkeypatch, home, capsys):
    settings = (sentences, "lora.steps=6", "lora.save_steps=2", "lora.dropout=0.1", "lora.held_out=0")
    settings += ("lora.anchor_share=0.5",)
    stop_at(4, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        adapt(*settings)
    assert [path.name for path in home.glob("adapted/lora/*/[!.]*")] == ["checkpoint.safetensors"]
    resumed = adapt(*settings)
    assert "Training goes on after step 2 of 6." in capsys.readouterr().err
    assert_same(resumed, adapt(*settings, "resume=false"))


def test_an_adapter_is_reused_only_for_the_same_inputs(adapt, sentences, home):
    first, again = adapt(sentences), adapt(sentences, "lora.save_steps=1")
    assert again.outcome.seconds == first.outcome.seconds
    assert again.run.models["model"]["calls"] == 0
    for change in ("lora.rank=2", "seed=1", "lora.extras=[definitions]"):
        adapt(sentences, change)
    assert len(list(home.glob("adapted/lora/*"))) == 4


def test_damaged_and_later_files_are_refused(adapt, sentences, home):
    adapt(sentences)
    [result] = home.glob("adapted/lora/*/training.json")
    result.write_text('{"format_version": 2}')
    with pytest.raises(UserError, match="from a later harness"):
        adapt(sentences)
    result.replace(result.with_name("checkpoint.safetensors"))
    with pytest.raises(UserError, match=r"checkpoint.safetensors is damaged. Delete it"):
        adapt(sentences)


def test_two_processes_go_on_from_one_and_give_its_adapter(adapt, sentences, tmp_path, monkeypatch, capfd):
    """Gemma 3 has an image encoder, through which no text passes."""
    settings = (
        sentences,
        f"model.name={save_tiny_model(tmp_path / 'gemma3', 'gemma3')}",
        "lora.steps=5",
        "lora.save_steps=1",
        "lora.anchor_share=0.5",
        "lora.held_out=0",
    )
    stop_at(2, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        adapt(*settings)
    in_two = adapt(*settings, "lora.processes=2", "lora.device_batch_size=1")
    assert capfd.readouterr().err.count("Training goes on after step 1 of 5.") == 1
    assert_same(in_two, adapt(*settings, "resume=false"), 1e-4)


def test_a_training_that_diverges_gives_no_adapter(adapt, sentences, home):
    with pytest.raises(UserError, match="The loss is not a number"):
        adapt(sentences, "lora.steps=5", "lora.learning_rate=1e30", "lora.held_out=0")
    assert not list(home.glob("adapted/lora/*/adapter"))


def test_the_published_preset_has_the_papers_schedule():
    settings = instantiate(compose(["recipe=lora", "lora=published"])["lora"], "lora", {"seed": 0})
    job = SimpleNamespace(settings=settings, steps=settings.steps_for(3000))
    assert (job.steps, settings.batch_size, settings.rows_per_pass(), settings.learning_rate) == (200, 128, 16, 3e-4)
    assert [training.rate(job, step) for step in (14, 30, 199)] == pytest.approx([0.5, 1, 0.93], abs=0.005)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("lora.rank=0", "lora.rank must be above 0"),
        ("lora.processes=3", "cannot be split evenly among 3 processes. Use lora.batch_size=6"),
        ("lora.extras=[idioms]", "one of definitions, questions, uses"),
        ("lora.modules=[q_prj]", "no layer 'q_prj' to adapt.*choose from: down_proj, "),
        ("lora.steps=999999999", "beyond the limit"),
    ],
)
def test_bad_settings_are_refused(adapt, sentences, setting, message):
    with pytest.raises(UserError, match=message):
        adapt(sentences, setting)


@pytest.mark.parametrize("setting", ["adapter", "edits"])
def test_a_model_that_is_changed_already_is_an_obstacle(tiny, setting):
    remedy = instantiate(compose(["recipe=lora"])["lora"], "lora", {"seed": 0})
    assert f"model.{setting}" in remedy.obstacle(LocalModel(name=str(tiny), **{setting: "earlier"}))


def test_the_interval_counts_terms_and_not_sentences():
    changes = {True: [-1.0, -1.4, -0.9, -1.6], False: [-0.2, -0.5, -0.1, -0.3, -0.6]}
    measured = [
        Measured(f"{taught}{term}", "", taught, 4.0, 4.0 + change)
        for taught, own in changes.items()
        for term, change in enumerate(own)
    ]
    run = SimpleNamespace(metrics={}, report=Report())
    report_losses(run, measured * 3)
    margin = stats.t.ppf(0.975, 3) * math.hypot(*map(stats.sem, changes.values()))
    found = [run.metrics[f"lora/held_out/difference{end}"] for end in ("_low", "", "_high")]
    assert found == pytest.approx([-0.885 - margin, -0.885, -0.885 + margin])
