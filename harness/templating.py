"""Rendering wording. Only the YAML's text is a template; an item's text is always a value."""

from functools import cache
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from harness.errors import UserError

_ENVIRONMENT = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


@cache
def _compiled(source: str) -> Template:
    return _ENVIRONMENT.from_string(source)


def render(source: str, /, **variables: Any) -> str:
    try:
        return _compiled(source).render(variables).strip()
    except TemplateError as error:
        raise UserError(
            f"The template that starts {source[:60]!r} cannot be filled in: {error}.\n"
            f"It can use: {', '.join(sorted(variables))}."
        ) from error
