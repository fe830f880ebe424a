"""What calls cost, the cap on it, and each role's count.

Before a call is sent, the most that it can cost is set aside from the budget.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from harness.errors import Halt, require
from harness.records import Message, Reply, Request

_PER = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Prices:
    input: float | None = None  # per million tokens
    output: float | None = None
    cache_read_factor: float = 1.0
    cache_write_factor: float = 1.0
    batch_factor: float = 1.0

    def __post_init__(self) -> None:
        require((self.input is None) == (self.output is None), "Set both prices.input and prices.output, or neither.")
        require(all((value or 0) >= 0 for value in vars(self).values()), "Prices cannot be negative.")

    @property
    def known(self) -> bool:
        return self.input is not None

    def cost(self, input_tokens: float, output_tokens: float, batch: bool = False) -> float:
        full = (input_tokens * (self.input or 0) + output_tokens * (self.output or 0)) / _PER
        return full * (self.batch_factor if batch else 1)

    def of(self, reply: Reply) -> float:
        weighted = (
            (reply.input_tokens or 0)
            + reply.details.get("cache_read_tokens", 0) * (self.cache_read_factor - 1)
            + reply.details.get("cache_write_tokens", 0) * (self.cache_write_factor - 1)
        )
        return self.cost(weighted, reply.output_tokens or 0, reply.details.get("batch", False))

    def at_most(self, input_tokens: int, output_tokens: int, batch: bool) -> float:
        return self.cost(input_tokens * max(1, self.cache_write_factor, self.cache_read_factor), output_tokens, batch)


def likely_tokens(messages: Sequence[Message]) -> int:
    """Four ASCII characters to a token, one token for any other character, and four for each turn."""
    text = "".join(message["content"] for message in messages)
    plain = len(text.encode("ascii", "ignore"))
    return plain // 4 + len(text) - plain + 4 * len(messages)


def most_tokens(messages: Sequence[Message]) -> int:
    """No token is shorter than a byte. The rest allows for the chat template and its default system text."""
    return 64 + sum(len(message["content"].encode("utf-8", "replace")) + 8 for message in messages)


def shown(cost: float) -> str:
    """To two decimals, or to two significant digits if that takes more."""
    return f"{cost:,.{max(2, 1 - math.floor(math.log10(abs(cost) or 1)))}f}"


class Amount(NamedTuple):
    tokens: int = 0
    cost: float = 0.0

    def plus(self, other: "Amount", times: int = 1) -> "Amount":
        return Amount(self.tokens + times * other.tokens, self.cost + times * other.cost)


@dataclass(kw_only=True)
class Budget:
    tokens: int | None = None
    cost: float | None = None
    share: float = 1.0
    spent: Amount = field(default=Amount(), init=False)

    def __post_init__(self) -> None:
        self.ledger: Callable[[Amount], None] | None = None  # keeps the total where a kill does not lose it
        self._held = Amount()
        self._holders = 0
        self._settled = asyncio.Event()

    @property
    def capped(self) -> bool:
        return self.tokens is not None or self.cost is not None

    def broken_by(self, total: Amount) -> str:
        """The cap that this total goes beyond, if any."""
        whose = "" if self.share == 1 else f"this job's {self.share:.1%} of "
        if self.tokens is not None and total.tokens > self.tokens * self.share:
            return f"{whose}budget.tokens={self.tokens} ({self.spent.tokens:,} spent)"
        if self.cost is not None and total.cost > self.cost * self.share:
            return f"{whose}budget.cost={self.cost:g} ({shown(self.spent.cost)} spent)"
        return ""

    def try_hold(self, most: Amount) -> bool:
        """False if there may be room once other calls have ended. Raises Halt if there never will be."""
        if cap := self.broken_by(self.spent.plus(self._held).plus(most)):
            if not self._holders:
                raise Halt(f"The next call could go beyond {cap}. Raise the cap, or run again to spend as much again.")
            return False
        self._held = self._held.plus(most)
        self._holders += 1
        return True

    async def next_settlement(self) -> None:
        await self._settled.wait()

    def write_down(self) -> None:
        """Called before a call is sent too, since after a kill those in flight count in full."""
        if self.ledger:
            self.ledger(self.spent.plus(self._held))

    def settle(self, held: Amount, spent: Amount) -> None:
        self._holders -= 1
        self._held = self._held.plus(held, -1) if self._holders else Amount()
        self.spent = self.spent.plus(spent)
        self._settled.set()
        self._settled = asyncio.Event()  # not cleared, since an event keeps to one loop and a budget outlives it


@dataclass
class Usage:
    calls: int = 0
    from_store: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    uncounted: int = 0  # replies that came with no token counts
    cost: float = 0.0

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "Usage":
        """From a model's entry in run.json."""
        return cls(**{field.name: record.get(field.name, 0) for field in fields(cls)})

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    def add(self, reply: Reply, prices: Prices) -> None:
        self.input_tokens += reply.input_tokens or 0
        self.output_tokens += reply.output_tokens or 0
        self.cache_read_tokens += reply.details.get("cache_read_tokens", 0)
        self.cost += prices.of(reply)
        self.uncounted += reply.input_tokens is None

    def figures(self, priced: bool) -> dict[str, float]:
        always = {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens}
        rare = {"cache_read_tokens": self.cache_read_tokens, "uncounted": self.uncounted}
        return always | {name: n for name, n in rare.items() if n} | ({"cost": self.cost} if priced else {})

    def record(self, priced: bool) -> dict[str, float]:
        return {"calls": self.calls, "from_store": self.from_store} | self.figures(priced)


def joined_usage(records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """One entry for a model that ran several times: the sum of its usage, and the rest as it last was."""
    latest = {name: value for record in records for name, value in record.items()}
    return latest | sum(map(Usage.of, records), Usage()).record("cost" in latest)


@dataclass
class Charge:
    """One attempt's bill. With neither field set its fate is unknown, and the budget assumes the worst."""

    reply: Reply | None = None
    free: bool = False


class Meter:
    def __init__(self, prices: Prices, max_tokens: int, batch: bool = False) -> None:
        self.prices = prices
        self.batch = batch
        self.budget = Budget()
        self.paid = Usage()  # by this command, failed attempts included
        self.used = Usage()  # behind this run's results, whenever it was paid
        self.guard: Callable[[], AbstractContextManager[object]] = nullcontext  # surrounds each attempt
        self.shortest_limit = 0  # the tokens that a model may write although only its first is read
        self._max_tokens = max_tokens
        self._used_keys: set[str] = set()
        self._in_flight = 0
        self._answered = False
        self._excess = Amount()  # the most by which the server has billed beyond a call's prompt and limit

    def use(self, key: str, reply: Reply) -> None:
        if key not in self._used_keys:
            self._used_keys.add(key)
            self.used.add(reply, self.prices)

    def longest_reply(self, request: Request) -> int:
        scored = sum(len(candidate.encode("utf-8", "replace")) for candidate in request.candidates)
        return max(scored, self.shortest_limit) if scored else self._max_tokens

    def most(self, request: Request) -> Amount:
        if not self.budget.capped:
            return Amount()
        prompt, reply = most_tokens(request.messages), self.longest_reply(request)
        return Amount(prompt + reply, self.prices.at_most(prompt, reply, self.batch)).plus(self._excess)

    @asynccontextmanager
    async def attempt(self, request: Request) -> AsyncIterator[Charge]:
        while self._awaits_first_bill or not self.budget.try_hold(most := self.most(request)):
            await self.budget.next_settlement()
        charge, excess = Charge(free=True), self._excess
        self._in_flight += 1
        try:
            self.budget.write_down()
            charge.free = False
            with self.guard():
                yield charge
        finally:
            self._in_flight -= 1
            self._answered |= charge.reply is not None
            before = self.budget.spent
            self.settle(most, charge)
            beyond = self.budget.spent.plus(before, -1).plus(most, -1).plus(excess)
            self._excess = Amount(max(self._excess.tokens, beyond.tokens), max(self._excess.cost, beyond.cost))
            with suppress(OSError):  # the reply is paid for, and the ledger has the most that it could cost
                self.budget.write_down()

    @property
    def _awaits_first_bill(self) -> bool:
        """Under a cap the first call goes alone. Its bill shows whether the server adds tokens of its own."""
        return self.budget.capped and not self._answered and self._in_flight > 0

    def settle(self, most: Amount, charge: Charge) -> None:
        spent = Amount() if charge.free else most
        if (reply := charge.reply) and not charge.free:
            self.paid.add(reply, self.prices)
            if reply.input_tokens is not None:
                spent = Amount(reply.input_tokens + (reply.output_tokens or 0), self.prices.of(reply))
        self.budget.settle(most, spent)
