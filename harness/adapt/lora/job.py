"""One training: all that it needs, and its files in the cache. docs/lora.md describes them."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from harness.adapt.lora.settings import Settings
from harness.errors import UserError, require_readable
from harness.records import Config
from harness.serial import write_json

FORMAT_VERSION = 1
JOB, CHECKPOINT, ADAPTER, RESULT = "job.json", "checkpoint.safetensors", "adapter", "training.json"

Tokens = tuple[list[int], list[int]]  # of a prompt, and of its answer


@dataclass
class Progress:
    losses: list[float]  # one per step done
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Job:
    folder: Path
    model: Config
    settings: Settings
    modules: list[str]
    steps: int
    rows: list[Tokens]

    def save(self) -> None:
        """For the processes that torchrun starts."""
        write_json(self.folder / JOB, {name: value for name, value in asdict(self).items() if name != "folder"})

    @classmethod
    def load(cls, folder: Path) -> "Job":
        saved = json.loads((folder / JOB).read_bytes())
        return cls(**saved | {"folder": folder, "settings": Settings(**saved["settings"])})

    def finish(self, progress: Progress) -> None:
        write_json(self.folder / RESULT, record_of(progress) | {"modules": self.modules})
        (self.folder / CHECKPOINT).unlink(missing_ok=True)


def record_of(progress: Progress) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **asdict(progress)}


def progress_from(text: str | bytes, path: Path) -> Progress:
    try:
        record = json.loads(text)
        require_readable(path, record["format_version"], FORMAT_VERSION)
        return Progress(record["losses"], record["seconds"])
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path) from error


def damaged(path: Path) -> UserError:
    return UserError(f"{path} is damaged. Delete it, and the same command trains from the start.")
