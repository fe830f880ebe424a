"""Keeping keys out of a command and its config, since both are saved with the run."""

import importlib.util
import os
import re
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from omegaconf import OmegaConf
from omegaconf.resolvers import oc

from harness import paths, redaction
from harness.data.tables import read_text
from harness.errors import UserError, require
from harness.records import Config

_SECRET_KEY = re.compile(r"(?i)(.*[._-])?(api[_-]?keys?|keys?|(?<!per_)token|secret|password|authorization)")
_SECRET_URL = re.compile(r"(?i)://[^/\s]*@|[?&](api[_-]?key|key|token|access_token)=")
_SECRET_ENTRY = re.compile(r"(?i)[{,]\s*[\w-]*(api[_-]?key|authorization)\s*:")
_SECRET_VARIABLE = re.compile(r"(?i)(?:.*_)?(?:(?:api)?keys?|token|secret|password)")
_HEADERS, _VARIABLE = "headers_env", r"[A-Z_][A-Z0-9_]*"
_KEY_FILE_CHARACTERS = 2**16
_NO_SECRETS = (
    "Keys are not taken from the command line or a config, since both are saved with the run. "
    "Set OPENAI_API_KEY, ANTHROPIC_API_KEY or HF_TOKEN, or name a file with model.key_file. "
    "A header of your own goes as +model.headers_env.HEADER=VARIABLE."
)


def check_override(override: str, key: str, sweep: bool) -> None:
    if _HEADERS in key.split(".") or key.endswith(".key_env"):  # so that `by_reference` knows their values
        names = re.findall(_VARIABLE, override.partition("=")[2])
        redaction.remember_variables([*names, *(f"{name}S" for name in names if key.endswith(".key_env"))])
    if _HEADERS in key.split("."):  # its entries name variables, which `check_model` looks at
        return
    if _SECRET_KEY.fullmatch(key) or _SECRET_URL.search(override) or _SECRET_ENTRY.search(override):
        raise UserError(_NO_SECRETS)
    _refuse_misplaced_key(key, override.partition("=")[2], sweep)


def by_reference(override: str) -> str:
    """Hydra and its launchers save a command as it was typed, so a secret in it gives way to its variable's name."""
    for name, value in os.environ.items() if redaction.hidden(override) != override else ():
        if redaction.hidden(value) == redaction.HIDDEN:
            override = override.replace(value, f"${{oc.env:{name}}}")
    require(redaction.hidden(override) == override, _NO_SECRETS)
    return override


def check_model(model: Config, role: str) -> None:
    _remember_secrets(model, role)
    _refuse_secrets({key: value for key, value in model.items() if key != _HEADERS})


def _refuse_misplaced_key(key: str, value: str, sweep: bool) -> None:
    """The value is never repeated, since it may be a key given in place of where to find one."""
    for given in (part.strip("'\"") for part in (value.split(",") if sweep else [value]) if part != "null"):
        if key.endswith(".key_file") and not os.path.exists(paths.user_path(given)):  # noqa: PTH110 (never raises)
            raise UserError(f"{key} names no file. It takes the path of a file that holds keys.")
        if key.endswith(".key_env") and not re.fullmatch(f"auto|{_VARIABLE}", given):
            raise UserError(f"{key} takes the name of an environment variable, in capitals.")


def _remember_secrets(model: Config, role: str) -> None:
    """Before anything is saved, and so before the model reads them."""
    headers = model.get(_HEADERS, {})
    require(isinstance(headers, dict), f"Give a header as +{role}.{_HEADERS}.HEADER=VARIABLE.")
    for variable in headers.values():
        require(
            re.fullmatch(_VARIABLE, str(variable)),
            f"{role}.{_HEADERS} takes, for each header, the name of an environment variable, in capitals.",
        )
    keys = [variable, f"{variable}S"] if isinstance(variable := model.get("key_env"), str) else []
    code = str(model.get("call") or model.get("_target_")).replace(":", ".")  # a user's function or class
    redaction.remember_variables([*keys, *headers.values(), *_secrets_read_by(code)])
    if isinstance(name := model.get("key_file"), str):
        with suppress(UserError, OSError):  # the model says what is wrong with the file
            lines = re.sub(r"(?m)(^|\s)#.*", "", read_text(paths.user_path(name), [])[:_KEY_FILE_CHARACTERS])
            redaction.remember(redaction.words_of(lines))


def _secrets_read_by(target: str) -> list[str]:
    """The variables that look like secrets and are named in the file of a user's own class."""
    if not target.startswith("harness."):
        with suppress(ImportError, ValueError, OSError):  # the model says what is wrong with its target
            if (module := importlib.util.find_spec(target.rpartition(".")[0])) and module.origin:
                named = re.findall(r"\w+", Path(module.origin).read_text("utf-8", "replace"))
                return list(filter(_looks_secret, os.environ.keys() & named))
    return []


def _looks_secret(variable: str) -> bool:
    """A path only says where a secret is."""
    return bool(_SECRET_VARIABLE.fullmatch(variable)) and not PurePath(os.environ.get(variable, "")).is_absolute()


def _from_environment(variable: str, *default: Any) -> str | None:
    """OmegaConf's ${oc.env:NAME}. A secret that a config reads in this way is one of the command's."""
    redaction.remember_variables(filter(_looks_secret, [variable]))
    return oc.env(variable, *default)


OmegaConf.register_new_resolver("oc.env", _from_environment, replace=True)


def _refuse_secrets(node: Any) -> None:
    if isinstance(node, dict):
        for key, value in node.items():
            if value and _SECRET_KEY.fullmatch(str(key)) and not isinstance(value, dict | bool | int):
                raise UserError(_NO_SECRETS)
            _refuse_secrets(value)
    elif isinstance(node, str) and _SECRET_URL.search(node):
        raise UserError(_NO_SECRETS)
