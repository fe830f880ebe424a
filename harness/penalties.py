"""Penalties turn a verdict into a score."""

import re
from dataclasses import dataclass

from pydantic import NonNegativeFloat, NonNegativeInt

from harness.parts import Penalty
from harness.records import Episode, Form, Item, Status, Verdict
from harness.settings import PartialShare


class NoPenalty(Penalty):
    """Right scores 1, a wrong answer scores the floor, and no answer scores 0."""

    def score(self, item: Item, episode: Episode, verdict: Verdict) -> float:
        if verdict.correct:
            return 1.0
        return self.floor(item) if verdict.status is Status.OK else 0.0


class GuessingPenalty(NoPenalty):
    """Blind guessing scores 0 on average."""

    forms = frozenset({Form.CHOICE, Form.TRUTH})

    def floor(self, item: Item) -> float:
        options = 2 if item.form is Form.TRUTH else len(item.options)
        return -1 / (options - 1)


@dataclass(kw_only=True)
class ConfidencePenalty(NoPenalty):
    """Answering pays only for a model that is right more often than the threshold."""

    forms = frozenset({Form.CHOICE, Form.TRUTH, Form.OPEN})
    threshold: PartialShare

    def floor(self, item: Item) -> float:
        return -self.threshold / (1 - self.threshold)


@dataclass(kw_only=True)
class LengthPenalty(Penalty):
    forms = frozenset({Form.CHOICE, Form.TRUTH, Form.OPEN})
    allowance: NonNegativeInt
    per_token: NonNegativeFloat

    def score(self, item: Item, episode: Episode, verdict: Verdict) -> float:
        tokens = episode.reply.output_tokens
        if tokens is None:  # a recorded reply has no count: take words, Han characters and marks
            tokens = len(re.findall(r"[^\W\u4e00-\u9fff]+|\S", episode.reply.text))
        return bool(verdict.correct) - self.per_token * max(0, tokens - self.allowance)
