"""Checking values against the JSON Schemas in data/schemas."""

import json
import reprlib
from functools import cache
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from harness import paths


@cache
def _validator(name: str) -> Draft202012Validator:
    file, _, definition = name.partition("#")
    schema = json.loads((paths.DATA / "schemas" / f"{file}.json").read_bytes())
    definitions = schema.pop("$defs", {})
    return Draft202012Validator(_inlined(definitions[definition] if definition else schema, definitions))


def _inlined(node: Any, definitions: dict[str, Any]) -> Any:
    """Following a `$ref` for each row takes most of the time of checking a file. None of ours is recursive."""
    if isinstance(node, list):
        return [_inlined(element, definitions) for element in node]
    if not isinstance(node, dict):
        return node
    rest = {key: _inlined(value, definitions) for key, value in node.items() if key != "$ref"}
    if "$ref" not in node:
        return rest
    named = _inlined(definitions[node["$ref"].removeprefix("#/$defs/")], definitions)
    return {**rest, "allOf": [named, *rest.get("allOf", [])]} if rest else named


@cache
def strict_schema(name: str) -> dict[str, Any]:
    """The schema in the dialect that providers take: every field is required, and there are no others."""
    return _strict(_validator(name).schema)


def _strict(node: Any) -> dict[str, Any]:
    strict: dict[str, Any] = {key: value for part in node.get("allOf", ()) for key, value in _strict(part).items()}
    strict |= {key: node[key] for key in ("type", "minItems", "pattern") if key in node}
    if "maximum" in node:
        strict["enum"] = list(range(node["minimum"], node["maximum"] + 1))
    if "items" in node:
        strict["items"] = _strict(node["items"])
    if fields := {name: _strict(field) for name, field in node.get("properties", {}).items()}:
        strict |= {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    return strict


def schema_problem(value: Any, schema: str) -> str | None:
    """What is wrong with a value under `file` or `file#definition`; None if nothing is.

    A field's `description` in the schema completes the sentence "field X must be ...".
    """
    error = best_match(_validator(schema).iter_errors(value))
    if error is None:
        return None
    field = ".".join(map(str, error.absolute_path))
    expected = error.schema.get("description") if isinstance(error.schema, dict) else None
    if field and expected and error.validator != "required":
        return f"field '{field}' must be {expected}, not {reprlib.repr(error.instance)}"
    return f"field '{field}': {error.message[:200]}" if field else error.message[:200]
