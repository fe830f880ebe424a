"""Testing each rule against chance."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import fmean

from harness.audit.rules import Question, Rule, applied, by_markup, has_term, question_of
from harness.records import Item, Measure
from harness.stats.intervals import ALPHA, p_above
from harness.stats.paired import holm
from harness.stats.rows import spread_of

ACCURACY = Measure("accuracy")
Asked = Sequence[tuple[Item, Question]]


@dataclass(kw_only=True)
class Check:
    part: str
    rule: Rule
    items: Sequence[Item]
    decided: Sequence[float]  # its credits where it does more than guess
    chance: float
    p: float  # allows for the rule's variants
    p_adjusted: float = 1.0  # and for the other rules
    answers: bool = True  # False for a rule that only says whether the term is the answer

    @property
    def flagged(self) -> bool:
        return self.p_adjusted < ALPHA

    @property
    def credits(self) -> list[tuple[Item, float]]:
        return list(zip(self.items, self.rule.credits, strict=True))


def by_part(items: Iterable[Item]) -> dict[str, Asked]:
    """The choice and true/false questions among the items."""
    parts = defaultdict(list)
    for item in items:
        if question := question_of(item, str(item.fields.get("term", ""))):
            parts[item.part].append((item, question))
    return dict(parts)


def checked(parts: Mapping[str, Asked]) -> list[Check]:
    checks = [check for part, asked in parts.items() for check in _checks(part, asked)]
    for check, adjusted in zip(checks, holm([check.p for check in checks]), strict=True):
        check.p_adjusted = adjusted
    return checks


def _checks(part: str, asked: Asked) -> Iterator[Check]:
    for rule in applied([question for _, question in asked]):
        yield _check(part, rule, asked, answers=True)
    # Markup in a question can also give away whether the option that is the term is the right one.
    offered = [
        (item, Question(question.text, (), merits[question.gold] == 2))
        for item, question in asked
        if 2 in (merits := has_term(question))
    ]
    hints = by_markup([question for _, question in offered], ("another option", "the term"))
    yield from sorted((_check(part, hint, offered, answers=False) for hint in hints), key=lambda check: check.p)[:1]


def _check(part: str, rule: Rule, asked: Asked, answers: bool) -> Check:
    """Questions on which a rule only guesses would dilute the evidence, and are left out of its test."""
    items, chances = [item for item, _ in asked], [question.chance for _, question in asked]
    chosen, rate = rule.tested or (list(map(operator.ne, rule.credits, chances)), None)
    decided = list(compress(zip(items, rule.credits, strict=True), chosen))
    p = 1.0
    if sample := spread_of(decided, ACCURACY):
        p = min(1.0, rule.tried * p_above(sample, fmean(compress(chances, chosen)) if rate is None else rate))
    credits = [credit for _, credit in decided]
    return Check(part=part, rule=rule, items=items, decided=credits, chance=fmean(chances), p=p, answers=answers)
