"""The settings of recipe=lora. conf/lora/default.yaml explains each and gives its default."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from harness.parts import require

MAX_ROWS_SEEN = 10_000_000
_AT_LEAST_ONE = (
    *("per_sense", "tokens_per_sentence", "rank", "steps", "batch_size", "schedule_steps", "max_length"),
    *("processes", "device_batch_size", "save_steps"),
)


@dataclass(kw_only=True)
class Settings:
    sentences: str | None
    per_sense: int
    tokens_per_sentence: int
    held_out: int
    untaught_terms: int
    max_overlap: float
    extras: list[Literal["definitions", "questions", "uses"]]
    uses_per_sense: int
    rank: int
    alpha: float
    dropout: float
    modules: list[str] | Literal["all-linear"] | None
    steps: int | None
    epochs: float | None
    batch_size: int
    learning_rate: float
    schedule_steps: int | None
    warmup: float
    max_grad_norm: float
    max_length: int
    processes: int
    device_batch_size: int
    gradient_checkpointing: bool
    save_steps: int
    wording: dict[str, Any]
    seed: int

    def __post_init__(self) -> None:
        for name in (*_AT_LEAST_ONE, "alpha", "epochs", "learning_rate", "max_grad_norm"):
            require(getattr(self, name) is None or getattr(self, name) > 0, f"lora.{name} must be above 0.")
        for name in ("held_out", "untaught_terms", "uses_per_sense"):
            require(getattr(self, name) >= 0, f"lora.{name} cannot be negative.")
        for name in ("dropout", "warmup"):
            require(0 <= getattr(self, name) < 1, f"lora.{name} must be at least 0 and below 1.")
        require(0 < self.max_overlap <= 1, "lora.max_overlap must be above 0 and at most 1.")
        require(self.modules != [], "lora.modules cannot be empty. Use null for the architecture's usual ones.")
        require(self.steps or self.epochs, "Say how long to train, with lora.steps or lora.epochs.")
        require(
            self.batch_size % self.processes == 0,
            f"lora.batch_size={self.batch_size} cannot be split evenly among {self.processes} processes. "
            f"Use lora.batch_size={math.ceil(self.batch_size / self.processes) * self.processes}.",
        )

    def steps_for(self, rows: int) -> int:
        steps = self.steps or math.ceil((self.epochs or 0) * rows / self.batch_size)
        require(
            steps * self.batch_size <= MAX_ROWS_SEEN,
            f"{steps:,} steps of {self.batch_size:,} rows are beyond the limit of {MAX_ROWS_SEEN:,} rows in all.",
        )
        return steps

    def rows_per_pass(self) -> int:
        """The most that fit on a device and divide its share of a step."""
        share = self.batch_size // self.processes
        return max(size for size in range(1, min(share, self.device_batch_size) + 1) if share % size == 0)
