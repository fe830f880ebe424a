"""Asking the generator for JSON replies, retrying unusable ones, and recording what was dropped and why."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from harness.build.settings import Settings
from harness.data.replies import final_answer, last_object
from harness.data.schemas import schema_problem, strict_schema
from harness.data.terms import spellings
from harness.errors import require
from harness.models.stored import NOT_ASKED, Models
from harness.progress import each
from harness.records import Message, Reply, Request, Sense, Status
from harness.runs.context import Context
from harness.serial import seeded
from harness.templating import render

# An entry is one word or sentence of a reply; a candidate is a question with its answer.
Unit = Literal["terms", "replies", "entries", "candidates"]
_LONGEST_TEXT = 1000
_MOST_CASES = 12  # in one joined call

T = TypeVar("T")
_GOES_ON = "All replies so far are kept: the same command goes on from here."


class Unusable(Exception):
    """Why a reply, or an entry in it, cannot be used. The message goes to the model, so it gives users no advice."""


def demand(condition: object, reason: str) -> None:
    if not condition:
        raise Unusable(reason)


class Drop(NamedTuple):
    stage: str
    unit: Unit
    reason: str
    term: str
    text: str


class Yield(NamedTuple):
    asked: int
    at_once: int  # how many got enough that was usable from the first reply
    in_the_end: int


@dataclass
class Ledger:
    drops: list[Drop] = field(default_factory=list)
    written: Counter[str] = field(default_factory=Counter)  # candidates, by task
    yields: dict[str, Yield] = field(default_factory=dict)  # by stage
    notes: list[str] = field(default_factory=list)  # for the card

    def drop(self, stage: str, unit: Unit, reason: str, term: str, text: object = "") -> None:
        self.drops.append(Drop(stage, unit, reason, term, str(text)[:_LONGEST_TEXT]))

    def counts(self) -> Counter[tuple[str, Unit, str]]:
        """By stage, in the order in which the stages ran."""
        stages = list(dict.fromkeys(drop.stage for drop in self.drops))
        return Counter(drop[:3] for drop in sorted(self.drops, key=lambda drop: stages.index(drop.stage)))


@dataclass(kw_only=True)
class Ask(Generic[T]):
    """One request about a sense, and how to read its reply."""

    prompt: str  # its name in build.prompts
    key: str  # the reply's one field, and the name of its schema in data/schemas/build.json
    sense: Sense
    read: Callable[[Any], T]  # one entry of that field; raises Unusable
    stand_ins: Sequence[T]  # what a dry run goes on with; no more results than these are kept
    variables: Mapping[str, Any] = field(default_factory=dict)
    enough: int = 1  # with fewer results, it is asked again
    entries: Callable[[Any], Iterable[Any]] = lambda value: value if isinstance(value, list) else [value]
    creative: bool = False  # is sampled at build.temperature
    joinable: bool = False  # may be one of the numbered cases of a call
    role: str = "model"  # the generator stands in for a guesser that was not named


@dataclass(kw_only=True)
class ItemWriter:
    """What every stage of a build uses to call its models."""

    ctx: Context
    models: Models
    settings: Settings
    ledger: Ledger
    simulating: bool = False  # true once a dry run has met a reply that is not stored

    async def collect(self, stage: str, asks: Sequence[Ask[T]]) -> list[list[T]]:
        """Get each ask's distinct results. Attempts go in rounds, so that timing cannot change the ledger."""
        results: list[list[T]] = [[] for _ in asks]
        problems = dict.fromkeys(range(len(asks)), "")
        joint = self.settings.stages.joined and all(ask.joinable for ask in asks)
        before = self.ledger.yields.get(stage, Yield(0, 0, 0))  # a stage runs again for the sets that were lost
        for attempt in range(self.settings.attempts):
            groups = self._grouped(asks, problems, attempt) if joint else [[i] for i in problems]
            calls = [self._call([asks[i] for i in group], joint, attempt, problems[group[0]]) for group in groups]
            replies = await self.replies(f"{stage}, attempt {attempt + 1}" if attempt else stage, calls)
            problems = {}
            for group, reply in zip(groups, replies, strict=True):
                if reply is NOT_ASKED:
                    for i in group:
                        results[i] = list(asks[i].stand_ins)
                    continue
                fields = self._fields(stage, [asks[i] for i in group], joint, reply)
                for i, value in zip(group, fields, strict=True):
                    problem = self._take(stage, asks[i], value, results[i])
                    if len(results[i]) < asks[i].enough and reply.status is not Status.REFUSED:
                        problems[i] = problem
            met = sum(len(found) >= ask.enough for ask, found in zip(asks, results, strict=True))
            if asks:
                at_once = self.ledger.yields[stage].at_once if attempt else before.at_once + met
                self.ledger.yields[stage] = Yield(before.asked + len(asks), at_once, before.in_the_end + met)
        return results

    async def replies(self, label: str, calls: Sequence[tuple[str, Request]]) -> list[Reply]:
        """Make the calls. One that fails ends the build, so that the items never depend on an outage."""
        replies = await each(label, lambda call: self.models[call[0]].reply(call[1]), calls) if calls else []
        require(not self.models.stop.reason, f"{self.models.stop.reason}\n{_GOES_ON}")
        self.simulating |= any(reply is NOT_ASKED for reply in replies)
        failed = [
            f"{request.item_id}: {reply.error}"
            for (_, request), reply in zip(calls, replies, strict=True)
            if reply.status is Status.ERROR and reply is not NOT_ASKED
        ]
        require(not failed, f"{len(failed)} of {len(calls)} calls failed ({label}). {''.join(failed[:1])}\n{_GOES_ON}")
        return replies

    def _grouped(self, asks: Sequence[Ask[T]], pending: Iterable[int], attempt: int) -> list[list[int]]:
        """The indices of the asks in each joined call. Each attempt halves the size, in case a reply was too long."""
        alike = defaultdict(list)
        for i in pending:
            alike[asks[i].sense.term, asks[i].sense.meaning, asks[i].prompt].append(i)
        size, groups = max(1, _MOST_CASES >> attempt), []
        for kind, indices in alike.items():
            # In the order written, the sensible sentences would all come before the misuses.
            shuffled = seeded(self.ctx.settings.seed, "cases", kind).sample(indices, len(indices))
            calls = math.ceil(len(indices) / size)
            groups += [shuffled[start::calls] for start in range(calls)]
        return groups

    def _call(self, asks: Sequence[Ask[T]], joint: bool, attempt: int, problem: str) -> tuple[str, Request]:
        """Make the request, and name the role to send it to. Joined asks share a sense and a prompt."""
        ask, prompts = asks[0], self.settings.prompts
        name, schema = ask.prompt, strict_schema(f"build#{ask.key}")
        variables = {"term": spellings(ask.sense.term)[0], "meaning": ask.sense.meaning, **ask.variables}
        if joint:
            schema, variables["cases"] = joint_schema(schema), [case.variables for case in asks]
        text = render(prompts[name], language=self.settings.language, **variables)
        if attempt:
            text += "\n\n" + render(prompts["again"], problem=problem)
        opening = self._opening(name)
        return ask.role if ask.role in self.models else "model", Request(
            messages=(*opening, Message(role="user", content=text)),
            shared_messages=len(opening),
            temperature=self.settings.temperature if ask.creative else 0.0,
            draw=attempt,
            item_id=ask.sense.term,
            schema=schema if self.settings.constrain else None,
        )

    def _opening(self, name: str) -> list[Message]:
        """The system text and a worked example, without which small models copy the form's dots."""
        prompts = self.settings.prompts
        system = filter(None, [prompts["system"], prompts.get("instructions", {}).get(name)])
        opening = [Message(role="system", content="\n".join(map(render, system)))]
        if reply := prompts["replies"].get(name):
            variables = prompts["example"] | prompts["example_for"].get(name, {})
            asked = render(prompts[name], language=self.settings.language and "English", **variables)
            answered = json.dumps(reply, ensure_ascii=False)
            opening += [Message(role="user", content=asked), Message(role="assistant", content=answered)]
        return opening

    def _fields(self, stage: str, asks: Sequence[Ask[T]], joint: bool, reply: Reply) -> list[Any]:
        """For each ask, its field of the reply, or an Unusable that says why there is none."""

        def tried(read: Callable[..., Any], *arguments: Any) -> Any:
            try:
                return read(*arguments)
            except Unusable as reason:
                self.ledger.drop(stage, "replies", str(reason), asks[0].sense.term, reply.text)
                return reason

        whole = tried(_field_of, reply, "answers" if joint else asks[0].key)
        if not joint or isinstance(whole, Unusable):
            return [whole] * len(asks)
        return [tried(_case_of, whole, number, ask.key) for number, ask in enumerate(asks, 1)]

    def _take(self, stage: str, ask: Ask[T], value: Any, results: list[T]) -> str:
        """Adds what is usable to the results. Returns the last thing that was wrong, if any."""
        if isinstance(value, Unusable):
            return f"it {value}"
        problem = ""
        for entry in ask.entries(value):
            if len(results) == len(ask.stand_ins):
                break
            try:
                result = ask.read(entry)
                demand(result not in results, "repeats another")
                results.append(result)
            except Unusable as reason:
                self.ledger.drop(stage, "entries", str(reason), ask.sense.term, entry)
                problem = f"an entry {reason}"
        return problem


def joint_schema(single: Mapping[str, Any]) -> dict[str, Any]:
    properties = {"number": {"type": "integer"}, **single["properties"]}
    answer = {**single, "properties": properties, "required": list(properties)}
    answers = {"type": "array", "minItems": 1, "items": answer}
    return {**single, "properties": {"answers": answers}, "required": ["answers"]}


def _field_of(reply: Reply, name: str) -> Any:
    demand(reply.status is not Status.REFUSED, "was a refusal")
    demand(reply.status is not Status.CUT_OFF, "hit the token limit")
    if (found := last_object(final_answer(reply.text))) is None:
        raise Unusable("held no JSON object")
    return _checked(found, name)


def _case_of(answers: list[dict[str, Any]], number: int, name: str) -> Any:
    """Find a case's answer by its number, so that a skipped case cannot shift the verdicts on the others."""
    found = [answer for answer in answers if answer["number"] == number]
    demand(len(found) == 1, "skipped a case, or answered it twice")
    return _checked(found[0], name)


def _checked(found: Mapping[str, Any], name: str) -> Any:
    demand(schema_problem(found, f"build#{name}") is None, "did not fit the JSON schema")
    return found[name]
