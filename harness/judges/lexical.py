"""Judging an open answer by its words: exact match and token F1, as in SQuAD."""

from dataclasses import dataclass

from harness.data.judgments import exact_match, token_f1, unanswered
from harness.data.replies import final_answer
from harness.parts import Judge
from harness.records import Episode, Form, Item, Verdict
from harness.settings import PositiveShare


class ExactJudge(Judge):
    forms = frozenset({Form.OPEN})

    async def judge(self, item: Item, episode: Episode) -> Verdict:
        answer = final_answer(episode.reply.text)
        return unanswered(episode) or self.verdict(item, answer)

    def verdict(self, item: Item, answer: str) -> Verdict:
        return Verdict(correct=exact_match(answer, item.golds), answer=answer)


@dataclass(kw_only=True)
class F1Judge(ExactJudge):
    threshold: PositiveShare

    def verdict(self, item: Item, answer: str) -> Verdict:
        return Verdict(correct=token_f1(answer, item.golds) >= self.threshold, answer=answer)
