"""Judging an open answer by its words: exact match and token F1, as in SQuAD."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from harness.judges.reading import sounds_unsure
from harness.parts import Judge, require
from harness.records import Episode, Form, Item, Status, Verdict
from harness.thinking import final_answer

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")


def normalised(text: str) -> str:
    return " ".join(_ARTICLE.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


def exact_match(answer: str, golds: Iterable[str]) -> bool:
    return normalised(answer) in map(normalised, golds)


def token_f1(answer: str, golds: Iterable[str]) -> float:
    words = Counter(normalised(answer).split())
    best = 0.0
    for gold in golds:
        wanted = Counter(normalised(gold).split())
        if shared := (words & wanted).total():
            best = max(best, 2 * shared / (words.total() + wanted.total()))
    return best


def word_overlap(answer: str, golds: Iterable[str]) -> float:
    """The share of the shorter side's words that the other has too, so that a full sentence loses nothing."""
    words = _bare_words(answer)
    return max(len(words & wanted) / max(1, min(len(words), len(wanted))) for wanted in map(_bare_words, golds))


def _bare_words(text: str) -> set[str]:
    letters = (letter for letter in unicodedata.normalize("NFKD", text.lower()) if not unicodedata.combining(letter))
    return set(re.findall(r"[^\W_]+", "".join(letters))) - {"a", "an", "the"}


def question_key(question: str) -> str:
    """What joins a question across files that differ in case, spacing and punctuation."""
    return "".join(filter(str.isalnum, question.lower())) or question


def unanswered(episode: Episode) -> Verdict | None:
    """The verdict on a reply that is only thoughts, or that takes up the offer to abstain."""
    answer = final_answer(episode.reply.text)
    if not answer and episode.reply.text.strip():
        return Verdict(correct=False, status=Status.UNPARSED)
    if episode.may_abstain and sounds_unsure(answer):
        return Verdict(correct=False, status=Status.ABSTAINED)
    return None


class ExactJudge(Judge):
    forms = frozenset({Form.OPEN})

    async def judge(self, item: Item, episode: Episode) -> Verdict:
        answer = final_answer(episode.reply.text)
        return unanswered(episode) or self.verdict(item, answer)

    def verdict(self, item: Item, answer: str) -> Verdict:
        return Verdict(correct=exact_match(answer, item.gold), answer=answer)


@dataclass(kw_only=True)
class F1Judge(ExactJudge):
    threshold: float

    def __post_init__(self) -> None:
        require(0 < self.threshold <= 1, "judge.threshold must be above 0 and at most 1.")

    def verdict(self, item: Item, answer: str) -> Verdict:
        return Verdict(correct=token_f1(answer, item.gold) >= self.threshold, answer=answer)
