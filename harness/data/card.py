"""The card that recipe=build leaves beside a benchmark's files."""

import json
from pathlib import Path
from typing import Any

from harness import paths
from harness.data.text import read_text
from harness.errors import UserError, require_readable

CARD = "card.json"
FORMAT_VERSION = 1


def read_card(folder: Path) -> dict[str, Any] | None:
    """None for a benchmark that was made in another way."""
    if not (path := folder / CARD).is_file():
        return None
    try:
        card = json.loads(read_text(path))
        require_readable(paths.shown(folder), card["format_version"], FORMAT_VERSION)
        return {**card, "items": dict(card["items"])}
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UserError(f"{paths.shown(path)} is damaged ({error!r}). Delete it; a new build restores it.") from error
