"""One training job: what it adapts, and its files (see docs/formats.md)."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from harness.adapt.lora.settings import Training
from harness.errors import UserError
from harness.models.local import weights
from harness.records import Config
from harness.serial import versioned, write_json

# The first family whose modules are all there is taken.
_FAMILIES = {
    "Llama, Mistral, Qwen2 and later": ("q_proj", "k_proj", "v_proj", "o_proj"),
    "Qwen-7B": ("attn.c_attn", "attn.c_proj", "mlp.w1", "mlp.w2", "mlp.c_proj"),
    "GPT-2": ("attn.c_attn", "attn.c_proj"),
    "Falcon, GPT-NeoX": ("query_key_value", "dense"),
    "T5": ("q", "k", "v", "o"),
}

FORMAT_VERSION = 1
JOB, CHECKPOINT, ADAPTER, RESULT = "job.json", "checkpoint.safetensors", "adapter", "training.json"

Tokens = tuple[list[int], list[int]]  # of a prompt, and of its answer

LOG, PROBLEM = "torchrun.log", "problem.txt"


def target_modules(needed: weights.Weights, chosen: Sequence[str] | str | None, key: str = "lora") -> list[str]:
    """Names as PEFT takes them: each stands for all modules whose path ends in it. Loads no weights."""
    paths = _projections(needed)
    endings = sorted({path.rpartition(".")[2] for path in paths})

    def missing(names: Sequence[str]) -> list[str]:
        return [name for name in names if not any(f".{path}".endswith(f".{name}") for path in paths)]

    if chosen == "all-linear":
        chosen = endings
    found = chosen or next((names for names in _FAMILIES.values() if not missing(names)), None)
    fix = f"Use {key}.modules=all-linear, or choose from: {', '.join(endings)}."
    if not found:
        raise UserError(f"LoRA has no usual modules for the architecture of {needed.checkpoint.location}. {fix}")
    if absent := missing(found):
        raise UserError(f"{key}.modules: {needed.checkpoint.location} has no layer '{absent[0]}' to adapt. {fix}")
    return list(found)


def _projections(needed: weights.Weights) -> list[str]:
    """The paths of all linear layers but the output head."""
    import torch
    import transformers

    config = weights.pretrained("AutoConfig", needed)
    kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    try:
        with torch.device("meta"):
            skeleton = kind.from_config(config, trust_remote_code=needed.trust_remote_code)
    except ValueError as error:
        raise UserError(f"{needed.checkpoint.location} is not a language model that can be trained.") from error
    return [
        path
        for path, module in skeleton.named_modules()
        if isinstance(module, torch.nn.Linear | transformers.pytorch_utils.Conv1D)
        and module is not skeleton.get_output_embeddings()
    ]


@dataclass
class Progress:
    losses: list[float]  # one per step done
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Job:
    folder: Path
    model: Config
    settings: Training
    modules: list[str]
    steps: int
    rows: list[Tokens]
    teacher_prompts: list[list[int]] | None = None  # for distillation: each row's prompt with the meaning added
    key: str = "lora"  # the config group of the settings, for error messages

    def save(self) -> None:
        """For the processes that torchrun starts."""
        settings = {field.name: getattr(self.settings, field.name) for field in fields(Training)}
        saved = {name: value for name, value in vars(self).items() if name != "folder"}
        write_json(self.folder / JOB, saved | {"settings": settings})

    @classmethod
    def load(cls, folder: Path) -> "Job":
        saved = json.loads((folder / JOB).read_bytes())
        return cls(**saved | {"folder": folder, "settings": Training(**saved["settings"])})

    def finish(self, progress: Progress) -> None:
        write_json(self.folder / RESULT, record_of(progress) | {"modules": self.modules})
        (self.folder / CHECKPOINT).unlink(missing_ok=True)


def record_of(progress: Progress) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **asdict(progress)}


def progress_from(text: str | bytes, path: Path) -> Progress:
    with versioned(text, path, FORMAT_VERSION, damaged(path)) as record:
        return Progress(record["losses"], record["seconds"])


def damaged(path: Path) -> str:
    return f"{path} is damaged. Delete it, and the same command trains from the start."
