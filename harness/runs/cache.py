"""Costly work, done once and kept under HARNESS_HOME/adapted with the time that it took."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from time import monotonic
from typing import Any, Generic, TypeVar

from filelock import FileLock

from harness import paths
from harness.errors import UserError, require, require_readable
from harness.serial import digest, write_json

T = TypeVar("T")
FORMAT_VERSION = 1


class Codec(ABC, Generic[T]):
    """How one value is kept in its folder."""

    name: str  # of its file
    exclusive = False  # True if `make` writes in the folder itself, so that processes must take turns

    @abstractmethod
    def read(self, path: Path) -> tuple[T, float] | None:
        """The value and its seconds. None if the work has to be done."""

    @abstractmethod
    def write(self, path: Path, value: T, seconds: float) -> None: ...


class Json(Codec[Any]):
    name = "value.json"

    def read(self, path: Path) -> tuple[Any, float] | None:
        with suppress(OSError, ValueError, KeyError, TypeError):  # a damaged file costs its work again, not the run
            kept = json.loads(path.read_bytes())
            require_readable(path, kept["format_version"], FORMAT_VERSION)
            return kept["value"], kept["seconds"]
        return None

    def write(self, path: Path, value: Any, seconds: float) -> None:
        try:
            write_json(path, {"format_version": FORMAT_VERSION, "seconds": seconds, "value": value})
        except (TypeError, ValueError) as error:
            raise UserError(f"ctx.cached keeps only what JSON can hold, unless it gets a codec: {error}.") from error


class Cache:
    def __init__(self, resume: bool = True) -> None:
        """Without `resume`, only what this cache has made is found."""
        self.resume = resume
        self.seconds_saved = 0.0
        self._fresh: set[Path] = set()

    def __call__(
        self, kind: str, inputs: Sequence[Any], make: Callable[[], T], codec: Codec[T] | None = None
    ) -> tuple[T, float]:
        """The value for these inputs, and the seconds that it first took. Both are JSON, unless a codec is given."""
        codec = codec or Json()
        with FileLock(cache_folder(kind, inputs) / ".lock") if codec.exclusive else nullcontext():
            started = monotonic()
            return self.found(kind, inputs, codec) or self.keep(kind, inputs, codec, make(), started)

    def found(self, kind: str, inputs: Sequence[Any], codec: Codec[T]) -> tuple[T, float] | None:
        path = cache_folder(kind, inputs) / codec.name
        if kept := codec.read(path) if self.resume or path in self._fresh else None:
            self.seconds_saved += kept[1]
        return kept

    def keep(self, kind: str, inputs: Sequence[Any], codec: Codec[T], value: T, started: float) -> tuple[T, float]:
        """Returns the value as it is read back, so that a first run and a later one go on from the same."""
        path, seconds = cache_folder(kind, inputs) / codec.name, monotonic() - started
        codec.write(path, value, seconds)
        self._fresh.add(path)
        return codec.read(path) or (value, seconds)


def cache_folder(kind: str, inputs: Sequence[Any]) -> Path:
    """The folder for work that depends on just these inputs, where a later command finds it again."""
    require(re.fullmatch(r"[\w-]+", kind), f"ctx.cached: {kind!r} names a folder. Use letters, digits, _ and -.")
    try:
        name = digest(*inputs, length=16) if isinstance(inputs, list | tuple) else digest(inputs, length=16)
    except TypeError as error:
        raise UserError(f"ctx.cached: the inputs of {kind} must be values that JSON can hold: {error}.") from error
    place = paths.home() / "adapted" / kind / name
    place.mkdir(parents=True, exist_ok=True)
    return place
