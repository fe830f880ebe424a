"""Writing a reply token by token: choosing each token, and knowing when to stop."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import torch

from harness.data.replies import stop_position
from harness.data.thoughts import OPEN, has_closed
from harness.models.local.grammar import Constraint
from harness.models.local.jobs import Job
from harness.records import Reply, Status

Tokens = Sequence[int]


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
        self.constraint: Constraint | None = None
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

    @property
    def greedy(self) -> bool:
        """Whether the next token is simply the likeliest."""
        decoding = self._decoding
        penalised = decoding.repetition_penalty != 1 or decoding.presence_penalty or decoding.frequency_penalty
        return not (penalised or self.constraint or self.job.temperature)

    def adjust(self, logits: torch.Tensor) -> None:
        """Change the logits in place so that the highest is the next token. Gumbel noise makes that a draw."""
        self._penalise(logits)
        if self.constraint:
            self.constraint.mask(logits)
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
        if self.constraint and self.constraint.completed_by(token):
            self._ended = True

    def reply(self) -> Reply:
        text = self._decode(self.tokens)
        unfinished_thought = self.job.prompt.thinking and not has_closed(text)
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
    highest, tokens = logits.max(-1)
    if highest.isnan().any():
        raise FloatingPointError
    if others := [row for row, writer in enumerate(writers) if not writer.greedy]:
        adjusted = logits[others].float()
        for row, own in zip(others, adjusted, strict=True):
            writers[row].adjust(own)
        tokens[others] = adjusted.argmax(-1)
    for writer, token in zip(writers, tokens.tolist(), strict=True):
        writer.add(token)
    return [row for row, writer in enumerate(writers) if not writer.done]
