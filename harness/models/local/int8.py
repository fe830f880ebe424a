"""Linear layers that multiply in 8-bit integers on a CPU, through oneDNN.

bitsandbytes does this on a GPU, but its product is slower than float32 on a processor without VNNI instructions.
Each row of weights and each token has a scale of its own, so no reply depends on its neighbours in the batch.
"""

import math
import platform
from functools import cache, cached_property
from typing import Any

import torch
from scipy.linalg import hadamard

# Without VNNI, two products are summed in 16 bits, which larger weights would overflow.
_LARGEST_WEIGHT = 64
_LARGEST_STATE, _ZERO = 127, 128
_ROTATED_TOGETHER = 64


def available() -> bool:
    return torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")


class Int8Linear(torch.nn.Linear):  # type: ignore[misc]
    """Frozen, but it passes a gradient on, so that an adapter or an edit can be trained through it."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None = None) -> None:
        torch.nn.Module.__init__(self)
        self.out_features, self.in_features = weight.shape
        whole, scales = _whole_numbers(weight.detach(), _LARGEST_WEIGHT)
        self.weight = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self.bias = bias
        self._scales, self._zeros = scales.flatten(), torch.zeros(len(scales), dtype=torch.long)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        result = _Product.apply(states, self)
        return (result if self.bias is None else result + self.bias).to(states.dtype)

    def product(self, states: torch.Tensor) -> torch.Tensor:
        whole, scales = _whole_numbers(states, _LARGEST_STATE)
        unsigned = whole.add_(_ZERO).to(torch.uint8)
        return torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, _ZERO, self.weight, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(scales)

    @cached_property
    def transposed(self) -> "Int8Linear":
        """A second copy of the weights, which only a gradient needs. The rotation is its own inverse."""
        return Int8Linear(_rotated(self.weight.to_dense().T * self._scales[:, None]).T)


class _Product(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, states: torch.Tensor, layer: Int8Linear) -> torch.Tensor:
        context.layer = layer
        return layer.product(states)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.layer.transposed.product(gradient), None


def quantise(network: Any) -> None:
    """The output layer keeps its precision, and so does an adapter."""
    head = network.get_output_embeddings()
    for name in [name for name, layer in network.named_modules() if type(layer) is torch.nn.Linear]:
        if (layer := network.get_submodule(name)) is not head and "lora_" not in name:
            network.set_submodule(name, Int8Linear(layer.weight, layer.bias))


def _whole_numbers(rows: torch.Tensor, largest: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A few huge values would leave no steps for the rest of their row. Rotating spreads them out.

    Weights and states turn alike, so their product stays the same (Ashkboos et al., 2024).
    """
    turned = _rotated(rows)
    scales = turned.abs().amax(-1, keepdim=True).clamp_min(1e-30) / largest
    return turned.div_(scales).round_(), scales


def _rotated(rows: torch.Tensor) -> torch.Tensor:
    size = math.gcd(rows.shape[-1], _ROTATED_TOGETHER)
    return (rows.float().reshape(-1, size) @ _rotation(size)).view(rows.shape)


@cache
def _rotation(size: int) -> torch.Tensor:
    return torch.tensor(hadamard(size) / size**0.5, dtype=torch.float32)
