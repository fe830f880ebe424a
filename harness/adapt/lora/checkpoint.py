"""The adapter and Adam's moments in one safetensors file. Trainer's own checkpoints hold pickles."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from harness.adapt.lora.job import Progress, damaged, progress_from, record_of
from harness.serial import write_whole

_MOMENTS = ("exp_avg", "exp_avg_sq")


def save_checkpoint(path: Path, parameters: dict[str, Any], optimizer: Any, progress: Progress) -> None:
    tensors = {}
    for name, parameter in parameters.items():
        tensors[name] = parameter.detach().cpu()
        tensors |= {f"{name}/{key}": value.cpu() for key, value in optimizer.state.get(parameter, {}).items()}
    write_whole(path, save(tensors, {"progress": json.dumps(record_of(progress))}))


def load_checkpoint(path: Path, parameters: dict[str, Any], optimizer: Any) -> Progress:
    """Restores the parameters and the optimiser, if there is a checkpoint."""
    if not path.is_file():
        return Progress([], 0.0)
    try:
        with safe_open(path, "pt") as file, torch.no_grad():
            progress, saved, state = progress_from(file.metadata()["progress"], path), set(file.keys()), {}
            for number, (name, parameter) in enumerate(parameters.items()):
                parameter.copy_(file.get_tensor(name))
                if f"{name}/step" in saved:  # not so for a parameter that has had no gradient yet
                    state[number] = {key: file.get_tensor(f"{name}/{key}") for key in ("step", *_MOMENTS)}
    except (SafetensorError, KeyError, TypeError) as error:
        raise damaged(path) from error
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return progress
