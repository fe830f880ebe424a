"""The reply store: what each model really said, by a key over everything that can change it.

    store/v1/<model identity>/<time>-<command>-<random>.jsonl

Each process appends to a file of its own, so no lock is needed, even on a shared disk.
The index is rebuilt from the files whenever the store is opened.
"""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from itertools import islice, product
from pathlib import Path
from typing import Any, BinaryIO

from harness import paths
from harness.errors import UserError
from harness.records import Reply, Status
from harness.serial import digest, json_line, write_json

FORMAT_VERSION = 1
SUFFIX = ".2.jsonl"  # a plain .jsonl may hold replies to any headers; see inheritance.py
_KEY_START = b'{"key": "'
_KEY_LENGTH = 32
_MOST_SPELLINGS = 1024


class StoreFailure(UserError):
    pass


def store_root() -> Path:
    return paths.home() / "store" / f"v{FORMAT_VERSION}"


def saved_form(reply: Reply) -> dict[str, Any]:
    return {field.name: getattr(reply, field.name) for field in fields(reply)}


def restored(saved: dict[str, Any]) -> Reply:
    tuples = {name: tuple(saved[name]) for name in ("logprobs", "messages", "flags")}
    return Reply(**{**saved, **tuples, "status": Status(saved["status"])})


def content_hash(reply: Reply) -> str:
    """Tells apart two replies to one request."""
    return digest(reply.text, reply.status, reply.logprobs, length=8)


class ReplyStore:
    """The stored replies of one model."""

    def __init__(self, identity: dict[str, Any]) -> None:
        self.identity = identity
        self.folder = store_root() / digest(identity)
        self._folders = [folder for own in _spellings(identity) if (folder := store_root() / digest(own)).is_dir()]
        self._index: dict[str, tuple[Path, int]] = {}
        self._own: BinaryIO | None = None
        self.newest = ""  # the key that was written last
        for path in sorted(self.glob("*.jsonl"), key=lambda path: path.name):  # a name opens with its time
            self._scan(path)
        if self._folders and self.folder not in self._folders:
            with suppress(OSError):  # a run names this folder, and an export looks for the identity there
                self._write_identity()

    def glob(self, pattern: str) -> list[Path]:
        return [path for folder in dict.fromkeys([self.folder, *self._folders]) for path in folder.glob(pattern)]

    def get(self, key: str) -> Reply | None:
        if key not in self._index:
            return None
        path, offset = self._index[key]
        with path.open("rb") as file:
            file.seek(offset)
            line = file.readline()
        try:
            return restored(json.loads(line)["reply"])
        except (ValueError, KeyError, TypeError):  # a damaged line costs one call, not the run
            return None

    def is_from(self, key: str, command: str) -> bool:
        """Whether this command stored the reply, in any of its processes."""
        return key in self._index and f"-{command}-" in self._index[key][0].name

    def open(self, command: str = "") -> BinaryIO:
        """Called before anything is paid for, so that a store that cannot be written costs nothing."""
        if self._own is None:
            with self._writing():
                self._write_identity()
                self._own_path = self.folder / f"{time.time_ns()}-{command}-{uuid.uuid4().hex[:8]}{SUFFIX}"
                self._own = self._own_path.open("ab")
        return self._own

    def put(self, key: str, reply: Reply, command: str = "") -> None:
        file = self.open(command)
        with self._writing():
            offset = file.tell()
            file.write(json_line({"key": key, "reply": saved_form(reply)}))
            file.flush()
        self._index[key], self.newest = (self._own_path, offset), key

    def close(self) -> None:
        file, self._own = self._own, None
        if file is not None:
            with suppress(OSError):  # each reply was flushed, or has been reported as lost
                file.close()
                if not self._own_path.stat().st_size:
                    self._own_path.unlink()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.close()  # a later reply must not be joined to half a line
            raise StoreFailure(
                f"Replies cannot be stored in {paths.shown(self.folder)}: {error.strerror}. "
                "Fix that, or set HARNESS_HOME to another folder."
            ) from error

    def _write_identity(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_json(self.folder / "model.json", self.identity)

    def _scan(self, path: Path) -> None:
        offset = 0
        with path.open("rb") as file:
            for line in file:
                # A line without its end was cut by a kill. Of several lines for a key, the latest counts.
                if line.startswith(_KEY_START) and line.endswith(b"\n"):
                    key = line[len(_KEY_START) :][:_KEY_LENGTH].decode("ascii", "replace")
                    self._index[key], self.newest = (path, offset), key
                offset += len(line)


def _spellings(identity: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The identities under which replies may be stored. An older store has the replies for 1.0 under 1."""
    whole = [name for name, value in identity.items() if type(value) is float and value.is_integer()]
    for kinds in islice(product((float, int), repeat=len(whole)), _MOST_SPELLINGS):
        yield identity | {name: kind(identity[name]) for name, kind in zip(whole, kinds, strict=True)}
