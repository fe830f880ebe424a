"""From what users type to one plain, resolved config."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, Literal

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from harness import paths, redaction
from harness.data.tables import read_text
from harness.errors import UserError, require
from harness.records import AXES, SECOND_MODELS, Config
from harness.runs import secrets
from harness.settings import check_type

# Values of these keys are paths or names: always text, whatever they look like.
_TEXT_KEYS = re.compile(
    r"data|glossary|suite|out|runs|archive|.+\.(name|path|adapter|revision|base_url|key_file|results|chat_template)"
    r"|.+\.(edits|corpus|corpus_column|embedder|sentences|unrelated|extract|decimal_mark)|forgetting\.(text|questions)"
    r"|build\.extend"
)
_VERSION_KEYS = {f"{role}.version" for role in ("model", *SECOND_MODELS)}  # any model takes one, so no YAML lists it

MAX_EPOCHS = 1000

_SETTINGS = {
    "seed": int,
    "limit": int | None,
    "data": str | None,
    "year": int | str,
    "resume": bool,
    "dry_run": bool,
    "tracking": bool,
    "tracking_traces": bool,
    "out": str | None,
    "mlflow_experiment": str,
    "shards": int,
    "epochs": int,
    "glossary": str | None,
    "held_back": int,
    "claim": Literal["auto", "these_terms", "similar_terms"],
}
_OTHER_KEYS = ("axes", "budget", "gate", "hydra", "recipe", "remedy", "shard")
_remedies: dict[str, None] = {}  # those from remedy/ folders. Like Hydra's store, it only grows


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def quoted(text: str) -> str:
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)  # no interpolation
    return "'" + re.sub(r"(\\*)('|$)", lambda m: m[1] * 2 + ("\\'" if m[2] else ""), text) + "'"


def prepared(arguments: Sequence[str], sweep: bool) -> list[str]:
    redaction.remember_variables()
    for argument in arguments:
        secrets.check_override(argument, key_of(argument), sweep)
    return [secrets.by_reference(_prepared(argument, sweep)) for argument in arguments]


def choices(override: str) -> list[str]:
    """The single overrides that a swept one stands for."""
    parsed = _parser().parse_override(override)
    if not parsed.is_sweep_override():
        return [override]
    if not parsed.is_discrete_sweep():
        raise UserError(f"{override}: list the values to sweep, as in prompt=BASE,GOLD or seed=range(3).")
    return [f"{parsed.get_key_element()}={value}" for value in parsed.sweep_string_iterator()]


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()


def _prepared(argument: str, sweep: bool) -> str:
    key, equals, value = argument.partition("=")
    if not equals and not key.startswith("~"):
        raise UserError(f"'{argument}' is not of the form key=value. See python -m harness --help.")
    if is_version := key.lstrip("+") in _VERSION_KEYS:
        argument = f"{(key := f'++{key_of(key)}')}={value}"
    if (is_version or _TEXT_KEYS.fullmatch(key_of(argument))) and value not in ("null", "") and value[0] not in "'\"":
        return f"{key}={_as_text(key, value, sweep)}"
    try:
        swept = _parser().parse_override(argument).is_sweep_override()
    except HydraException:
        return f"{key}={_as_text(key, value, sweep)}"
    if swept and not sweep:
        raise UserError(f"{argument} names several values. Add -m to run each of them.")
    return argument


def _as_text(key: str, value: str, sweep: bool) -> str:
    if key.endswith((".extract", ".decimal_mark")):  # whose brackets and commas are their own
        return quoted(value)
    if value.startswith("[") and value.endswith("]"):
        parts = (part.strip() for part in value[1:-1].split(",") if part.strip())
        return "[" + ",".join(part if part[0] in "'\"" else quoted(part) for part in parts) + "]"
    if sweep and key != "out":
        return ",".join(part if part == "null" else quoted(part) for part in value.split(","))
    return quoted(value)


def compose(arguments: Sequence[str] = (), config_dir: Path | None = None) -> Config:
    """The config for these overrides, written as on the command line."""
    register_configs(config_dir)
    tree = compose_tree(prepared(arguments, sweep=False))
    return resolved(tree, tree.hydra)


def compose_tree(overrides: Sequence[str]) -> DictConfig:
    in_sweep = GlobalHydra.instance().is_initialized()
    with explained(), nullcontext() if in_sweep else hydra.initialize_config_dir(str(paths.CONF), version_base="1.3"):
        return hydra.compose("config", list(overrides), return_hydra_config=True)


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
        taken = {*_SETTINGS, *_OTHER_KEYS, *AXES, *SECOND_MODELS, *(own.stem for own in paths.CONF.iterdir())}
        taken |= {own.stem for own in (paths.ROOT / "recipes").glob("*.yaml")}
        taken |= {own.stem for own in (paths.CONF / "remedy").glob("*.yaml") if own != path}
        require(
            name.isidentifier() and name not in taken,
            f"{path}: a remedy's file name becomes a key, so it must be one word that is not in use. Rename it.",
        )
        _remedies[name] = None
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
        if group == "recipe" and _remedies and "remedies" in (node.get("recipe") or ()):
            further = [{f"/remedy@{name}": name} for name in _remedies]
            node["defaults"] = [*further, *node.get("defaults", ())]
        ConfigStore.instance().store(path.stem, node, group, package=header[1] if header else None)


def resolved(tree: DictConfig, hydra_tree: Any) -> Config:
    with explained():
        unused = _remedies.keys() - set(map(str, tree.recipe.get("remedies") or ()))
        nodes = {str(key): tree[key] for key in tree if key != "hydra" and key not in unused}
        config: Config = {
            key: OmegaConf.to_container(node, resolve=True, throw_on_missing=True)
            if OmegaConf.is_config(node)
            else node
            for key, node in nodes.items()
        }
    for role in ("model", *SECOND_MODELS):
        if isinstance(model := config[role], dict):
            secrets.check_model(model, role)
    check_settings(config)
    if "typed" in config["recipe"]:  # for a recipe that composes variants of the command
        config["recipe"]["typed"] = list(hydra_tree.overrides.task)
    overridden = {key_of(override) for override in hydra_tree.overrides.task}
    axes = {}
    for axis in (*AXES, *SECOND_MODELS):
        choice = hydra_tree.runtime.choices.get(axis if axis in AXES else f"model@{axis}")
        if config[axis] is None or choice is None:
            continue
        name = str(config[axis].get("name", choice))
        # A disk that ignores case loads GOLD for `gold`.
        axes[axis] = name if f"{axis}.name" in overridden or name.lower() == choice.lower() else choice
    if "wording" in overridden:
        axes["wording"] = hydra_tree.runtime.choices["wording"]
    config |= {"axes": axes}
    return config if "model.max_tokens" in overridden else with_room_to_reply(config)


def with_room_to_reply(config: Config) -> Config:
    """A model's own token limit is set for short answers, so a task that needs longer ones raises it."""
    model, wanted = config["model"], config["task"].get("reply_tokens")
    if type(wanted) is not int or not isinstance(model, dict) or type(model.get("max_tokens")) is not int:
        return config
    return config | {"model": model | {"max_tokens": max(model["max_tokens"], wanted)}}


def check_settings(config: Config) -> None:
    for name, annotation in _SETTINGS.items():
        if name in config:  # a run of an earlier version lacks the later ones
            check_type(config[name], annotation, name)
    require(config["limit"] is None or config["limit"] > 0, "limit must be at least 1.")
    require(1 <= config.get("epochs", 1) <= MAX_EPOCHS, f"epochs must be from 1 to {MAX_EPOCHS:,}.")
    require(config.get("held_back", 0) >= 0, "held_back is a number of terms, or 0 for none.")


@contextmanager
def explained() -> Iterator[None]:
    """Turns Hydra's complaints into a few lines."""
    try:
        yield
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} needs a value. Add {error.full_key}=... to the command.") from error
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        known = f" Choose from: {', '.join(error.options)}." if error.options else ""
        raise UserError(f"There is no {group or 'config'} named '{name}'.{known}") from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, UnicodeDecodeError) as error:
        raise UserError(_cause(error)) from error


def _cause(error: Exception) -> str:
    unknown = re.search(r"Could not override '([^']+)'", str(error))
    if not unknown:
        return "\n".join(filter(None, [str(error).strip(), str(error.__cause__ or "").partition("\n")[0]]))
    key = unknown[1]
    role = key.partition(".")[0]
    if role in SECOND_MODELS:
        return f"There is no setting {key}. Choose that model first, as in model@{role}=openai {role}.name=NAME."
    if "experiment/" in str(error):
        return f"This experiment sets {key}, which is not here. Its file opens with the recipe= that it is for."
    if (paths.ROOT / "recipes" / f"{role}.yaml").is_file() and (paths.CONF / role).is_dir():
        return f"There is no setting {key} here. See recipe={role} --cfg job for that recipe's settings."
    return f"There is no setting {key} here. Add --cfg job to the rest of the command to list the settings."
