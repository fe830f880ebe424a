"""model.edits: in force when named, gone when not, and only on the model that they were made for."""

import asyncio
import shutil

import pytest
import torch
import transformers
from safetensors.torch import save_file

from harness.errors import UserError
from harness.models.local import edits, weights
from harness.models.local.model import LocalModel
from harness.models.stopping import StopSignal
from harness.models.stored import StoredModel
from harness.records import Request
from tests.tiny_models import ask, save_adapter, save_tiny_model, user

MODULE = "model.layers.0.mlp.down_proj"
QUESTION = Request(messages=user("What is a florp?"), candidates=("a teapot", "a goat"))


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    yield str(save_tiny_model(tmp_path_factory.mktemp("base")))
    weights.release()


def random_factors(seed=0, module=MODULE):
    generator = torch.Generator().manual_seed(seed)
    return edits.factors_of(module, *(torch.randn(width, 2, generator=generator) for width in (32, 64)))


def saved(path, base, factors):
    edits.write(path, factors, edits.signature_of(weights.network(LocalModel(name=base).weights)), "base", ["florp"])
    return str(path)


def logprobs(**settings):
    return ask(LocalModel(**settings), QUESTION)[0].logprobs


def test_edits_act_like_a_model_saved_with_them(base, tmp_path):
    left, right = random_factors().values()
    network = transformers.AutoModelForCausalLM.from_pretrained(base)
    network.get_submodule(MODULE).weight.data += left @ right.T
    network.save_pretrained(merged := shutil.copytree(base, tmp_path / "merged"))
    edited = logprobs(name=base, edits=saved(tmp_path / "a.safetensors", base, random_factors()))
    assert edited == pytest.approx(logprobs(name=str(merged)), abs=1e-3)
    assert edited != pytest.approx(logprobs(name=base), abs=0.1)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_switching_edits_neither_reloads_nor_leaves_a_trace(base, tmp_path, dtype):
    files = [saved(tmp_path / f"{seed}.safetensors", base, random_factors(seed)) for seed in (0, 1)]
    network = weights.network(LocalModel(name=base, dtype=dtype).weights)
    original = network.get_submodule(MODULE).weight.clone()
    results = [logprobs(name=base, dtype=dtype, edits=file) for file in [None, *files] * 2]
    assert results[:3] == results[3:] and len(set(results)) == 3
    assert weights.network(LocalModel(name=base, dtype=dtype, edits=files[0]).weights) is network
    assert torch.equal(network.get_submodule(MODULE).weight, original)


def test_models_that_share_a_network_keep_their_own_edits(base, tmp_path):
    files = [None, *(saved(tmp_path / f"{seed}.safetensors", base, random_factors(seed)) for seed in (0, 1))]
    requests = [Request(messages=user(f"Question {number}")) for number in range(6)]

    def models():
        return [LocalModel(name=base, edits=file, batch_size=1, max_tokens=6) for file in files]

    async def at_once():
        return await asyncio.gather(*(model.reply(request) for model in models() for request in requests))

    assert asyncio.run(at_once()) == [reply for model in models() for reply in ask(model, *requests)]


def test_the_store_tells_edits_apart_by_content(base, tmp_path):
    def identity(**settings):
        settings |= {"name": base}
        return StoredModel(LocalModel(**settings), settings, StopSignal(), seed=0, resume=True).store.identity

    first, same = (identity(edits=saved(tmp_path / name, base, random_factors())) for name in "ab")
    replaced = identity(edits=saved(tmp_path / "a", base, random_factors(1)))
    assert first == same != replaced
    assert identity(edits=None) == identity() == {name: value for name, value in first.items() if name != "edits"}


def test_edits_follow_the_weights_not_the_name(base, tmp_path):
    file = saved(tmp_path / "a.safetensors", base, random_factors())
    copy = shutil.copytree(base, tmp_path / "copy")
    (copy / "README.md").write_text("The same weights.")
    assert logprobs(name=str(copy), edits=file) == logprobs(name=base, edits=file)
    for other in (
        {"name": str(save_tiny_model(tmp_path / "other", seed=1))},
        {"name": str(save_tiny_model(tmp_path / "gpt2", "gpt2"))},
        {"name": base, "adapter": str(save_adapter(base, tmp_path / "adapter"))},
    ):
        with pytest.raises(UserError, match="were made for base"):
            logprobs(**other, edits=file)


def test_bad_files_are_refused(base, tmp_path, monkeypatch):
    good = saved(tmp_path / "good", base, random_factors())
    (tmp_path / "cut").write_bytes((tmp_path / "good").read_bytes()[:-9])
    (tmp_path / "empty").touch()
    save_file({"weight": torch.ones(2)}, tmp_path / "foreign")
    saved(tmp_path / "half", base, {f"{MODULE}.left": torch.ones(32, 1)})
    saved(tmp_path / "infinite", base, {name: factor / 0 for name, factor in random_factors().items()})
    saved(tmp_path / "misplaced", base, random_factors(module="model.layers.9.mlp.down_proj"))
    with monkeypatch.context() as later:
        later.setattr(edits, "FORMAT_VERSION", 2)
        saved(tmp_path / "later", base, random_factors())
    for name, message in {
        "missing": "there is no file",
        "cut": "is damaged",
        "empty": "is damaged",
        "foreign": "not a file of edits",
        "half": "is damaged",
        "infinite": "is damaged",
        "misplaced": "fits no weight",
        "later": "from a later harness",
    }.items():
        with pytest.raises(UserError, match=message):
            logprobs(name=base, edits=str(tmp_path / name))
    with pytest.raises(UserError, match="quantised"):
        LocalModel(name=base, edits=good, bits=4)
