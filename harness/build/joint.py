"""`build.joined`: a stage's requests on one sense go as the numbered cases of one call."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

from harness.serial import seeded

JOINT = frozenset({"coma_filter", "cost_filter", "csj_filter", "csj_everyday"})  # these prompts do
MOST_CASES = 12


def grouped(kinds: Mapping[int, Hashable], attempt: int, seed: int) -> list[list[int]]:
    """The numbers of the requests in each call. Each attempt halves their size, in case a reply was too long."""
    alike = defaultdict(list)
    for number, kind in kinds.items():
        alike[kind].append(number)
    size, groups = max(1, MOST_CASES >> attempt), []
    for kind, own in alike.items():
        # In the order written, the sensible sentences would all come before the misuses.
        shuffled, calls = seeded(seed, "cases", kind).sample(own, len(own)), math.ceil(len(own) / size)
        groups += [shuffled[start::calls] for start in range(calls)]
    return groups


def joint_schema(single: Mapping[str, Any]) -> dict[str, Any]:
    properties = {"number": {"type": "integer"}, **single["properties"]}
    answer = {**single, "properties": properties, "required": list(properties)}
    answers = {"type": "array", "minItems": 1, "items": answer}
    return {**single, "properties": {"answers": answers}, "required": ["answers"]}


def answer_to(number: int, answers: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Found by its number, so that a skipped case cannot shift the verdicts on the others."""
    own = [answer for answer in answers if answer["number"] == number]
    return own[0] if len(own) == 1 else None
