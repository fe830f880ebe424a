"""Costly arrays, computed once and kept with the time that they took."""

import io
import zipfile
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.adapt.remedy import workshop
from harness.serial import digest, write_whole

FORMAT_VERSION = 1  # part of the folder's name, so no version reads another's files


class Stages:
    def __init__(self, resume: bool) -> None:
        self.resume = resume
        self._start = monotonic()
        self._reused_seconds = 0.0

    def seconds(self) -> float:
        """So far, as if nothing had been reused."""
        return monotonic() - self._start + self._reused_seconds

    def array(self, maker: Any, inputs: Any, compute: Callable[[], NDArray[np.float32]]) -> NDArray[np.float32]:
        path = workshop("rag", FORMAT_VERSION, maker) / f"{digest(inputs)}.npz"
        if self.resume:
            with (
                suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),  # not there yet, or damaged
                np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as kept,
            ):
                values = kept["values"]
                self._reused_seconds += float(kept["seconds"])
                return values
        start, content = monotonic(), io.BytesIO()
        values = compute()
        np.savez(content, values=values, seconds=monotonic() - start)
        write_whole(path, content.getvalue())
        return values
