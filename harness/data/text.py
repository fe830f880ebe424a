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
_SAVE_AGAIN = (
    'Save it as UTF-8 ("CSV UTF-8" in Excel), or name its encoding: '
    "HARNESS_ENCODING=cp1252 is that of Windows in Western Europe and the Americas."
)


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
    """The text, with \\n for every line end. The use of HARNESS_ENCODING is reported in `notes`, or else on stderr.

    A code page is never guessed, because the same bytes are sensible text in several.
    """
    check_file(path)
    content, name, named = path.read_bytes(), paths.shown(path), os.environ.get("HARNESS_ENCODING") or "utf-8"
    try:
        found = chardet.detect(
            content,
            max_bytes=len(content) + 1,
            include_encodings=[*_UTF, named],
            no_match_encoding=named,
            compat_names=False,
        )["encoding"]
        require(found, f"{name} is not a text file.")
        encoding = found if found in _UTF else named  # chardet answers with a relative, such as Big5-HKSCS for Big5
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}, line {line}: some bytes are not {encoding}. {_SAVE_AGAIN}") from error
    except (ValueError, LookupError) as error:
        raise UserError(
            f"HARNESS_ENCODING={named} names no encoding that can be read. Save {name} as UTF-8."
        ) from error
    if encoding not in _UTF and (first := re.search(r"[^\x00-\x7f]", text)):
        example = text[max(0, first.start() - 20) : first.end() + 20]
        note = f"{name} was read as {encoding}, which HARNESS_ENCODING names: {example!r}."
        print(note, file=sys.stderr) if notes is None else notes.append(note)
    require("\0" not in text, f"{name} is not a text file.")
    return re.sub(r"\r\n?", "\n", text)


def visible_files(folder: Path) -> list[Path]:
    """List the files at any depth, in order, without hidden files and the lock files of open Office documents."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    ]
