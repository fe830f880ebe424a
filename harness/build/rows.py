"""From chosen items to rows in the published format that pass the audit."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.audit.checks import Check, by_part, checked
from harness.audit.flaws import SERIOUS, Flaw, flaws
from harness.build.candidates import WRONG_OPTIONS, Candidate
from harness.build.ledger import Ledger
from harness.records import Sense
from harness.serial import digest, seeded
from harness.tasks.newterm.items import item_of

Row = dict[str, Any]
_SHARE_DROPPED_AT_ONCE = 0.02


@dataclass(frozen=True)
class Audited:
    rows: Mapping[str, Sequence[Row]]  # by task, for those that have any
    checks: Sequence[Check]
    flaws: Sequence[Flaw]

    @property
    def passed(self) -> bool:
        return not any(check.flagged for check in self.checks) and not any(f.kind in SERIOUS for f in self.flaws)


def audited(chosen: Sequence[Candidate], senses: Sequence[Sense], seed: int, ledger: Ledger) -> Audited:
    """Runs the audit, and drops the items on which a flagged rule wins until none is flagged."""
    place = {sense: number for number, sense in enumerate(senses)}
    kept = sorted(chosen, key=lambda item: (place[item.sense], digest(seed, item.question)))
    while True:
        by_task = {task: [item for item in kept if item.task == task] for task in dict.fromkeys(i.task for i in chosen)}
        rows = {task: list(_rows(own, seed)) for task, own in by_task.items() if own}
        items = {task: [item_of(task, row) for row in own] for task, own in rows.items()}
        everything = [item for own in items.values() for item in own]
        checks = checked(by_part(everything))
        if not (flagged := [check for check in checks if check.flagged]):
            return Audited(rows, checks, list(flaws(everything)))
        worst = min(flagged, key=lambda check: check.p)
        source = {item.id: own for item, own in zip(items[worst.part], by_task[worst.part], strict=True)}
        wins = sorted(worst.credits, key=lambda won: (-won[1], won[0].id))
        for item, _ in wins[: math.ceil(_SHARE_DROPPED_AT_ONCE * len(wins))]:
            kept.remove(source[item.id])
            source[item.id].drop(ledger, "audit", f"is given away by the rule: {worst.rule.description}")


def _rows(items: Sequence[Candidate], seed: int) -> Iterator[Row]:
    """Each position holds the answer equally often, in an order that nothing in a single row betrays."""
    rng, width = seeded(seed, [item.question for item in items]), WRONG_OPTIONS + 1
    positions = (rng.sample(range(width), width) * len(items))[: len(items)]
    rng.shuffle(positions)
    for item, position in zip(items, positions, strict=True):
        row = sense_row(item.sense) | {"question": item.question}
        if item.task == "csj":
            yield row | {"gold": item.kind == "true"}
            continue
        choices = rng.sample(item.options[1:], WRONG_OPTIONS)
        choices.insert(position, item.answer)
        yield row | {"choices": choices, "gold": position} | ({"split": item.kind} if item.task == "coma" else {})


def sense_row(sense: Sense) -> Row:
    return {"term": sense.term, "meaning": sense.meaning, "type": sense.type}
