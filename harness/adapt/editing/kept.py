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


def found(path: Path) -> Work | None:
    """A damaged file costs its work again, not the run."""
    with suppress(UserError, FileNotFoundError):
        return Work(*tensor_file.read(path, _KIND))
    return None


def keep(path: Path, work: Work, started: float) -> Work:
    """The record gains `seconds`."""
    timed = Work(work.tensors, work.record | {"seconds": monotonic() - started})
    tensor_file.write(path, _KIND, *timed)
    return timed


def kept(path: Path, make: Callable[[], Work]) -> Work:
    started = monotonic()
    return found(path) or keep(path, make(), started)
