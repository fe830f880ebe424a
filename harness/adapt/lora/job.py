"""One training job and its files (see docs/formats.md)."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from harness.adapt.lora.settings import Training
from harness.records import Config
from harness.serial import versioned, write_json

FORMAT_VERSION = 1
JOB, CHECKPOINT, ADAPTER, RESULT = "job.json", "checkpoint.safetensors", "adapter", "training.json"

Tokens = tuple[list[int], list[int]]  # of a prompt, and of its answer

LOG, PROBLEM = "torchrun.log", "problem.txt"


@dataclass
class Progress:
    losses: list[float]  # one per step done
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Job:
    folder: Path
    model: Config
    settings: Training
    modules: list[str]
    steps: int
    rows: list[Tokens]
    teacher_prompts: list[list[int]]  # for each row, what the teacher reads; empty if the answer itself is the target
    temperature: float = 1.0  # of the teacher and the student, where they are compared
    key: str = "lora"  # the config group of the settings, for error messages

    @property
    def distils(self) -> bool:
        return all(self.teacher_prompts)

    def save(self) -> None:
        """For the processes that torchrun starts."""
        settings = {field.name: getattr(self.settings, field.name) for field in fields(Training)}
        saved = {name: value for name, value in vars(self).items() if name != "folder"}
        write_json(self.folder / JOB, saved | {"settings": settings})

    @classmethod
    def load(cls, folder: Path) -> "Job":
        saved = json.loads((folder / JOB).read_bytes())
        return cls(**saved | {"folder": folder, "settings": Training(**saved["settings"])})

    def finish(self, progress: Progress) -> None:
        write_json(self.folder / RESULT, record_of(progress) | {"modules": self.modules})
        (self.folder / CHECKPOINT).unlink(missing_ok=True)


def record_of(progress: Progress) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **asdict(progress)}


def progress_from(text: str | bytes, path: Path) -> Progress:
    with versioned(text, path, FORMAT_VERSION, damaged(path)) as record:
        return Progress(record["losses"], record["seconds"])


def damaged(path: Path) -> str:
    return f"{path} is damaged. Delete it, and the same command trains from the start."
