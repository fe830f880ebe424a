"""A model as tasks and judges see it: behind the reply store, and counted."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, TypeVar

from harness.errors import Halt, UserError
from harness.instantiate import declared_floats
from harness.models.hosted.model import HostedModel
from harness.models.hosted.retry import Outage
from harness.models.store import ReplyStore
from harness.money.meter import Charge, Meter
from harness.money.prices import Prices
from harness.parts import Model
from harness.records import AnswerMode, Config, Message, Reply, Request, Status
from harness.serial import digest, source_sha256

T = TypeVar("T")
NOT_ASKED = Reply(status=Status.ERROR, error="The run stopped before this was answered.")


@dataclass
class Switch:
    """Shared by a run's models. Once it is off, calls fail at once and the run drains with what is stored."""

    reason: str = ""
    calls: set["asyncio.Task[Any]"] = field(default_factory=set)
    _paid_for: set["asyncio.Task[Any] | None"] = field(default_factory=set)

    def start(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        call = asyncio.create_task(work)
        self.calls.add(call)
        call.add_done_callback(self.calls.discard)
        return call

    async def attend(self, work: Coroutine[Any, Any, None]) -> None:
        """Wait for work that may halt the run, or be cut short by a halt."""
        await asyncio.wait([call := self.start(work)])
        with self.halting():
            if not call.cancelled():
                call.result()

    @contextmanager
    def halting(self) -> Iterator[None]:
        """Turns a Halt into this switch going off."""
        try:
            yield
        except Outage as outage:
            self.interrupt(str(outage))
        except Halt as halt:
            self.halt(str(halt))

    @contextmanager
    def paying(self) -> Iterator[None]:
        """Surrounds a call that is with the provider, and so is worth waiting for after a halt."""
        if self.reason:
            raise Halt(self.reason)
        self._paid_for.add(call := asyncio.current_task())
        try:
            yield
        except Exception:
            if self.reason:  # no retry
                raise Halt(self.reason) from None
            raise
        finally:
            self._paid_for.discard(call)

    def halt(self, reason: str) -> None:
        if not self.reason:
            self.reason = reason
            for call in self.calls - self._paid_for:
                call.cancel()

    def interrupt(self, reason: str) -> None:
        """Halt, and give up the calls that are with the provider too."""
        self.reason = self.reason or reason
        for call in self.calls:
            call.cancel()


@dataclass
class Usage:
    calls: int = 0
    from_store: int = 0


class StoredModel(Model):
    def __init__(self, model: Model, settings: Config, switch: Switch, *, seed: int, resume: bool) -> None:
        self.model = model
        self.usage = Usage()
        self.temperature = model.temperature
        # In a first pass this gets the key and request that would have been a call.
        self.stand_in: Callable[[str, Request], Reply] | None = None
        self.batch_errors: dict[str, Reply] = {}
        self._settings = settings
        self._switch = switch
        self._seed = seed
        self._resume = resume
        self._fresh: set[str] = set()
        self._mistake: UserError | None = None
        self._in_flight: dict[str, asyncio.Task[Reply]] = {}
        if isinstance(model, HostedModel):
            self.meter, model.attempt = model.meter, self._attempt
        else:
            self.meter = Meter(Prices(), getattr(model, "max_tokens", 0))

    @cached_property
    def store(self) -> ReplyStore:
        floats = declared_floats(type(self.model))
        settings = {
            name: float(value) if name in floats and type(value) is int else value
            for name, value in self._settings.items()
            if name not in self.model.operational
        }
        fingerprint = self.model.fingerprint()
        return ReplyStore(settings | fingerprint | _sources(self.model, fingerprint))

    def key(self, request: Request, number: Callable[[float], float] = float) -> str:
        overridden = request.temperature is not None and self.temperature is not None
        sampled = (request.temperature if overridden else self.temperature) != 0 and not request.candidates
        asked = {field.name: getattr(request, field.name) for field in fields(request) if field.compare}
        # Unset fields are left out, so that a field added later keeps stored replies valid.
        asked = {name: value for name, value in asked.items() if value not in (None, ())}
        if request.temperature is not None:
            asked["temperature"] = number(request.temperature)
        return digest(asked, self._seed if sampled else None)

    async def reply(self, request: Request) -> Reply:
        key = self.key(request)
        with self._failing_once():
            stored = (self._resume or key in self._fresh) and self.model.storable and self._stored(key, request)
        if stored:
            self.usage.from_store += key not in self._fresh
            self.meter.use(key, stored)
            return stored
        if key in self.batch_errors:
            return self.batch_errors[key]
        if self._switch.reason:
            return NOT_ASKED
        if self.stand_in:
            return self.stand_in(key, request)
        # Equal requests share one call, so that a replay from the store gives what this run gave.
        call = self._in_flight.get(key) if self.model.storable else None
        if call is None:
            call = self._in_flight[key] = self._switch.start(self._call(key, request))
            call.add_done_callback(lambda _: self._in_flight.pop(key, None))
        await asyncio.wait([call])
        return NOT_ASKED if call.cancelled() else call.result()

    def keep(self, key: str, reply: Reply) -> None:
        self.usage.calls += 1
        if reply.status is not Status.ERROR:
            self.meter.use(key, reply)
            if self.model.storable:
                self.store.put(key, reply)
                self._fresh.add(key)

    def answer_modes(self) -> frozenset[AnswerMode]:
        return self.model.answer_modes()

    def room(self, messages: Sequence[Message]) -> int | None:
        return self.model.room(messages)

    def describe(self) -> dict[str, Any]:
        opened = {"store": self.store.folder.name} if "store" in vars(self) else {}
        return self.model.describe() | vars(self.usage) | self.meter.paid.figures(self.meter.prices) | opened

    async def close(self) -> None:
        abandoned = list(self._in_flight.values())
        for call in abandoned:
            call.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)
        await self.model.close()
        if "store" in vars(self):
            self.store.close()

    def _stored(self, key: str, request: Request) -> Reply | None:
        whole = request.temperature is not None and float(request.temperature).is_integer()
        # Version 0.1 hashed a request's temperature as it was typed.
        return self.store.get(key) or (self.store.get(self.key(request, int)) if whole else None)

    async def _call(self, key: str, request: Request) -> Reply:
        with self._switch.halting(), self._failing_once():
            if isinstance(self.model, HostedModel):  # meters each of its own attempts
                reply = await self.model.reply(request)
            else:
                async with self.meter.attempt(request) as charge:
                    reply = charge.reply = await self.model.reply(request)
                    charge.free = reply.status is Status.ERROR and reply.input_tokens is None
            self.keep(key, reply)
            return reply
        return NOT_ASKED

    @contextmanager
    def _failing_once(self) -> Iterator[None]:
        """A model that cannot be found or loaded is not tried again for each item in flight."""
        if self._mistake:
            raise UserError(str(self._mistake))
        try:
            yield
        except UserError as mistake:
            self._mistake = mistake
            raise

    @asynccontextmanager
    async def _attempt(self, request: Request) -> AsyncIterator[Charge]:
        async with self.meter.attempt(request) as charge:
            with self._switch.paying():
                yield charge


def _sources(model: Model, fingerprint: dict[str, Any]) -> dict[str, Any]:
    """The hashes of a user's classes, unless the fingerprint has the class's own already, as it does by default."""
    known = {"harness", *sys.stdlib_module_names}
    own = [kind for kind in type(model).__mro__ if kind.__module__.partition(".")[0] not in known]
    hashes = list(dict.fromkeys(filter(None, map(source_sha256, own))))
    return {"sources": hashes} if hashes and hashes[0] not in fingerprint.values() else {}


def forbid_calls(key: str, request: Request) -> Reply:
    raise UserError("dry_run=true calls no model, and this recipe cannot do without. Try it with limit= instead.")
