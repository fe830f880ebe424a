"""The provider, Jax, who gives a fact only when asked for it. Code quotes the fact; no model writes it."""

import asyncio
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from harness.data.replies import final_answer, last_object
from harness.data.schemas import schema_problem
from harness.errors import require
from harness.parts import Model, ask_until
from harness.records import Reply, Request, Status
from harness.tasks.clarq import text
from harness.tasks.clarq.quest import Fact, Quest, Wording

Mode = Literal["auto", "json", "likelihood"]

TURN_TYPES = (1, 2, 3, 4, 5, 6)
_QUESTION_MARK = re.compile("[?？]")
_WHOLE_SENTENCES = re.compile(r"(?s).*[.!?。！？]")

WHOLE_TASK, ANSWERABLE, UNANSWERABLE, REPEATED, OFF_TOPIC, VAGUE = TURN_TYPES
FIXED_LINES = ("not_understood", "enough", "off_topic", "withheld")
MOST_JOINED = 4
UNRELATED_ODDS = 20  # a guarded provider refuses a first turn only if it finds that so many times likelier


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
    """Asks a model for decisions and lines: as JSON, or with `likelihood` as the likeliest answer and plain text."""

    model: Model
    wording: Wording
    likelihood: bool
    attempts: int
    item_id: str
    guarded: bool = False  # for a provider that is too small to be trusted with the published steps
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
            return Request.of(f"{question}\n{self.wording.say('again', problem=problems[-1])}", item_id=self.item_id)

        request = Request.of(question, item_id=self.item_id)
        answer, replies = await ask_until(self.model, request, read, again, self.attempts)
        self._count(replies)
        if answer is None:
            raise Unanswered(f"no usable reply to {name.upper()} in {self.attempts} attempts ({problems[-1]})")
        return answer

    async def _likeliest(self, question: str, call: Call) -> Answer:
        values = TURN_TYPES if call.kind == "digit" else (False, True)  # a tie gives nothing away
        words = map(str, values) if call.kind == "digit" else map(self.wording.say, ("word_no", "word_yes"))
        reply = await self.model.reply(Request.of(question, candidates=tuple(words), item_id=self.item_id))
        self._count([reply])
        if len(reply.logprobs) != len(values) or any(map(math.isnan, reply.logprobs)):
            raise Unanswered("no likelihood for each answer")
        if "lost_text" in reply.flags and len(set(reply.logprobs)) == 1:
            raise Unanswered("its tokenizer cannot tell the answers apart in this language")
        merits = list(reply.logprobs)
        if self.guarded and call.key == "related":  # a wrong no costs a turn, and a wrong yes gives no fact away
            merits[values.index(True)] += math.log(UNRELATED_ODDS)
        return Answer(values[merits.index(max(merits))])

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


class GeneralProvider:
    """One dialogue's provider. It gives at most one fact a turn."""

    def __init__(self, quest: Quest, reader: DecisionReader) -> None:
        self.steps: list[list[str]] = []  # for each turn, the calls made and their outcomes
        self._quest = quest
        self._reader = reader
        self._say = reader.wording.say
        self._language = quest.briefing.language
        self._opened = False
        self._given: set[tuple[int, ...]] = set()
        self._turns: Sequence[str] = ()

    async def respond(self, turns: Sequence[str]) -> str:
        self._turns = turns
        self.steps.append([])
        return text.PREFIX + text.bare(await (self._clarify() if self._opened else self._open()))

    async def _open(self) -> str:
        related = await self._on_history("related", goal=self._quest.briefing.goal, opening=self._quest.opening)
        self._opened = related
        return self._quest.opening if related else self._say("not_understood")

    async def _clarify(self) -> str:
        frontier = self._frontier()
        kind = await self._on_history("classify", goal=self._quest.briefing.goal, facts=frontier)
        if kind in (ANSWERABLE, UNANSWERABLE) and not frontier:
            return self._say("enough")
        if kind == REPEATED and not await self._on_history("repeat"):
            kind = ANSWERABLE
        earned = []
        if kind in (ANSWERABLE, UNANSWERABLE):
            earned = await self._earned(frontier)
        elif self._reader.guarded and kind in (WHOLE_TASK, REPEATED) and _QUESTION_MARK.search(self._turns[-1]):
            # A small model puts clear questions into these types, but can tell whether one fact answers them.
            earned = await self._earned(frontier, look_again=False)
        if earned:
            self._given.update(fact.label for fact in earned)
            return earned[0].text if len(earned) == 1 else await self._merged([fact.text for fact in earned])
        if kind == OFF_TOPIC:
            return self._say("off_topic")
        if self._reader.guarded:
            return self._fixed_line(kind)
        written = await self._on_history({WHOLE_TASK: "affirm", REPEATED: "restate"}.get(kind, "reassure"))
        return self._say("withheld") if self._blocked(written) else written

    def _fixed_line(self, kind: int) -> str:
        """In its own words a small model invents places and steps, and the seeker follows them."""
        if kind == REPEATED:
            given = [fact.text for fact in self._quest.facts if fact.label in self._given]
            return "\n".join(given) or self._quest.opening
        return self._say("withheld" if kind in (WHOLE_TASK, VAGUE) else "off_topic")

    def _frontier(self) -> list[Fact]:
        reachable = (fact for fact in self._ungiven() if len(fact.label) == 1 or fact.label[:-1] in self._given)
        return sorted(reachable, key=lambda fact: fact.label)

    def _ungiven(self) -> list[Fact]:
        return [fact for fact in self._quest.facts if fact.label not in self._given]

    async def _earned(self, frontier: Sequence[Fact], look_again: bool = True) -> list[Fact]:
        first = list(zip(frontier, await self._first_pass(frontier), strict=False))
        earned = [fact for fact, answer in first if answer.value]
        if earned or not look_again:
            return earned
        for fact, answer in first:
            if (await self._ask("recheck", fact=fact, analysis=answer.analysis)).value:
                return [fact]
        for fact in frontier:
            if (await self._ask("options" if fact.choice else "corrects", fact=fact)).value:
                return [fact]
        return []

    async def _first_pass(self, frontier: Sequence[Fact]) -> list[Answer]:
        answers = []
        for fact in frontier:
            answers.append(await self._ask("answers", fact=fact))
            if answers[-1].value:
                break
        return answers

    async def _merged(self, texts: Sequence[str]) -> str:
        merged = (await self._ask("merge", texts=texts)).value
        # The scorer's own test, so that no earned fact is lost to a changed word.
        if all(text.states(merged, fact, self._language) for fact in texts) and not self._blocked(merged):
            return merged
        return "\n".join(texts) if len(texts) > MOST_JOINED else self._say("joined", texts=texts)

    def _blocked(self, written: str) -> bool:
        """Whether a written line states a fact that was not earned, as it can by echoing the seeker's guess."""
        leaks = any(text.states(written, fact.text, self._language) for fact in self._ungiven())
        if leaks:
            self._reader.flags.add("leak_blocked")
        return leaks

    async def _on_history(self, name: str, **variables: Any) -> Any:
        role = self._quest.briefing.role
        history = "\n".join(f"{role}: {turn}" if index % 2 else turn for index, turn in enumerate(self._turns))
        return (await self._ask(name, history=history, **variables)).value

    async def _ask(self, name: str, **variables: Any) -> Answer:
        steps, place = self.steps[-1], len(self.steps[-1])
        about = f" fact {'.'.join(map(str, variables['fact'].label))}" if "fact" in variables else ""
        steps.append(name.upper() + about)  # before the call, so that the order does not depend on timing
        answer = await self._reader.ask(name, role=self._quest.briefing.role, turn=self._turns[-1], **variables)
        if isinstance(answer.value, bool):
            steps[place] += ": yes" if answer.value else ": no"
        elif not isinstance(answer.value, str):
            steps[place] += f": {answer.value}"
        return answer


class MultiInfoProvider(GeneralProvider):
    """Gives every open fact that the turn asks for."""

    async def _first_pass(self, frontier: Sequence[Fact]) -> list[Answer]:
        # A failure waits for the other calls, whose replies are then in the store for the next run.
        outcomes = await asyncio.gather(*(self._ask("answers", fact=fact) for fact in frontier), return_exceptions=True)
        answers = []
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
            answers.append(outcome)
        return answers
