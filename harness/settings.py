"""Calling a `_target_` with its settings, after checking them against its signature.

A range is part of a setting's type, as in `rank: PositiveInt`. Pydantic only checks: the target gets the values as
they were typed, since those are what is hashed.
"""

import importlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from harness.errors import UserError
from harness.records import Config

NonEmpty = Annotated[str, Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]
PositiveShare = Annotated[float, Field(gt=0, le=1)]
PartialShare = Annotated[float, Field(ge=0, lt=1)]

_STRICT = ConfigDict(strict=True, allow_inf_nan=False)
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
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
    if missing := sorted(getattr(target, "__abstractmethods__", ())):
        raise UserError(f"{where}._target_: {target.__name__} has no method {' or '.join(missing)}. Define it.")
    parameters = inspect.signature(target).parameters
    settings = {name: value for name, value in node.items() if name != "_target_"}
    open_ended = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    for name, value in list(settings.items()):
        if name in parameters:
            check_type(value, parameters[name].annotation, f"{where}.{name}")
        elif value is None and not open_ended and not target.__module__.startswith("harness."):
            del settings[name]  # a user's class may stand on a bundled config that has since gained a key
        elif not open_ended:
            known = ", ".join(name for name in parameters if name not in offered) or "none"
            raise UserError(f"There is no setting {where}.{name}. This {where} takes: {known}.")
    arguments = {name: value for name, value in offered.items() if name in parameters} | settings
    for name, parameter in parameters.items():
        variadic = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if name not in arguments and parameter.default is parameter.empty and not variadic:
            raise UserError(f"{where}.{name} needs a value.")
    return target(**arguments)


def takes(target: Callable[..., Any], name: str) -> bool:
    parameters = inspect.signature(target).parameters
    return name in parameters or any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())


def declared_floats(kind: type) -> set[str]:
    """The constructor's parameters that take any number, for which 1 and 1.0 are the same."""
    try:
        parameters = inspect.signature(kind, eval_str=True).parameters
    except NameError:  # an annotation names what is imported only for type checkers
        parameters = inspect.signature(kind).parameters
    return {name for name, parameter in parameters.items() if _is_float(parameter.annotation)}


def check_type(value: Any, annotation: Any, key: str) -> None:
    if not _fits(value, _plain(annotation, ranges=False)):
        raise UserError(f"{key} must be {_in_words(_plain(annotation, ranges=False))}, not {value!r}.")
    if not _fits(value, _plain(annotation, ranges=True)):
        raise UserError(f"{key} {_range_in_words(annotation)}.")


def _fits(value: Any, annotation: Any) -> bool:
    try:
        _adapter(annotation).validate_python(value)
    except ValidationError:
        return False
    return True


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=_STRICT)


def _plain(annotation: Any, ranges: bool) -> Any:
    """As far as YAML can spell it. A setting of another type, such as a path or a tuple, takes any value."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        inner = _plain(arguments[0], ranges)
        return Annotated[(inner, *arguments[1:])] if ranges and inner is not Any else inner
    if origin in (Union, UnionType):
        return Union[tuple(_plain(argument, ranges) for argument in arguments)]  # noqa: UP007
    if origin is list and arguments:
        return GenericAlias(list, _plain(arguments[0], ranges))
    return dict if origin is dict else annotation if origin is Literal or annotation in _WORDS else Any


def _is_float(annotation: Any) -> bool:
    return annotation in ("float", "float | None") or _plain(annotation, ranges=False) in (float, float | None)


def _in_words(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Union:
        return " or ".join(map(_in_words, arguments))
    if origin is Literal:
        return "one of " + ", ".join(map(str, arguments))
    if origin is list:
        return f"a list like [a,b], each {_in_words(arguments[0])}"
    return "a mapping" if annotation is dict else _WORDS.get(annotation, "a value")


def _range_in_words(annotation: Any) -> str:
    limits = dict(_limits(annotation))
    if limits == {"ge": 0}:
        return "cannot be negative"
    if limits == {"min_length": 1}:
        return "cannot be empty, or hold an empty string"
    bounds = [f"{words} {limits[name]:,}" for name, words in _BOUNDS.items() if name in limits]
    return f"must be {' and '.join(bounds)}" if bounds else f"must fit {annotation}"


def _limits(annotation: Any) -> Iterator[tuple[str, Any]]:
    for inner in (*get_args(annotation), *getattr(annotation, "metadata", ())):
        yield from _limits(inner)
    yield from ((name, getattr(annotation, name)) for name in (*_BOUNDS, "min_length") if hasattr(annotation, name))
