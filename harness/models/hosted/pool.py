"""The key pool: hands each waiting call the key that can take it soonest."""

import asyncio
import heapq
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any

from tqdm import tqdm

from harness.errors import Halt
from harness.models.hosted import pacing
from harness.records import Reply

Needs = Mapping[str, int]  # what a call takes from each of pacing.LIMITS
_QUIET_SECONDS = 30


def say(line: str) -> None:
    tqdm.write(line, file=sys.stderr)


@dataclass(frozen=True)
class Lease:
    key: "Key"
    sent: float
    marks: dict[str, float]


class Key:
    def __init__(self, secret: str, label: str, per_minute: Mapping[str, float]) -> None:
        self.secret = secret
        self.label = label
        self.retired = ""  # why
        self.in_flight = 0
        self.width = math.inf  # the most calls in flight
        self.proven = False
        self.requests = self.input_tokens = self.output_tokens = self.failures = self.rate_limited = 0
        self.waited = self.leased = 0.0
        self._per_minute = per_minute
        self._allowances = {what: pacing.Allowance() for what in pacing.LIMITS}
        self._paused_at = self._paused_until = self._next_turn = 0.0
        self._pauses: list[float] = []  # since the last answer

    def ready_at(self, needs: Needs) -> float:
        stated = (self._allowances[what].ready_at(amount) for what, amount in needs.items())
        return max(self._paused_until, self._next_turn, *stated)

    def lease(self, needs: Needs, now: float) -> Lease:
        self.in_flight += 1
        self.leased = now
        self._next_turn = now + max((60 * needs.get(w, 0) / most for w, most in self._per_minute.items()), default=0)
        return Lease(self, now, {what: self._allowances[what].take(amount, now) for what, amount in needs.items()})

    def hear(self, lease: Lease, headers: Mapping[str, str]) -> None:
        for what, mark in lease.marks.items():
            if counter := pacing.stated(headers, what):
                self._allowances[what].hear(*counter, mark, lease.sent, monotonic())

    def answered(self, lease: Lease) -> None:
        self.proven = True
        self.width += 0.25
        if lease.sent >= self._paused_at:
            self._pauses.clear()

    def pause(self, lease: Lease, asked: float | None) -> float:
        """Returns the seconds from the first of these pauses in a row to the end of this one."""
        now = monotonic()
        self.rate_limited += 1
        if lease.sent >= self._paused_at:  # calls that were refused together count once
            self._pauses.append(now)
            self._paused_at = now
            self.width = max(1, min(self.width, self.in_flight) / 2)
            for allowance in self._allowances.values():
                allowance.refused()
        wait = asked or min(30, 0.25 * 2 ** min(len(self._pauses), 8))
        self._paused_until = max(self._paused_until, now + wait)
        return self._paused_until - (self._pauses[0] if self._pauses else now)

    def count(self, reply: Reply | None) -> None:
        self.requests += 1
        if reply:
            self.input_tokens += reply.input_tokens or 0
            self.output_tokens += reply.output_tokens or 0

    def describe(self) -> dict[str, Any]:
        counts = ("requests", "input_tokens", "output_tokens", "failures", "rate_limited")
        return {name: getattr(self, name) for name in counts} | {
            "waited": round(self.waited, 1),
            "retired": self.retired,
        }


def labelled(chains: Sequence[Sequence[str]], per_minute: Mapping[str, float]) -> list[list[Key]]:
    """A key is known by its place: `key 2`, or `key 2.1` within a chain."""
    return [
        [
            Key(secret, f"key {number}.{place}" if len(chain) > 1 else f"key {number}", per_minute)
            for place, secret in enumerate(chain, 1)
        ]
        for number, chain in enumerate(chains, 1)
    ] or [[Key("", "no key", per_minute)]]


class KeyPool:
    def __init__(self, chains: Sequence[Sequence[Key]], concurrency: int, name: str) -> None:
        self.keys = [key for chain in chains for key in chain]
        self._chains = chains
        self._free = concurrency
        self._name = name
        self._queue: list[tuple[int, asyncio.Future[Lease], Needs]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._held_back: tuple[float, list[Key]] = (0, [])
        self._said: dict[str, float] = {}

    async def acquire(self, ticket: int, needs: Needs) -> Lease:
        """The lowest ticket goes first, so a retry does not queue behind the whole run."""
        turn: asyncio.Future[Lease] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._queue, (ticket, turn, needs))
        self._dispatch()
        try:
            return await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled() and not turn.exception():
                self.release(turn.result())
            raise

    def release(self, lease: Lease) -> None:
        lease.key.in_flight -= 1
        self._free += 1
        self._dispatch()

    def retire(self, key: Key, reason: str) -> None:
        if not key.retired:
            key.retired = reason
            if len(self.keys) > 1:
                say(f"{self._name}: {key.label} is retired. {reason}")

    def working(self) -> list[Key]:
        firsts = (next((key for key in chain if not key.retired), None) for chain in self._chains)
        return [key for key in firsts if key]

    def exhausted(self) -> Halt:
        reasons = " ".join(list(dict.fromkeys(key.retired for key in self.keys))[:3])
        if len(self.keys) > 1:
            return Halt(f"{self._name}: all {len(self.keys)} keys are retired. {reasons} Mend or replace one.")
        return Halt(f"{self._name} cannot go on with {'its key' if self.keys[0].secret else 'no key'}. {reasons}")

    def _dispatch(self) -> None:
        now = monotonic()
        since, keys = self._held_back
        for key in keys:
            key.waited += now - since
        self._held_back = (now, [])
        if self._timer:
            self._timer.cancel()
        while self._queue and self._free and self._serve_first(now):
            heapq.heappop(self._queue)

    def _serve_first(self, now: float) -> bool:
        _, turn, needs = self._queue[0]
        if turn.done():
            return True
        if not (working := self.working()):
            turn.set_exception(self.exhausted())
            return True
        # One of several keys gets a single call until it has answered, so that a dead one wastes no more.
        ready = {key: key.ready_at(needs) for key in working if key.in_flight < self._width(key)}
        if usable := [key for key, time in ready.items() if time <= now]:
            self._free -= 1
            turn.set_result(min(usable, key=lambda key: (key.in_flight, key.leased)).lease(needs, now))
            return True
        if ready:
            self._held_back = (now, list(ready))
            self._timer = asyncio.get_running_loop().call_later(min(ready.values()) - now, self._dispatch)
            for key, time in ready.items():
                self._mention_wait(key, time - now, now)
        return False

    def _width(self, key: Key) -> float:
        return key.width if key.proven or len(self.keys) == 1 else 1

    def _mention_wait(self, key: Key, wait: float, now: float) -> None:
        if wait >= 0.9 and now >= self._said.get(key.label, 0):
            self._said[key.label] = now + max(wait, _QUIET_SECONDS)
            whose = f"{key.label} is" if key.secret else "the server is"
            say(f"{self._name}: {whose} at its rate limit; waiting {wait:.0f} s.")
