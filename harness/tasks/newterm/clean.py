"""The record that an export leaves beside its clean files, by which a stale or half-written set is noticed."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness import paths
from harness.data.schemas import schema_problem
from harness.data.tables import read_text
from harness.errors import UserError, require, require_readable
from harness.serial import digest, write_json

FORMAT_VERSION = 1
RECORD = "review_export.json"
CLEAN_NAMES = ("coma_clean.jsonl", "cost_clean.jsonl", "csj_clean.jsonl")


@dataclass(kw_only=True)
class ExportRecord:
    complete: bool = False
    sources: dict[str, str] = field(default_factory=dict)  # the files that were filtered: name → fingerprint
    written: list[str] = field(default_factory=list)  # the fingerprints of the clean files
    about: dict[str, Any] = field(default_factory=dict)  # the rule and the counts, for people to read

    def save(self, folder: Path) -> None:
        write_json(folder / RECORD, {"format_version": FORMAT_VERSION, **asdict(self)})


def fingerprint(path: Path) -> str:
    """Of the text, so that it survives a change of line ends on the way to a colleague."""
    return text_fingerprint(read_text(path, notes=[]))


def text_fingerprint(text: str) -> str:
    return digest(text.strip())


def clean_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.name.lower() in CLEAN_NAMES)


def read_record(folder: Path) -> ExportRecord | None:
    if not (path := folder / RECORD).is_file():
        return None
    damaged = f"{paths.shown(path)} is damaged. Delete it and the clean files, and export again."
    try:
        saved = json.loads(read_text(path))
        require_readable(paths.shown(path), saved["format_version"], FORMAT_VERSION)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UserError(damaged) from error
    require(not schema_problem(saved, "review#export_record"), damaged)
    del saved["format_version"]
    return ExportRecord(**saved)


def check_export(folder: Path) -> None:
    """Refuses clean files that no longer stand for the benchmark beside them."""
    if not clean_files(folder) or not (record := read_record(folder)):
        return
    mend = "Export again with recipe=review_export, or evaluate all items with task.unfiltered=true."
    require(record.complete, f"The export of the clean files in {paths.shown(folder)} was cut short.\n{mend}")
    present = {path.name.lower(): path for path in folder.iterdir()}
    for name in CLEAN_NAMES:
        if source := present.get(name.replace("_clean", "")):
            require(
                fingerprint(source) == record.sources.get(source.name),
                f"{paths.shown(source)} has changed since the clean files were exported.\n{mend}",
            )
            require(name in present, f"{paths.shown(source)} has lost its clean file, unlike the other tasks.\n{mend}")
