"""Jax, who gives a fact only when asked for it. Facts are given word for word by code, never written by a model."""

import asyncio
from collections.abc import Sequence
from typing import Any

from harness.tasks.clarq import text
from harness.tasks.clarq.quest import Fact, Quest
from harness.tasks.clarq.structured import TURN_TYPES, Answer, DecisionReader

WHOLE_TASK, ANSWERABLE, UNANSWERABLE, REPEATED, OFF_TOPIC, VAGUE = TURN_TYPES
FIXED_LINES = ("not_understood", "enough", "off_topic", "withheld")
MOST_JOINED = 4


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
        if kind in (ANSWERABLE, UNANSWERABLE) and (earned := await self._earned(frontier)):
            self._given.update(fact.label for fact in earned)
            return earned[0].text if len(earned) == 1 else await self._merged([fact.text for fact in earned])
        if kind == OFF_TOPIC:
            return self._say("off_topic")
        written = await self._on_history({WHOLE_TASK: "affirm", REPEATED: "restate"}.get(kind, "reassure"))
        return self._say("withheld") if self._blocked(written) else written

    def _frontier(self) -> list[Fact]:
        reachable = (fact for fact in self._ungiven() if len(fact.label) == 1 or fact.label[:-1] in self._given)
        return sorted(reachable, key=lambda fact: fact.label)

    def _ungiven(self) -> list[Fact]:
        return [fact for fact in self._quest.facts if fact.label not in self._given]

    async def _earned(self, frontier: Sequence[Fact]) -> list[Fact]:
        first = list(zip(frontier, await self._first_pass(frontier), strict=False))
        if earned := [fact for fact, answer in first if answer.value]:
            return earned
        for fact, answer in first:
            if (await self._on_fact("recheck", fact, analysis=answer.analysis)).value:
                return [fact]
        for fact in frontier:
            if (await self._on_fact("options" if fact.choice else "corrects", fact)).value:
                return [fact]
        return []

    async def _first_pass(self, frontier: Sequence[Fact]) -> list[Answer]:
        answers = []
        for fact in frontier:
            answers.append(await self._on_fact("answers", fact))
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
        """A writer sees no ungiven fact, but it can echo a seeker's guess, and that must not count as earned."""
        leaks = any(text.states(written, fact.text, self._language) for fact in self._ungiven())
        if leaks:
            self._reader.flags.add("leak_blocked")
        return leaks

    async def _on_history(self, name: str, **variables: Any) -> Any:
        role = self._quest.briefing.role
        history = "\n".join(f"{role}: {turn}" if index % 2 else turn for index, turn in enumerate(self._turns))
        return (await self._ask(name, history=history, **variables)).value

    async def _on_fact(self, name: str, fact: Fact, **variables: Any) -> Answer:
        return await self._ask(name, fact=fact, **variables)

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
        outcomes = await asyncio.gather(*(self._on_fact("answers", fact) for fact in frontier), return_exceptions=True)
        answers = []
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
            answers.append(outcome)
        return answers
