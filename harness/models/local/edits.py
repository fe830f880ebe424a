"""Low-rank changes to a network's weights: their file, and putting them in force for a while."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from transformers.pytorch_utils import Conv1D

from harness import paths
from harness.errors import UserError, require, require_readable
from harness.serial import file_sha256, write_whole

FORMAT_VERSION = 1
MAX_BYTES = 4 * 2**30

Tensors = dict[str, torch.Tensor]

# MODULE.left and MODULE.right: that module's weight, in its stored shape, gains left @ right.T.
Factors = Tensors
_KIND = "edits"
_SIGNATURE = "signature"
_VALUES_PER_PARAMETER = 32


def write_tensors(path: Path, kind: str, tensors: Tensors, record: dict[str, Any]) -> None:
    # One entry, because several come out in any order, and the same content must give the same bytes.
    metadata = {"harness": json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **record}, sort_keys=True)}
    write_whole(path, save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, metadata))


def read_tensors(path: Path, kind: str) -> tuple[Tensors, dict[str, Any]]:
    name = paths.shown(path)
    require(path.stat().st_size <= MAX_BYTES, f"{name} is larger than the limit of {MAX_BYTES // 2**30} GiB.")
    other_kind = f"{name} is not a file of {kind} that this harness wrote."
    try:
        with safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {})["harness"])
            require(record.pop("kind") == kind, other_kind)
            require_readable(name, record.pop("format_version"), FORMAT_VERSION)
            # Cloned, since the tensors are otherwise views of a file that may be replaced.
            return {key: file.get_tensor(key).clone() for key in file.keys()}, record  # noqa: SIM118 (not a dict)
    except (SafetensorError, OSError) as error:
        raise UserError(f"{name} is damaged, or is not a safetensors file ({error}).") from error
    except (KeyError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(other_kind) from error


@dataclass(frozen=True, eq=False)
class Edits:
    path: Path
    sha256: str
    factors: Factors
    base: str
    signature: torch.Tensor

    def check(self, network: Any, name: str) -> None:
        own = signature_of(network)
        # The tolerance covers loading the same checkpoint in another precision.
        same = own.shape == self.signature.shape and torch.allclose(own, self.signature, rtol=0.01, atol=1e-6)
        require(
            same,
            f"The edits in {paths.shown(self.path)} were made for {self.base}, and {name} has other weights. "
            "Use the model, revision and adapter that they were made for, or make them again.",
        )
        layers = dict(network.named_modules())
        for module, left, right in pairs(self.factors):
            require(
                stored_shape(layers.get(module)) == (len(left), len(right)),
                f"{paths.shown(self.path)} is damaged: its change to {module} fits no weight of {name}.",
            )


def read(path: Path) -> Edits:
    name = paths.shown(path)
    require(path.is_file(), f"model.edits: there is no file {name}. Name a .safetensors file from a run's folder.")
    factors, record = read_tensors(path, _KIND)
    signature = factors.pop(_SIGNATURE, None)
    require(signature is not None and _well_formed(factors), f"{name} is damaged. Make the edits again.")
    return Edits(path, file_sha256(path), factors, str(record.get("base")), torch.as_tensor(signature).float())


def write(path: Path, factors: Factors, signature: torch.Tensor, base: str, terms: Sequence[str]) -> None:
    write_tensors(path, _KIND, factors | {_SIGNATURE: signature}, {"base": base, "terms": list(terms)})


def factors_of(module: str, left: torch.Tensor, right: torch.Tensor) -> Factors:
    return {f"{module}.left": left.float(), f"{module}.right": right.float()}


def joined(first: Factors, second: Factors) -> Factors:
    """The sum of two changes."""
    return first | second | {name: torch.cat([first[name], second[name]], 1) for name in first if name in second}


@contextmanager
def in_force(network: Any, factors: Factors) -> Iterator[None]:
    """Each change is added to its layer's output, as an adapter's is. So the weights stay, and may be in 8 bits."""
    with ExitStack() as hooks:
        for path, left, right in pairs(factors):
            layer = network.get_submodule(path)
            up, down = (each.to(layer.weight.device) for each in up_and_down(layer, left, right))
            hooks.enter_context(layer.register_forward_hook(partial(_changed, up, down), prepend=True))
        yield


def _changed(up: torch.Tensor, down: torch.Tensor, _: Any, inputs: Any, output: torch.Tensor) -> torch.Tensor:
    return output + (inputs[0].to(down) @ down @ up.T).to(output)


def up_and_down(layer: Any, left: torch.Tensor, right: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The factor on the side of the layer's output, and the one on the side of its input."""
    return (right, left) if is_transposed(layer) else (left, right)


def is_transposed(layer: Any) -> bool:
    """Whether its weight is stored as inputs × outputs, as in GPT-2."""
    return isinstance(getattr(layer, "base_layer", layer), Conv1D)


def stored_shape(layer: Any) -> tuple[int, ...]:
    plain = getattr(layer, "base_layer", layer)
    if isinstance(plain, torch.nn.Linear):  # in 8 bits, its weight is packed in another shape
        return plain.out_features, plain.in_features
    return tuple(plain.weight.shape) if is_transposed(plain) else ()


def signature_of(network: Any) -> torch.Tensor:
    """Values from every parameter. Unlike a revision, they stay the same when a model is copied to a folder."""
    if hasattr(network, "signature"):
        return network.signature
    parameters = [parameter.detach().flatten() for _, parameter in sorted(network.named_parameters())]
    require(
        not any(parameter.is_meta for parameter in parameters),
        "Edits need all weights in memory, but model.device_map offloaded some. Use more GPUs, or model.device=cpu.",
    )
    return torch.cat([values[:: len(values) // _VALUES_PER_PARAMETER + 1].float().cpu() for values in parameters])


def pairs(factors: Factors) -> Iterator[tuple[str, torch.Tensor, torch.Tensor]]:
    for module in (name.removesuffix(".left") for name in factors if name.endswith(".left")):
        yield module, factors[f"{module}.left"], factors[f"{module}.right"]


def _well_formed(factors: Factors) -> bool:
    modules = {name.rpartition(".")[0] for name in factors}
    return (
        bool(factors)
        and set(factors) == {f"{module}.{side}" for module in modules for side in ("left", "right")}
        and all(each.dtype == torch.float32 and each.ndim == 2 and each.isfinite().all() for each in factors.values())
        and all(left.shape[1] == right.shape[1] for _, left, right in pairs(factors))
    )
