"""Finding the JSON in a model's reply."""

import json
from typing import Any

MAX_OBJECTS_TRIED = 50


def last_object(text: str) -> dict[str, Any] | None:
    """The last JSON object in a reply, whatever prose or code fence surrounds it."""
    found, position = None, 0
    for _ in range(MAX_OBJECTS_TRIED):
        if (start := text.find("{", position)) < 0:
            return found
        try:
            found, position = json.JSONDecoder(strict=False).raw_decode(text, start)
        except (ValueError, RecursionError):
            position = start + 1
    return None
