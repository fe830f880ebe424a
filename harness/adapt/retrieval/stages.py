"""Costly arrays, computed once and kept with the time that they took."""

import io
import zipfile
from collections.abc import Callable
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.adapt.remedy import workshop
from harness.serial import digest, write_whole

FORMAT_VERSION = 1  # part of the folder's name, so no version reads another's files


class Stages:
    def __init__(self) -> None:
        self.reused_seconds = 0.0

    def array(self, maker: Any, inputs: Any, compute: Callable[[], NDArray[np.float32]]) -> NDArray[np.float32]:
        path = workshop("rag", FORMAT_VERSION, maker) / f"{digest(inputs)}.npz"
        try:
            with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as kept:
                values, seconds = kept["values"], float(kept["seconds"])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):  # not there yet, or damaged
            start, content = monotonic(), io.BytesIO()
            values = compute()
            np.savez(content, values=values, seconds=monotonic() - start)
            write_whole(path, content.getvalue())
        else:
            self.reused_seconds += seconds
        return values
