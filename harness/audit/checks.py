"""Testing each rule against chance, and each row for what is wrong with it or worth a look."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import fmean

from harness.audit.rules import Question, Rule, applied, by_markup, has_term, marks, question_of
from harness.records import Item, Measure
from harness.stats.intervals import ALPHA, p_above, spread_of
from harness.stats.paired import holm

ACCURACY = Measure("accuracy")
Asked = Sequence[tuple[Item, Question]]

# By metric name. The first four fail an audit.
KINDS = {
    "malformed": "is malformed, and left out",  # found by the task's loader
    "duplicates": "repeats an earlier row",
    "conflicts": "repeats an earlier row with another answer",
    "repeated_options": "has the same option twice",
    "with_markup": "has leftover markup",
    "answer_in_question": "has its answer, and no other option, in the question",
    "nested_options": "has one option inside another",
    "blank_in_word": "has a blank that touches a letter",
}
SERIOUS = tuple(KINDS)[:4]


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


@dataclass(frozen=True)
class Flaw:
    kind: str
    item: Item
    detail: str = ""


def flaws(items: Sequence[Item]) -> Iterator[Flaw]:
    """Find the flaws of single rows. A repeat counts whatever its case, spacing and order of options."""
    first: dict[object, Item] = {}
    for item in items:
        options = [_plain(option) for option in item.options]
        passage = [_plain(str(item.fields.get(name, ""))) for name in ("context", "meaning", "split")]
        earlier = first.setdefault((item.part, _plain(item.question), *passage, *sorted(options)), item)
        if earlier is not item:
            yield Flaw("duplicates" if _answer(earlier) == _answer(item) else "conflicts", item, earlier.id)
        if len({" ".join(option.split()) for option in item.options}) < len(options):
            yield Flaw("repeated_options", item)
        elif any(one != other and one in other for one in options for other in options):
            yield Flaw("nested_options", item)
        if found := dict.fromkeys(mark for text in (item.question, *item.options) for mark in marks(text)):
            yield Flaw("with_markup", item, ", ".join(found))
        if [option for option in options if _has_word(_plain(item.question), option)] == [_answer(item)]:
            yield Flaw("answer_in_question", item)
        if item.kind == "cost" and re.search(r"[^\W\d_]_|_[^\W\d_]", item.question):
            yield Flaw("blank_in_word", item)


def _answer(item: Item) -> object:
    return _plain(item.options[item.labels.index(item.gold)]) if item.options else item.gold


def _has_word(text: str, word: str) -> bool:
    return word in text and bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
