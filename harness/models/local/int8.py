"""Linear layers that multiply in 8-bit integers on a CPU, through oneDNN.

bitsandbytes does this on a GPU, but its product is slower than float32 on a processor without VNNI instructions.
Each row of weights and each token has a scale of its own, so no reply depends on its neighbours in the batch.
"""

import math
import platform
from functools import cache
from typing import Any

import torch
from scipy.linalg import hadamard

# Without VNNI, two products are summed in 16 bits, which larger weights would overflow.
_LARGEST_WEIGHT = 64
_LARGEST_STATE, _ZERO = 127, 128
_ROTATED_TOGETHER = 64


def available() -> bool:
    return torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")


class Int8Linear(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        whole, scales = _whole_numbers(layer.weight.detach(), _LARGEST_WEIGHT)
        self.weight = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self.bias = layer.bias
        self._scales, self._zeros = scales.flatten(), torch.zeros(len(scales), dtype=torch.long)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        whole, scales = _whole_numbers(states, _LARGEST_STATE)
        unsigned = whole.add_(_ZERO).to(torch.uint8)
        result = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, _ZERO, self.weight, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(scales)
        return (result if self.bias is None else result.add_(self.bias)).to(states.dtype)


def quantise(network: Any) -> None:
    """The output layer keeps its precision, and so does an adapter."""
    head = network.get_output_embeddings()
    for name in [name for name, layer in network.named_modules() if type(layer) is torch.nn.Linear]:
        if (layer := network.get_submodule(name)) is not head and "lora_" not in name:
            network.set_submodule(name, Int8Linear(layer))


def _whole_numbers(rows: torch.Tensor, largest: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A few huge values would leave no steps for the rest of their row. Rotating spreads them out.

    Weights and states turn alike, so their product stays the same (Ashkboos et al., 2024).
    """
    size = math.gcd(rows.shape[-1], _ROTATED_TOGETHER)
    turned = (rows.float().reshape(-1, size) @ _rotation(size)).view(rows.shape)
    scales = turned.abs().amax(-1, keepdim=True).clamp_min(1e-30) / largest
    return turned.div_(scales).round_(), scales


@cache
def _rotation(size: int) -> torch.Tensor:
    return torch.tensor(hadamard(size) / size**0.5, dtype=torch.float32)
