"""A safetensors file with a versioned record in its metadata."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from harness import paths
from harness.errors import UserError, require, require_readable
from harness.serial import write_whole

FORMAT_VERSION = 1
MAX_BYTES = 4 * 2**30

Tensors = dict[str, torch.Tensor]


def write(path: Path, kind: str, tensors: Tensors, record: dict[str, Any]) -> None:
    # One entry, because several come out in any order, and the same content must give the same bytes.
    metadata = {"harness": json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **record}, sort_keys=True)}
    write_whole(path, save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, metadata))


def read(path: Path, kind: str) -> tuple[Tensors, dict[str, Any]]:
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
