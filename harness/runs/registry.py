"""Making recipes, remedies and the user's own configs known to Hydra.

A remedy is one file, remedy/NAME.yaml. It becomes the `default` choice of the group NAME, whose other choices are
the presets in the folder NAME/. It also gets a recipe of its name, and joins every recipe that lists `remedies`.
"""

import re
import sys
from dataclasses import fields
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from harness import paths
from harness.config import Settings
from harness.data.tables import read_text
from harness.errors import EXTRAS, UserError, require
from harness.records import AXES

_RECIPES = paths.ROOT / "recipes"


def register_configs(config_dir: Path | None) -> None:
    """Make recipes/ and the user's configs known to Hydra, and the user's classes importable.

    Hydra's search path would take every subfolder for a group, so that one named data/ would break `data=`.
    """
    _register_bundled()
    if config_dir is None:
        return
    require(config_dir.is_dir(), f"--config-dir {config_dir}: there is no such folder.")
    for path in sorted((config_dir / "remedy").glob("*.yaml")):
        _check_remedy_name(path)
        _register_remedy(path)
        _register(config_dir / path.stem, path.stem)
        _register(_RECIPES, "recipe")  # again, so that they offer this remedy
    for name in (*AXES, "wording", "experiment", "recipes"):
        for path in (config_dir / name).glob("*.yaml"):
            if any((root / name / path.name).exists() for root in (paths.CONF, paths.ROOT)):
                raise UserError(f"{path} has the name of a bundled config, and would be ignored. Rename it.")
        _register(config_dir / name, name.removesuffix("s"))
    if str(config_dir) not in sys.path:
        sys.path.append(str(config_dir))


def remedy_names() -> list[str]:
    """The bundled remedies, and those of every config folder that this process has used."""
    return [file.removesuffix(".yaml") for file in ConfigStore.instance().list("remedy")]


def _preset(experiment: str | None, without_torch: str = "default") -> str:
    """The choice that a recipe starts from, as in `/build: ${harness.preset:${experiment}}`.

    An experiment's file cannot make that choice, because Hydra refuses to override a group that the recipe lacks.
    """
    if experiment == "published":
        return "published"
    return "default" if all(map(find_spec, EXTRAS["adapt"])) else without_torch


def _build_wording(preset: str) -> str:
    """build=published cannot choose its wording itself, because Hydra refuses an override in what `_preset` chose."""
    return "build" if preset == "published" else "build_sets"


@cache
def _register_bundled() -> None:
    OmegaConf.register_new_resolver("harness.preset", _preset, replace=True)
    OmegaConf.register_new_resolver("harness.build_wording", _build_wording, replace=True)
    for path in (paths.CONF / "remedy").glob("*.yaml"):
        _register_remedy(path)
    _register(_RECIPES, "recipe")


def _check_remedy_name(path: Path) -> None:
    bundled = [*paths.CONF.iterdir(), *(paths.CONF / "remedy").iterdir(), *_RECIPES.iterdir()]
    taken = {"hydra", "recipe", *(setting.name for setting in fields(Settings)), *(file.stem for file in bundled)}
    require(
        path.stem.isidentifier() and path.stem not in taken,
        f"{path}: a remedy's file name becomes a key, so it must be one word that is not in use. Rename it.",
    )


def _register_remedy(path: Path) -> None:
    name, store = path.stem, ConfigStore.instance()
    node, package = _read(path)
    store.store(name, {}, "remedy")  # for `remedy_names`
    store.store("default", node, name, package)
    recipe = {"name": name, "_target_": "harness.adapt.study.study", "dry_run": True, "remedies": [name]}
    defaults = [_first_choice(name), {"/forgetting": "default"}]
    store.store(name, {"defaults": defaults, "recipe": recipe}, "recipe", "_global_")


def _first_choice(remedy: str) -> dict[str, str]:
    is_published = (paths.CONF / remedy / "published.yaml").exists()
    return {f"/{remedy}": "${harness.preset:${experiment}}" if is_published else "default"}


def _register(folder: Path, group: str) -> None:
    for path in folder.glob("*.yaml"):
        node, package = _read(path)
        if group == "recipe" and "remedies" in (node.get("recipe") or ()):
            listed: Any = OmegaConf.to_container(node.get("defaults") or OmegaConf.create([]))
            chosen = {key for entry in listed if isinstance(entry, dict) for key in entry}
            node["defaults"] = [*(_first_choice(name) for name in remedy_names() if f"/{name}" not in chosen), *listed]
        ConfigStore.instance().store(path.stem, node, group, package)


def _read(path: Path) -> tuple[Any, str | None]:
    """The file's config, and the package that its header names."""
    text = read_text(path)
    header = re.search(r"(?m)^#\s*@package\s+(\S+)", text)
    try:
        return OmegaConf.create(text), header[1] if header else None
    except (OmegaConfBaseException, yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
