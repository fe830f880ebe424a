"""A model as tasks and judges see it: behind the reply store, and counted."""

import asyncio
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import cached_property
from typing import Any

from harness.errors import Halt, UserError
from harness.models.inheritance import inherit
from harness.models.masking import from_store, to_store
from harness.models.stopping import StopSignal
from harness.models.store import ReplyStore, StoreFailure, content_hash
from harness.models.versions import Versions, mixed, version_of
from harness.money import Meter, Prices, Usage
from harness.parts import Model
from harness.records import REPLAYED, SERVED_BY, AnswerMode, Config, Message, Reply, Request, Status
from harness.serial import digest, source_sha256
from harness.settings import declared_floats

NOT_ASKED = Reply(status=Status.ERROR, error="The run stopped before this was answered.")
USUALLY_VERIFIED = 20


class StoredModel(Model):
    meter: Meter

    def __init__(
        self, model: Model, settings: Config, stop: StopSignal, *, seed: int, resume: bool, role: str = "model"
    ) -> None:
        self.model = model
        self.role = role
        self.versions = Versions()
        self.replayed: dict[str, tuple[Request, Reply]] | None = None  # if set, collects what comes from the store
        self.temperature = model.temperature
        # In a first pass this gets the key and request that would have been a call.
        self.stand_in: Callable[[str, Request], Reply] | None = None
        self.batch_errors: dict[str, Reply] = {}
        self.used: dict[str, str] = {}  # the content hash of each stored reply that the run rests on, by its key
        self._settings = settings
        self._stop = stop
        self._seed = seed
        self.resume = resume  # False leaves the replies of earlier commands unused
        self.pinned = model.fingerprints_weights()  # the store's key changes whenever the model does
        self.command = uuid.uuid4().hex  # the id of the command that it serves
        self._replayed = False
        self._fresh: set[str] = set()
        self._mistake: UserError | None = None
        self._in_flight: dict[str, asyncio.Task[Reply]] = {}
        self.meters_itself = isinstance(model.meter, Meter)
        if isinstance(model.meter, Meter):
            self.meter, model.meter.guard = model.meter, stop.paying
        else:
            self.meter = Meter(Prices(), getattr(model, "max_tokens", 0))

    @property
    def usage(self) -> Usage:
        return self.meter.paid

    @property
    def to_verify(self) -> int:
        """How many stored prompts to ask again. Any other class may use the name `verify` for its own ends."""
        wanted = self.resume and "verify" in self.model.operational and self._settings.get("verify", 0)
        return USUALLY_VERIFIED if wanted is True else int(wanted)

    @cached_property
    def store(self) -> ReplyStore:
        floats = declared_floats(type(self.model))
        settings = {
            name: float(value) if name in floats and type(value) is int else value
            for name, value in self._settings.items()
            if name not in self.model.operational
        }
        fingerprint = self.model.fingerprint()
        identity = settings | fingerprint | _sources(self.model, fingerprint)
        inherit(identity, self._settings.get("headers_env", ()))
        return ReplyStore(identity)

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
            is_new = self.model.storable and self.store.is_from(key, self.command)
            stored = (self.resume or is_new) and self.model.storable and self._stored(key, request)
        if stored:
            self._replayed |= not (is_new or self.pinned)
            self.usage.from_store += key not in self._fresh
            self.meter.use(key, stored)
            if self.replayed is not None:
                self.replayed[key] = request, stored
            return self._admitted(stored)
        if key in self.batch_errors:
            return self.batch_errors[key]
        if self._stop.reason:
            return NOT_ASKED
        if self.stand_in:
            return self.stand_in(key, request)
        # Equal requests share one call, so that a replay from the store gives what this run gave.
        call = self._in_flight.get(key) if self.model.storable else None
        if call is None:
            call = self._in_flight[key] = self._stop.start(self._call(key, request))
            call.add_done_callback(lambda _: self._in_flight.pop(key, None))
        await asyncio.wait([call])
        return NOT_ASKED if call.cancelled() else self._admitted(call.result())

    async def afresh(self, request: Request) -> Reply:
        """Ask the model without storing the reply, which would replace the one that it is to be compared with."""
        self.usage.calls += 1
        return await self.model.reply(request)

    def require_fresh(self) -> None:
        """Ask again, unless the model cannot have changed behind its name."""
        self.resume = self.resume and self.pinned

    def version_note(self) -> str:
        """The note to add to a run if its replies name several versions of the model, or an outdated one."""
        newest = self.store.get(self.store.newest) if "store" in vars(self) else None
        return self.versions.note(self.role, version_of(newest))

    def keep(self, key: str, reply: Reply) -> None:
        self.usage.calls += 1
        if reply.status is not Status.ERROR:
            self.meter.use(key, reply)
            if self.model.storable:
                with _halting_on_failure():
                    self.store.put(key, saved := to_store(reply), self.command)
                self.used[key] = content_hash(saved)
                self._fresh.add(key)

    def check_store(self) -> None:
        if self.model.storable:
            with _halting_on_failure():
                self.store.open(self.command)

    def answer_modes(self) -> frozenset[AnswerMode]:
        return self.model.answer_modes()

    def room(self, messages: Sequence[Message]) -> int | None:
        return self.model.room(messages)

    def describe(self) -> dict[str, Any]:
        opened: dict[str, Any] = {"store": self.store.folder.name} if "store" in vars(self) else {}
        opened |= {SERVED_BY: named} if (named := self.versions.named) else {}
        opened |= {REPLAYED: True} if self._replayed else {}
        return self.model.describe() | self.usage.record(self.meter.prices.known) | opened

    async def close(self) -> None:
        abandoned = list(self._in_flight.values())
        for call in abandoned:
            call.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)
        await self.model.close()
        if "store" in vars(self):
            self.store.close()

    def _admitted(self, reply: Reply) -> Reply:
        if self.versions.admits(reply):
            return reply
        # A halt lets the calls that are being paid for arrive and be stored.
        self._stop.halt(mixed(self.role, self.versions.named))
        self._stop.spoilt = True
        return NOT_ASKED

    def _stored(self, key: str, request: Request) -> Reply | None:
        whole = request.temperature is not None and float(request.temperature).is_integer()
        # An older store has the replies for a temperature of 1.0 under 1.
        if whole and not self.store.get(key):
            key = self.key(request, int)
        if (saved := self.store.get(key)) and (reply := from_store(saved)):
            self.used[key] = content_hash(saved)
            return reply
        return None

    async def _call(self, key: str, request: Request) -> Reply:
        with self._stop.halting(), self._failing_once():
            self.check_store()
            if self.meters_itself:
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


class Models(dict[str, StoredModel]):
    """The models of one `Context.call`, by role. When one of them has to stop, they all do."""

    def __init__(self, described: bool = True) -> None:
        self.stop = StopSignal()
        self.described = described  # in the run's record, besides its metrics

    @property
    def next_step(self) -> str:
        """What to tell the user after a run that stopped short."""
        if afresh := next((model for model in self.values() if not model.resume), None):
            return f"The same command asks afresh. If nothing has changed, add resume_from={afresh.command} to go on."
        return "All replies so far are kept: the same command asks only for the rest."

    def add(self, role: str, model: Model, settings: Config, *, seed: int = 0, resume: bool = True) -> StoredModel:
        self[role] = StoredModel(model, settings, self.stop, seed=seed, resume=resume, role=role)
        return self[role]


@contextmanager
def _halting_on_failure() -> Iterator[None]:
    """No further call is sent. Those that are being paid for may yet find room."""
    try:
        yield
    except StoreFailure as failure:
        raise Halt(str(failure)) from failure


def _sources(model: Model, fingerprint: dict[str, Any]) -> dict[str, Any]:
    """The hashes of a user's classes, unless the fingerprint has the class's own already, as it does by default."""
    known = {"harness", *sys.stdlib_module_names}
    own = [kind for kind in type(model).__mro__ if kind.__module__.partition(".")[0] not in known]
    hashes = list(dict.fromkeys(filter(None, map(source_sha256, own))))
    return {"sources": hashes} if hashes and hashes[0] not in fingerprint.values() else {}


def forbid_calls(key: str, request: Request) -> Reply:
    raise UserError("dry_run=true calls no model, and this recipe cannot do without. Try it with limit= instead.")
