"""Faster matrix products for the linear layers on a CPU. They copy no weights.

torch's usual float32 product is slow on some processors, and oneDNN's on others, so each shape tries both once.
A processor without bfloat16 instructions multiplies such weights several times faster after widening them,
and finds a gradient through them a hundred times faster.
"""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import torch
from torch.nn.functional import linear

Product = Callable[[torch.Tensor, torch.Tensor, torch.Tensor | None], torch.Tensor]

SMALLEST_WEIGHT = 2**16  # below this many values, the choice makes no difference
_CLEARLY_FASTER = 0.9
_ROWS_WORTH_WIDENING = 8
_WIDENED_AT_ONCE = 2**20  # values, so that they are still in the cache when they are used
_chosen: dict[tuple[object, ...], Product] = {}


class FastLinear(torch.nn.Linear):  # type: ignore[misc]
    def forward(self, states: torch.Tensor) -> torch.Tensor:
        weight, bias = self.weight, self.bias
        if states.dtype == weight.dtype == torch.float32 and torch.is_inference_mode_enabled():
            return _fastest(states, weight, bias)
        worth_it = states.requires_grad or states.numel() >= _ROWS_WORTH_WIDENING * self.in_features
        if states.dtype == weight.dtype == torch.bfloat16 and worth_it and not has_bfloat16():
            return _Widened.apply(states, weight.detach(), None if bias is None else bias.detach())
        return super().forward(states)


class _Widened(torch.autograd.Function):  # type: ignore[misc]
    """Only the states get a gradient, since neither training nor editing needs one for the network's own weights."""

    @staticmethod
    def forward(context: Any, states: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        context.weight = weight
        return _widened(states, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        weight, wide = context.weight, gradient.float().reshape(-1, gradient.shape[-1])
        total, size = wide.new_zeros(len(wide), weight.shape[1]), max(1, _WIDENED_AT_ONCE // weight.shape[1])
        for own, rows in zip(wide.split(size, 1), weight.split(size), strict=True):
            total.addmm_(own, rows.float())
        return total.to(gradient.dtype).view(*gradient.shape[:-1], -1), None, None


def speed_up(network: Any) -> None:
    for module in network.modules():
        plain = type(module) is torch.nn.Linear and not hasattr(module, "_hf_hook")
        if plain and module.weight.device.type == "cpu" and module.weight.numel() >= SMALLEST_WEIGHT:
            module.__class__ = FastLinear


def has_bfloat16() -> bool:
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def multiplies_bfloat16() -> bool:
    """Whether the processor has instructions for it. oneDNN also takes bfloat16 where it has to emulate them."""
    return has_bfloat16() and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def through_onednn(states: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(states, weight, bias, "none", [], "")


def _fastest(states: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    rows = states.numel() // weight.shape[1]
    kind = (weight.shape, rows.bit_length() // 3, torch.get_num_threads())
    if kind not in _chosen:
        usual, other = (_seconds(product, states, weight, bias) for product in (linear, through_onednn))
        _chosen[kind] = through_onednn if other < _CLEARLY_FASTER * usual else linear
    return _chosen[kind](states, weight, bias)


def _seconds(product: Product, *arguments: Any) -> float:
    """The better of two tries, since the first also prepares."""
    times = []
    for _ in range(2):
        start = perf_counter()
        try:
            product(*arguments)
        except (AttributeError, RuntimeError):  # this build of torch lacks it
            return float("inf")
        times.append(perf_counter() - start)
    return min(times)


def _widened(states: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """torch's bfloat16 product sums in float32 too, so only the order of the sum differs."""
    wide, size = states.float(), max(1, _WIDENED_AT_ONCE // weight.shape[1])
    result = states.new_empty(*states.shape[:-1], len(weight))
    for start in range(0, len(weight), size):
        part = slice(start, start + size)
        result[..., part] = _fastest(wide, weight[part].float(), None if bias is None else bias[part].float())
    return result
