"""The target search: the vector δ which, added at the subject's last token, makes the model give the target.

δ cannot reach the layers below it or the positions before it. Those are computed once, and each step runs
only the later layers on the later positions, in one unpadded row.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint
from transformers import DynamicCache

from harness.adapt.editing.network import Line, Network
from harness.adapt.editing.plan import Plan
from harness.errors import require
from harness.models.local.prefix_tree import cache_argument

Place = tuple[int, int]  # a line, and a position in it


@dataclass(frozen=True)
class Found:
    delta: torch.Tensor
    steps: int
    first_loss: float  # of the target alone, in nats a token
    last_loss: float


def search(network: Network, lines: Sequence[Line], probe: list[int], origin: torch.Tensor, plan: Plan) -> Found:
    """`origin` is h₀, and `probe` the subject alone."""
    shifted = Shifted(network, lines, probe, plan.layers[-1])
    size = float(origin.norm())
    delta = torch.zeros(len(origin), device=shifted.device, requires_grad=True)
    optimiser = torch.optim.Adam([delta], lr=plan.learning_rate)
    losses: list[float] = []
    while True:
        surprise, drift = shifted.losses(delta)
        loss = surprise + plan.kl_factor * drift + plan.weight_decay * delta.norm().to(drift.device) / size**2
        require(loss.isfinite(), "The search's loss is not a number. Try model.dtype=float32, or a smaller group_size.")
        losses.append(surprise.item())
        if loss < plan.stop_loss or len(losses) == plan.steps:
            return Found(delta.detach().cpu(), len(losses), losses[0], losses[-1])
        optimiser.zero_grad()
        loss.backward(inputs=[delta])  # so no weight gets a gradient
        optimiser.step()
        with torch.no_grad():
            delta *= (plan.clamp * size / delta.norm()).clamp(max=1)


class Shifted:
    """The lines and the probe, with δ added to a layer's output. That is the same as adding it to the MLP's."""

    def __init__(self, network: Network, lines: Sequence[Line], probe: list[int], layer: int) -> None:
        self._network = network
        # A line's last token is only predicted. The probe ends at its subject.
        self._rows = [*(line.ids[:-1] for line in lines), probe]
        subjects = [*(line.subject for line in lines), len(probe) - 1]
        before = [(row, position) for row, subject in enumerate(subjects) for position in range(subject)]
        after = [(row, p) for row, subject in enumerate(subjects) for p in range(subject, len(self._rows[row]))]
        self._cache = _Before()
        if before:
            self._forward(before, before)
        self._cache.complete = True
        self._hidden, self._calls = self._recorded(after, before + after, layer)
        self.device = self._hidden.device
        self._at_subject = torch.tensor([[p == subjects[row]] for row, p in after], device=self.device)
        asked = [(row, p) for row, line in enumerate(lines) for p in range(line.target - 1, len(line.ids) - 1)]
        column = {place: number for number, place in enumerate(after)}
        self._read = [*(column[place] for place in asked), len(after) - 1]
        self._targets = [lines[row].ids[position + 1] for row, position in asked]
        self._unshifted: torch.Tensor | None = None

    def losses(self, delta: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The targets' mean loss, and KL(p_δ ‖ p₀) at the probe. The first call, with δ = 0, gives p₀."""
        hidden = self._hidden + (self._at_subject * delta).to(self._hidden.dtype)
        for block, arguments, options in self._calls:
            run = partial(checkpoint, block, use_reentrant=False) if self._network.recomputes else block
            hidden = run(hidden, *arguments, **options)
        logprobs = self._network.logits(hidden[0, self._read]).log_softmax(-1)
        probed = logprobs[-1]
        if self._unshifted is None:
            self._unshifted = probed.detach().clone()
        surprise = -logprobs[range(len(self._targets)), self._targets].mean()
        return surprise, (probed.exp() * (probed - self._unshifted)).sum()

    def _recorded(self, places: list[Place], visible: list[Place], layer: int) -> tuple[torch.Tensor, list[Any]]:
        """What enters the blocks above this layer: the first one's input, and each one's further arguments."""
        inputs, calls = [], []

        def record(block: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
            inputs.append(arguments[0])
            calls.append((block, arguments[1:], options))

        with ExitStack() as hooks:
            for block in self._network.blocks[layer + 1 :]:
                hooks.enter_context(block.register_forward_pre_hook(record, with_kwargs=True))
            self._forward(places, visible)
        return inputs[0], calls

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def _forward(self, places: list[Place], visible: list[Place]) -> None:
        module = self._network.module
        (rows, positions), (seen_rows, seen_positions) = (
            torch.tensor(each, device=module.device).T for each in (places, visible)
        )
        hidden = (rows[:, None] != seen_rows) | (positions[:, None] < seen_positions)
        module.base_model(
            input_ids=torch.tensor([[self._rows[row][position] for row, position in places]], device=module.device),
            position_ids=positions[None],
            attention_mask=(hidden.to(module.dtype) * torch.finfo(module.dtype).min)[None, None],
            use_cache=True,
            **cache_argument(module, self._cache),
        )


class _Before(DynamicCache):  # type: ignore[misc]
    """The attention keys and values of the positions before the subject. Once complete, it never grows."""

    def __init__(self) -> None:
        super().__init__()
        self.complete = False
        self._kept: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def update(self, keys: torch.Tensor, values: torch.Tensor, layer: int, *_: Any, **__: Any) -> Any:
        if layer in self._kept:
            return tuple(torch.cat(pair, 2) for pair in zip(self._kept[layer], (keys, values), strict=True))
        if not self.complete:
            self._kept[layer] = keys, values
        return keys, values
