"""Results that are kept on disk, so that a later command goes on from them."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from harness.errors import UserError
from harness.models.local import tensor_file

_KIND = "editing work"


class Work(NamedTuple):
    tensors: tensor_file.Tensors
    record: dict[str, Any]


class Shelf:
    def __init__(self, folder: Path, resume: bool) -> None:
        """Without `resume`, only what this shelf was given is found."""
        self._folder = folder
        self._resume = resume
        self._fresh: set[str] = set()

    def found(self, name: str) -> Work | None:
        """A damaged file costs its work again, not the run."""
        if self._resume or name in self._fresh:
            with suppress(UserError, FileNotFoundError):
                return Work(*tensor_file.read(self._path(name), _KIND))
        return None

    def keep(self, name: str, work: Work, started: float) -> Work:
        """The record gains `seconds`."""
        timed = Work(work.tensors, work.record | {"seconds": monotonic() - started})
        tensor_file.write(self._path(name), _KIND, *timed)
        self._fresh.add(name)
        return timed

    def kept(self, name: str, make: Callable[[], Work]) -> Work:
        started = monotonic()
        return self.found(name) or self.keep(name, make(), started)

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.safetensors"
