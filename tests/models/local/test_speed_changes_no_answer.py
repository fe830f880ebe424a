"""Every way of batching, against one prompt at a time through the bare network."""

import copy
import random
from functools import cache, partial

import pytest
import torch

from harness.models.local import prefix_tree, weights
from harness.models.local.model import LocalModel
from harness.records import Request
from tests.tiny_models import FLAN, SMOLLM, ask, save_tiny_model, user

SHOTS = "Q: Is ice cold? A: yes. Q: Is fire wet? A: no. "
PROMPTS = ["Hi", SHOTS + "Q: Name a colour.", SHOTS + "Q: Name a city.", "Count: one, two, three, " * 5, SHOTS]
CANDIDATES = ("YES", "NO", "Paris, of course", "Paris")
MAX_TOKENS = 5
# Architecture, changes to its config, and whether prefixes can be shared.
TINY = {
    "llama": ("llama", {}, True),
    "mistral": ("mistral", {}, True),
    "qwen2": ("qwen2", {}, True),
    "qwen3": ("qwen3", {}, True),
    "falcon": ("falcon", {}, True),
    "falcon-40b": ("falcon", {"new_decoder_architecture": True, "num_kv_heads": 2}, True),
    "gpt2": ("gpt2", {}, True),
    "smollm3, by trial": ("smollm3", {}, True),
    "phi3, by trial": ("phi3", {}, True),
    "gpt_neox, by trial": ("gpt_neox", {}, True),
    "bloom, which fails the trial": ("bloom", {}, False),
    "sliding window": ("mistral", {"sliding_window": 8}, False),
    "alibi": ("falcon", {"alibi": True}, False),
    "recurrent": ("mamba", {}, False),
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(prefix_tree, "CHUNK_ON_CPU", 48)
    yield
    weights.release()


@torch.inference_mode()
def plain_logits(network, prompt, reply):
    """The logits that predict each token of the reply, and the one after it."""
    if network.config.is_encoder_decoder:
        start = network.generation_config.decoder_start_token_id
        return network(torch.tensor([prompt]), decoder_input_ids=torch.tensor([[start, *reply]])).logits[0]
    return network(torch.tensor([[*prompt, *reply]])).logits[0, len(prompt) - 1 :]


def plain_results(model, prompts):
    network, texts, logprobs = weights.network(model.weights), [], []
    for prompt in prompts:
        encoded, written = model.chat.encode(user(prompt), CANDIDATES), []
        after = cache(partial(plain_logits, network, encoded.ids))  # most candidates are one token, and share a pass
        while len(written) < MAX_TOKENS and model._tokenizer.eos_token_id not in written:
            written.append(after(tuple(written))[-1].argmax().item())
        texts.append(model._tokenizer.decode(written, skip_special_tokens=True))
        for tokens in encoded.candidates:
            logits = after(tuple(tokens[:-1]))
            logprobs.append(logits.log_softmax(-1)[range(len(tokens)), tokens].sum().item())
    return texts, logprobs


def check(name, prompts, variants):
    models = [LocalModel(name=str(name), max_tokens=MAX_TOKENS, **settings) for settings in variants]
    texts, logprobs = plain_results(models[0], prompts)
    assert len(set(texts)) > 1
    for model in models:
        replies = ask(model, *prompts, *(Request(messages=user(p), candidates=CANDIDATES) for p in prompts))
        assert [reply.text for reply in replies[: len(prompts)]] == texts
        assert [logprob for reply in replies for logprob in reply.logprobs] == pytest.approx(logprobs, abs=1e-4)
    return models[0].describe()


@pytest.mark.parametrize("name", [SMOLLM, FLAN])
def test_real_models(name):
    described = check(name, PROMPTS, [{"batch_size": size} for size in (2, 1, 5)])
    assert described.items() >= {"dtype": "float32", "batch_size": 2, "shared_prefixes": name == SMOLLM}.items()


@pytest.mark.parametrize("case", TINY)
def test_tiny_models(tmp_path, case):
    architecture, changes, shares = TINY[case]
    variants = [{"batch_size": 1}, {"batch_size": 2}, {"batch_size": 5}, {"share_prefixes": False}]
    assert check(save_tiny_model(tmp_path, architecture, **changes), PROMPTS, variants)["shared_prefixes"] == shares


@pytest.mark.parametrize("seed", range(3))
def test_random_trees_with_repeats_and_prompts_inside_prompts(tmp_path, seed):
    rng, prompts = random.Random(seed), ["a"]
    for _ in range(25):
        stem = rng.choice(prompts)
        prompts.append(stem[: rng.randint(1, len(stem))] + "".join(rng.choices("ab", k=rng.choice([0, 1, 30]))))
    check(save_tiny_model(tmp_path, template=None), prompts, [{"batch_size": size} for size in (1, 4, 32)])


def test_each_distinct_prefix_is_computed_once_across_batches(tmp_path):
    model = LocalModel(name=str(save_tiny_model(tmp_path, template=None)), batch_size=2)
    prompts = [f"{opening} {SHOTS}{number}?" for number in range(5) for opening in ("Left", "Right")]
    fed, read = [], []
    network = weights.network(model.weights)
    network.get_input_embeddings().register_forward_hook(lambda _, ids, __: fed.append(ids[0].numel()))
    network.get_output_embeddings().register_forward_hook(lambda _, __, logits: read.append(logits.shape[1]))
    ask(model, *(Request(messages=user(prompt + " "), candidates=("A", "B")) for prompt in prompts))
    sequences = [model.chat.encode(user(prompt + " "), ["A"]) for prompt in prompts]
    whole = [encoded.ids + encoded.candidates[0][:-1] for encoded in sequences]
    assert sum(fed) == len({tuple(ids[:end]) for ids in whole for end in range(1, len(ids) + 1)})
    assert sum(read) < sum(fed) / 4


def test_an_architecture_that_silently_ignores_positions_fails_the_trial(tmp_path):
    network = weights.network(LocalModel(name=str(save_tiny_model(tmp_path, "smollm3"))).weights)
    assert prefix_tree.supports(network)
    network = copy.deepcopy(network)  # each network is tried once
    network.register_forward_pre_hook(lambda _, ids, options: (ids, options | {"position_ids": None}), with_kwargs=True)
    assert not prefix_tree.supports(network)


def test_no_index_is_tied_to_the_first_of_several_devices(tmp_path):
    """accelerate moves every tensor argument to the first device, while the last layer reads this one."""
    model, given = LocalModel(name=str(save_tiny_model(tmp_path)), device_map="auto", max_tokens=2), []
    weights.network(model.weights).register_forward_pre_hook(
        lambda _, __, options: given.append(options["logits_to_keep"]), with_kwargs=True
    )
    ask(model, "Hi")
    assert given and not any(map(torch.is_tensor, given))
    assert not torch.backends.cuda.cudnn_sdp_enabled()
