"""Judging an open answer by its text: as in SQuAD, letter for letter, by what it includes, or by its number."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import regex
from pydantic import NonNegativeFloat

from harness.data.judgments import exact_match, normalised, signs, token_f1, unanswered, verbatim
from harness.data.replies import final_answer
from harness.data.terms import UNSPACED
from harness.errors import UserError, require
from harness.judges.cues import own_words
from harness.judges.numbers import DecimalMark, Number, final_number
from harness.parts import Judge
from harness.records import Dataset, Episode, Form, Item, Status, Verdict
from harness.settings import PositiveShare

MAX_EXTRACT_SECONDS = 2
_WORTH_A_WARNING = 0.1  # of the questions
_LONGEST_ACRONYM = 4
_UNREADABLE = Verdict(correct=False, status=Status.UNPARSED)

_JOINING = rf"[\w--[{UNSPACED}\p{{Hangul}}]]"
# The 5 of -5, 3.5 and 5,000 is no 5, and the C of C++ is no C.
_STARTS_INSIDE = regex.compile(rf"(?V1)(?<={_JOINING})(?={_JOINING})|(?<=(?<!\w)[-.]|\d[.,/])(?=\d)")
_ENDS_INSIDE = regex.compile(
    rf"(?V1)(?<={_JOINING})(?={_JOINING})|(?<=\d)[.,/](?!0+\b(?<!,000))\d|(?<=[\w+])(?:\+|#(?!\w))"
)


@dataclass(kw_only=True)
class ExactJudge(Judge):
    forms = frozenset({Form.OPEN})

    extract: str | None = None

    def select(self, dataset: Dataset) -> Dataset:
        self.answer_in("")  # a broken pattern is found before any call
        return replace(dataset, notes=[*dataset.notes, *self.cautions(dataset)])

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
        return Verdict(correct=exact_match(answer, item.golds), answer=answer)

    def cautions(self, dataset: Dataset) -> list[str]:
        """Where SQuAD's rule makes nonsense of the golds."""
        if type(self).verdict not in (ExactJudge.verdict, F1Judge.verdict):
            return []
        faults: dict[str, dict[str, str]] = {}
        for item in dataset.examined:
            for gold in filter(None, item.golds):
                if fault := _fault(gold):
                    faults.setdefault(fault, {}).setdefault(item.id, gold)
        return [
            "Warning: "
            * (len(golds) >= _WORTH_A_WARNING * len(dataset.examined))
            + f"{len(golds):,} of {len(dataset.examined):,} questions have a gold such as "
            f"{next(iter(golds.values())).splitlines()[-1][-60:]!r}, {fault}"
            for fault, golds in faults.items()
        ]

    @cached_property
    def _pattern(self) -> Any:
        try:
            return regex.compile(self.extract, regex.MULTILINE)
        except (regex.error, RecursionError) as error:
            raise UserError(f"judge.extract is no regular expression: {error}.") from error


def _fault(gold: str) -> str:
    if regex.search(r"####|\\boxed\{", gold):
        return "the end of a worked answer that no reply will equal. judge=number compares the final numbers."
    if not normalised(gold):
        return "of which this judge leaves nothing, so that an empty reply matches. judge=strict keeps it."
    if regex.fullmatch(r"\s*-?\d+\.0+\s*", gold):
        return "which this judge tells from the whole number. judge=number and judge=strict do not."
    return "whose signs this judge drops. judge=strict and judge=number keep them." if signs(gold) else ""


@dataclass(kw_only=True)
class F1Judge(ExactJudge):
    threshold: PositiveShare

    def verdict(self, item: Item, answer: str) -> Verdict:
        return Verdict(correct=token_f1(answer, item.golds) >= self.threshold, answer=answer)


class StrictJudge(ExactJudge):
    def verdict(self, item: Item, answer: str) -> Verdict:
        accepted = {verbatim(gold).casefold() for gold in item.golds} - {""}
        return Verdict(correct=verbatim(answer).casefold() in accepted, answer=answer)


class IncludesJudge(ExactJudge):
    def verdict(self, item: Item, answer: str) -> Verdict:
        text = verbatim(own_words(answer, item.question))
        return Verdict(correct=any(_includes(text, verbatim(gold)) for gold in item.golds), answer=answer)


def _includes(text: str, gold: str) -> bool:
    keeps_case = gold.isupper() and len(gold) <= _LONGEST_ACRONYM and text.casefold() != gold.casefold()  # US, not us
    text, gold = (text, gold) if keeps_case else (text.casefold(), gold.casefold())
    start = -1
    while gold and (start := text.find(gold, start + 1)) >= 0:
        if not (_STARTS_INSIDE.match(text, start) or _ENDS_INSIDE.match(text, start + len(gold))):
            return True
    return False


@dataclass(kw_only=True)
class NumberJudge(ExactJudge):
    tolerance: NonNegativeFloat = 0.0
    absolute_tolerance: NonNegativeFloat = 0.0
    decimal_mark: DecimalMark = "."

    def cautions(self, dataset: Dataset) -> list[str]:
        lacking = [item for item in dataset.examined if not self._golds(item)]
        require(
            not lacking,
            f"judge=number finds no number in the gold of {len(lacking):,} questions, as in "
            f"{lacking and lacking[0].golds[0][-60:]!r}. Mend those, or use judge=strict.",
        )
        return []

    def verdict(self, item: Item, answer: str) -> Verdict:
        if not (number := final_number(own_words(answer, item.question), self.decimal_mark)):
            return _UNREADABLE
        golds = self._golds(item)
        correct = any(number.equals(gold, self.tolerance, self.absolute_tolerance) for gold in golds)
        return Verdict(correct=correct, answer=str(number), details={"gold_numbers": list(map(str, golds))})

    def _golds(self, item: Item) -> list[Number]:
        return [number for gold in item.golds if (number := final_number(gold, self.decimal_mark))]
