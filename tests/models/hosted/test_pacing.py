"""The pacing against the loopback server's limiter, on a simulated clock."""

import heapq
import math
import random

import pytest

from harness.models.hosted import pool
from tests.loopback import Call, RateLimit


def simulate(limit, latency, requests=2000, concurrency=64):
    """The share of the allowed rate that is reached, and the share of calls refused."""
    dice, allowance = random.Random(0), pool.Allowance()
    events, now, paused, answered, refused, in_flight, heard = [], 0.0, 0.0, 0, 0, 0, False
    while answered < requests:
        room = in_flight < (concurrency if heard else 1)
        next_send = max(now, paused, allowance.ready_at(1)) if room else math.inf
        if not events or next_send < events[0][0]:
            now, in_flight = next_send, in_flight + 1
            heapq.heappush(events, (now + dice.uniform(0, 0.02), allowance.take(1, now), now, None))
            continue
        now, mark, sent, response = heapq.heappop(events)
        if response is None:
            admitted, _ = response = limit.admit(Call("openai", "key", {}, 0, time=now))
            heapq.heappush(events, (now + admitted * latency * dice.uniform(0.9, 1.1), mark, sent, response))
            continue
        admitted, headers = response
        in_flight, heard, answered, refused = in_flight - 1, True, answered + admitted, refused + (not admitted)
        if not admitted:
            paused = now + pool.retry_after(headers)
            allowance.refused()
        allowance.hear(*pool.stated(headers, "requests"), mark, sent, now)
    return requests / now / (limit.requests / limit.period), refused / requests


@pytest.mark.parametrize("steady", [True, False])
@pytest.mark.parametrize(("requests", "period", "latency"), [(10, 0.8, 0.2), (20, 1, 0.05), (100, 60, 5), (1, 1, 0.1)])
def test_nearly_all_of_a_limit_is_used_with_few_refusals(requests, period, latency, steady):
    reached, refused = simulate(RateLimit(requests, period, steady), latency)
    assert reached > (0.95 if steady and requests > 1 else 0.75)
    assert refused < 0.02
