"""Asking a model what terms mean, and how close its answers come to the targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.adapt.editing.facts import Fact
from harness.records import SECOND_MODELS, Message, Request
from harness.runs.context import Context

_GREEDY = {"temperature": 0.0, "repetition_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0, "stop": []}


@dataclass(frozen=True, kw_only=True)
class Definition:
    """A line of definitions.jsonl."""

    term: str
    type: str
    edits: int  # how many were in force
    paraphrased: bool
    question: str
    reply: str
    definition: str  # the reply, trimmed
    target: str
    similarity: float
    recited: bool


@dataclass(frozen=True)
class Examiner:
    ctx: Context
    embedder: str
    max_tokens: int

    def define(
        self, facts: Sequence[Fact], file: Path | None = None, edits: int = 0, paraphrases: bool = True
    ) -> list[Definition]:
        """The answers of the model with the `edits` in this file, or of the unedited one."""
        asked = [(fact, False, fact.question) for fact in facts]
        asked += [(fact, True, fact.paraphrase) for fact in facts if paraphrases]
        changes = _GREEDY | {"chat_template": "none", "max_tokens": self.max_tokens, "edits": file and str(file)}
        ctx = self.ctx.changed(dict.fromkeys(SECOND_MODELS) | {"model": self.ctx.config["model"] | changes})
        requests = [Request(messages=(Message(role="user", content=text),), item_id=f.term) for f, _, text in asked]
        replies = [reply.text for reply in ctx.ask("model", requests, f"definitions, {edits} edits")]
        texts = [*map(trimmed, replies), *(fact.target for fact, _, _ in asked)]
        vectors = ctx.embed(self.embedder, texts)
        cosines = (vectors[: len(asked)] * vectors[len(asked) :]).sum(1)
        return [
            Definition(
                term=fact.term,
                type=fact.type,
                edits=edits,
                paraphrased=paraphrased,
                question=question,
                reply=reply,
                definition=trimmed(reply),
                target=fact.target,
                similarity=round(float(cosine), 4),
                recited=recites(reply, fact.target),
            )
            for (fact, paraphrased, question), reply, cosine in zip(asked, replies, cosines, strict=True)
        ]


def trimmed(reply: str) -> str:
    """The first line that holds text. It knows neither the target nor whether the model was edited."""
    return reply.strip().partition("\n")[0].strip()


def recites(reply: str, target: str) -> bool:
    """The reply opens with the whole target, and "a tea" is not found in "a teapot"."""
    opening, found, rest = " ".join(reply.split()).partition(" ".join(target.split()))
    runs_on = all(letter.isascii() and letter.isalnum() for letter in (target[-1], rest[:1]))
    return bool(found) and not opening and not runs_on
