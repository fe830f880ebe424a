"""Reading files that are too large for memory, plain or gzipped, under one progress bar."""

import gzip
import io
import json
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TextIO, cast

from tqdm import tqdm

from harness import paths
from harness.errors import UserError

GZIP_MAGIC = b"\x1f\x8b"
_BUFFER_BYTES = 2**18


class _Counted(io.FileIO):
    """Moves the bar as it is read."""

    bar: "tqdm[Any]"

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(buffer) or 0
        self.bar.update(min(size, (self.bar.total or 0) - self.bar.n))  # the alias archive is read twice
        return size


@contextmanager
def opened(path: Path, bar: "tqdm[Any]", member: str = "") -> Iterator[TextIO]:
    """The text of a file. Of a .tar.gz archive, that of the named member."""
    try:
        with ExitStack() as stack:
            counted = _Counted(path)
            counted.bar = bar
            stream: Any = stack.enter_context(io.BufferedReader(counted, _BUFFER_BYTES))
            if path.name.endswith(".tar.gz"):
                stream = _member(stack.enter_context(tarfile.open(fileobj=stream)), member, path)
            elif stream.peek(2).startswith(GZIP_MAGIC):
                stream = stack.enter_context(gzip.open(stream))
            yield stack.enter_context(io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4])))
    except UnicodeError as error:
        raise UserError(f"{paths.shown(path)} is not Unicode text ({error}). Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error, tarfile.TarError) as error:
        raise UserError(
            f"{paths.shown(path)} cannot be read ({error}). If it is damaged, copy or download it again."
        ) from error


def _member(archive: tarfile.TarFile, name: str, path: Path) -> IO[bytes]:
    for entry in archive:
        if entry.isfile() and Path(entry.name).name == name:
            return cast(IO[bytes], archive.extractfile(entry))
    raise UserError(f"{paths.shown(path)} does not hold {name}. Download it again.")
