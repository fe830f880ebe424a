"""The key pool: hands each waiting call the key that can take it soonest, going by the rate-limit headers."""

import asyncio
import heapq
import math
import re
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from time import monotonic
from typing import Any

from tqdm import tqdm

from harness.errors import Halt
from harness.records import Reply

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = r"(\d+(?:\.\d+)?)(ms|s|m|h|d)"
# What is limited → the pattern of its three headers.
LIMITS = {
    "requests": ("x-ratelimit-{}-requests", "anthropic-ratelimit-requests-{}"),
    "tokens": ("x-ratelimit-{}-tokens",),
    "input_tokens": ("anthropic-ratelimit-input-tokens-{}",),
    "output_tokens": ("anthropic-ratelimit-output-tokens-{}",),
}

Needs = Mapping[str, int]  # what a call takes from each of LIMITS
_QUIET_SECONDS = 30


def seconds(text: str) -> float | None:
    """The wait meant by `2`, `6m0s`, `120ms`, a Unix or RFC 3339 time, or an HTTP date."""
    if re.fullmatch(r"\d{1,12}(\.\d+)?", text):
        return float(text) if float(text) < 1e9 else max(0, float(text) - time.time())
    if re.fullmatch(f"({_DURATION})+", text):
        return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_DURATION, text))
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            return max(0, parse(text).timestamp() - time.time())
    return None


def retry_after(headers: Mapping[str, str]) -> float | None:
    exact = seconds(headers.get("retry-after-ms", "") + "ms")
    return seconds(headers.get("retry-after", "")) if exact is None else exact


def stated(headers: Mapping[str, str], what: str) -> tuple[int, int, float] | None:
    """The limit, what remains of it, and the seconds until it is whole again."""
    for pattern in LIMITS[what]:
        remaining = headers.get(pattern.format("remaining"), "")
        if remaining.isdecimal() and (reset := seconds(headers.get(pattern.format("reset"), ""))) is not None:
            limit = headers.get(pattern.format("limit"), "")
            return max(int(limit) if limit.isdecimal() else 1, int(remaining)), int(remaining), reset
    return None


class Allowance:
    """Our copy of one of the server's counters for one key.

    Providers refill a limit steadily, so the more is used, the longer it takes to be whole. A server whose
    headers show otherwise, and that has refused a call, is taken to refill it all at once at the stated time.
    """

    def __init__(self) -> None:
        self._limit = self._level = math.inf
        self._taken = self._rate = self._time = self._whole_at = self._heard = self._period = 0.0
        self._last = (0, 0.0)  # remaining and reset
        self._signs_of_steady = 0
        self._refused = False

    @property
    def _steady(self) -> bool:
        return not self._refused or self._signs_of_steady > 0

    def ready_at(self, amount: float) -> float:
        missing = min(amount, self._limit) - self._level
        if missing <= 0:
            return 0
        return self._time + missing / self._rate if self._steady and self._rate else self._whole_at

    def take(self, amount: float, now: float) -> float:
        """Returns the mark by which `hear` tells what was sent after this."""
        if self._steady:
            self._level = min(self._limit, self._level + self._rate * (now - self._time))
        elif now >= self._whole_at:
            self._level, self._whole_at = self._limit, now + self._period
        self._level -= amount
        self._time = now
        self._taken += amount
        return self._taken

    def refused(self) -> None:
        self._refused = self._limit < math.inf

    def hear(self, limit: int, remaining: int, reset: float, mark: float, sent: float, now: float) -> None:
        if mark < self._heard:  # overtaken by the answer to a later request
            return
        if remaining < self._last[0]:
            self._signs_of_steady = max(-3, min(3, self._signs_of_steady + (1 if reset > self._last[1] else -1)))
        if reset and remaining < limit:
            self._rate = max(1, limit - remaining - 1) / reset  # `remaining` is rounded down
        left = remaining - (self._taken - mark)
        if self._steady:  # the server counted at some time between the request and the response
            self._level = min(limit, left + self._rate * (now - sent) / 2)
        else:  # the calls of a burst arrive in any order, so our own count can be the better one
            self._level = min(self._level, left)
        self._limit, self._heard, self._time, self._whole_at = limit, mark, now, now + reset
        self._last, self._period = (remaining, reset), max(self._period, reset)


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
        self._allowances = {what: Allowance() for what in LIMITS}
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
            if counter := stated(headers, what):
                self._allowances[what].hear(*counter, mark, lease.sent, monotonic())

    def answered(self, lease: Lease) -> None:
        self.proven = True
        self.width += 0.25
        if lease.sent >= self._paused_at:
            self._pauses.clear()

    def pause(self, lease: Lease, asked: float | None) -> float:
        """Pause this key. Returns how long it has been rate-limited without a break, in seconds."""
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
    def __init__(
        self, chains: Sequence[Sequence[Key]], concurrency: int, name: str, how_to_send_a_key: str = ""
    ) -> None:
        self.keys = [key for chain in chains for key in chain]
        self._chains = chains
        self._free = concurrency
        self._name = name
        self._how_to_send_a_key = how_to_send_a_key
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
            return Halt(f"{self._name}: all {len(self.keys)} keys are retired. {reasons} Fix or replace one.")
        if self.keys[0].secret:
            return Halt(f"{self._name} cannot go on with its key. {reasons}")
        advice = f" {self._how_to_send_a_key}" if re.match("HTTP 40[0-3]", reasons) else ""
        return Halt(f"{self._name} cannot go on with no key. {reasons}{advice}")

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
            for key, when in ready.items():
                self._mention_wait(key, when - now, now)
        return False

    def _width(self, key: Key) -> float:
        return key.width if key.proven or len(self.keys) == 1 else 1

    def _mention_wait(self, key: Key, wait: float, now: float) -> None:
        if wait >= 0.9 and now >= self._said.get(key.label, 0):
            self._said[key.label] = now + max(wait, _QUIET_SECONDS)
            whose = f"{key.label} is" if key.secret else "the server is"
            say(f"{self._name}: {whose} at its rate limit; waiting {wait:.0f} s.")
