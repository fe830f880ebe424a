"""A model as tasks and judges see it: behind the reply store, and counted."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from harness.errors import Halt
from harness.models.store import ReplyStore
from harness.parts import Model
from harness.records import AnswerMode, Config, Message, Reply, Request, Status
from harness.serial import digest


@dataclass
class Switch:
    """Shared by a run's models. Once it is off, calls fail at once and the run drains with what is stored."""

    reason: str = ""
    calls: set["asyncio.Task[Reply]"] = field(default_factory=set)

    def halt(self, reason: str) -> None:
        self.reason = self.reason or reason

    def interrupt(self, reason: str) -> None:
        """Halt, and give up the calls in flight too."""
        self.halt(reason)
        for call in self.calls:
            call.cancel()


@dataclass
class Usage:
    calls: int = 0
    from_store: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class StoredModel(Model):
    def __init__(self, model: Model, settings: Config, switch: Switch, *, seed: int, resume: bool) -> None:
        self.model = model
        self.usage = Usage()
        self.temperature = model.temperature
        self._settings = settings
        self._switch = switch
        self._seed = seed
        self._resume = resume
        self._in_flight: dict[str, asyncio.Task[Reply]] = {}

    @cached_property
    def store(self) -> ReplyStore:
        settings = {name: value for name, value in self._settings.items() if name not in self.model.operational}
        return ReplyStore(settings | self.model.fingerprint())

    def key(self, request: Request) -> str:
        temperature = self.temperature if request.temperature is None else request.temperature
        sampled = temperature != 0 and not request.candidates
        asked = {field.name: getattr(request, field.name) for field in fields(request) if field.compare}
        # Unset fields are left out, so that a field added later keeps stored replies valid.
        asked = {name: value for name, value in asked.items() if value not in (None, ())}
        return digest(asked, self._seed if sampled else None)

    async def reply(self, request: Request) -> Reply:
        key = self.key(request)
        if self._resume and self.model.storable and (stored := self.store.get(key)):
            self.usage.from_store += 1
            return stored
        if self._switch.reason:
            return self._not_asked()
        # Equal requests share one call, so that a replay from the store gives what this run gave.
        call = self._in_flight.get(key) if self.model.storable else None
        if call is None:
            call = self._start(key, request)
        await asyncio.wait([call])
        return self._not_asked() if call.cancelled() else call.result()

    def answer_modes(self) -> frozenset[AnswerMode]:
        return self.model.answer_modes()

    def room(self, messages: Sequence[Message]) -> int | None:
        return self.model.room(messages)

    def describe(self) -> dict[str, Any]:
        opened = {"store": self.store.folder.name} if "store" in vars(self) else {}
        return self.model.describe() | vars(self.usage) | opened

    async def close(self) -> None:
        abandoned = list(self._in_flight.values())
        for call in abandoned:
            call.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)
        await self.model.close()
        if "store" in vars(self):
            self.store.close()

    def _start(self, key: str, request: Request) -> "asyncio.Task[Reply]":
        call = self._in_flight[key] = asyncio.create_task(self._call(key, request))
        self._switch.calls.add(call)
        call.add_done_callback(self._switch.calls.discard)
        call.add_done_callback(lambda _: self._in_flight.pop(key, None))
        return call

    async def _call(self, key: str, request: Request) -> Reply:
        try:
            reply = await self.model.reply(request)
        except Halt as halt:
            self._switch.halt(str(halt))
            return self._not_asked()
        self.usage.calls += 1
        self.usage.input_tokens += reply.input_tokens or 0
        self.usage.output_tokens += reply.output_tokens or 0
        if reply.status is not Status.ERROR and self.model.storable:
            self.store.put(key, reply)
        return reply

    def _not_asked(self) -> Reply:
        return Reply(status=Status.ERROR, error="The run stopped before this was answered.")
