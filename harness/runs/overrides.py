"""Turning what users type into overrides that Hydra reads as they were meant."""

import re
from collections.abc import Sequence
from functools import cache

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from harness import redaction
from harness.errors import UserError
from harness.records import SECOND_MODELS
from harness.runs import secrets

# Values of these keys are paths or names: always text, whatever they look like.
_TEXT_KEYS = re.compile(
    r"data|glossary|suite|out|runs|archive|.+\.(name|path|adapter|revision|base_url|key_file|results|chat_template)"
    r"|.+\.(edits|corpus|corpus_column|embedder|sentences|unrelated|extract|decimal_mark)|forgetting\.(text|questions)"
    r"|build\.extend|resume_from|.+\.(url|prompt_at|messages_at|reply_at|call)"
)
# The harness applies these to any model or prompt, so no YAML lists them. They are text too.
_UNLISTED_KEYS = {"prompt.system_file", *(f"{role}.version" for role in ("model", *SECOND_MODELS))}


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
    parsed = parser().parse_override(override)
    if not parsed.is_sweep_override():
        return [override]
    if not parsed.is_discrete_sweep():
        raise UserError(f"{override}: list the values to sweep, as in prompt=BASE,GOLD or seed=range(3).")
    return [f"{parsed.get_key_element()}={value}" for value in parsed.sweep_string_iterator()]


@cache
def parser() -> OverridesParser:
    return OverridesParser.create()


def _prepared(argument: str, sweep: bool) -> str:
    key, equals, value = argument.partition("=")
    if not equals and not key.startswith("~"):
        raise UserError(f"'{argument}' is not of the form key=value. See python -m harness --help.")
    if is_unlisted := key.lstrip("+") in _UNLISTED_KEYS:
        argument = f"{(key := f'++{key_of(key)}')}={value}"
    if (is_unlisted or _TEXT_KEYS.fullmatch(key_of(argument))) and value not in ("null", "") and value[0] not in "'\"":
        return f"{key}={_as_text(key, value, sweep)}"
    try:
        swept = parser().parse_override(argument).is_sweep_override()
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
