"""Asking a grader to sort a case into one of a few classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from harness.data.replies import final_answer
from harness.judges.options import read_choice
from harness.parts import Model, ask_until
from harness.records import Episode, Message, Reply, Request, Status, Verdict
from harness.templating import render

ATTEMPTS = 3
UNREADABLE_VERDICT = "The grader's verdict could not be read."


def outage(reply: Reply) -> Verdict:
    return Verdict(correct=None, status=Status.ERROR, error=f"Grader: {reply.error}")


def grader_flags(replies: Sequence[Reply]) -> tuple[str, ...]:
    return tuple(sorted({f"grader_{flag}" for reply in replies for flag in reply.flags}))


def reminded(reminder: Message, asked: Request, reply: Reply) -> Request:
    """The next attempt. Asking the same again would get the same from a greedy grader."""
    said = Message(role="assistant", content=final_answer(reply.text) or "...")
    return replace(asked, messages=(*asked.messages, said, reminder))


class NoGrade(Exception):
    """The grader's call failed, or its answer could not be read."""

    def __init__(self, reply: Reply) -> None:
        unreadable = Verdict(correct=None, status=Status.JUDGE_FAILURE, error=UNREADABLE_VERDICT)
        self.verdict = outage(reply) if reply.status is Status.ERROR else unreadable


@dataclass(frozen=True, kw_only=True)
class Question:
    """A question for a grader, as a judge's YAML words it."""

    case: str  # a template
    classes: dict[str, str | None]  # each answer that the grader may give, and the class that it stands for
    system: str = ""
    shots: Sequence[dict[str, Any]] = ()  # the template's variables, and the `answer`
    bias: dict[str, float] = field(default_factory=dict)  # is added to an answer's log-probability
    max_characters: int = 4000  # of each text in the case, so that it fits the grader's window

    async def ask(self, grader: Model, item_id: str, flags: set[str], **case: Any) -> str | None:
        """The class of the case, with the replies' flags added to `flags`.

        A grader that gives probabilities is read by them, which takes one pass.
        """
        answers = tuple(self.classes)
        opening = [Message(role="system", content=self.system)] if self.system else []
        for shot in self.shots:
            opening += [self._message(shot), Message(role="assistant", content=shot["answer"])]
        request = Request(messages=(*opening, self._message(case)), item_id=item_id, shared_messages=len(opening))

        def likeliest(reply: Reply) -> str | None:
            logprobs = dict(zip(answers, reply.logprobs, strict=False))
            merits = {answer: logprob + self.bias.get(answer, 0) for answer, logprob in logprobs.items()}
            return max(merits, key=merits.__getitem__) if max(merits.values(), default=-math.inf) > -math.inf else None

        def written(reply: Reply) -> str | None:
            label = read_choice(reply.text, letters, answers) if reply.status is Status.OK else None
            return answers[letters.index(label)] if label else None

        again = partial(reminded, Message(role="user", content=f"Reply with one of these alone: {', '.join(answers)}."))
        letters = "ABCDEFGH"[: len(answers)]
        if "letter" in grader.answer_modes():
            answer, replies = await ask_until(grader, replace(request, candidates=answers), likeliest, again, 1)
        else:
            answer, replies = await ask_until(grader, request, written, again, ATTEMPTS)
        flags.update(grader_flags(replies))
        if answer is None:
            raise NoGrade(replies[-1])
        return self.classes[answer]

    def _message(self, case: dict[str, Any]) -> Message:
        # A text is on one line and holds no double quote, so nothing in it can pass for the grader's instructions.
        lines = {name: " ".join(str(text).split())[: self.max_characters] for name, text in case.items()}
        values = {name: line.translate(_QUOTES) for name, line in lines.items()}
        return Message(role="user", content=render(self.case, **values))


_QUOTES = str.maketrans('"“”', "'''")


def unanswered(episode: Episode) -> Verdict | None:
    """The verdict on a reply that is empty, or holds only thoughts."""
    status = Status.CUT_OFF if episode.reply.status is Status.CUT_OFF else Status.UNPARSED
    return None if final_answer(episode.reply.text).strip() else Verdict(correct=False, status=status)
