"""Key statistics: how a layer's keys are spread on general text, and the updates that leave those keys alone.

The algebra is in float64. An update is ΔW = values @ keys.T.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import torch

from harness.adapt.editing.network import Network
from harness.adapt.editing.plan import Plan
from harness.errors import UserError, require
from harness.models.local import edits
from harness.progress import progress
from harness.runs.cache import Cache, Codec
from harness.serial import digest, seeded

_FILE_KIND = "editing work"

Solve = Callable[[torch.Tensor], torch.Tensor]  # K → C⁻¹K
# Below this cosine between k̄ and k₀, ROME's update would be over ten times as large as it need be.
LEAST_ALIGNMENT = 0.1

_KIND = "key_statistics"
_SAMPLED_LENGTH = 96
_SAMPLED_AT_ONCE = 64


class Work(NamedTuple):
    tensors: edits.Tensors
    record: dict[str, Any]  # gains `seconds` when it is kept


class WorkFile(Codec[Work]):
    def __init__(self, name: str) -> None:
        self.name = f"{name}.safetensors"

    def read(self, path: Path) -> tuple[Work, float] | None:
        with suppress(UserError, FileNotFoundError):  # a damaged file costs its work again, not the run
            work = Work(*edits.read_tensors(path, _FILE_KIND))
            return work, work.record["seconds"]
        return None

    def write(self, path: Path, value: Work, seconds: float) -> None:
        edits.write_tensors(path, _FILE_KIND, value.tensors, value.record | {"seconds": seconds})


class Moment:
    """C, the uncentred second moment of a layer's keys over so many tokens."""

    def __init__(self, matrix: torch.Tensor, tokens: int) -> None:
        self.matrix = matrix
        self.tokens = tokens

    def ridged(self) -> torch.Tensor:
        """The ridge keeps C regular on a small corpus, and fades on a large one.

        It goes by the median, since a few keys of a real model are thousands of times the rest.
        """
        matrix = self.matrix.to(torch.float64, copy=True)
        matrix.diagonal().add_(matrix.diagonal().median() * len(matrix) / self.tokens)
        return matrix

    def solve(self, keys: torch.Tensor) -> torch.Tensor:
        return torch.cholesky_solve(keys, self._factor)

    @cached_property
    def _factor(self) -> torch.Tensor:
        return torch.linalg.cholesky(self.ridged())


def rome_keys(mean_key: torch.Tensor, bare_key: torch.Tensor, solve: Solve | None) -> tuple[torch.Tensor, bool]:
    """u / (uᵀk₀) as a column, and whether the guard took u from k₀ instead of k̄."""
    keys = torch.stack([mean_key, bare_key], 1)
    solved = solve(keys) if solve else keys
    products = solved.T @ keys
    guarded = bool(products[0, 1] < LEAST_ALIGNMENT * products.diagonal().prod().sqrt())
    chosen = int(guarded)
    return solved[:, [chosen]] / products[chosen, 1], guarded


def memit_keys(keys: torch.Tensor, solve: Solve, preservation: float) -> torch.Tensor:
    """(λC + KKᵀ)⁻¹K. By the push-through identity, so that C is factorised once for all edits."""
    solved = solve(keys) / preservation
    return torch.linalg.solve(torch.eye(keys.shape[1], dtype=keys.dtype) + keys.T @ solved, solved, left=False)


def own_text(network: Network, plan: Plan, cached: Cache, model: Any) -> tuple[list[str], float]:
    """The default corpus, which the model writes itself, and the seconds that this took.

    `model` is what tells its weights from all others.
    """
    wanted = -(-plan.corpus_tokens // _SAMPLED_LENGTH)
    texts, seconds = [], 0.0
    with progress("writing a corpus", wanted, delay=1) as bar:
        for start in range(0, wanted, _SAMPLED_AT_ONCE):
            openers = list(islice(cycle(plan.openers), min(_SAMPLED_AT_ONCE, wanted - start)))
            seed = seeded(plan.seed, "corpus", start).getrandbits(63)
            record = _sampled(network, openers, seed, cached, model).record
            texts += record["texts"]
            seconds += record["seconds"]
            bar.update(len(openers))
    return texts, seconds


def moments(
    network: Network, plan: Plan, passages: Sequence[str], cached: Cache, model: Any
) -> tuple[dict[int, Moment], float]:
    """By layer, and the seconds that they took. One pass serves all layers that are not yet kept."""
    corpus = digest(passages, plan.corpus_tokens)
    files = {layer: WorkFile(f"keys_{layer}_{corpus}") for layer in plan.layers}
    works = {layer: kept[0] for layer, file in files.items() if (kept := cached.found(_KIND, [model], file))}
    if missing := [layer for layer in plan.layers if layer not in works]:
        started = monotonic()
        for layer, work in _gathered(network, missing, passages, plan.corpus_tokens).items():
            works[layer], _ = cached.keep(_KIND, [model], files[layer], work, started)
    by_layer = {layer: Moment(work.tensors["moment"], work.record["tokens"]) for layer, work in works.items()}
    return by_layer, max(work.record["seconds"] for work in works.values())


def _sampled(network: Network, openers: list[str], seed: int, cached: Cache, model: Any) -> Work:
    file = WorkFile(f"text_{digest(openers, seed)}")
    return cached(_KIND, [model], lambda: Work({}, {"texts": network.sample(openers, _SAMPLED_LENGTH, seed)}), file)[0]


def _gathered(network: Network, layers: list[int], passages: Sequence[str], limit: int) -> dict[int, Work]:
    rows = sorted(_rows(network, passages, limit), key=len)
    tokens = sum(map(len, rows))
    sums: dict[int, torch.Tensor] = {}
    with progress("key statistics", tokens) as bar:
        for batch, by_layer in network.in_passes(rows, layers):
            for layer, states in by_layer.items():
                keys = torch.cat(
                    [row_keys[: len(row)] for row_keys, row in zip(states.key, batch, strict=True)]
                ).float()
                sums[layer] = sums[layer].addmm_(keys.T, keys) if layer in sums else keys.T @ keys
            bar.update(sum(map(len, batch)))
    require(
        all(total.isfinite().all() for total in sums.values()),
        "The model's keys are not numbers. Try model.dtype=bfloat16 or float32.",
    )
    return {layer: Work({"moment": total.cpu() / tokens}, {"tokens": tokens}) for layer, total in sums.items()}


def _rows(network: Network, passages: Sequence[str], limit: int) -> Iterator[list[int]]:
    for passage in passages:
        if row := network.tokens(passage)[: min(limit, network.window)]:
            yield row
        if (limit := limit - len(row)) == 0:
            return
