"""One dialogue: playing it turn by turn, and what its text shows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from harness.data.replies import final_answer
from harness.errors import require
from harness.parts import Model
from harness.records import Episode, Item, Message, Reply, Request, Status
from harness.serial import seeded
from harness.tasks.clarq import text
from harness.tasks.clarq.provider import CallFailed, DecisionReader, GeneralProvider, Unanswered
from harness.tasks.clarq.quest import Fact, Quest
from harness.tasks.clarq.seeker import Seeker

# Turn 0 is the greeting, and turn 2 is taken for the opening answer whatever it says.
FIRST_ANSWER = 4
OBTAINED, MISSED, NEEDLESS = "facts obtained", "facts missed", "needless questions"


@dataclass(frozen=True)
class Tally:
    quest: Quest
    turns: Sequence[str]

    @classmethod
    def of(cls, item: Item, episode: Episode) -> "Tally":
        return cls(item.fields["quest"], [turn["content"] for turn in episode.details["transcript"]])

    @property
    def answers(self) -> Sequence[str]:
        return self.turns[FIRST_ANSWER::2]

    def unstated(self) -> list[Fact]:
        return [fact for fact in self.quest.facts if self._first_stated(fact) is None]

    def leftovers(self) -> list[str]:
        """The answers that state no fact, normalised: all that a judge has to go on."""
        return [
            text.normalised(answer, self.quest.briefing.language)
            for answer in self.answers
            if not any(self._states(answer, fact) for fact in self.quest.facts)
        ]

    def discrepancy(self) -> int:
        return len(self.answers) - len(self.quest.facts)

    def query_length(self) -> float | None:
        queries = self.turns[1::2]
        return fmean(text.length(query, self.quest.briefing.language) for query in queries) if queries else None

    def details(self, granted: Collection[Fact] = ()) -> dict[str, Any]:
        """The dialogue's tally for its row. `granted` are the facts that a judge found in other words."""
        missed = [fact for fact in self.unstated() if fact not in granted]
        fruitful = {self._first_stated(fact) for fact in self.quest.facts} - {None}
        return {
            OBTAINED: [fact.text for fact in self.quest.facts if fact not in missed],
            MISSED: [fact.text for fact in missed],
            NEEDLESS: max(0, len(self.answers) - len(fruitful) - len(granted)),
        }

    def _first_stated(self, fact: Fact) -> int | None:
        return next((index for index, answer in enumerate(self.answers) if self._states(answer, fact)), None)

    def _states(self, answer: str, fact: Fact) -> bool:
        return text.states(answer, fact.text, self.quest.briefing.language)


class _NoTurn(Exception):
    """The seeker's model gave no whole reply. Raised through the seeker, so that no seeker can overlook it."""


@dataclass(kw_only=True)
class Dialogue:
    id: str
    quest: Quest
    seeker: Seeker
    model: Model
    provider: GeneralProvider
    reader: DecisionReader
    max_turns: int
    farewell: text.FarewellRule
    keep_cut_turns: bool
    _turns: list[str] = field(default_factory=list)
    _sent: tuple[Message, ...] = ()
    _replies: list[Reply] = field(default_factory=list)

    async def play(self) -> Episode:
        self._turns.append(text.PREFIX + self.reader.wording.say("greeting"))
        try:
            return await self._converse()
        except _NoTurn:
            reply = self._replies[-1]
            if reply.status is not Status.ERROR and (said := final_answer(reply.text)):
                self._turns.append(said)
            return self._episode(reply, f"seeker: {reply.status}")
        except Unanswered as failure:
            fix = (
                "" if isinstance(failure, CallFailed) else ". Raise task.attempts or provider.max_tokens, or change it."
            )
            return self._episode(Reply(status=Status.ERROR, error=f"The provider failed: {failure}{fix}"), "provider")

    async def _converse(self) -> Episode:
        briefing = self.quest.briefing
        while True:
            history = [
                Message(role="assistant" if index % 2 else "user", content=turn)
                for index, turn in enumerate(self._turns)
            ]
            said = await self.seeker.speak(briefing, history, self._ask)
            require(isinstance(said, str), f"{type(self.seeker).__name__}.speak must return text, not {said!r:.80}.")
            if not said.strip():
                return self._episode(Reply(status=Status.UNPARSED), "seeker: empty turn")
            self._turns.append(said)
            if text.is_farewell(said, briefing.language, self.farewell):
                return self._episode(Reply(text=said), "farewell")
            if len(self._turns) >= 2 * self.max_turns:
                return self._episode(Reply(text=said, flags=("turn_limit",)), "turn limit")
            self._turns.append(await self.provider.respond(self._turns))

    async def _ask(self, messages: Sequence[Message]) -> str:
        # Some quests share a briefing. Each must still get a turn of its own from a person or a sampling model.
        draw = seeded(self.id).getrandbits(31)
        reply = await self.model.reply(Request(messages=tuple(messages), draw=draw, item_id=self.id))
        said = final_answer(reply.text)
        if reply.status is Status.CUT_OFF and self.keep_cut_turns and said:
            reply = replace(reply, status=Status.OK, flags=(*reply.flags, "cut_turn"))
        self._sent = reply.messages or tuple(messages)
        self._replies.append(reply)
        if reply.status is not Status.OK:
            raise _NoTurn
        return said

    def _episode(self, last: Reply, ending: str) -> Episode:
        details = transcript_details(self.quest, self._turns) | {
            "ended by": ending,
            "provider calls": self.reader.calls,
            "provider steps": [", ".join(steps) for steps in self.provider.steps],
        }
        if any(final_answer(reply.text) != reply.text.strip() for reply in self._replies):
            details["replies with thinking"] = [reply.text for reply in self._replies]
        flags = {flag for reply in (last, *self._replies) for flag in reply.flags} | self.reader.flags
        whole = replace(
            last,
            flags=tuple(sorted(flags)),
            input_tokens=_total([reply.input_tokens for reply in self._replies]),
            output_tokens=_total([reply.output_tokens for reply in self._replies]),
        )
        return Episode(messages=self._sent, reply=whole, details=details)


def transcript_details(quest: Quest, turns: Sequence[str]) -> dict[str, Any]:
    transcript = [Message(role="seeker" if index % 2 else "provider", content=turn) for index, turn in enumerate(turns)]
    return {"transcript": transcript, **Tally(quest, turns).details()}


def _total(counts: Sequence[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
