"""Which terms a model knows, going by its answers without and with their meanings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

from harness.records import UNREADABLE, Row, Run
from harness.report import Table
from harness.results.figures import RATE, number, with_interval
from harness.results.metrics import identity
from harness.stats import mixture
from harness.stats.intervals import Estimate, bounded_estimate, spread
from harness.tasks.items import question_id

FEWEST_ITEMS = 3
_SURE = 0.9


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
    without: Estimate | None  # None if no question has two readable answers
    with_meaning: Estimate | None
    p_unknown: float | None  # None if the run cannot show it

    @property
    def status(self) -> TermStatus:
        p = self.p_unknown
        if (
            p is None
            or not (self.without and self.with_meaning)
            or (self.items < FEWEST_ITEMS and 1 - _SURE < p < _SURE)
        ):
            return TermStatus.UNTESTED
        if p > 0.5:
            return TermStatus.UNKNOWN
        guessed = fmean([self.without.value, self.with_meaning.value]) <= self.chance + 1e-9
        return TermStatus.MISSED if guessed else TermStatus.KNOWN


def terms_of(base: Run, gold: Run, judged: bool = True) -> tuple[list[Term], Estimate | None]:
    """Returns the terms, the likeliest to be unknown first, and an estimate of how many are unknown.

    Unreadable replies are left out. Unless `judged`, the terms get their accuracies but no probability.
    """
    gold_rows, names = {identity(row): row for row in gold.rows}, {row.cluster: row.term for row in reversed(base.rows)}
    pairs: dict[str, dict[str, list[tuple[Row, Row]]]] = {cluster: defaultdict(list) for cluster in sorted(names)}
    for row in base.rows:
        if (other := gold_rows.get(identity(row))) and _is_readable(row) and _is_readable(other):
            pairs[row.cluster][question_id(row)].append((row, other))
    answers = [[[(bool(a.correct), bool(b.correct)) for a, b in draws] for draws in t.values()] for t in pairs.values()]
    fitted = mixture.fit(answers) if judged else None
    terms = []
    for place, (cluster, questions) in enumerate(pairs.items()):
        before, after = ([pair[side] for draws in questions.values() for pair in draws] for side in (0, 1))
        chance = fmean([1 / (len(row.options) or 2) for row in before] or [0])
        p_unknown = fitted.p_unknown[place] if fitted else None
        terms.append(Term(names[cluster], len(questions), chance, _accuracy(before), _accuracy(after), p_unknown))
    terms.sort(key=lambda term: (-(term.p_unknown or 0), term.without.value if term.without else 1))
    return terms, fitted.count if fitted else None


def terms_table(terms: Sequence[Term]) -> Table:
    rows = [
        [
            term.name,
            term.status.value,
            number(term.p_unknown, RATE),
            str(term.items),
            with_interval(term.without, RATE),
            with_interval(term.with_meaning, RATE),
            number(term.chance if term.items else None, RATE),
        ]
        for term in terms
    ]
    note = (
        "P(unknown) is the probability that the meaning helps on this term, going by its own answers and by how the "
        "other terms fare. Above 50% the term is listed as not known."
    )
    header = ["term", "", "P(unknown)", "items", "without the meaning", "with it", "chance"]
    return Table("Terms, in % [95% interval]", header, rows, note, text_columns=2)


def csv_rows(terms: Sequence[Term]) -> list[Sequence[object]]:
    sides = [f"{side}{end}" for side in ("base", "gold") for end in ("", "_low", "_high")]
    return [
        ["term", "standing", "items", "chance", *sides, "p_unknown"],
        *(
            [t.name, t.status, t.items, t.chance or None, *_ends(t.without), *_ends(t.with_meaning), t.p_unknown]
            for t in terms
        ),
    ]


def _ends(found: Estimate | None) -> list[float | None]:
    return [found.value, found.low, found.high] if found else [None] * 3


def _is_readable(row: Row) -> bool:
    return row.correct is not None and row.status not in UNREADABLE


def _accuracy(rows: Sequence[Row]) -> Estimate | None:
    """The interval is clustered by question, because the templates of one question are not independent draws."""
    values, items = [float(bool(row.correct)) for row in rows], list(map(question_id, rows))
    return bounded_estimate(spread(values, items, [("", None)] * len(rows)), 0, 1) if rows else None
