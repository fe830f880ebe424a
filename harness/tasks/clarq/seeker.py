"""The seeker's side of a dialogue. A seeker of your own is a subclass that overrides `speak`."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from harness.parts import Prompt
from harness.records import Form, Item, Message, Request
from harness.tasks.clarq.quest import Briefing, Wording

# Sends messages to the model under test, and returns its reply without any thinking.
Ask = Callable[[Sequence[Message]], Awaitable[str]]

_SPEAKER_LABEL = re.compile(r"\A[Yy]ou[:：] ?")


@dataclass(kw_only=True)
class Seeker(Prompt):
    forms = frozenset({Form.DIALOGUE})

    wording: dict[str, Any]
    mode: Literal["chat", "completion"] = "completion"
    person: bool = False

    async def speak(self, briefing: Briefing, history: Sequence[Message], ask: Ask) -> str:
        """The next turn. In `history` the provider has the role `user`, and the seeker `assistant`."""
        said = await ask(self.messages(briefing, history))
        return said if self._chats() else _SPEAKER_LABEL.sub("", said)

    def messages(self, briefing: Briefing, history: Sequence[Message]) -> list[Message]:
        wording = Wording(self.wording, briefing.language)
        briefed = wording.say("briefing", **asdict(briefing))
        if self._chats():
            return [Message(role="system", content=briefed), *history]
        lines = (("You: " if turn["role"] == "assistant" else "") + turn["content"] for turn in history)
        return [Message(role="user", content=wording.say("completion", briefing=briefed, history="\n".join(lines)))]

    def request(self, item: Item, history: Sequence[Message] = ()) -> Request:
        return Request(messages=tuple(self.messages(item.fields["quest"].briefing, history)))

    def check(self, items: Sequence[Item]) -> None:
        self.request(items[0])

    def _chats(self) -> bool:
        return self.mode == "chat" or self.person
