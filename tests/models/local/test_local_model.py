from collections import Counter

import pytest
import torch
import transformers

from harness.errors import UserError
from harness.models.local import weights
from harness.models.local.engine import Engine
from harness.models.local.model import LocalModel
from harness.records import Request, Status
from tests import tiny_models
from tests.tiny_models import BOS, EOS, FLAN, SMOLLM, TEMPLATE, ask, save_adapter, save_tiny_model, user

PROMPTS = [
    "Hi",
    "Name a colour.",
    "Count: one, two, three, " * 8,
    "What is the capital of France?",
    "Is ice cold? " * 3,
]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(save_tiny_model(tmp_path_factory.mktemp("tiny")))


@pytest.fixture(scope="module", autouse=True)
def free_weights():
    yield
    weights.release()


def test_real_models_know_a_plain_fact():
    question = user("What is the capital of France? Answer with one word.")
    assert "Paris" in ask(LocalModel(name=SMOLLM, max_tokens=12), Request(messages=question))[0].text
    german = Request(messages=user("Translate to German: Thank you."), candidates=("Haus", "Danke"))
    house, thanks = ask(LocalModel(name=FLAN), german)[0].logprobs
    assert thanks > house


@pytest.mark.parametrize("template", [None, "none", "vicuna"])
def test_there_is_exactly_one_start_token(tiny, template):
    ids = LocalModel(name=tiny, chat_template=template).chat.encode(user("Hello")).ids
    assert ids[0] == BOS
    assert ids.count(BOS) == 1


def test_a_special_token_in_a_message_stays_text(tiny):
    model = LocalModel(name=tiny)
    ids = model.chat.encode(user("a</s>b<s>c")).ids
    assert (ids.count(BOS), ids.count(EOS)) == (1, 1)
    assert "a</s>b<s>c" in model._tokenizer.decode(ids)


@pytest.mark.parametrize("template", [tiny_models.REFUSES_SYSTEM, tiny_models.DROPS_SYSTEM])
def test_system_text_moves_into_the_first_user_turn(tmp_path, template):
    model = LocalModel(name=str(save_tiny_model(tmp_path, template=template)), max_tokens=1)
    messages = ({"role": "system", "content": "Reply in French."}, *user("Hello"))
    assert ask(model, Request(messages=messages))[0].messages == user("Reply in French.\n\nHello")


def test_a_prompt_too_long_is_an_error_or_flagged(tmp_path):
    name = str(save_tiny_model(tmp_path, template=None, window=128))
    request = Request(messages=user("x" * 119), item_id="q7")
    (refused,) = ask(LocalModel(name=name, max_tokens=32), request)
    assert refused.status is Status.ERROR
    assert all(part in refused.error for part in ("q7", "120", "32", "128"))
    (cut,) = ask(LocalModel(name=name, max_tokens=32, overflow="cut"), request)
    assert (cut.flags, cut.input_tokens) == (("truncated",), 96)
    assert LocalModel(name=name, max_tokens=32).room(request.messages) == -24


def test_text_that_the_tokenizer_loses_is_flagged():
    lost, whole, broken = ask(LocalModel(name=FLAN, max_tokens=1), "新词", "new word", "half \ud83e")
    assert (lost.flags, whole.flags, broken.flags) == (("lost_text",), (), ("lost_text",))


def test_the_token_limit_cuts_off_and_a_stop_string_does_not():
    (whole,) = ask(LocalModel(name=SMOLLM, max_tokens=8), "Tell me a long story.")
    assert (whole.status, whole.output_tokens) == (Status.CUT_OFF, 8)
    first, second, *_ = whole.text.split()
    (stopped,) = ask(LocalModel(name=SMOLLM, max_tokens=8, stop=[f" {second}"]), "Tell me a long story.")
    assert (stopped.status, stopped.text) == (Status.OK, first)
    assert stopped.output_tokens < 8


def test_sampling_follows_seed_and_draw_but_not_the_batch(tiny):
    draws = [Request(messages=user("Hi"), draw=draw) for draw in range(4)]

    def texts(**settings):
        return [reply.text for reply in ask(LocalModel(name=tiny, temperature=1, max_tokens=8, **settings), *draws)]

    assert len(set(texts())) == 4
    assert texts(batch_size=1) == texts(batch_size=4)
    assert texts(seed=1) != texts(seed=0)
    assert set(texts(top_p=1e-6)) == {ask(LocalModel(name=tiny, max_tokens=8), "Hi")[0].text}


def test_sampling_follows_the_model_distribution(tiny):
    model = LocalModel(name=tiny, temperature=1, max_tokens=1, chat_template="none", batch_size=500)
    counts = Counter(r.text for r in ask(model, *(Request(messages=user("Hi"), draw=d) for d in range(2000))))
    with torch.inference_mode():
        chances = weights.network(model.weights)(torch.tensor([model.chat.encode(user("Hi")).ids])).logits[0, -1]
    printable = [id for id in range(2, len(chances)) if model._tokenizer.decode([id]).isascii()]
    likeliest = max(printable, key=lambda id: chances[id])
    expected = chances.softmax(-1)[likeliest].item()
    share = counts[model._tokenizer.decode([likeliest])] / 2000
    assert share == pytest.approx(expected, abs=4 * (expected * (1 - expected) / 2000) ** 0.5)


@pytest.mark.parametrize("setting", ["repetition_penalty", "presence_penalty", "frequency_penalty"])
def test_decoding_penalties_curb_repeats(setting):
    def repeats(**settings):
        prompt = "Repeat the sentence: dog dog dog dog dog dog dog dog"
        return ask(LocalModel(name=FLAN, max_tokens=12, **settings), prompt)[0].text.lower().count("dog")

    assert repeats(**{setting: 20}) < repeats()


def test_the_batch_shrinks_after_running_out_of_memory(tiny, monkeypatch):
    expected = [reply.text for reply in ask(LocalModel(name=tiny, max_tokens=4), *PROMPTS)]
    generate, room = Engine._generate, 2

    def cramped(self, way, jobs):
        if len(jobs) > room:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return generate(self, way, jobs)

    monkeypatch.setattr(Engine, "_generate", cramped)
    model = LocalModel(name=tiny, max_tokens=4, batch_size=8)
    assert [reply.text for reply in ask(model, *PROMPTS)] == expected
    assert model.describe()["batch_size"] == 2
    room = 0
    assert "Out of memory" in ask(model, "Hi")[0].error


def test_an_adapter_is_in_force_and_leaves_the_base_model_alone(tiny, tmp_path):
    request = Request(messages=user("A florp is a"), candidates=("teapot",))
    base = ask(LocalModel(name=tiny), request)[0].logprobs
    adapted = LocalModel(name=tiny, adapter=str(save_adapter(tiny, tmp_path / "lora")))
    assert ask(adapted, request)[0].logprobs != pytest.approx(base, abs=1e-3)
    assert ask(LocalModel(name=tiny), request)[0].logprobs == base
    with pytest.raises(UserError, match="would change nothing"):
        ask(LocalModel(name=tiny, adapter=str(save_adapter(tiny, tmp_path / "blank", trained=False))), request)
    with pytest.raises(UserError, match=r"model\.adapter.*no such folder"):
        ask(LocalModel(name=tiny, adapter=str(tmp_path / "misspelt")), request)


def test_device_map_gives_the_same_reply(tiny):
    plain, mapped = (ask(LocalModel(name=tiny, max_tokens=4, device_map=m), "Hi")[0] for m in (None, "auto"))
    assert plain == mapped


def test_a_checkpoint_without_its_head_is_refused(tiny, tmp_path):
    save_tiny_model(tmp_path)
    transformers.AutoModel.from_pretrained(tiny).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="would be random"):
        ask(LocalModel(name=str(tmp_path)), "Hi")


@pytest.mark.parametrize("bits", [8, 4])
def test_quantised_weights_are_near_the_full_ones_and_stored_apart(tmp_path, bits):
    name = str(save_tiny_model(tmp_path, hidden_size=64, intermediate_size=128))
    full, quantised = LocalModel(name=name), LocalModel(name=name, bits=bits)
    request = Request(messages=user("Hi"), candidates=tuple("abcdefghijklmnopqrstuvwxyz"))
    exact, near = (torch.tensor(ask(model, request)[0].logprobs) for model in (full, quantised))
    assert not torch.allclose(exact, near, atol=1e-4)
    assert torch.corrcoef(torch.stack([exact, near]))[0, 1] > 0.7
    assert full.fingerprint() != quantised.fingerprint()


def test_a_template_gets_a_fixed_date_which_is_in_the_key_only_when_changed(tmp_path):
    name = str(save_tiny_model(tmp_path, template='{{ strftime_now("%d %B %Y") }}' + TEMPLATE))
    usual, other = LocalModel(name=name), LocalModel(name=name, chat_date="2024-02-29")
    for model, day in ((usual, "01 January 2026"), (other, "29 February 2024")):
        assert model._tokenizer.decode(model.chat.encode(user("Hi")).ids).startswith(day)
    assert other.fingerprint() == usual.fingerprint() | {"chat_date": "2024-02-29"}
    with pytest.raises(UserError, match="chat_date must be a date"):
        LocalModel(name=name, chat_date="today")


@pytest.mark.parametrize("adapted", [False, True])
def test_eight_bits_serve_an_encoder_decoder_and_keep_an_adapter(tmp_path, adapted):
    settings = {"name": "google/flan-t5-small"}
    if adapted:
        from peft import LoraConfig, get_peft_model

        torch.manual_seed(0)
        name = str(save_tiny_model(tmp_path / "base", hidden_size=64, intermediate_size=128))
        lora = LoraConfig(target_modules="all-linear", init_lora_weights=False)
        get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(name), lora).save_pretrained(tmp_path / "lora")
        settings = {"name": name, "adapter": str(tmp_path / "lora")}
    request = Request(messages=user("Which letter comes first?"), candidates=tuple("abcdefghijklmnopqrstuvwxyz"))
    exact, near = (torch.tensor(ask(LocalModel(**settings, bits=bits), request)[0].logprobs) for bits in (None, 8))
    assert torch.corrcoef(torch.stack([exact, near]))[0, 1] > 0.95 and not torch.equal(exact, near)
