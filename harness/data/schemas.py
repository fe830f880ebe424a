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
    return Draft202012Validator({**schema, "$ref": f"#/$defs/{definition}"} if definition else schema)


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
