"""From overrides to one plain, resolved and checked config."""

import copy
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, get_args, get_origin

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from harness import paths
from harness.config import Settings
from harness.errors import UserError, require
from harness.records import AXES, SECOND_MODELS, Config
from harness.runs import registry, secrets
from harness.runs.overrides import key_of, parser, prepared
from harness.settings import check_type, instantiate

_COMPOSING = threading.RLock()  # Hydra's store of configs is shared by the whole process
_PLAIN = {own.name for own in fields(Settings) if dict not in map(get_origin, [own.type, *get_args(own.type)])}
_EXAMPLES = {"gate": "gate.at_least=0.8 or gate.max_drop=0.05", "budget": "budget.tokens=N or budget.cost=N"}


def compose(arguments: Sequence[str] = (), config_dir: Path | None = None) -> Config:
    """The config for these arguments, written as on the command line."""
    use_configs(config_dir)
    return resolved(compose_tree(prepared(arguments, sweep=False)))


def use_configs(config_dir: Path | None) -> None:
    with _COMPOSING:
        registry.register_configs(config_dir)
        if config_dir:  # its files may have changed
            _composed.cache_clear()


@cache
def hydra_app() -> Any:
    """A Hydra of our own, so that a program which calls the harness keeps its global one."""
    shared = GlobalHydra.instance()
    theirs, shared.hydra = shared.hydra, None
    try:
        hydra.initialize_config_dir(str(paths.CONF), job_name="harness", version_base="1.3")
        return shared.hydra
    finally:
        shared.hydra = theirs


def compose_tree(overrides: Sequence[str]) -> DictConfig:
    """Hydra takes 0.2 s to merge the chosen files, so cells that differ only in plain values share that work."""
    with _COMPOSING, explained():
        deletes = any(own.startswith("~") for own in overrides)  # the order of the overrides then matters
        values = [] if deletes else list(filter(_is_plain_value, overrides))
        with suppress(HydraException, OmegaConfBaseException, KeyError):  # Hydra says below what is wrong
            tree = copy.deepcopy(_composed(*(own for own in overrides if own not in values)))
            for override in parser().parse_overrides(values):
                if override.is_add() and OmegaConf.select(tree, override.key_or_group) is not None:
                    raise KeyError(override.key_or_group)
                add = override.is_add() or override.is_force_add()
                OmegaConf.update(tree, override.key_or_group, override.value(), force_add=add)
            tree.hydra.overrides.task = [own for own in overrides if not key_of(own).startswith("hydra")]
            return tree
        return copy.deepcopy(_composed(*overrides))


def _is_plain_value(override: str) -> bool:
    """A dotted key is a setting, and so is a top-level one that is no group."""
    key = key_of(override)
    is_setting = "." in key or key in _PLAIN
    return is_setting and not key.startswith("hydra") and "@" not in key


@lru_cache(maxsize=256)
def _composed(*overrides: str) -> DictConfig:
    return hydra_app().compose_config("config", list(overrides), RunMode.RUN, from_shell=False)


def resolved(tree: DictConfig) -> Config:
    hydra_tree = tree.hydra
    with explained():
        unused = set(registry.remedy_names()) - set(map(str, tree.recipe.get("remedies") or ()))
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
    for setting in fields(Settings):
        name, kind = setting.name, setting.type
        if isinstance(kind, type) and is_dataclass(kind):
            require(isinstance(config[name], dict), f"{name} has settings of its own, as in {_EXAMPLES[name]}.")
            instantiate(config[name] | {"_target_": f"{kind.__module__}.{kind.__name__}"}, name, {})
        elif name in _PLAIN - {"runs"} and name in config:
            check_type(config[name], kind, name)
    require(
        re.fullmatch("([0-9a-f]{32})?", config.get("resume_from") or ""),
        "resume_from takes the id that a command printed when it stopped short.",
    )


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
        if str(error.missing_cfg_file).startswith("model/"):
            group, _, name = str(error.missing_cfg_file).partition("/")
            known = _by_name(name, known)
        raise UserError(f"There is no {group or 'config'} named '{name}'.{known}") from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, UnicodeDecodeError) as error:
        raise UserError(_cause(error)) from error


def _by_name(name: str, presets: str) -> str:
    """What to type for a model that has no preset. Its name alone does not say whether it is local or served."""
    if "/" in name:
        return f" To run it here, type model=hf model.name={name}. If a server has it, put vllm or openai for hf."
    return f"{presets}\nFor any other, say where it runs, as in model=openai model.name={name} or model=ollama."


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
    if role in ("build", *registry.remedy_names()):
        return f"There is no setting {key} here. See recipe={role} --cfg job for that recipe's settings."
    return f"There is no setting {key} here. Add --cfg job to the rest of the command to list the settings."
