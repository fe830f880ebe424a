"""Running a training job here, or in several processes through torchrun, each of which runs this module."""

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness.adapt.lora.architecture import target_modules
from harness.adapt.lora.job import ADAPTER, CHECKPOINT, JOB, RESULT, Job, Progress, Tokens, progress_from
from harness.adapt.lora.settings import Settings
from harness.errors import UserError
from harness.models.local import weights
from harness.models.local.model import LocalModel
from harness.runs.cache import Codec, cache_folder
from harness.runs.context import Context
from harness.serial import utf8, write_whole
from harness.settings import instantiate

LOG, PROBLEM = "torchrun.log", "problem.txt"
_STDERR = 2


# With the model, the modules, the rows and the number of steps, these decide the adapter.
_DECISIVE = ("rank", "alpha", "dropout", "batch_size", "learning_rate", "schedule_steps", "warmup", "max_grad_norm")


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


def train_adapter(ctx: Context, rows: list[Tokens], settings: Settings, folder: Path) -> Progress:
    """Trains an adapter for the context's model, unless that is done, and copies it into `folder`."""
    model: LocalModel = instantiate(ctx.config["model"], "model", {"seed": settings.seed})
    modules, steps = target_modules(model.weights, settings.modules), settings.steps_for(len(rows))
    decisive = [getattr(settings, name) for name in _DECISIVE]
    inputs = (model.weights.checkpoint.location, model.fingerprint(), modules, rows, steps, decisive, settings.seed)
    place = cache_folder("lora", inputs)
    job = Job(folder=place, model=ctx.config["model"], settings=settings, modules=modules, steps=steps, rows=rows)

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
