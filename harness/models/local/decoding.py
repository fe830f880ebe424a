"""Choosing each next token so that a reply does not depend on its neighbours in the batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from harness.models.local.jobs import Job
from harness.thinking import stop_position


@dataclass(frozen=True, kw_only=True)
class Decoding:
    max_tokens: int
    top_p: float
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    stop: Sequence[str]


class TokenChooser:
    """A logits processor. It samples by adding each job's own Gumbel noise, so greedy search does the rest."""

    def __init__(self, jobs: Sequence[Job], decoding: Decoding, start: int, prompt_is_context: bool) -> None:
        self._jobs = jobs
        self._decoding = decoding
        self._start = start
        self._prompt_is_context = prompt_is_context
        self._generators = [torch.Generator().manual_seed(job.seed) for job in jobs]

    def __call__(self, ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        for row, job in enumerate(self._jobs):
            self._penalise(scores[row], job, ids[row, self._start :])
            if job.temperature > 0:
                scores[row] = self._noisy(scores[row] / job.temperature, self._generators[row])
        return scores

    def _penalise(self, logits: torch.Tensor, job: Job, written: torch.Tensor) -> None:
        decoding = self._decoding
        if decoding.repetition_penalty != 1:
            seen = torch.cat([written.new_tensor(job.prompt.ids if self._prompt_is_context else []), written])
            factor = torch.where(logits[seen] < 0, decoding.repetition_penalty, 1 / decoding.repetition_penalty)
            logits[seen] *= factor
        if decoding.presence_penalty or decoding.frequency_penalty:
            counts = torch.bincount(written, minlength=len(logits))
            logits -= decoding.presence_penalty * (counts > 0) + decoding.frequency_penalty * counts

    def _noisy(self, logits: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
        if self._decoding.top_p < 1:
            chances, order = logits.softmax(-1).sort(descending=True)
            logits[order[chances.cumsum(-1) - chances >= self._decoding.top_p]] = -torch.inf
        return logits - torch.empty(len(logits)).exponential_(generator=generator).log().to(logits.device)


class StopStrings:
    """A stopping criterion that remembers after how many tokens each job met a stop string."""

    def __init__(
        self, jobs: Sequence[Job], stops: Sequence[str], start: int, decode: Callable[[list[int]], str]
    ) -> None:
        self._jobs = jobs
        self._stops = stops
        self._start = start
        self._decode = decode
        self.stopped_after: dict[int, int] = {}

    def __call__(self, ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        for row, job in enumerate(self._jobs):
            if self._stops and row not in self.stopped_after:
                written = ids[row, self._start :].tolist()
                if stop_position(self._decode(written), self._stops, job.prompt.thinking) is not None:
                    self.stopped_after[row] = len(written)
        return torch.tensor([row in self.stopped_after for row in range(len(ids))], device=ids.device)
