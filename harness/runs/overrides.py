"""Making what users type acceptable to Hydra's override grammar."""

import os
import re
from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from harness import paths
from harness.errors import UserError

# Values of these keys are paths or names: always text, whatever they look like.
_TEXT_KEYS = re.compile(
    r"data|out|runs|archive|.+\.(name|path|adapter|revision|base_url|key_file|results|chat_template)"
    r"|.+\.(edits|corpus|corpus_column|embedder|sentences)|forgetting\.(text|questions)"
)
SECRET_KEY = re.compile(r"(?i)(.*[._-])?(api[_-]?keys?|keys?|(?<!per_)token|secret|password|authorization)")
SECRET_URL = re.compile(r"(?i)://[^/\s]*@|[?&](api[_-]?key|key|token|access_token)=")
_SECRET_ENTRY = re.compile(r"(?i)[{,]\s*[\w-]*(api[_-]?key|authorization)\s*:")
NO_SECRETS = (
    "Keys are not taken from the command line or a config, since both are saved with the run. "
    "Set OPENAI_API_KEY, ANTHROPIC_API_KEY or HF_TOKEN, or name a file with model.key_file."
)


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def quoted(text: str) -> str:
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)  # no interpolation
    return "'" + re.sub(r"(\\*)('|$)", lambda m: m[1] * 2 + ("\\'" if m[2] else ""), text) + "'"


def prepared(arguments: Sequence[str], sweep: bool) -> list[str]:
    for argument in arguments:
        if SECRET_KEY.fullmatch(key_of(argument)) or SECRET_URL.search(argument) or _SECRET_ENTRY.search(argument):
            raise UserError(NO_SECRETS)
        _refuse_misplaced_key(argument, sweep)
    return [_prepared(argument, sweep) for argument in arguments]


def choices(override: str) -> list[str]:
    """The single overrides that a swept one stands for."""
    parsed = OverridesParser.create().parse_override(override)
    if not parsed.is_sweep_override():
        return [override]
    if not parsed.is_discrete_sweep():
        raise UserError(f"{override}: list the values to sweep, as in prompt=BASE,GOLD or seed=range(3).")
    return [f"{parsed.get_key_element()}={value}" for value in parsed.sweep_string_iterator()]


def _refuse_misplaced_key(argument: str, sweep: bool) -> None:
    """The value is never repeated, since it may be a key given in place of where to find one."""
    key, value = key_of(argument), argument.partition("=")[2]
    for given in (part.strip("'\"") for part in (value.split(",") if sweep else [value]) if part != "null"):
        if key.endswith(".key_file") and not os.path.exists(paths.user_path(given)):  # noqa: PTH110 (never raises)
            raise UserError(f"{key} names no file. It takes the path of a file that holds keys.")
        if key.endswith(".key_env") and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", given):
            raise UserError(f"{key} takes the name of an environment variable, in capitals.")


def _prepared(argument: str, sweep: bool) -> str:
    key, equals, value = argument.partition("=")
    if not equals and not key.startswith("~"):
        raise UserError(f"'{argument}' is not of the form key=value. See python -m harness --help.")
    if _TEXT_KEYS.fullmatch(key_of(argument)) and value not in ("null", "") and value[0] not in "'\"":
        return f"{key}={_as_text(key, value, sweep)}"
    try:
        swept = OverridesParser.create().parse_override(argument).is_sweep_override()
    except HydraException:
        return f"{key}={_as_text(key, value, sweep)}"
    if swept and not sweep:
        raise UserError(f"{argument} names several values. Add -m to run each of them.")
    return argument


def _as_text(key: str, value: str, sweep: bool) -> str:
    if value.startswith("[") and value.endswith("]"):
        parts = (part.strip() for part in value[1:-1].split(",") if part.strip())
        return "[" + ",".join(part if part[0] in "'\"" else quoted(part) for part in parts) + "]"
    if sweep and key != "out":
        return ",".join(part if part == "null" else quoted(part) for part in value.split(","))
    return quoted(value)
