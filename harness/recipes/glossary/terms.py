"""Which terms a model knows, going by its answers without and with their meanings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

from harness.adapt.comparison import BASE, GOLD, RemedyComparison
from harness.records import UNREADABLE, Row
from harness.report import Table
from harness.results.figures import RATE, number, with_interval
from harness.results.metrics import identity
from harness.stats import mixture
from harness.stats.intervals import Estimate, bounded_estimate, spread
from harness.tasks.blocks import shown_name
from harness.tasks.explain import Explained, Grade
from harness.tasks.items import count_questions, question_id, term_key

FEWEST_ITEMS = 3
_SURE = 0.9
_FEWEST_GAINED = 2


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
    given_away: int  # further questions, which the model answers with the term masked
    gained: int | None  # questions that it answers only when it sees the term; None if MASKED was not asked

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
        if guessed:
            return TermStatus.MISSED
        # Other terms' answers can make one likely to be known, but only its own can show it.
        return TermStatus.KNOWN if self.gained is None or self.gained >= _FEWEST_GAINED else TermStatus.UNTESTED


def terms_of(studies: Sequence[RemedyComparison], judged: bool = True) -> tuple[list[Term], Estimate | None]:
    """Returns the terms, the likeliest to be unknown first, and an estimate of how many are unknown.

    Unreadable replies are left out, and so are questions that the model also answers with the term masked.
    Unless `judged`, the terms get their accuracies but no probability.
    """
    names: dict[str, str] = {}
    pairs: dict[str, dict[str, list[tuple[Row, Row]]]] = defaultdict(lambda: defaultdict(list))
    given_away: dict[str, set[str]] = defaultdict(set)
    for study in studies:
        gold_rows = {identity(row): row for row in study.run_of(GOLD).rows}
        guessed = {identity(row) for row in study.masked.rows if row.correct} if study.masked else set()
        for row in study.run_of(BASE).rows:
            # A build drops a term's qualifier, so that is dropped too where two studies must agree on the term.
            names.setdefault(key := term_key(shown_name(row.term) if studies[1:] else row.term), row.term)
            if identity(row) in guessed:
                given_away[key].add(question_id(row))
            elif (other := gold_rows.get(identity(row))) and _is_readable(row) and _is_readable(other):
                pairs[key][question_id(row)].append((row, other))
    keys, controlled = sorted(names), any(study.masked for study in studies)
    answers = [[[(bool(a.correct), bool(b.correct)) for a, b in draws] for draws in pairs[k].values()] for k in keys]
    fitted = mixture.fit(answers) if judged else None
    terms = []
    for place, key in enumerate(keys):
        before, after = ([pair[side] for draws in pairs[key].values() for pair in draws] for side in (0, 1))
        terms.append(
            Term(
                name=names[key],
                items=len(pairs[key]),
                chance=fmean([_chance(row) for row in before] or [0]),
                without=_accuracy(before),
                with_meaning=_accuracy(after),
                p_unknown=fitted.p_unknown[place] if fitted else None,
                given_away=len(given_away[key] - pairs[key].keys()),
                gained=count_questions(row for row in before if row.correct) if controlled else None,
            )
        )
    terms.sort(key=lambda term: (-(term.p_unknown or 0), term.without.value if term.without else 1))
    return terms, fitted.count if fitted else None


def terms_table(terms: Sequence[Term], explained: Sequence[Explained] = ()) -> Table:
    explanations = _by_term(explained)
    rows = [
        [
            term.name,
            term.status.value,
            *[_summary(explanations.get(term_key(term.name)))] * bool(explained),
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
        "other terms fare. Above 50% the term is listed as not known. "
        "Questions that the model also answers with the term masked do not count."
    )
    header = [
        "term",
        "",
        *["asked to explain it"] * bool(explained),
        "P(unknown)",
        "items",
        "without the meaning",
        "with it",
        "chance",
    ]
    return Table("Terms, in % [95% interval]", header, rows, note, text_columns=2 + bool(explained))


def csv_rows(terms: Sequence[Term], explained: Sequence[Explained] = ()) -> list[Sequence[object]]:
    explanations, grades = _by_term(explained), list(Grade) if explained else []
    sides = [f"{side}{end}" for side in ("base", "gold") for end in ("", "_low", "_high")]
    return [
        [
            "term",
            "standing",
            "items",
            "chance",
            *sides,
            "p_unknown",
            "given_away",
            *(grade.name.lower() for grade in grades),
        ],
        *(
            [
                t.name,
                t.status,
                t.items,
                t.chance or None,
                *_ends(t.without),
                *_ends(t.with_meaning),
                t.p_unknown,
                t.given_away,
                *(explanations.get(term_key(t.name), {}).get(grade, 0) for grade in grades),
            ]
            for t in terms
        ),
    ]


def _by_term(explained: Sequence[Explained]) -> dict[str, Mapping[str, int]]:
    return {term_key(each.term): each.grades for each in explained}


def _summary(grades: Mapping[str, int] | None) -> str:
    return ", ".join(f"{grades[grade]} {grade}" for grade in Grade if grades and grades.get(grade))


def _ends(found: Estimate | None) -> list[float | None]:
    return [found.value, found.low, found.high] if found else [None] * 3


def _chance(row: Row) -> float:
    return 1 / len(row.options) if row.options else 0.5 * isinstance(row.gold, bool)


def _is_readable(row: Row) -> bool:
    return row.correct is not None and row.status not in UNREADABLE


def _accuracy(rows: Sequence[Row]) -> Estimate | None:
    """The interval is clustered by question, because the templates of one question are not independent draws."""
    values, items = [float(bool(row.correct)) for row in rows], list(map(question_id, rows))
    return bounded_estimate(spread(values, items, [("", None)] * len(rows)), 0, 1) if rows else None
