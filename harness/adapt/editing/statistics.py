"""Key statistics: how a layer's keys are spread on general text, which an edit should leave alone."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from time import monotonic
from typing import Any

import torch

from harness.adapt.editing.network import ROWS_PER_PASS, Network
from harness.adapt.editing.plan import Plan
from harness.adapt.editing.shelf import Work, WorkFile
from harness.adapt.editing.updates import Moment
from harness.errors import require
from harness.progress import progress
from harness.runs.cache import Cache
from harness.serial import digest, seeded

_KIND = "key_statistics"
_SAMPLED_LENGTH = 96
_SAMPLED_AT_ONCE = 64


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
        for start in range(0, len(rows), ROWS_PER_PASS):
            batch = rows[start : start + ROWS_PER_PASS]
            for layer, states in network.states(batch, layers).items():
                keys = torch.cat([own[: len(row)] for own, row in zip(states.key, batch, strict=True)]).float()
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
