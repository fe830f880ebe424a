"""Fetching replies through a batch API.

An order is written to the store before it is submitted and stays there until its results are stored,
so a restart at any moment finds the batch and does not pay for it again.
"""

import asyncio
import json
import time
import uuid
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from harness.errors import Halt, UserError, require_readable
from harness.models.hosted.batch_apis import QUEUE_IS_FULL, BatchApi, Ended, Outcome
from harness.models.hosted.model import HostedModel
from harness.models.hosted.pool import Key, say
from harness.models.hosted.retry import Fault, Headers, Kind, fault_of
from harness.models.inheritance import BATCH_SUFFIX
from harness.models.stored import StoredModel
from harness.money import Amount, Charge
from harness.parts import Batches
from harness.records import Reply, Request, Status
from harness.serial import digest, write_json

T = TypeVar("T")
FORMAT_VERSION = 1
FOLDER = "batches"
TRANSFER_SECONDS = 1800
_LINE_OVERHEAD = 200


@dataclass(kw_only=True)
class Order:
    name: str
    account: str  # a hash that tells which key can see the batch
    since: float
    keys: list[str]  # of the reply store
    batch_ids: list[str] = field(default_factory=list)  # empty until the provider has confirmed it
    format_version: int = FORMAT_VERSION

    def custom_id(self, key: str) -> str:
        return f"{self.name}-{key}"


class _QueueIsFull(Exception):
    pass


class BatchingModel(HostedModel):
    """A hosted model whose provider also has a batch API."""

    @abstractmethod
    def batch_api(self) -> BatchApi: ...

    def batches(self, stored: StoredModel, role: str) -> Batches | None:
        if self.batch:
            return Orders(stored, self)
        if stored.store.glob(f"{FOLDER}/*.json"):
            say(f"Warning: a batch of this {role} is paid for and unread. {role}.batch=true picks it up.")
        return None


class Orders:
    def __init__(self, stored: StoredModel, model: BatchingModel) -> None:
        self._stored = stored
        self._model = model
        self._meter = model.meter
        self._api = model.batch_api()
        self._folder = stored.store.folder / FOLDER
        self._paths: dict[str, Path] = {}  # of the orders that were found
        self._held: dict[str, Amount] = {}
        self._of_others: set[str] = set()
        self._part_size: int | None = None  # once the account's queue has proved too short: requests in a round
        self._concessions = 0  # the model's, when this round began

    async def fetch(self, requests: Mapping[str, Request]) -> None:
        """One round: picks up earlier orders, submits what else the budget allows, and stores the results."""
        self._stored.check_store()
        self._concessions = self._model.concessions
        orders = [order for order in self._orders() if any(key in requests for key in order.keys)]
        ordered = {key for order in orders for key in order.keys}
        for order in orders:
            await self._pick_up(order)
        try:
            try:
                wanted = islice((key for key in requests if key not in ordered), self._part_size)
                for bodies in self._chunks({key: requests[key] for key in wanted}):
                    orders.append(await self._submit(bodies))
            except _QueueIsFull:
                pass
            except Halt:
                if not orders:  # else the next round meets the same halt, with these results stored
                    raise
            for order in orders:
                await self._collect(order, requests)
        finally:
            self._release(list(self._held), Charge())
            self._meter.budget.write_down()

    def _chunks(self, requests: Mapping[str, Request]) -> Iterator[dict[str, Any]]:
        chunk: dict[str, Any] = {}
        size = 0
        for key, request in requests.items():
            body = self._model.outgoing(request)
            length = len(json.dumps(body)) + _LINE_OVERHEAD
            if chunk and (len(chunk) == self._api.max_requests or size + length > self._api.max_bytes):
                yield chunk
                chunk, size = {}, 0
            if not self._meter.budget.try_hold(most := self._meter.most(request)):
                say(f"{self._model.name}: the budget covers only some of the requests at once. The rest follow.")
                break
            self._held[key], chunk[key], size = most, body, size + length
        if chunk:
            yield chunk

    async def _submit(self, bodies: dict[str, Any]) -> Order:
        pool = self._model.retrier.pool
        self._meter.budget.write_down()
        while working := pool.working():
            if order := await self._submit_with(working[0], bodies):
                say(f"{self._model.name}: submitted {len(bodies):,} requests as {order.batch_ids[0]}.")
                return order
            say(f"{self._model.name}: {working[0].label} cannot submit a batch. {working[0].retired}")
        self._release(list(bodies), Charge(free=True))
        raise pool.exhausted()

    async def _submit_with(self, key: Key, bodies: dict[str, Any]) -> Order | None:
        """None if the key is dead."""
        order = Order(name=uuid.uuid4().hex[:16], account=_account(key), since=time.time(), keys=list(bodies))
        unsure = False  # an attempt may have reached the provider

        async def submit(client: Any) -> list[str]:
            return [await self._api.submit(client, order.name, {order.custom_id(k): b for k, b in bodies.items()})]

        async def send(key: Key, headers: Headers) -> list[str]:
            nonlocal unsure
            try:
                found = await self._use(lambda client: self._find(client, order), key, headers) if unsure else []
                return found or await self._use(submit, key, headers)
            except Fault as fault:
                unsure = unsure or fault.kind in (Kind.LOST, Kind.TRANSIENT)
                raise

        self._save(order)
        try:
            order.batch_ids = await self._model.retrier_for([[key]]).call(send, {})
        except (Fault, Halt) as problem:
            if not unsure:
                self._path(order).unlink()
                if key.retired:
                    return None
                self._release(order.keys, Charge(free=True))
                if QUEUE_IS_FULL.search(_words(problem)):
                    self._halve(order, _words(problem))
                    raise _QueueIsFull from None
            raise Halt(f"The batch could not be submitted. {_words(problem)}") from None
        self._save(order)
        return order

    async def _pick_up(self, order: Order) -> None:
        if not order.batch_ids:
            order.batch_ids = await self._ask(order, lambda client: self._find(client, order))
        for batch_id in order.batch_ids:
            say(f"{self._model.name}: picking up {batch_id}, which was submitted earlier.")

    async def _find(self, client: Any, order: Order) -> list[str]:
        found = await self._api.find(client, order.name, len(order.keys), order.since)
        return [batch_id for batch_id in found if batch_id not in self._of_others]

    async def _collect(self, order: Order, requests: Mapping[str, Request]) -> None:
        for batch_id in order.batch_ids:
            ended = await self._ended(order, batch_id)
            if ended.queue_is_full:
                self._release(order.keys, Charge(free=True))
                self._path(order).unlink(missing_ok=True)
                self._halve(order, self._model.retrier.shown(ended.problem))
                return
            outcomes = {outcome.custom_id: outcome for outcome in ended.outcomes}
            if outcomes and not any(custom_id.startswith(order.name) for custom_id in outcomes):
                self._of_others.add(batch_id)
                continue
            for key in filter(requests.__contains__, order.keys):
                self._keep(order, key, requests[key], outcomes.get(order.custom_id(key)), ended.problem)
            # Results that this run does not need wait for one that does.
            if unread := [key for key in order.keys if key not in requests and not self._stored.store.get(key)]:
                self._save(replace(order, keys=unread, batch_ids=[batch_id]))
                return
            break
        self._release(order.keys, Charge(free=True))
        self._path(order).unlink(missing_ok=True)

    def _halve(self, order: Order, words: str) -> None:
        """The next rounds send one smaller part each, and wait for it."""
        if len(order.keys) == 1:
            raise Halt(f"The account's batch queue has no room for one request. {words} Try again when it is empty.")
        self._part_size = min((len(order.keys) + 1) // 2, self._part_size or len(order.keys))
        say(f"{self._model.name}: the batch queue is too short. Sending {self._part_size:,} requests at a time.")

    async def _ended(self, order: Order, batch_id: str) -> Ended:
        said = False
        while not (ended := await self._ask(order, lambda client: self._api.results(client, batch_id))):
            if not said:
                say(f"Waiting for {batch_id}, up to 24 hours. Ctrl-C is safe: the same command picks it up.")
            said = True
            await asyncio.sleep(self._model.poll_seconds)
        return ended

    def _keep(self, order: Order, key: str, request: Request, outcome: Outcome | None, problem: str) -> None:
        billed, unknown_cost = None, False
        try:
            if outcome is None:
                raise Fault(Kind.TRANSIENT, problem)
            if outcome.status != 200:
                raise fault_of(outcome.status, json.dumps(outcome.body), self._model.body(request))
            reply = billed = _discounted(self._model.finished(outcome.body, request))
        except Fault as fault:
            if self._model.concede(fault, request, self._concessions):  # the next round asks again
                return
            fault.text = self._model.retrier.shown(fault.text)
            unknown_cost = fault.kind is Kind.CUT_OFF
            reply, billed = self._model.reply_for(fault), fault.billed and _discounted(fault.billed)
        self._key_of(order).count(billed)
        if key in self._held:
            self._release([key], Charge(billed, free=billed is None and not unknown_cost))
        elif billed:  # under the budget of the command that submitted it
            self._meter.paid.add(billed, self._meter.prices)
        self._stored.keep(key, reply)
        if reply.status is Status.ERROR:
            self._stored.batch_errors[key] = reply

    def _release(self, keys: list[str], charge: Charge) -> None:
        for key in keys:
            if key in self._held:
                self._meter.settle(self._held.pop(key), charge)

    async def _use(self, action: Callable[[Any], Awaitable[T]], key: Key, headers: Headers) -> T:
        try:
            return await self._model.connection.use(
                key, lambda client: action(self._api.client_for(client)), headers, timeout=TRANSFER_SECONDS
            )
        except (AttributeError, LookupError, TypeError, ValueError):  # the SDKs pass on whatever came
            raise Fault(Kind.LOST, "The server's answer is not in the batch API's form") from None

    async def _ask(self, order: Order, action: Callable[[Any], Awaitable[T]]) -> T:
        try:
            return await self._model.retrier_for([[self._key_of(order)]]).call(partial(self._use, action), {})
        except (Fault, Halt) as problem:
            raise Halt(
                f"A submitted batch could not be read. {_words(problem)}\n"
                f"To give it up and pay again, delete {self._path(order)}."
            ) from None

    def _key_of(self, order: Order) -> Key:
        for key in self._model.retrier.pool.keys:
            if _account(key) == order.account:
                return key
        raise Halt("The key that submitted it is not among the keys. Add it again.")

    def _orders(self) -> Iterator[Order]:
        for path in sorted(self._stored.store.glob(f"{FOLDER}/*.json")):
            try:
                order = Order(**json.loads(path.read_bytes()))
            except (ValueError, TypeError) as error:
                raise UserError(f"{path} is damaged. Delete it to give up its batch, and pay again.") from error
            require_readable(path, order.format_version, FORMAT_VERSION)
            self._paths[order.name] = path
            yield order

    def _path(self, order: Order) -> Path:
        return self._paths.get(order.name) or self._folder / f"{order.name}{BATCH_SUFFIX}"

    def _save(self, order: Order) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_json(self._path(order), asdict(order))


def _account(key: Key) -> str:
    return digest("account", key.secret, length=8)


def _discounted(reply: Reply) -> Reply:
    return replace(reply, details={**reply.details, "batch": True})


def _words(problem: Exception) -> str:
    return problem.text if isinstance(problem, Fault) else str(problem)
