"""The base of the remedies that train an adapter, and running their training here or through torchrun."""

import gc
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import NonNegativeFloat

from harness.adapt.deploy import as_adapter
from harness.adapt.lora.job import (
    ADAPTER,
    CHECKPOINT,
    JOB,
    LOG,
    PROBLEM,
    RESULT,
    Job,
    Progress,
    progress_from,
)
from harness.adapt.lora.rows import TrainingRow, encode
from harness.adapt.lora.settings import Training
from harness.adapt.lora.targets import target_modules
from harness.adapt.remedy import Outcome, Remedy, RemedyInput, Treatment, deploy_folder, local_model, untrained
from harness.errors import UserError, require, require_extra
from harness.models.local import weights
from harness.models.local.model import LocalModel
from harness.parts import Model
from harness.records import Run
from harness.report import Curves, Report
from harness.runs.cache import Codec, cache_folder
from harness.runs.context import Context

_STDERR = 2
# With the model, the modules, the rows and the number of steps, these decide the adapter.
_DECISIVE = ("rank", "alpha", "dropout", "batch_size", "learning_rate", "schedule_steps", "warmup", "max_grad_norm")


@dataclass(kw_only=True)
class AdapterRemedy(Training, Remedy):
    anchor_share: NonNegativeFloat = 0

    def obstacle(self, model: Model) -> str:
        if not isinstance(model, LocalModel):
            return f"{self.name} needs the weights of a local model."
        if model.adapter:
            return "The model has an adapter already. Merge it into the weights, or leave out model.adapter."
        if model.edits:
            return "An adapter is trained on the unedited weights. Leave out model.edits."
        try:
            require_extra("adapt", self.name)
            target_modules(model.weights, self)
        except UserError as problem:
            return str(problem)
        return ""

    def _planned(self, lesson: RemedyInput, rows: int) -> Outcome:
        steps = self.steps_for(rows + round(self.anchor_share * rows))
        lesson.run.notes.append(f"{self.name} would train for up to {steps:,} steps of {self.batch_size:,} rows.")
        return Outcome(treatments=[untrained(lesson.ctx, self.name)], seconds=0)

    def _outcome(self, ctx: Context, folder: Path, seconds: float) -> Outcome:
        shutil.copytree(folder / ADAPTER, deploy_folder(ctx.run, self.name), dirs_exist_ok=True)
        trained = Outcome(treatments=[Treatment(model={"adapter": str(folder / ADAPTER)})], seconds=seconds)
        return as_adapter(trained, local_model(ctx))

    def _report_training(self, run: Run, rows: int, progress: Progress, unit: str) -> None:
        run.metrics |= {
            f"{self.key}/steps": len(progress.losses),
            f"{self.key}/epochs": len(progress.losses) * self.batch_size / rows,
            f"{self.key}/last_loss": progress.losses[-1],
            f"{self.key}/training_seconds": round(progress.seconds, 2),
        }
        series = {f"{self.key}/loss": [[step, loss] for step, loss in enumerate(progress.losses, 1)]}
        run.report += Report(curves=[Curves(f"{self.name}: training loss", "step", unit, series)])

    def _check_devices(self, model: LocalModel) -> None:
        import torch

        device = model.weights.device
        require(
            "TORCHELASTIC_RUN_ID" not in os.environ,
            f"Start this command by itself, with {self.key}.processes=N: it calls torchrun for the training alone.",
        )
        require(
            not device.startswith("cuda:") or device == "cuda:0",
            f"{self.name} cannot train on model.device={device}. "
            "Leave it out, and choose GPUs with CUDA_VISIBLE_DEVICES.",
        )
        if self.processes > 1:
            require(
                not model.device_map,
                f"With {self.key}.processes each process holds the whole model. Drop model.device_map.",
            )
            gpus = torch.cuda.device_count()
            require(
                device == "cpu" or self.processes <= gpus,
                f"{self.key}.processes={self.processes} needs as many CUDA GPUs, and there are {gpus}. "
                "Lower it, or add model.device=cpu.",
            )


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
    ctx: Context, rows: Sequence[TrainingRow], settings: Training, folder: Path, temperature: float = 1.0
) -> Progress:
    """Trains an adapter for the context's model, unless that is done, and copies it into `folder`."""
    model = local_model(ctx)
    tokens = encode(model, rows, settings.max_length, ctx.run.notes, settings.key)
    teacher_prompts = [model.chat.encode(row.for_teacher, at_once=True).ids if row.for_teacher else [] for row in rows]
    modules, steps = target_modules(model.weights, settings), settings.steps_for(len(rows))
    decisive = [getattr(settings, name) for name in _DECISIVE]
    inputs = [model.weights.checkpoint.location, model.fingerprint(), modules, tokens, steps, decisive, settings.seed]
    inputs += [teacher_prompts] * any(teacher_prompts) + [temperature] * (temperature != 1)
    place = cache_folder("lora", inputs)
    job = Job(
        folder=place,
        model={key: value for key, value in ctx.settings.model.items() if key != "version"},  # it only names a store
        settings=settings,
        modules=modules,
        steps=steps,
        rows=tokens,
        teacher_prompts=teacher_prompts,
        temperature=temperature,
        key=settings.key,
    )

    def train() -> Progress:
        for name in () if ctx.cached.resume else (RESULT, CHECKPOINT):
            (place / name).unlink(missing_ok=True)
        _launch(job)
        return progress_from((place / RESULT).read_bytes(), place / RESULT)

    saved = ctx.cached.seconds_saved
    progress, _ = ctx.cached("lora", inputs, train, _Trained())
    if ctx.cached.seconds_saved > saved:
        print("This adapter was trained before, and is reused.", file=sys.stderr)
    shutil.copytree(place / ADAPTER, folder / ADAPTER)
    shutil.copy(place / RESULT, folder)
    return progress


def _launch(job: Job) -> None:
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
        *("-m", "harness.adapt.lora.training", str(job.folder)),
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
