"""The one retry layer. The SDKs' own retries are off."""

import asyncio
import itertools
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import TypeVar

from harness.errors import Halt, Outage
from harness.models.hosted.faults import Fault, Kind
from harness.models.hosted.keys import Redactor
from harness.models.hosted.pacing import retry_after
from harness.models.hosted.pool import Key, KeyPool, Lease, Needs

T = TypeVar("T")
Headers = dict[str, str]
# Makes one attempt with this key. It fills in the response's headers, whether or not it then raises a Fault.
Send = Callable[[Key, Headers], Awaitable[T]]

FIRST_BACKOFF, LONGEST_BACKOFF = 0.125, 30
MOST_RATE_LIMITS = 30  # for one request
OUTAGE_REQUESTS = 8  # fewer failing requests than this say more about them than about the server
MOST_REJECTIONS = 50  # with no answer at all
_PASSING = (Kind.PASSING, Kind.UNREACHABLE, Kind.LOST)
_SHOWN_LENGTH = 400


@dataclass(kw_only=True)
class Retrier:
    pool: KeyPool
    redactor: Redactor
    server: str
    retries: int
    patience: float
    max_wait: float
    answered_before: Callable[[], bool]  # in an earlier run, whose rejected requests come first in this one
    _tickets: "itertools.count[int]" = field(default_factory=itertools.count)
    _in_flight: dict[int, None] = field(default_factory=dict)  # tickets, the oldest attempt first
    _failing: set[int] = field(default_factory=set)  # tickets that failed since the last answer
    _failing_since: float = 0.0
    _last_answer: float = 0.0
    _rejections: int = 0

    async def call(self, send: Send[T], needs: Needs) -> T:
        """Raises the last Fault if this request cannot succeed, and Halt if none can."""
        ticket = next(self._tickets)
        failures = rate_limits = 0
        while True:
            try:
                return await self._attempt(ticket, send, needs)
            except Fault as fault:
                failures += fault.kind in _PASSING
                rate_limits += fault.kind is Kind.RATE_LIMIT
                if failures > self.retries or rate_limits > MOST_RATE_LIMITS:
                    if fault.kind is Kind.UNREACHABLE and self._failing:
                        raise self._outage(fault) from None
                    raise
                if fault.kind in _PASSING:
                    longest = min(LONGEST_BACKOFF, FIRST_BACKOFF * 2 ** min(failures - 1, 16))
                    await asyncio.sleep(random.uniform(longest / 2, longest))
                elif fault.kind not in (Kind.RATE_LIMIT, Kind.DEAD_KEY):
                    raise

    def shown(self, text: str) -> str:
        """A server's words as one safe, short sentence."""
        line = " ".join("".join(c if c.isprintable() else " " for c in self.redactor.error(text)).split())
        line = line if len(line) <= _SHOWN_LENGTH else line[:_SHOWN_LENGTH] + "..."
        return line if line.endswith((".", ".)", "?", "!")) else f"{line}."

    async def _attempt(self, ticket: int, send: Send[T], needs: Needs) -> T:
        lease = await self.pool.acquire(ticket, needs)
        headers: Headers = {}
        self._in_flight[ticket] = None
        try:
            result = await send(lease.key, headers)
        except Fault as fault:
            fault.text = self.shown(fault.text)
            self._failed(ticket, lease, fault, retry_after(headers))
            raise
        else:
            lease.key.answered(lease)
            self._last_answer = monotonic()
            self._failing.clear()
            return result
        finally:
            del self._in_flight[ticket]
            lease.key.hear(lease, headers)
            self.pool.release(lease)

    def _failed(self, ticket: int, lease: Lease, fault: Fault, asked: float | None) -> None:
        key = lease.key
        key.failures += fault.kind is not Kind.RATE_LIMIT
        if fault.kind is Kind.DEAD_KEY:
            self.pool.retire(key, fault.text)
        elif fault.kind is Kind.RATE_LIMIT or (asked and fault.kind in _PASSING):
            if key.pause(lease, asked) > self.max_wait:
                self.pool.retire(key, f"It would wait beyond max_wait={self.max_wait:g} seconds. {fault.text}")
        elif fault.kind in _PASSING:
            self._watch_for_outage(ticket, lease, fault)
        elif fault.kind is Kind.REJECTED and not (self._last_answer or self.answered_before()):
            self._rejections += 1
            if self._rejections >= MOST_REJECTIONS:
                raise Halt(f"{self.server} rejects every request. {fault.text}")

    def _watch_for_outage(self, ticket: int, lease: Lease, fault: Fault) -> None:
        if not self._failing:
            self._failing_since = max(lease.sent, self._last_answer)
        self._failing.add(ticket)
        widespread = fault.kind is Kind.UNREACHABLE or len(self._failing) >= OUTAGE_REQUESTS
        # While an older attempt is still open, the server may only be slow.
        oldest = next(iter(self._in_flight)) == ticket
        if widespread and oldest and monotonic() - self._failing_since >= self.patience:
            raise self._outage(fault)

    def _outage(self, fault: Fault) -> Outage:
        return Outage(
            f"{self.server} has given no answer for {monotonic() - self._failing_since:.0f} s. {fault.text} "
            "Check the server, or raise the model's patience and retries."
        )
