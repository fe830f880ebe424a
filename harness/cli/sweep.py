"""A sweep: Hydra launches the cells, and each leaves a run folder inside the sweep's."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from harness import config as configs
from harness import overrides as grammar
from harness import paths
from harness.errors import UserError
from harness.groups import finish_group, run_inside
from harness.recipes import run_recipe
from harness.records import Run
from harness.results import folder

_MODEL_KEYS = ("model", *configs.SECOND_MODELS)
# Settings of a model that decide which weights are in memory.
_WEIGHT_SETTINGS = ("", "name", "revision", "adapter", "dtype", "device")


class Sweep:
    def __init__(self, overrides: Sequence[str]) -> None:
        # Hydra varies the first key slowest, so each model's cells run together and it loads once.
        self._overrides = sorted(overrides, key=_loads_weights, reverse=True)
        self._swept = {grammar.key_of(o): o.partition("=")[2] for o in overrides if len(grammar.choices(o)) > 1}

    def run(self, group: Run, on_cell: Callable[[Path], None] | None) -> None:
        fixed = {axis: value for axis, value in group.axes.items() if axis not in self._swept}
        group.recipe, group.axes = "sweep", fixed | self._swept
        group.extras["swept"] = list(self._swept)
        folder.save(group)

        def cell(tree: DictConfig) -> None:
            job = HydraConfig.get()
            values = dict(override.lstrip("+").partition("=")[::2] for override in job.overrides.task)
            name = folder.folder_name(*(values[key].strip("'\"") for key in self._swept))
            try:
                config = configs.resolved(tree, job)
            except UserError as error:
                group.fall_short(f"{name} failed: {error}")
                return
            place = run_inside(group, config, name, run_recipe)
            if on_cell:
                on_cell(place)

        sweep_dir = f"hydra.sweep.dir={grammar.quoted(str(group.folder))}"
        argv = [
            "harness",
            "--multirun",
            sweep_dir,
            "hydra.sweeper.params=null",
            *self._overrides,
        ]
        # hydra.main takes its arguments only from sys.argv, and re-raises errors only under this variable.
        with (
            patch.object(sys, "argv", argv),
            patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
            configs.explained(),
        ):
            hydra.main(str(paths.CONF), "config", version_base="1.3")(cell)()
        finish_group(group)


def _loads_weights(override: str) -> bool:
    role, _, setting = grammar.key_of(override).removeprefix("model@").partition(".")
    return role in _MODEL_KEYS and setting in _WEIGHT_SETTINGS
