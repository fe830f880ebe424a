"""A cap on tokens or money. Before a call is sent, the most that it can cost is set aside."""

import asyncio
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.errors import Halt, require
from harness.money.prices import shown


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
        require(min(self.tokens or 0, self.cost or 0) >= 0, "budget.tokens and budget.cost cannot be negative.")
        require(0 < self.share <= 1, "budget.share must be above 0 and at most 1.")
        self._held = Amount()
        self._holders = 0
        self._waiting: list[asyncio.Future[None]] = []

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

    async def hold(self, most: Amount) -> None:
        while not self.try_hold(most):
            self._waiting.append(asyncio.get_running_loop().create_future())
            await self._waiting[-1]

    def settle(self, held: Amount, spent: Amount) -> None:
        self._holders -= 1
        self._held = self._held.plus(held, -1) if self._holders else Amount()
        self.spent = self.spent.plus(spent)
        waiting, self._waiting = self._waiting, []
        for waiter in waiting:
            if not waiter.done():
                waiter.set_result(None)
