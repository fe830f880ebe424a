"""Calling a `_target_` with its settings, after checking their names and types against its signature."""

import importlib
import inspect
import math
from collections.abc import Callable, Mapping
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from harness.errors import UserError
from harness.records import Config

_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", NoneType: "null"}


def target_of(node: Config, where: str) -> Callable[..., Any]:
    if "_target_" not in node:
        raise UserError(f"The {where} config has no _target_. Name a class, or start from a bundled config.")
    try:
        module, _, name = str(node["_target_"]).rpartition(".")
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"{where}._target_: could not import {node['_target_']} ({error}).\n"
            "Put its module in the folder given with --config-dir, or on PYTHONPATH."
        ) from error


def instantiate(node: Config, where: str, offered: Mapping[str, Any]) -> Any:
    """`offered` holds values from outside the node, for a target that has a parameter of that name."""
    target = target_of(node, where)
    parameters = inspect.signature(target).parameters
    settings = {name: value for name, value in node.items() if name != "_target_"}
    open_ended = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    for name, value in settings.items():
        if name in parameters:
            check_type(value, parameters[name].annotation, f"{where}.{name}")
        elif not open_ended:
            known = ", ".join(name for name in parameters if name not in offered) or "none"
            raise UserError(f"There is no setting {where}.{name}. This {where} takes: {known}.")
    arguments = {name: value for name, value in offered.items() if name in parameters} | settings
    for name, parameter in parameters.items():
        variadic = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if name not in arguments and parameter.default is parameter.empty and not variadic:
            raise UserError(f"{where}.{name} needs a value.")
    return target(**arguments)


def declared_floats(kind: type) -> set[str]:
    """The constructor's parameters that take any number, for which 1 and 1.0 are the same."""
    try:
        parameters = inspect.signature(kind, eval_str=True).parameters
    except NameError:  # an annotation names what is imported only for type checkers
        parameters = inspect.signature(kind).parameters
    floats = (float, float | None, "float", "float | None")
    return {name for name, parameter in parameters.items() if parameter.annotation in floats}


def check_type(value: Any, annotation: Any, key: str) -> None:
    if not _fits(value, annotation):
        raise UserError(f"{key} must be {_in_words(annotation)}, not {value!r}.")


def _fits(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return any(_fits(value, argument) for argument in arguments)
    if origin is Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(_fits(element, arguments[0]) for element in value)
    if origin is dict:
        return isinstance(value, dict)
    if annotation is float:
        return type(value) in (int, float) and math.isfinite(value)
    return type(value) is annotation if annotation in _WORDS else True


def _in_words(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return " or ".join(map(_in_words, arguments))
    if origin is Literal:
        return "one of " + ", ".join(map(str, arguments))
    if origin is list:
        return f"a list like [a,b], each {_in_words(arguments[0])}"
    return "a mapping" if origin is dict else _WORDS.get(annotation, "a value")
