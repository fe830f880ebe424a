"""One cell of a sweep. It may run in another process, or on another machine."""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from harness.errors import UserError
from harness.records import Run
from harness.results import folder
from harness.runs import config as configs
from harness.runs.context import run_inside, run_recipe


@dataclass
class Cell:
    group: Run
    config_dir: Path | None
    on_end: Callable[[Path], None] | None

    def run(self, tree: DictConfig) -> None:
        job = HydraConfig.get()
        if self.config_dir and str(self.config_dir) not in sys.path:
            sys.path.append(str(self.config_dir))
        values = dict(override.lstrip("+").partition("=")[::2] for override in job.overrides.task)
        name = folder.folder_name(*(values[key].strip("'\"") for key in self.group.swept))
        try:
            config = configs.resolved(tree, job)
            if job.runtime.choices["hydra/launcher"] == "gpus":
                _claim_gpu(self.group.id)
        except UserError as error:
            print(f"{name} could not start: {error}", file=sys.stderr)
            return
        if config["shard"] is not None:
            name = f"{name}_shard{config['shard']}".lstrip("_")
        place = run_inside(self.group, config, name, run_recipe, job.job.num)
        if self.on_end:
            self.on_end(place)


@cache
def _claim_gpu(sweep_id: str) -> BaseFileLock:
    """Give this worker a GPU that no other has, before CUDA starts. The cache keeps the lock held."""
    for number, device in enumerate(_gpus()):
        lock = FileLock(Path(tempfile.gettempdir()) / f"harness-{sweep_id}-{number}.lock")
        with suppress(Timeout):
            lock.acquire(blocking=False)
            os.environ["CUDA_VISIBLE_DEVICES"] = device
            return lock
    raise UserError("There is no GPU left for this worker. Set hydra.launcher.n_jobs to the number of GPUs.")


def _gpus() -> list[str]:
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return visible.split(",")
    import torch

    return [str(number) for number in range(torch.cuda.device_count())]  # counts without starting CUDA
