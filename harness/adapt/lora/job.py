"""One training job: what it adapts, its files (see docs/formats.md), and running it here or through torchrun.

Each of torchrun's processes runs this module.
"""

import gc
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from harness.adapt.lora.settings import Training
from harness.errors import UserError, require_readable
from harness.models.local import weights
from harness.models.local.model import LocalModel
from harness.records import Config
from harness.runs.cache import Codec, cache_folder
from harness.runs.context import Context
from harness.serial import utf8, write_json, write_whole
from harness.settings import instantiate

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
_STDERR = 2


# With the model, the modules, the rows and the number of steps, these decide the adapter.
_DECISIVE = ("rank", "alpha", "dropout", "batch_size", "learning_rate", "schedule_steps", "warmup", "max_grad_norm")


def target_modules(needed: weights.Weights, chosen: Sequence[str] | str | None, key: str = "lora") -> list[str]:
    """Names as PEFT takes them: each stands for all modules whose path ends in it. Loads no weights."""
    paths = _projections(needed)
    endings = sorted({path.rpartition(".")[2] for path in paths})

    def missing(names: Sequence[str]) -> list[str]:
        return [name for name in names if not any(f".{path}".endswith(f".{name}") for path in paths)]

    if chosen == "all-linear":
        chosen = endings
    found = chosen or next((names for names in _FAMILIES.values() if not missing(names)), None)
    mend = f"Use {key}.modules=all-linear, or choose from: {', '.join(endings)}."
    if not found:
        raise UserError(f"LoRA has no usual modules for the architecture of {needed.checkpoint.location}. {mend}")
    if absent := missing(found):
        raise UserError(f"{key}.modules: {needed.checkpoint.location} has no layer '{absent[0]}' to adapt. {mend}")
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
    told: list[list[int]] | None = None  # to distil: each row's prompt as the model without the adapter gets it
    key: str = "lora"  # of the settings in the config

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
    try:
        record = json.loads(text)
        require_readable(path, record["format_version"], FORMAT_VERSION)
        return Progress(record["losses"], record["seconds"])
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path) from error


def damaged(path: Path) -> UserError:
    return UserError(f"{path} is damaged. Delete it, and the same command trains from the start.")


class _Trained(Codec[Progress]):
    name = RESULT
    exclusive = True  # the cells of a sweep may need the same adapter at once

    def read(self, path: Path) -> tuple[Progress, float] | None:
        if not (path.is_file() and path.with_name(ADAPTER).is_dir()):
            return None
        progress = progress_from(path.read_bytes(), path)
        return progress, progress.seconds

    def write(self, path: Path, value: Progress, seconds: float) -> None:
        """The training has written its files, and counts its own seconds across stops."""


def train_adapter(
    ctx: Context, rows: list[Tokens], settings: Training, folder: Path, told: list[list[int]] | None = None
) -> Progress:
    """Trains an adapter for the context's model, unless that is done, and copies it into `folder`."""
    model: LocalModel = instantiate(ctx.settings.model, "model", {"seed": settings.seed})
    modules, steps = target_modules(model.weights, settings.modules, settings.key), settings.steps_for(len(rows))
    decisive = [getattr(settings, name) for name in _DECISIVE]
    inputs = [model.weights.checkpoint.location, model.fingerprint(), modules, rows, steps, decisive, settings.seed]
    inputs += [told] if told else []
    place = cache_folder("lora", inputs)
    job = Job(folder=place, model=ctx.settings.model, settings=settings, modules=modules, steps=steps, rows=rows)
    job = replace(job, told=told, key=settings.key)

    def train() -> Progress:
        for name in () if ctx.cached.resume else (RESULT, CHECKPOINT):
            (place / name).unlink(missing_ok=True)
        launch(job)
        return progress_from((place / RESULT).read_bytes(), place / RESULT)

    saved = ctx.cached.seconds_saved
    progress, _ = ctx.cached("lora", inputs, train, _Trained())
    if ctx.cached.seconds_saved > saved:
        print("This adapter was trained before, and is reused.", file=sys.stderr)
    shutil.copytree(place / ADAPTER, folder / ADAPTER)
    shutil.copy(place / RESULT, folder)
    return progress


def launch(job: Job) -> None:
    import torch

    weights.release()  # makes room, and training then starts from freshly loaded weights
    if job.settings.processes > 1:
        _through_torchrun(job)
        return
    from harness.adapt.lora.training import train

    train(job, sys.stderr)
    gc.collect()
    torch.cuda.empty_cache()


def _through_torchrun(job: Job) -> None:
    job.save()
    log, problem = job.folder / LOG, job.folder / PROBLEM
    problem.unlink(missing_ok=True)
    command = [
        *(sys.executable, "-m", "torch.distributed.run", "--nnodes=1", f"--nproc-per-node={job.settings.processes}"),
        *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"),
        *("-m", __name__, str(job.folder)),
    ]
    # The processes are all on this machine, and its host name may not resolve.
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    with log.open("wb") as file:
        launcher = subprocess.Popen(command, stdout=_STDERR, stderr=file, env=loopback | dict(os.environ))
    try:
        status = launcher.wait()
    finally:
        launcher.terminate()  # torchrun then stops its processes
        launcher.wait()
        (job.folder / JOB).unlink(missing_ok=True)
    if status and problem.is_file():
        raise UserError(problem.read_text(encoding="utf-8"))
    if status:
        raise UserError(f"A training process failed: see {log}.\nThe same command goes on from the last checkpoint.")


def _work(folder: Path) -> None:
    import torch

    from harness.adapt.lora.training import train

    try:
        train(Job.load(folder), sys.stdout)
    except UserError as error:
        write_whole(folder / PROBLEM, utf8(str(error)))
        sys.exit(2)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    gc.set_threshold(50_000)  # for quicker imports and exit, as in harness/__main__.py
    _work(Path(sys.argv[1]))
    gc.freeze()
