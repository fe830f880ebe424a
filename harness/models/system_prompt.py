"""prompt.system_file: the team's own system prompt, put before that of any task."""

from collections.abc import Sequence
from dataclasses import replace

from harness.parts import Model
from harness.records import Message, Reply, Request


class WithSystemPrompt(Model):
    def __init__(self, model: Model, text: str) -> None:
        self._model, self._text = model, text
        self.temperature = model.temperature

    async def reply(self, request: Request) -> Reply:
        messages = self._extended(request.messages)
        shared = request.shared_messages and request.shared_messages + len(messages) - len(request.messages)
        reply = await self._model.reply(replace(request, messages=messages, shared_messages=shared))
        return replace(reply, messages=reply.messages or messages)

    def room(self, messages: Sequence[Message]) -> int | None:
        return self._model.room(self._extended(messages))

    def _extended(self, messages: Sequence[Message]) -> tuple[Message, ...]:
        first, *rest = messages
        if first["role"] in ("system", "developer"):
            return Message(role=first["role"], content=f"{self._text}\n\n{first['content']}"), *rest
        return Message(role="system", content=self._text), *messages
