"""Judging an open answer by its text: by its words, letter for letter, by what it includes, or by its number."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import regex
from pydantic import NonNegativeFloat

from harness.data.answers import SquadGolds, by_squad, exact_match, result_of, token_f1, verbatim
from harness.data.judgments import unanswered
from harness.data.replies import final_answer
from harness.data.terms import UNSPACED
from harness.errors import UserError, require
from harness.judges import units
from harness.judges.cues import trimmed_reply
from harness.judges.expressions import is_mathematics, same_expression
from harness.judges.numbers import OPENS_A_BOX, DecimalMark, Number, final_number
from harness.parts import Judge
from harness.records import Dataset, Episode, Form, Item, Status, Verdict
from harness.settings import PositiveShare

MAX_EXTRACT_SECONDS = 2
_LONGEST_ACRONYM = 4
_UNREADABLE = Verdict(correct=False, status=Status.UNPARSED)

_JOINING = rf"[\w--[{UNSPACED}\p{{Hangul}}]]"
# The 5 of -5, 3.5 and 5,000 is no 5, and the C of C++ is no C.
_STARTS_INSIDE = regex.compile(rf"(?V1)(?<={_JOINING})(?={_JOINING})|(?<=(?<!\w)[-.]|\d[.,/])(?=\d)")
_ENDS_INSIDE = regex.compile(
    rf"(?V1)(?<={_JOINING})(?={_JOINING})|(?<=\d)[.,/](?!0+\b(?<!,000))\d|(?<=[\w+])(?:\+|#(?!\w))"
)
_DENIED = regex.compile(r"""(?i)(?<=(?:\bnot|n't|\bnever|\brather than|\binstead of) (?:(?:an?|the|in) )?["'*]*)""")


@dataclass(kw_only=True)
class ExactJudge(Judge):
    forms = frozenset({Form.OPEN})

    extract: str | None = None

    def select(self, dataset: Dataset) -> Dataset:
        self.answer_in("")  # a broken pattern is found before any call
        return dataset

    async def judge(self, item: Item, episode: Episode) -> Verdict:
        answer = self.answer_in(episode.reply.text)
        return unanswered(episode) or (_UNREADABLE if answer is None else self.verdict(item, answer))

    def answer_in(self, reply: str) -> str | None:
        """The pattern's last match: its first group that took part, or else the whole."""
        if self.extract is None:
            return final_answer(reply)
        try:
            found = list(self._pattern.finditer(final_answer(reply), timeout=MAX_EXTRACT_SECONDS))
        except TimeoutError:
            raise UserError(f"judge.extract took more than {MAX_EXTRACT_SECONDS} s on a reply. Simplify it.") from None
        texts = [next((group for group in match.groups() if group is not None), match[0]).strip() for match in found]
        return next(filter(None, reversed(texts)), None)

    def verdict(self, item: Item, answer: str) -> Verdict:
        return Verdict(correct=exact_match(answer, item.golds, by_squad(item.gold)), answer=answer)

    @cached_property
    def _pattern(self) -> Any:
        try:
            return regex.compile(self.extract, regex.MULTILINE)
        except (regex.error, RecursionError) as error:
            raise UserError(f"judge.extract is no regular expression: {error}.") from error


class SquadJudge(ExactJudge):
    def select(self, dataset: Dataset) -> Dataset:
        """Marks the golds, so that `em` and `f1` follow the same rule."""
        items = super().select(dataset).items
        if isinstance(items, list):  # others are made on demand
            items = [replace(item, gold=SquadGolds(item.golds)) for item in items]
        return replace(dataset, items=items)

    def verdict(self, item: Item, answer: str) -> Verdict:
        return Verdict(correct=exact_match(answer, item.golds, squad=True), answer=answer)


@dataclass(kw_only=True)
class F1Judge(ExactJudge):
    threshold: PositiveShare

    def verdict(self, item: Item, answer: str) -> Verdict:
        return Verdict(correct=token_f1(answer, item.golds, by_squad(item.gold)) >= self.threshold, answer=answer)


class StrictJudge(ExactJudge):
    def verdict(self, item: Item, answer: str) -> Verdict:
        accepted = {verbatim(gold).casefold() for gold in item.golds} - {""}
        return Verdict(correct=verbatim(answer).casefold() in accepted, answer=answer)


class IncludesJudge(ExactJudge):
    def verdict(self, item: Item, answer: str) -> Verdict:
        text = verbatim(trimmed_reply(answer, item.question))
        return Verdict(correct=any(_includes(text, verbatim(gold)) for gold in item.golds), answer=answer)


def _includes(text: str, gold: str) -> bool:
    keeps_case = gold.isupper() and len(gold) <= _LONGEST_ACRONYM and text.casefold() != gold.casefold()  # US, not us
    text, gold = (text, gold) if keeps_case else (text.casefold(), gold.casefold())
    start = -1
    while gold and (start := text.find(gold, start + 1)) >= 0:
        inside = _STARTS_INSIDE.match(text, start) or _ENDS_INSIDE.match(text, start + len(gold))
        if not (inside or _DENIED.match(text, start)):
            return True
    return False


@dataclass(kw_only=True)
class NumberJudge(ExactJudge):
    tolerance: NonNegativeFloat = 0.0
    absolute_tolerance: NonNegativeFloat = 0.0
    decimal_mark: DecimalMark = "."

    def select(self, dataset: Dataset) -> Dataset:
        lacking = [item for item in dataset.examined if not (self._golds(item) or any(map(is_mathematics, item.golds)))]
        require(
            not lacking,
            f"judge=number finds no number in the gold of {len(lacking):,} questions, as in "
            f"{lacking and lacking[0].golds[0][-60:]!r}. Fix those, or use judge=exact.",
        )
        return super().select(dataset)

    def verdict(self, item: Item, answer: str) -> Verdict:
        text = trimmed_reply(answer, item.question)
        golds, number = self._golds(item), final_number(text, self.decimal_mark)
        if not (golds and number):
            return self._as_expressions(item, text, wants_a_number=bool(golds))
        alike = [gold for gold in golds if units.agree(number.unit, gold.unit)]
        correct = any(number.equals(gold, self.tolerance, self.absolute_tolerance) for gold in alike)
        shown = str(number) if alike or number.percent else f"{number} {number.unit}"
        return Verdict(correct=correct, answer=shown, details={"gold_numbers": list(map(str, golds))})

    def _golds(self, item: Item) -> list[Number]:
        return [number for gold in item.golds if (number := final_number(gold, self.decimal_mark))]

    def _as_expressions(self, item: Item, text: str, wants_a_number: bool) -> Verdict:
        """A boxed expression, such as 2^{10}, may also have the value of a gold that is a number."""
        if wants_a_number and not OPENS_A_BOX.search(text):
            return _UNREADABLE
        same = [same_expression(gold, text) for gold in item.golds]
        if not any(same) and (wants_a_number or None in same):
            return _UNREADABLE
        return Verdict(correct=any(same), answer=result_of(text))
