"""Counting one role's tokens and cost, and charging its calls to the budget."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, fields
from typing import Any

from harness.money.budget import Amount, Budget
from harness.money.prices import Prices, most_tokens
from harness.records import Reply, Request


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
        self._max_tokens = max_tokens
        self._used_keys: set[str] = set()

    def use(self, key: str, reply: Reply) -> None:
        if key not in self._used_keys:
            self._used_keys.add(key)
            self.used.add(reply, self.prices)

    def longest_reply(self, request: Request) -> int:
        return sum(len(candidate.encode("utf-8", "replace")) for candidate in request.candidates) or self._max_tokens

    def most(self, request: Request) -> Amount:
        if not self.budget.capped:
            return Amount()
        prompt, reply = most_tokens(request.messages), self.longest_reply(request)
        return Amount(prompt + reply, self.prices.at_most(prompt, reply, self.batch))

    @asynccontextmanager
    async def attempt(self, request: Request) -> AsyncIterator[Charge]:
        most, charge = self.most(request), Charge()
        await self.budget.hold(most)
        try:
            with self.guard():
                yield charge
        finally:
            self.settle(most, charge)

    def settle(self, most: Amount, charge: Charge) -> None:
        spent = Amount() if charge.free else most
        if (reply := charge.reply) and not charge.free:
            self.paid.add(reply, self.prices)
            if reply.input_tokens is not None:
                spent = Amount(reply.input_tokens + (reply.output_tokens or 0), self.prices.of(reply))
        self.budget.settle(most, spent)
