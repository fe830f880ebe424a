"""JSON, hashes and seeds that come out the same on every machine and in every locale."""

import hashlib
import inspect
import json
import random
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.errors import UserError, require_readable
from harness.redaction import hidden


def utf8(text: str) -> bytes:
    """All text that is saved or sent to MLflow passes through here, and loses any secret that it holds."""
    # A lone surrogate becomes \ud83e, which inside a JSON string is its own escape.
    return hidden(text).encode("utf-8", "backslashreplace")


def json_line(value: Any) -> bytes:
    return utf8(json.dumps(value, ensure_ascii=False) + "\n")


def write_whole(path: Path, content: bytes) -> None:
    """Write so that a reader, or a run after a kill, finds the old file or the new, never a part."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        with naming(path):
            partial.write_bytes(content)
            partial.replace(path)
    except OSError:
        with suppress(OSError):
            partial.unlink()
        raise


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """The error for a full disk does not say which file was being written."""
    try:
        yield
    except OSError as error:
        error.filename, error.filename2 = str(path), None
        raise


def write_json(path: Path, value: Any) -> None:
    write_whole(path, utf8(json.dumps(value, ensure_ascii=False, indent=2, allow_nan=False) + "\n"))


@contextmanager
def versioned(content: str | bytes, where: object, latest: int, if_damaged: str) -> Iterator[Any]:
    """Gives a stored JSON record to read. A missing or malformed field raises UserError with `if_damaged`."""
    try:
        record = json.loads(content)
        require_readable(where, record["format_version"], latest)
        yield record
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(if_damaged) from error


def write_jsonl(path: Path, rows: Iterable[Any]) -> None:
    write_whole(path, b"".join(map(json_line, rows)))


def flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted names, as on the command line."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= flattened(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


def digest(*values: Any, length: int = 32) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:length]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def source_sha256(kind: type) -> str | None:
    """Of the file that defines a class. None for one that was defined in a notebook or at a prompt."""
    try:
        return file_sha256(Path(inspect.getfile(kind)))
    except (OSError, TypeError):
        return None


def seeded(*values: Any) -> random.Random:
    """A generator that depends on these values alone, not on what was drawn before."""
    return random.Random(digest(*values))
