"""From a user's file to its text, whatever it was saved as, and from a folder to its files."""

import os
import re
import sys
from pathlib import Path

import chardet

from harness import paths
from harness.errors import UserError, require

MAX_FILE_BYTES = 512 * 2**20
_UTF = ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le"]
# Among all the code pages that there are, Windows-1252 is often taken for another Latin one.
_CODE_PAGES = ["cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp874", "gb18030", "cp932", "cp949", "cp950"]
_SAVE_AGAIN = "Save it as UTF-8, or name its encoding, as in HARNESS_ENCODING=cp1250."


def check_file(path: Path) -> None:
    require(not path.is_dir(), f"{paths.shown(path)} is a folder. Name a file.")
    require(path.is_file(), f"There is no file {paths.shown(path)}.")
    check_size(path, path.stat().st_size)


def check_size(path: Path, size: int) -> None:
    require(
        size <= MAX_FILE_BYTES,
        f"{paths.shown(path)} holds more than the limit of {MAX_FILE_BYTES // 2**20} MiB. Split it.",
    )


def read_text(path: Path, notes: list[str] | None = None) -> str:
    """The text, with \\n for every line end. A guessed encoding is told in `notes`, or else on stderr."""
    check_file(path)
    content, name, named = path.read_bytes(), paths.shown(path), os.environ.get("HARNESS_ENCODING")
    try:
        encoding = chardet.detect(
            content,
            max_bytes=len(content) + 1,
            include_encodings=_UTF + ([named] if named else _CODE_PAGES),
            no_match_encoding="utf-8",
            compat_names=False,
        )["encoding"]
        if encoding is None:
            raise UserError(f"{name} is not a text file.")
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}, line {line}: some bytes are not {error.encoding}. {_SAVE_AGAIN}") from error
    except ValueError as error:
        raise UserError(
            f"HARNESS_ENCODING={named} names no encoding that can be read. Save {name} as UTF-8."
        ) from error
    if encoding not in _UTF and (first := re.search(r"[^\x00-\x7f]", text)):
        example = text[max(0, first.start() - 20) : first.end() + 20]
        note = f"{name} was read as {encoding}, not as UTF-8: {example!r}. Garbled? {_SAVE_AGAIN}"
        print(note, file=sys.stderr) if notes is None else notes.append(note)
    require("\0" not in text, f"{name} is not a text file.")
    return re.sub(r"\r\n?", "\n", text)


def visible_files(folder: Path) -> list[Path]:
    """At any depth, in order. Hidden files are left out, and so are the lock files of open Office documents."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    ]
