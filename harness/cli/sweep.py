"""A sweep runs its cells here one by one, or has one of Hydra's launchers run them as jobs.

Each cell leaves a run folder inside the sweep's.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from hydra.core.hydra_config import HydraConfig

from harness import paths, redaction
from harness.errors import UserError, require
from harness.invocation import Invocation, current
from harness.records import SECOND_MODELS, Config, Run
from harness.results import folder
from harness.runs import config as configs
from harness.runs.context import Context, run_inside, run_recipe
from harness.runs.overrides import choices, key_of, quoted
from harness.runs.shards import gather_sweep
from harness.settings import target_of


class Sweep:
    def __init__(self, overrides: Sequence[str], first_cell: Config, config_dir: Path | None, as_jobs: bool) -> None:
        slowest = _weight_keys(first_cell)
        # The first key varies slowest, so each model's cells run together and it loads once.
        self._overrides = sorted(overrides, key=lambda own: key_of(own).removeprefix("model@") not in slowest)
        self._config_dir = config_dir
        self._as_jobs = as_jobs
        values = {override: choices(override) for override in overrides}
        for override, own in values.items():
            require(len(set(own)) == len(own), f"{override} names a value twice.")
        self._cells = list(product(*map(values.__getitem__, self._overrides)))
        self._swept = {key_of(o): ",".join(map(_value_of, own)) for o, own in values.items() if len(own) > 1}
        self._swept.pop("shard", None)

    def run(self, group: Run, on_cell: Callable[[Path], None]) -> None:
        for overrides in self._cells:  # a misspelt choice in the last cell is found before the first is paid for
            configs.compose_tree(overrides)
        fixed = {axis: value for axis, value in group.axes.items() if axis not in self._swept}
        # A part goes by its name, so with model.name=a,b the sweep's model is both, and not the first cell's.
        by_name = {axis: self._swept[f"{axis}.name"] for axis in fixed if f"{axis}.name" in self._swept}
        group.recipe, group.axes = "sweep", fixed | by_name | self._swept
        group.swept, group.cells = list(self._swept), len(self._cells)
        if self._as_jobs and not group.settings.dry_run:  # an estimate needs no GPU, and is not worth a queue
            self._launch(group)
        else:
            folder.save(group)
            for number, overrides in enumerate(self._cells):
                if place := _run_cell(group, overrides, number):
                    on_cell(place)
        gather_sweep(group)

    def _launch(self, group: Run) -> None:
        group.jobs = group.cells
        folder.save(group)
        again = f"python -m harness recipe=gather runs=[{paths.shown(group.folder)}]"
        print(f"Starting {group.jobs} jobs. If this command ends before they do, then run:\n  {again}", flush=True)
        # A launcher may save the job's arguments, which hold the sweep's config.
        saved = replace(group, config=redaction.hidden_in(group.config), axes=redaction.hidden_in(group.axes))
        overrides = [f"hydra.sweep.dir={quoted(str(group.folder))}", "hydra.sweeper.params=null", *self._overrides]
        try:
            with configs.explained():
                configs.hydra_app().multirun("config", partial(_run_job, saved, self._config_dir), overrides, False)
        except UserError:
            raise
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            group.fall_short(f"The launcher gave up: {cause}\nOther jobs may be running. After them, run: {again}")


def _run_job(group: Run, config_dir: Path | None, _: object) -> None:
    """A job writes only its own files, and MLflow hears of them from the command that launched it."""
    job = HydraConfig.get()
    # A worker that gets several jobs keeps its model loaded between them.
    with Invocation([group], resident=current().resident).active(), redaction.hiding_output():
        redaction.remember_variables()
        configs.use_configs(config_dir)
        _run_cell(group, list(job.overrides.task), job.job.num, job.runtime.choices["hydra/launcher"] == "gpus")


def _run_cell(group: Run, overrides: Sequence[str], number: int, needs_gpu: bool = False) -> Path | None:
    typed = {key_of(override): _value_of(override) for override in overrides}
    cell = {key: typed[key] for key in group.swept}
    name = folder.folder_name(*cell.values())
    try:
        config = configs.resolved(configs.compose_tree(overrides))
        if needs_gpu:
            _claim_gpu(group.id)
    except UserError as error:
        print(f"{name} could not start: {error}", file=sys.stderr)
        return None
    if "shard" in typed:
        name = f"{name}_shard{typed['shard']}".lstrip("_")

    def run(ctx: Context) -> None:
        ctx.run.cell = cell
        run_recipe(ctx)

    return run_inside(group, config, name, run, number)


def _value_of(override: str) -> str:
    return override.partition("=")[2].strip("'\"")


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


def _weight_keys(config: Config) -> set[str]:
    """The keys that decide what is in memory."""
    keys = {"model", *SECOND_MODELS}
    for role in [role for role in keys if isinstance(config[role], dict)]:
        with suppress(UserError):  # the cell says what is wrong
            keys |= {f"{role}.{name}" for name in getattr(target_of(config[role], role), "weight_settings", ())}
    return keys
