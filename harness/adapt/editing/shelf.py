"""Editing work as it is kept on disk, so that a later command goes on from it."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import UserError
from harness.models.local import tensor_file
from harness.runs.cache import Codec

_KIND = "editing work"


class Work(NamedTuple):
    tensors: tensor_file.Tensors
    record: dict[str, Any]  # gains `seconds` when it is kept


class WorkFile(Codec[Work]):
    def __init__(self, name: str) -> None:
        self.name = f"{name}.safetensors"

    def read(self, path: Path) -> tuple[Work, float] | None:
        with suppress(UserError, FileNotFoundError):  # a damaged file costs its work again, not the run
            work = Work(*tensor_file.read(path, _KIND))
            return work, work.record["seconds"]
        return None

    def write(self, path: Path, value: Work, seconds: float) -> None:
        tensor_file.write(path, _KIND, value.tensors, value.record | {"seconds": seconds})
