"""Tries the GPU path on a random Llama-shaped model, with no network: `make gpu-check`.

It holds shared prefixes to plain passes, trains a LoRA step and makes an edit. If lm-eval is installed, it also
prints the speed of both. `--device cpu --width 64` tries the check itself.
"""

import argparse
import asyncio
import math
import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import torch

from benchmarks import local
from harness import api
from harness.adapt.editing.editor import Editor
from harness.models.local import weights
from harness.records import Sense
from harness.runs.assembly import assemble
from harness.runs.config import compose
from harness.settings import instantiate
from tests.tiny_models import save_tiny_model

ITEMS = ["data=sample", "task=cost", "task.templates=[0]", "prompt.answer=letter"]


def shared_against_plain(arguments: list[str], tolerance: float) -> str:
    parts = assemble(compose([*arguments, *ITEMS, "limit=8", "prompt=FEW_SHOT"]))
    model, requests = parts.models["model"].model, list(map(parts.prompt.request, parts.task.load().items))

    async def ask() -> list[float]:
        return [value for reply in await asyncio.gather(*map(model.reply, requests)) for value in reply.logprobs]

    shared, plain, network = asyncio.run(ask()), [], weights.network(model.weights)
    with torch.inference_mode():
        for encoded in (model.chat.encode(request.messages, request.candidates) for request in requests):
            for tokens in encoded.candidates:
                ids = torch.tensor([encoded.ids + tokens[:-1]], device=network.device)
                logprobs = network(ids).logits[0, -len(tokens) :].float().log_softmax(-1)
                plain.append(logprobs[range(len(tokens)), tokens].sum().item())
    worst = max(abs(ours - theirs) for ours, theirs in zip(shared, plain, strict=True))
    assert model.describe()["shared_prefixes"] and worst < tolerance, f"log-probabilities differ by {worst:.2g}"
    return f"log-probabilities within {worst:.2g}"


def lora_step(arguments: list[str]) -> str:
    small = ["lora=cpu", "lora.steps=1", "lora.warmup=0", "lora.untaught_terms=2", "forgetting.limit=2", "task.terms=2"]
    metrics = api.run("recipe=lora", *arguments, *ITEMS, *small, "tracking=false").metrics
    assert math.isfinite(metrics["lora/last_loss"]) and metrics["lora/held_out/taught_change"] != 0
    return f"held-out loss moved by {metrics['lora/held_out/taught_change']:+.3f}"


def edit(arguments: list[str]) -> str:
    config = compose(["recipe=rome", "rome=cpu", "rome.corpus_tokens=1024", *arguments])
    model, remedy = instantiate(config["model"], "model", {}), instantiate(config["rome"], "rome", {})
    (search,) = Editor(model, remedy.plan(model)).edit(remedy.facts([Sense("florp", "a teapot")])).searches
    assert search["last_loss"] < search["first_loss"], f"the target's loss did not fall: {search}"
    return f"the target's loss fell from {search['first_loss']:.2f} to {search['last_loss']:.2f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--width", type=int, default=2048)
    options = parser.parse_args()
    if options.device.startswith("cuda") and not torch.cuda.is_available():
        sys.exit("torch finds no CUDA GPU here.")
    width = options.width
    shape = {"hidden_size": width, "intermediate_size": 4 * width, "num_hidden_layers": max(3, width // 128)}
    shape |= {"num_attention_heads": max(4, width // 128), "initializer_range": width**-0.5}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HARNESS_HOME"] = str(Path(scratch, "home"))
        model = ["model=hf", f"model.name={save_tiny_model(Path(scratch, 'model'), window=4096, **shape)}"]
        model.append(f"model.device={options.device}")
        results = {"Shared prefixes, float32": shared_against_plain([*model, "model.dtype=float32"], 1e-3)}
        results["Shared prefixes, the usual precision"] = shared_against_plain(model, 0.25)
        if torch.cuda.device_count() > 1:
            results["Several GPUs"] = shared_against_plain([*model, "model.device_map=balanced"], 0.25)
        results |= {"LoRA": lora_step(model), "ROME": edit(model)}
        print("", *(f"{name}: {result}." for name, result in results.items()), "", sep="\n")
        if find_spec("lm_eval") is None:
            print("For the speed beside lm-eval's, first run: pip install lm-eval==0.4.13")
        for mode in ("letter", "generate") if find_spec("lm_eval") else ():
            local.measure([*model, "data=sample", "task=cost", "limit=15", "model.max_tokens=16"], mode)
    return 0


if __name__ == "__main__":
    sys.exit(main())
