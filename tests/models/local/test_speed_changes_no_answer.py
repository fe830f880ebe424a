"""Every way of batching, against one prompt at a time through the bare network."""

import random
from functools import cache, partial

import pytest
import torch

from harness.models.local import prefix_tree, weights
from harness.models.local.engine import Engine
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
    "smollm3": ("smollm3", {}, True),
    "phi3": ("phi3", {}, True),
    "gpt_neox": ("gpt_neox", {}, True),
    "bloom, which fails the trial": ("bloom", {}, False),
    "sliding window": ("mistral", {"sliding_window": 8}, True),
    **{name: (name, {}, True) for name in ("gemma2", "gemma3", "gemma4", "olmo3", "gpt_oss", "granite", "mistral3")},
    **{name: (name, {}, True) for name in ("qwen3_vl", "qwen3_moe", "deepseek_v3")},
    **{name: (name, {}, False) for name in ("qwen3_5", "lfm2", "llama4")},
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
    described = check(name, PROMPTS, [{"batch_size": size} for size in (2, 5)])
    assert described.items() >= {"dtype": "float32", "batch_size": 2, "shared_prefixes": name == SMOLLM}.items()


@pytest.mark.parametrize("case", TINY)
def test_tiny_models(tmp_path, case):
    architecture, changes, shares = TINY[case]
    variants = [{"batch_size": 2}, {}, {"share_prefixes": False}]
    assert check(save_tiny_model(tmp_path, architecture, **changes), PROMPTS, variants)["shared_prefixes"] == shares


LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [8.0] * 4, "rope_theta": 1e4}


def test_with_longrope_a_long_prompt_does_not_change_its_neighbours(tmp_path):
    """The limit lies between the short prompts and the long ones, and among the candidates of one."""
    rope = {"rope_parameters": LONGROPE.copy(), "original_max_position_embeddings": 90}
    prompts = [PROMPTS[0], PROMPTS[3], SHOTS, SHOTS + "x" * 12]
    described = check(save_tiny_model(tmp_path, "phi3", **rope), prompts, [{}, {"share_prefixes": False}])
    assert described["shared_prefixes"]


def test_with_dynamic_scaling_a_prompt_does_not_depend_on_those_before_it(tmp_path):
    rope = {"rope_type": "dynamic", "factor": 8.0, "rope_theta": 1e4}
    name = str(save_tiny_model(tmp_path, window=64, rope_parameters=rope))
    requests = [Request(messages=user(prompt), candidates=CANDIDATES) for prompt in PROMPTS]
    together = ask(LocalModel(name=name, window=512), *requests)
    for request, reply in zip(requests, together, strict=True):
        weights.release()
        network, encoded = weights.network(LocalModel(name=name).weights), LocalModel(name=name).chat.encode
        prompt = encoded(request.messages, CANDIDATES)
        tokens = prompt.candidates[-1]
        alone = plain_logits(network, prompt.ids, tokens[:-1]).log_softmax(-1)[range(len(tokens)), tokens].sum()
        assert reply.logprobs[-1] == pytest.approx(alone.item(), abs=1e-4)


def passes_of(model):
    """The number of tokens, and of rows of logits, in each pass from now on."""
    network, passes = weights.network(model.weights), []
    assert prefix_tree.supports(network)
    network.register_forward_hook(
        lambda _, __, given, output: passes.append((given["input_ids"].numel(), output.logits.shape[:2].numel())),
        with_kwargs=True,
    )
    return passes


@pytest.mark.parametrize("temperature", [0.0, 1.0])
def test_a_finished_reply_gives_its_place_to_the_next_request(tmp_path, monkeypatch, temperature):
    monkeypatch.setattr(prefix_tree, "CHUNK_ON_CPU", 256)
    name = str(save_tiny_model(tmp_path, template=None))
    settings = {"name": name, "max_tokens": 24, "stop": list("abcdefghijklmnop"), "temperature": temperature}
    prompts = [f"Say {number * 37}" for number in range(24)]
    alone = ask(LocalModel(**settings, batch_size=1, share_prefixes=False), *prompts)
    lengths = [reply.output_tokens for reply in alone]
    assert max(lengths) > 4 * min(lengths)
    passes = passes_of(model := LocalModel(**settings, batch_size=4))
    assert ask(model, *prompts) == alone
    rows = [rows for _, rows in passes]
    assert rows == sorted(rows, reverse=True) and rows[0] == 4  # a place is empty only when nothing waits


def test_replies_with_little_in_common_attend_to_their_own_prefix_alone(tmp_path):
    name, masks = str(save_tiny_model(tmp_path, template=None)), []
    network = weights.network(LocalModel(name=name).weights)
    assert prefix_tree.supports(network)
    network.register_forward_pre_hook(lambda _, __, given: masks.append(given["attention_mask"]), with_kwargs=True)
    for prompts, rows in (([f"{n}{SHOTS}" for n in range(4)], 4), ([f"{SHOTS}{n}" for n in range(4)], 1)):
        replies = ask(LocalModel(name=name, max_tokens=3), *prompts)
        assert len(masks[-1]) == rows and masks[-1].shape[-1] < 1.5 * replies[0].input_tokens


def test_a_batch_to_score_is_sized_by_the_tokens_that_it_does_not_share(tmp_path, monkeypatch):
    model, sizes, run = LocalModel(name=str(save_tiny_model(tmp_path, template=None))), [], Engine.run
    monkeypatch.setattr(Engine, "run", lambda self, jobs: sizes.append(len(jobs)) or run(self, jobs))
    for prompts in ([f"{SHOTS * 4}{n}" for n in range(60)], [f"{n}{SHOTS * 4}" for n in range(30)]):
        ask(model, *(Request(messages=user(prompt), candidates=("A", "B")) for prompt in prompts))
    assert sizes == [60, 18, 12]


@pytest.mark.parametrize("candidates", [(), ("A", "B")])
def test_the_keys_and_values_held_do_not_grow_with_the_items(tmp_path, monkeypatch, candidates):
    name, held, reserve = str(save_tiny_model(tmp_path, template=None)), [], prefix_tree.NodePool.reserve
    monkeypatch.setattr(prefix_tree.NodePool, "reserve", lambda self, nodes: held.append(nodes) or reserve(self, nodes))

    def peak(items):
        model = LocalModel(name=name, batch_size=4, max_tokens=4, stop=list("abcdefghijklmnopqrstuvwxyz"))
        ask(model, *(Request(messages=user(f"{n:03} is a number"), candidates=candidates) for n in range(items)))
        return max(held)

    assert 1.5 * peak(20) > peak(200)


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
    passes = passes_of(model)
    ask(model, *(Request(messages=user(prompt + " "), candidates=("A", "B")) for prompt in prompts))
    sequences = [model.chat.encode(user(prompt + " "), ["A"]) for prompt in prompts]
    whole = [encoded.ids + encoded.candidates[0][:-1] for encoded in sequences]
    fed, read = zip(*passes, strict=True)
    assert sum(fed) == len({tuple(ids[:end]) for ids in whole for end in range(1, len(ids) + 1)})
    assert sum(read) < sum(fed) / 4


@pytest.mark.parametrize("fault", ["positions", "window"])
def test_a_network_that_fails_the_trial_runs_padded_and_says_so(tmp_path, monkeypatch, capsys, fault):
    name = str(save_tiny_model(tmp_path, "mistral", sliding_window=64))
    if fault == "window":
        masks = prefix_tree._masks
        monkeypatch.setattr(prefix_tree, "_masks", lambda network, sees, distance: masks(network, sees, 0 * distance))
    else:
        weights.network(LocalModel(name=name).weights).register_forward_pre_hook(
            lambda _, ids, options: (ids, options | {"position_ids": None}), with_kwargs=True
        )
    assert not check(name, PROMPTS[:1] + PROMPTS[3:], [{"batch_size": 1}])["shared_prefixes"]
    assert capsys.readouterr().err.count("runs in padded batches") == 1


def test_no_index_is_tied_to_the_first_of_several_devices(tmp_path):
    """accelerate moves every tensor argument to the first device, while the last layer reads this one."""
    model, given = LocalModel(name=str(save_tiny_model(tmp_path)), device_map="auto", max_tokens=2), []
    assert prefix_tree.supports(weights.network(model.weights))
    weights.network(model.weights).register_forward_pre_hook(
        lambda _, __, options: given.append(options["logits_to_keep"]), with_kwargs=True
    )
    ask(model, "Hi")
    assert given and not any(map(torch.is_tensor, given))
    assert not torch.backends.cuda.cudnn_sdp_enabled()
