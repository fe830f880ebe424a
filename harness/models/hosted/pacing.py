"""When a key may send again, by the provider's rate-limit headers."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = r"(\d+(?:\.\d+)?)(ms|s|m|h|d)"
# What is limited → the pattern of its three headers.
LIMITS = {
    "requests": ("x-ratelimit-{}-requests", "anthropic-ratelimit-requests-{}"),
    "tokens": ("x-ratelimit-{}-tokens",),
    "input_tokens": ("anthropic-ratelimit-input-tokens-{}",),
    "output_tokens": ("anthropic-ratelimit-output-tokens-{}",),
}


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
