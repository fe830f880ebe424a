"""Wikidata5m's raw files, tab-separated without header or quoting: fetching them on request, and reading them.

They are too large for memory, so every format is read into streams of plain rows.
"""

import gzip
import http.client
import io
import json
import os
import shutil
import tarfile
import urllib.request
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO, cast

from filelock import FileLock
from tqdm import tqdm

from harness import paths
from harness.data.published import TIMEOUT_SECONDS, Unreachable
from harness.errors import UserError

GZIP_MAGIC = b"\x1f\x8b"
_BUFFER_BYTES = 2**18

MAX_LINE_CHARACTERS = 2**22
ALIAS_ARCHIVE = "wikidata5m_alias.tar.gz"
NAMES = {
    "triples": "wikidata5m_all_triplet.txt",
    "texts": "wikidata5m_text.txt",
    "entities": "wikidata5m_entity.txt",
    "relations": "wikidata5m_relation.txt",
}

FOLDER = "wikidata5m"
_CHOICES = """\
task=quacer needs a graph. The published one, Wikidata5m, is a 1.3 GB download and is fetched only on request.
  data=sample     a small invented world, bundled
  data=FOLDER     Wikidata5m's raw files, QuaCer-C's processed JSON files, or your own triples and texts
  data=download   fetch Wikidata5m once, and keep it in {kept}"""


class Naming(NamedTuple):
    id: str
    name: str  # empty: one of the aliases serves
    aliases: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Contents:
    """An id may have several rows in a stream; they add up."""

    triples: Iterable[Sequence[str]]  # head, relation, tail
    entities: Iterable[Naming]
    relations: Iterable[Naming]
    texts: Iterable[tuple[str, str]] = ()  # entity, text
    sentences: Iterable[tuple[str, list[str]]] = ()  # entity, a text that is split already
    evidence: Iterable[tuple[str, str, list[str]]] = ()  # head, tail, the sentences that link them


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


def find(folder: Path) -> dict[str, Path]:
    found = {}
    for role, name in NAMES.items():
        choices = [name, f"{name}.gz", *([ALIAS_ARCHIVE] if role in ("entities", "relations") else [])]
        if path := next((folder / choice for choice in choices if (folder / choice).is_file()), None):
            found[role] = path
    return found


def read(files: Mapping[str, Path], bar: "tqdm[Any]") -> Contents:
    return Contents(
        triples=triples(files, bar),
        entities=namings(files, "entities", bar),
        relations=namings(files, "relations", bar),
        texts=((id, " ".join(text)) for _, (id, *text) in _rows(files, "texts", bar)),
    )


def triples(files: Mapping[str, Path], bar: "tqdm[Any]") -> Iterator[list[str]]:
    for number, fields in _rows(files, "triples", bar):
        if len(fields) != 3 or "" in fields:
            raise UserError(
                f"{paths.shown(files['triples'])}, line {number}: expected a head, a relation and a tail "
                f"with tabs between them, and found {str(fields)[:100]}."
            )
        yield fields


def namings(files: Mapping[str, Path], role: str, bar: "tqdm[Any]") -> Iterator[Naming]:
    return (Naming(id, "", aliases) for _, (id, *aliases) in _rows(files, role, bar))


def _rows(files: Mapping[str, Path], role: str, bar: "tqdm[Any]") -> Iterator[tuple[int, list[str]]]:
    if role not in files:
        return
    with opened(files[role], bar, NAMES[role]) as text:
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS), ""), 1):
            if line.isspace():
                continue
            fields = [field.strip() for field in line.rstrip().split("\t")]
            if len(line) == MAX_LINE_CHARACTERS:
                problem = f"a line may have up to {MAX_LINE_CHARACTERS:,} characters"
            elif not fields[0] or (len(fields) == 1 and not fields[0].isalnum()):
                problem = f"expected an id and then a tab, and found {line[:60]!r}"
            else:
                yield number, fields
                continue
            raise UserError(f"{paths.shown(files[role])}, line {number}: {problem}.")


def published_folder(addresses: Mapping[str, str], may_download: bool) -> Path:
    kept = paths.home() / "data" / FOLDER
    mirror = os.environ.get("HARNESS_DATA")
    for folder in [paths.user_path(mirror) / FOLDER, kept] if mirror else [kept]:
        if len(find(folder)) == len(NAMES):
            return folder
    if not may_download:
        raise UserError(_CHOICES.format(kept=paths.shown(kept)))
    kept.mkdir(parents=True, exist_ok=True)
    with FileLock(kept / ".lock"):
        for role, name in (
            ("triples", f"{NAMES['triples']}.gz"),
            ("texts", f"{NAMES['texts']}.gz"),
            ("aliases", ALIAS_ARCHIVE),
        ):
            if not (kept / name).is_file():
                _download(addresses[role], kept / name)
    return kept


def _download(url: str, path: Path) -> None:
    partial = path.with_name(f"{path.name}.partial")
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, partial.open("wb") as file:
            size = response.length
            if response.read(len(GZIP_MAGIC)) != GZIP_MAGIC:
                raise ValueError("what it sent is not a gzip file")
            file.write(GZIP_MAGIC)
            with tqdm.wrapattr(response, "read", total=size, initial=file.tell(), desc=path.name) as counted:
                shutil.copyfileobj(counted, file, 2**20)
            if size not in (None, file.tell()):
                raise ValueError(f"it ended after {file.tell():,} of {size:,} bytes")
        partial.replace(path)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unreachable(
            f"Could not download {url} ({error}).\nTry again: finished files are kept. Or put Wikidata5m's files "
            f"in {FOLDER}/ under the folder named by HARNESS_DATA, or use the bundled data=sample."
        ) from error
    finally:
        partial.unlink(missing_ok=True)
