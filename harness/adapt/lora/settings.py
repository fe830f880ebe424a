"""The settings of recipe=lora. conf/remedy/lora.yaml explains each and gives its default."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from harness.errors import require
from harness.settings import PartialShare, PositiveShare

MAX_ROWS_SEEN = 10_000_000


@dataclass(kw_only=True)
class Training:
    """How an adapter is trained, whatever on."""

    rank: PositiveInt
    alpha: PositiveFloat
    dropout: PartialShare
    modules: list[str] | Literal["all-linear", "lower-mlp"] | None
    steps: PositiveInt | None
    epochs: PositiveFloat | None
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    schedule_steps: PositiveInt | None
    warmup: PartialShare
    max_grad_norm: PositiveFloat
    max_length: PositiveInt
    processes: PositiveInt
    device_batch_size: PositiveInt
    gradient_checkpointing: bool
    save_steps: PositiveInt
    seed: int
    key: ClassVar[str] = "lora"  # of these settings in the config

    def __post_init__(self) -> None:
        key = self.key
        require(self.modules != [], f"{key}.modules cannot be empty. Use null for the architecture's usual ones.")
        require(self.steps or self.epochs, f"Say how long to train, with {key}.steps or {key}.epochs.")
        require(
            self.batch_size % self.processes == 0,
            f"{key}.batch_size={self.batch_size} cannot be split evenly among {self.processes} processes. "
            f"Use {key}.batch_size={math.ceil(self.batch_size / self.processes) * self.processes}.",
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


@dataclass(kw_only=True)
class Settings(Training):
    sentences: str | None
    per_sense: PositiveInt
    tokens_per_sentence: PositiveInt
    held_out: NonNegativeInt
    untaught_terms: NonNegativeInt
    max_overlap: PositiveShare
    extras: list[Literal["definitions", "questions", "uses"]]
    uses_per_sense: NonNegativeInt
    wording: dict[str, Any]
