"""Making recipes, remedies and the user's own configs known to Hydra."""

import re
import sys
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from harness import paths
from harness.config import Settings
from harness.data.tables import read_text
from harness.errors import UserError, require
from harness.records import AXES

remedies: dict[str, None] = {}  # those from remedy/ folders. Like Hydra's store, it only grows


def register_configs(config_dir: Path | None) -> None:
    """Make recipes/ and the user's configs known to Hydra, and the user's classes importable.

    Hydra's search path would take every subfolder for a group, so that one named data/ would break `data=`.
    """
    if config_dir is None:
        _register_bundled()
        return
    if not config_dir.is_dir():
        raise UserError(f"--config-dir {config_dir}: there is no such folder.")
    _register_bundled()
    if _register_remedies(config_dir):
        _register(paths.ROOT / "recipes", "recipe")
    for name in (*AXES, "wording", "experiment", "recipes"):
        for path in (config_dir / name).glob("*.yaml"):
            if any((root / name / path.name).exists() for root in (paths.CONF, paths.ROOT)):
                raise UserError(f"{path} has the name of a bundled config, and would be ignored. Rename it.")
        _register(config_dir / name, name.removesuffix("s"))
    if str(config_dir) not in sys.path:
        sys.path.append(str(config_dir))


@cache
def _register_bundled() -> None:
    _register_remedies(paths.CONF)
    _register(paths.ROOT / "recipes", "recipe")


def _register_remedies(root: Path) -> list[str]:
    """Each remedy/NAME.yaml becomes the key NAME, a recipe of that name, and a choice in `recipe.remedies`."""
    files = sorted((root / "remedy").glob("*.yaml"))
    for path in files:
        name = path.stem
        taken = {"hydra", *(own.name for own in fields(Settings)), *(own.stem for own in paths.CONF.iterdir())}
        taken |= {own.stem for own in (paths.ROOT / "recipes").glob("*.yaml")}
        taken |= {own.stem for own in (paths.CONF / "remedy").glob("*.yaml") if own != path}
        require(
            name.isidentifier() and name not in taken,
            f"{path}: a remedy's file name becomes a key, so it must be one word that is not in use. Rename it.",
        )
        remedies[name] = None
        recipe = {"name": name, "_target_": "harness.adapt.study.study", "dry_run": True, "remedies": [name]}
        node = {"defaults": [{f"/remedy@{name}": name}, {"/forgetting": "default"}], "recipe": recipe}
        ConfigStore.instance().store(name, OmegaConf.create(node), "recipe", package="_global_")
    if root != paths.CONF:  # which Hydra reads by itself
        _register(root / "remedy", "remedy")
    return [path.stem for path in files]


def _register(folder: Path, group: str) -> None:
    for path in folder.glob("*.yaml"):
        text = read_text(path)
        header = re.search(r"(?m)^#\s*@package\s+(\S+)", text)
        try:
            node: Any = OmegaConf.create(text)
        except (OmegaConfBaseException, yaml.YAMLError, RecursionError) as error:
            raise UserError(f"{path} is not valid YAML: {error}") from error
        if group == "recipe" and remedies and "remedies" in (node.get("recipe") or ()):
            further = [{f"/remedy@{name}": name} for name in remedies]
            node["defaults"] = [*further, *node.get("defaults", ())]
        ConfigStore.instance().store(path.stem, node, group, package=header[1] if header else None)
