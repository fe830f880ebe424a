"""Which terms a model knows, going by its answers without and with their meanings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

from harness.records import Row, Run
from harness.report import Table
from harness.results.figures import RATE, number, with_interval
from harness.stats.intervals import Estimate, bounded_estimate, spread

FEWEST_ITEMS = 3


class TermStatus(StrEnum):
    UNKNOWN = "not known"
    MISSED = "missed either way"
    UNTESTED = "too few items"
    KNOWN = "seems known"


@dataclass(frozen=True)
class Term:
    name: str
    items: int
    chance: float
    without: Estimate
    told: Estimate

    @property
    def standing(self) -> TermStatus:
        if self.items < FEWEST_ITEMS:
            return TermStatus.UNTESTED
        if self.without.value > (1 + self.chance) / 2 + 1e-9:  # nearer to full marks than to guessing
            return TermStatus.KNOWN
        return TermStatus.UNKNOWN if self.told.value > self.without.value else TermStatus.MISSED


def terms_of(base: Run, gold: Run) -> list[Term]:
    """The least known first."""
    told = _by_term(gold)
    terms = [
        Term(
            name=rows[0].term,
            items=len({row.question for row in rows}),
            chance=fmean(1 / (len(row.options) or 2) for row in rows),
            without=_accuracy(rows),
            told=_accuracy(told[cluster]),
        )
        for cluster, rows in _by_term(base).items()
        if cluster in told
    ]
    order = list(TermStatus)
    return sorted(terms, key=lambda t: (order.index(t.standing), t.without.value - t.told.value, t.without.value))


def terms_table(terms: Sequence[Term]) -> Table:
    rows = [
        [
            term.name,
            term.standing.value,
            str(term.items),
            with_interval(term.without, RATE),
            with_interval(term.told, RATE),
            number(term.chance, RATE),
        ]
        for term in terms
    ]
    note = (
        "Not known: no nearer to full marks than to chance without the meaning, and better with it. "
        "Each line rests on few items, so it shows where to look and is no proof."
    )
    header = ["term", "", "items", "without the meaning", "with it", "chance"]
    return Table("Terms: accuracy in % [95% interval]", header, rows, note, text_columns=2)


def _by_term(run: Run) -> dict[str, list[Row]]:
    rows = defaultdict(list)
    for row in run.rows:
        if row.correct is not None:
            rows[row.cluster].append(row)
    return rows


def _accuracy(rows: Sequence[Row]) -> Estimate:
    """The templates of one item are not independent draws."""
    values, items = [float(bool(row.correct)) for row in rows], [row.question for row in rows]
    return bounded_estimate(spread(values, items, [("", None)] * len(rows)), 0, 1)
