"""Local evaluation beside lm-eval 0.4.13: the same prompts, the same network in memory, no reply store.

    python -m benchmarks.local                      # SmolLM2-135M, 45 COST prompts per setting
    python -m benchmarks.local --shape llama3-8b    # on a GPU: random weights, all 2,145 prompts per setting

Our time includes writing the prompts, applying the chat template and judging. lm-eval gets finished text.
"""

import argparse
import asyncio
import logging
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

from tabulate import tabulate

from harness import paths
from harness.models.local import weights
from harness.records import Request, Row
from harness.runs.assembly import assemble
from harness.runs.config import compose

SETTINGS = ("BASE", "GOLD", "FEW_SHOT", "FEW_SHOT_GOLD")
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA3_8B = {
    "vocab_size": 128256,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
}
RIVAL_BATCH_SIZES = {("cpu", "letter"): (1, 8), ("cpu", "generate"): (8, 32)}
RIVAL_BATCH_SIZES_ON_GPU = (16, 64)


def rerun_with_lm_eval(environment: Path) -> int:
    """lm-eval goes into an environment of its own that borrows ours, so both use one torch and transformers."""
    python = environment / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (next(environment.glob("lib/*/site-packages")) / "ours.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run([python, "-m", "pip", "install", "--quiet", "lm-eval==0.4.13"], check=True)
    # It brings an older chardet for writing tables, which would hide ours.
    subprocess.run([python, "-m", "pip", "uninstall", "--quiet", "--yes", "chardet"], check=True)
    return subprocess.run([python, "-m", "benchmarks.local", *sys.argv[1:]], cwd=paths.ROOT).returncode


def random_llama(folder: str, options: argparse.Namespace) -> list[str]:
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    config = transformers.LlamaConfig(**LLAMA3_8B, num_hidden_layers=options.layers)
    tokenizer.save_pretrained(folder)
    config.save_pretrained(folder)
    arguments = ["model=hf", f"model.name={folder}"]
    needed = assemble(compose(arguments)).models["model"].model.weights
    with torch.device(needed.device):
        network = transformers.AutoModelForCausalLM.from_config(config, dtype=getattr(torch, needed.dtype))
    weights._resident[needed] = network.eval()
    return arguments


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def matrix_rate(network: Any) -> float:
    """The machine's floating-point operations per second on a large matrix product, at its best of several."""
    import torch

    from harness.models.local.products import through_onednn

    size = 2048 if network.device.type == "cpu" else 8192
    matrix = torch.randn(size, size, dtype=network.dtype, device=network.device)
    products = [torch.nn.functional.linear, *([through_onednn] if network.device.type == "cpu" else [])]
    times = [timed(lambda own=own: own(matrix, matrix, None)[0, 0].item())[0] for own in products * 8]
    return 2 * size**3 / min(times)


class Case:
    """One prompt setting in one answer mode."""

    def __init__(self, arguments: list[str]) -> None:
        parts = assemble(compose(arguments))
        self.model = parts.models["model"].model
        self.network = weights.network(self.model.weights)
        self.items = parts.task.load().items
        self.requests: list[Request] = [parts.prompt.request(item) for item in self.items]
        self.encoded = [self.model.chat.encode(request.messages) for request in self.requests]
        self._runner = replace(parts.runner(), model=self.model)

    def ours(self, count: int | None = None) -> list[str]:
        async def play() -> list[Row]:
            rows = [row async for row in self._runner.rows(self.items[:count])]
            await self.model.close()
            return rows

        return [row.reply for row in asyncio.run(play())]

    def rival(self, batch_size: int) -> Callable[[int | None], list[str]]:
        from lm_eval.api.instance import Instance
        from lm_eval.models.huggingface import HFLM

        tokenizer = self.model._tokenizer
        lm = HFLM(pretrained=self.network, tokenizer=tokenizer, batch_size=batch_size)
        texts = [tokenizer.decode(encoded.ids) for encoded in self.encoded]
        settings = {"until": [tokenizer.eos_token], "max_gen_toks": self.model.max_tokens, "do_sample": False}

        def answer(count: int | None) -> list[str]:
            asked = list(zip(texts, self.requests, strict=True))[:count]
            if not self.requests[0].candidates:
                instances = [Instance("generate_until", {}, (text, dict(settings)), 0) for text, _ in asked]
                return lm.generate_until(instances, disable_tqdm=True)
            instances = [Instance("loglikelihood", {}, (text, c), 0) for text, r in asked for c in r.candidates]
            scores = iter(lm.loglikelihood(instances, disable_tqdm=True))
            return [max((next(scores)[0], c) for c in request.candidates)[1] for _, request in asked]

        return answer

    def distinct_tokens(self) -> int:
        nodes: dict[tuple[int, int], int] = {}
        for encoded in self.encoded:
            node = -1
            for token in encoded.ids:
                node = nodes.setdefault((node, token), len(nodes))
        return len(nodes)


def measure(arguments: list[str], mode: str) -> None:
    table = []
    for setting in SETTINGS:
        case = Case([*arguments, f"prompt={setting}", f"prompt.answer={mode}"])
        sizes = RIVAL_BATCH_SIZES.get((case.network.device.type, mode), RIVAL_BATCH_SIZES_ON_GPU)
        rivals = {size: case.rival(size) for size in sizes}
        case.ours(1 if table else 3)  # warms up both sides
        rivals[sizes[0]](1)
        # In turns, since a machine's speed drifts. Ours is the mean of its runs, and lm-eval's the better of its.
        turns = [(timed(case.ours), (*timed(partial(rival, None)), size)) for size, rival in rivals.items()]
        seconds, replies = fmean(ours[0] for ours, _ in turns), turns[0][0][1]
        rival_seconds, theirs, size = min(rival for _, rival in turns)
        same = sum(ours.strip() == other.strip() for ours, other in zip(replies, theirs, strict=True))
        tokens = sum(len(encoded.ids) for encoded in case.encoded)
        table.append([setting, tokens, case.distinct_tokens(), rival_seconds, seconds, size, f"{same}/{len(replies)}"])
        print(f"{mode} {setting}: {rival_seconds:.1f} s against {seconds:.1f} s", file=sys.stderr)
    table.append(["All", *(sum(row[column] for row in table) for column in (1, 2, 3, 4)), "", ""])
    header = [mode, "Tokens", "Distinct", "lm-eval (s)", "Ours (s)", "Ratio", "Its batch", "Same answer"]
    print(tabulate([[*row[:5], row[3] / row[4], *row[5:]] for row in table], header, "github", floatfmt=".2f"))
    if mode == "letter":
        body = sum(p.numel() for name, p in case.network.named_parameters() if ".layers." in name or ".h." in name)
        reached, rate = 2 * body * table[-1][2] / table[-1][4], matrix_rate(case.network)
        print(f"\nOn distinct tokens: {reached / 1e9:.0f} GFLOP/s, {reached / rate:.0%} of the matrix rate.")
    print(flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=SMOLLM, help="an id or folder; with --shape, only its tokenizer is used")
    parser.add_argument("--shape", choices=["llama3-8b"])
    parser.add_argument("--layers", type=int, default=32, help="of the random network")
    parser.add_argument("--limit", type=int, help="items per task")
    parser.add_argument("--modes", nargs="+", choices=["letter", "generate"], default=["letter", "generate"])
    parser.add_argument("--max-tokens", type=int, default=16)
    parser.add_argument("--environment", type=Path, default=paths.home() / "environments" / "lm-eval-local")
    options = parser.parse_args()
    if find_spec("lm_eval") is None:
        return rerun_with_lm_eval(options.environment)
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        if options.shape:
            arguments = [*random_llama(folder, options), "task=newterm", f"limit={options.limit or 'null'}"]
        else:
            arguments = ["model=hf", f"model.name={options.model}", "task=cost", f"limit={options.limit or 15}"]
        for mode in options.modes:
            measure([*arguments, f"model.max_tokens={options.max_tokens}"], mode)
    return 0


if __name__ == "__main__":
    sys.exit(main())
