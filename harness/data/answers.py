"""Comparing open answers by their words, as in SQuAD, and telling an answer from none."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable

from harness.records import Episode, Status, Verdict
from harness.thinking import final_answer

_UNSURE = re.compile(
    r"\b(?:do(?:n't| not) know|not sure|unsure|no idea|can(?:'t|not| not) (?:say|tell)|i (?:pass|abstain))\b"
    r"|^\W*(?:pass|abstain|idk|unknown)\W*$|不知道",
    re.I,
)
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


def sounds_unsure(text: str) -> bool:
    return bool(_UNSURE.search(text))
