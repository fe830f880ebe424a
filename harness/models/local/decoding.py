"""Writing one reply token by token, so that it does not depend on its neighbours in the batch."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import torch

from harness.models.local.jobs import Job
from harness.records import Reply, Status
from harness.thinking import CLOSE, OPEN, stop_position


@dataclass(frozen=True, kw_only=True)
class Decoding:
    max_tokens: int
    top_p: float
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    stop: Sequence[str]


class Writer:
    def __init__(
        self, job: Job, decoding: Decoding, ends: Collection[int], decode: Callable[[list[int]], str], seq2seq: bool
    ) -> None:
        self.job = job
        self.tokens: list[int] = []
        self.max_tokens = decoding.max_tokens
        self._decoding = decoding
        self._ends = ends
        self._decode = decode
        self._context = [] if seq2seq else job.prompt.ids
        self._generator = torch.Generator().manual_seed(job.seed)
        self._ended = False

    @property
    def done(self) -> bool:
        return self._ended or len(self.tokens) == self.max_tokens

    def adjust(self, logits: torch.Tensor) -> None:
        """Change the logits in place so that the highest is the next token. Gumbel noise makes that a draw."""
        self._penalise(logits)
        if self.job.temperature > 0:
            logits /= self.job.temperature
            if self._decoding.top_p < 1:
                chances, order = logits.softmax(-1).sort(descending=True)
                logits[order[chances.cumsum(-1) - chances >= self._decoding.top_p]] = -torch.inf
            logits -= torch.empty(len(logits)).exponential_(generator=self._generator).log().to(logits.device)

    def add(self, token: int) -> None:
        if token in self._ends:
            self._ended = True
            return
        self.tokens.append(token)
        self._ended = bool(self._decoding.stop) and self._stop(self._decode(self.tokens)) is not None

    def reply(self) -> Reply:
        text = self._decode(self.tokens)
        unfinished_thought = self.job.prompt.thinking and CLOSE not in text
        return Reply(
            text=OPEN + text if unfinished_thought else text[: self._stop(text)],
            status=Status.OK if self._ended else Status.CUT_OFF,
            input_tokens=len(self.job.prompt.ids),
            output_tokens=len(self.tokens),
        )

    def _stop(self, text: str) -> int | None:
        return stop_position(text, self._decoding.stop, self.job.prompt.thinking)

    def _penalise(self, logits: torch.Tensor) -> None:
        decoding = self._decoding
        if decoding.repetition_penalty != 1:
            seen = sorted({*self._context, *self.tokens})
            logits[seen] *= torch.where(logits[seen] < 0, decoding.repetition_penalty, 1 / decoding.repetition_penalty)
        if self.tokens and (decoding.presence_penalty or decoding.frequency_penalty):
            counts = torch.bincount(torch.tensor(self.tokens, device=logits.device), minlength=len(logits))
            logits -= decoding.presence_penalty * (counts > 0) + decoding.frequency_penalty * counts


def advance(writers: Sequence[Writer], logits: torch.Tensor) -> list[int]:
    """Give each writer its next token, from its row of the logits. Returns the rows that go on."""
    logits = logits.to(torch.float32, copy=True)
    if logits.isnan().any():
        raise FloatingPointError
    for writer, row in zip(writers, logits, strict=True):
        writer.adjust(row)
    for writer, token in zip(writers, logits.argmax(-1).tolist(), strict=True):
        writer.add(token)
    return [row for row, writer in enumerate(writers) if not writer.done]
