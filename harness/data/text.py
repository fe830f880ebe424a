"""From a user's file to its text, whatever it was saved as."""

import json
import os
import re
import sys
from pathlib import Path

from harness import paths
from harness.errors import UserError
from harness.parts import require

MAX_FILE_BYTES = 512 * 2**20
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "gb18030", "cp932", "cp949", "cp950"]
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
    content, name = path.read_bytes(), paths.shown(path)
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        encoding = os.environ.get("HARNESS_ENCODING") or _code_page(content, error, name)
        try:
            text = content.decode(encoding)
        except (LookupError, UnicodeError) as failure:
            raise UserError(f"{name} cannot be read as {encoding} ({failure}). {_SAVE_AGAIN}") from failure
        example = re.search(r".{0,20}[^\x00-\x7f].{0,20}", text[max(0, error.start // 2 - 20) :])
        note = f"{name} is not UTF-8 and was read as {encoding}: {example and example[0]!r}. Garbled? {_SAVE_AGAIN}"
        print(note, file=sys.stderr) if notes is None else notes.append(note)
    require("\0" not in text, f"{name} is not a text file.")
    return re.sub(r"\r\n?", "\n", text)


def _code_page(content: bytes, error: UnicodeDecodeError, name: str) -> str:
    from charset_normalizer import from_bytes

    require(error.encoding == "utf-8" and b"\0" not in content, f"{name} is damaged, or is not a text file.")
    as_utf8 = content.decode("utf-8", "replace")
    broken = as_utf8.count("\ufffd")
    line = content.count(b"\n", 0, error.start) + 1
    require(
        len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) < 2 * broken,
        f"{name} is UTF-8 but for some bytes, the first on line {line}. Retype that text.",
    )
    # Accents stand alone among ASCII letters, and detectors cannot tell the Latin code pages apart by them.
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", content)]
    if sum(length for length in runs if length > 2) < sum(runs) / 4:
        return "cp1252"
    telling = b"\n".join(line for line in content.splitlines() if not line.isascii())
    best = from_bytes(telling, cp_isolation=_OTHER_SCRIPTS).best()
    if best is None or not best.coherence:
        raise UserError(f"{name}, line {line}: the text's encoding cannot be told. {_SAVE_AGAIN}")
    return best.encoding
