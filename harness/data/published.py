"""Published files: from the mirror in HARNESS_DATA, else downloaded once. Always checked against a hash."""

import csv
import hashlib
import http.client
import os
import sys
import urllib.request
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import paths
from harness.errors import UserError
from harness.serial import file_sha256, write_whole

TIMEOUT_SECONDS = 20

QUESTIONS = "NQ_FiD.jsonl"  # a prediction file, read for NQ-open's questions and gold answers
HUMAN_LABELS = "NQ301_human.tsv"
JUDGMENTS = ["NQ301_BEM.tsv", "NQ301_gpt-4.tsv", "NQ301_text-davinci-003.tsv"]
SYSTEMS = [
    *(f"NQ_{name}.jsonl" for name in ("ANCE-plus_FiD", "DPR", "EMDR2", "FiD-KD", "FiD", "R2D2", "Rocketv2_FiD")),
    "NQ301_text-davinci-003_zeroshot.jsonl",
]


class Unreachable(UserError):
    """A published file is in no mirror and could not be downloaded."""


@dataclass(frozen=True)
class Source:
    size: int
    sha256: str
    url: str


@cache
def sources() -> dict[str, Source]:
    """Every published file, by its place in a mirror: `<source>/<path>`."""
    with (paths.DATA / "sources.tsv").open(encoding="utf-8", newline="") as file:
        return {
            f"{row['source']}/{row['path']}": Source(int(row["bytes"]), row["sha256"], row["url"])
            for row in csv.DictReader(file, delimiter="\t")
        }


def is_published(sha256: str) -> bool:
    return any(source.sha256 == sha256 for source in sources().values())


def fetch(name: str) -> Path:
    source = sources()[name]
    mirror = os.environ.get("HARNESS_DATA")
    if mirror and (mirrored := paths.user_path(mirror) / name).is_file():
        if file_sha256(mirrored) != source.sha256:
            raise UserError(
                f"{mirrored} is not the published file: its SHA-256 should be {source.sha256}.\n"
                f"Replace it from {source.url}, or name your own version with data=..."
            )
        return mirrored
    kept = paths.home() / "data" / name
    if not (kept.is_file() and file_sha256(kept) == source.sha256):
        content = _download(name, source)
        kept.parent.mkdir(parents=True, exist_ok=True)
        write_whole(kept, content)
    return kept


def _download(name: str, source: Source) -> bytes:
    print(f"Downloading {name}", file=sys.stderr)
    advice = f"Put the file at {name} in a folder named by HARNESS_DATA, or use the bundled data=sample."
    try:
        with urllib.request.urlopen(source.url, timeout=TIMEOUT_SECONDS) as response:
            content = response.read(source.size + 1)
    except (OSError, http.client.HTTPException) as error:
        raise Unreachable(f"Could not download {source.url} ({error}).\n{advice}") from error
    if hashlib.sha256(content).hexdigest() != source.sha256:
        raise UserError(f"{source.url} did not send the published file: the SHA-256 differs.\n{advice}")
    return content


def published_file(name: str) -> Path:
    return fetch(_places()[name])


def sha256(name: str) -> str:
    return sources()[_places()[name]].sha256


def located(name: str) -> Path:
    """The user's file of this name; if there is none, the published one."""
    path = paths.user_path(name)
    return published_file(name) if name in _places() and not path.exists() else path


def _places() -> dict[str, str]:
    return {place.rpartition("/")[2]: place for place in sources() if place.startswith("qa-eval/data/")}
