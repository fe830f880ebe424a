"""Getting a decision or a line out of the provider's or the judge's model."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from harness.data.replies import last_object
from harness.data.schemas import schema_problem
from harness.errors import require
from harness.parts import Model, ask_until
from harness.records import Message, Reply, Request, Status
from harness.tasks.clarq.wording import Wording
from harness.thinking import final_answer

Mode = Literal["auto", "json", "likelihood"]

TURN_TYPES = (1, 2, 3, 4, 5, 6)
_WHOLE_SENTENCES = re.compile(r"(?s).*[.!?。！？]")


class Call(NamedTuple):
    key: str  # the reply's field, and the name of its schema
    kind: Literal["yes_no", "digit", "words"]
    analysed: bool = False


CALLS = {
    "related": Call("related", "yes_no"),
    "classify": Call("type", "digit"),
    "repeat": Call("repeat", "yes_no", analysed=True),
    "answers": Call("answerable", "yes_no", analysed=True),
    "recheck": Call("answerable", "yes_no"),
    "options": Call("answerable", "yes_no", analysed=True),
    "corrects": Call("correct", "yes_no", analysed=True),
    "affirm": Call("response", "words"),
    "reassure": Call("response", "words"),
    "restate": Call("response", "words"),
    "merge": Call("output", "words"),
    "judge": Call("match", "yes_no", analysed=True),
}


class Answer(NamedTuple):
    value: Any
    analysis: str = ""


class Unanswered(Exception):
    """The model's replies stayed unreadable."""


class CallFailed(Unanswered):
    """The model could not be asked."""


def uses_likelihood(model: Model, mode: Mode, setting: str) -> bool:
    able = "likelihood" in model.answer_modes()
    require(able or mode != "likelihood", f"{setting}=likelihood needs a local model. Use {setting}=json.")
    return able and mode != "json"


@dataclass(kw_only=True)
class DecisionReader:
    """Under `likelihood`, a decision is the likeliest answer and a line is plain text. Otherwise both are JSON."""

    model: Model
    wording: Wording
    likelihood: bool
    attempts: int
    item_id: str
    calls: int = 0
    flags: set[str] = field(default_factory=set)

    async def ask(self, name: str, /, **variables: Any) -> Answer:
        call = CALLS[name]
        form = self.wording.say(f"as_{call.kind}" if self.likelihood else "as_json", **call._asdict())
        question = f"{self.wording.say(name, **variables)}\n{form}".strip()
        if self.likelihood and call.kind != "words":
            return await self._likeliest(question, call)
        problems: list[str] = []

        def read(reply: Reply) -> Answer | None:
            try:
                return _plain(reply) if self.likelihood else _structured(reply, call)
            except ValueError as error:
                problems.append(str(error))
                return None

        def again(*_: object) -> Request:
            return self._request(f"{question}\n{self.wording.say('again', problem=problems[-1])}")

        answer, replies = await ask_until(self.model, self._request(question), read, again, self.attempts)
        self._count(replies)
        if answer is None:
            raise Unanswered(f"no usable reply to {name.upper()} in {self.attempts} attempts ({problems[-1]})")
        return answer

    async def _likeliest(self, question: str, call: Call) -> Answer:
        values = TURN_TYPES if call.kind == "digit" else (False, True)  # a tie gives nothing away
        words = map(str, values) if call.kind == "digit" else map(self.wording.say, ("word_no", "word_yes"))
        reply = await self.model.reply(self._request(question, tuple(words)))
        self._count([reply])
        if len(reply.logprobs) != len(values) or any(map(math.isnan, reply.logprobs)):
            raise Unanswered("no likelihood for each answer")
        if "lost_text" in reply.flags and len(set(reply.logprobs)) == 1:
            raise Unanswered("its tokenizer cannot tell the answers apart in this language")
        return Answer(values[reply.logprobs.index(max(reply.logprobs))])

    def _request(self, question: str, candidates: tuple[str, ...] = ()) -> Request:
        return Request(messages=(Message(role="user", content=question),), candidates=candidates, item_id=self.item_id)

    def _count(self, replies: Sequence[Reply]) -> None:
        for reply in replies:
            if reply.status is Status.ERROR:
                raise CallFailed(reply.error)
            self.calls += 1
            self.flags.update(reply.flags)


def _structured(reply: Reply, call: Call) -> Answer:
    if reply.status is not Status.OK:
        raise ValueError(f"the reply's status was {reply.status}")
    found = last_object(final_answer(reply.text))
    if found is None:
        raise ValueError("the reply held no JSON object")
    for schema in (call.key, "analysis") if call.analysed else (call.key,):
        if problem := schema_problem(found, f"clarq_replies#{schema}"):
            raise ValueError(problem)
    return Answer(found[call.key], found["analysis"] if call.analysed else "")


def _plain(reply: Reply) -> Answer:
    words = final_answer(reply.text)
    if reply.status not in (Status.OK, Status.CUT_OFF) or not words:
        raise ValueError("the reply was empty or a refusal")
    # Small models run on. Such a line holds no new fact, so its whole sentences will do.
    whole = _WHOLE_SENTENCES.match(words) if reply.status is Status.CUT_OFF else None
    return Answer(whole[0] if whole else words)
