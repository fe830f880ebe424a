"""A sweep: Hydra launches the cells, here or as jobs, and each leaves a run folder inside the sweep's."""

import math
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import hydra
from filelock import BaseFileLock, FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from harness import paths, redaction
from harness.errors import UserError
from harness.records import SECOND_MODELS, Config, Run
from harness.results import folder
from harness.runs import config as configs
from harness.runs.context import Context, run_inside, run_recipe
from harness.runs.shards import gather_sweep
from harness.settings import target_of

_FULL_ERROR = "HYDRA_FULL_ERROR"


@dataclass
class Cell:
    group: Run
    config_dir: Path | None
    on_end: Callable[[Path], None] | None

    def run(self, tree: DictConfig) -> None:
        job = HydraConfig.get()
        with redaction.hiding_output():
            self.run_as(tree, job, job.job.num)

    def run_as(self, tree: DictConfig, job: Any, number: int) -> None:
        redaction.remember_variables()
        if self.group.jobs:  # perhaps in another process, which must know the user's classes and remedies too
            configs.register_configs(self.config_dir)
        values = dict(override.lstrip("+").partition("=")[::2] for override in job.overrides.task)
        name = folder.folder_name(*(values[key].strip("'\"") for key in self.group.swept))
        try:
            config = configs.resolved(tree, job)
            if self.group.jobs and job.runtime.choices["hydra/launcher"] == "gpus":
                _claim_gpu(self.group.id)
        except UserError as error:
            print(f"{name} could not start: {error}", file=sys.stderr)
            return
        if config["shard"] is not None:
            name = f"{name}_shard{config['shard']}".lstrip("_")

        def run_cell(ctx: Context) -> None:
            ctx.run.cell = {key: values[key].strip("'\"") for key in self.group.swept}
            run_recipe(ctx)

        place = run_inside(self.group, config, name, run_cell, number)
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


class Sweep:
    def __init__(self, overrides: Sequence[str], first_cell: Config, config_dir: Path | None, as_jobs: bool) -> None:
        slowest = _weight_keys(first_cell)
        # Hydra varies the first key slowest, so each model's cells run together and it loads once.
        self._overrides = sorted(overrides, key=lambda own: configs.key_of(own).removeprefix("model@") not in slowest)
        self._config_dir = config_dir
        self._as_jobs = as_jobs
        choices = {override: configs.choices(override) for override in overrides}
        for override, values in choices.items():
            if len(set(values)) < len(values):
                raise UserError(f"{override} names a value twice.")
        self._cells = math.prod(map(len, choices.values()))
        self._swept = {configs.key_of(o): o.partition("=")[2] for o, values in choices.items() if len(values) > 1}
        self._swept.pop("shard", None)

    def run(self, group: Run, on_cell: Callable[[Path], None] | None) -> None:
        fixed = {axis: value for axis, value in group.axes.items() if axis not in self._swept}
        group.recipe, group.axes = "sweep", fixed | self._swept
        group.swept, group.cells = list(self._swept), self._cells
        if self._as_jobs and group.config["dry_run"]:  # an estimate needs no GPU, and is not worth a queue
            folder.save(group)
            for number, overrides in enumerate(product(*map(configs.choices, self._overrides))):
                tree = configs.compose_tree(overrides)
                Cell(group, self._config_dir, None).run_as(tree, tree.hydra, number)
            gather_sweep(group)
            return
        if self._as_jobs:
            group.jobs = self._cells
            again = f"python -m harness recipe=gather runs=[{paths.shown(group.folder)}]"
            print(f"Starting {self._cells} jobs. If this command ends before they do, then run:\n  {again}", flush=True)
        folder.save(group)
        try:
            # Jobs write only files of their own; MLflow hears of them from this process.
            # A launcher may save the cell, with the sweep's config in it.
            saved = replace(group, config=redaction.hidden_in(group.config), axes=redaction.hidden_in(group.axes))
            self._launch(Cell(saved, self._config_dir, None if self._as_jobs else on_cell), group.folder)
        except Exception as error:
            if not self._as_jobs or isinstance(error, UserError):
                raise
            cause = str(error).strip().partition("\n")[0]
            group.fall_short(f"The launcher gave up: {cause}\nOther jobs may be running. After them, run: {again}")
        gather_sweep(group)

    def _launch(self, cell: Cell, place: Path) -> None:
        sweep_dir = f"hydra.sweep.dir={configs.quoted(str(place))}"
        argv = ["harness", "--multirun", sweep_dir, "hydra.sweeper.params=null", *self._overrides]
        # hydra.main takes its arguments only from sys.argv, and re-raises errors only under this variable.
        before = sys.argv, os.environ.get(_FULL_ERROR)
        sys.argv, os.environ[_FULL_ERROR] = argv, "1"
        try:
            with configs.explained():
                hydra.main(str(paths.CONF), "config", version_base="1.3")(cell.run)()
        finally:
            sys.argv = before[0]
            if before[1] is None:
                del os.environ[_FULL_ERROR]
            else:
                os.environ[_FULL_ERROR] = before[1]


def _weight_keys(config: Config) -> set[str]:
    """The keys that decide what is in memory."""
    keys = {"model", *SECOND_MODELS}
    for role in [role for role in keys if isinstance(config[role], dict)]:
        with suppress(UserError):  # the cell says what is wrong
            keys |= {f"{role}.{name}" for name in getattr(target_of(config[role], role), "weight_settings", ())}
    return keys
