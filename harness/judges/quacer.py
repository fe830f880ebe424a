"""The strict rules of task=quacer: one option number, or one of the answer's aliases."""

import re
from collections.abc import Sequence

from harness.judges.reading import answer_text, sounds_unsure
from harness.parts import Judge
from harness.records import Episode, Form, Item, Status, Verdict
from harness.tasks.quacer.text import fold

_MARKER = re.compile(r"\banswer(?: is\b ?:?| ?:)\s*", re.I)
_NUMBER = re.compile(r"(?:(?:option|choice|number) ?)?[#(\[<{\"']? ?([0-9]+)(?![.,:/-]?\w)", re.I)
_CLOSED = re.compile(r"$|\n| ?[.:)\]>}\"'(–—-]")
_SECOND_NUMBER = re.compile(r"[)\]>}.]?(?: ?(?:,|/|&|or|and|to|-))+ ?(?:option )?[(\[]?[0-9]+\b", re.I)
_LISTED = re.compile(r"(?:^|\s)\(?([0-9])[.)] ")
_ARTICLE = re.compile(r"^(?:the|an?) ")


class QuaCerJudge(Judge):
    forms = frozenset({Form.CHOICE, Form.OPEN})

    async def judge(self, item: Item, episode: Episode) -> Verdict:
        text = answer_text(episode.reply.text)
        if item.form is Form.CHOICE:
            answer = read_number(text, item.labels, item.options)
            correct = answer == item.gold
        else:
            answer = _after_marker(text).partition("\n")[0] or None
            correct = bool(key := _name_key(answer or "")) and key in map(_name_key, item.gold)
        if episode.may_abstain and not correct and sounds_unsure(answer or text):
            return Verdict(correct=False, status=Status.ABSTAINED)
        return Verdict(correct=correct, answer=answer, status=Status.UNPARSED if answer is None else Status.OK)


def read_number(text: str, labels: Sequence[str], options: Sequence[str]) -> str | None:
    """The one whole number after the first marker. Without a marker, the reply must open with it."""
    answer = _after_marker(text)
    number = _NUMBER.match(answer)
    if not number or number[1] not in labels or _SECOND_NUMBER.match(answer, number.end()):
        return None
    if _CLOSED.match(answer, number.end()):
        # A reply that recites the options has chosen none.
        recited = {
            found[1]
            for found in _LISTED.finditer(answer)
            if found[1] in labels
            and fold(answer[found.end() :][:200]).startswith(fold(options[labels.index(found[1])]))
        }
        return number[1] if answer != text or recited <= {number[1]} else None
    # The number runs on into words. In "3 Doors Down" it is part of a name, and in "2 people" of a sentence.
    words = fold(answer)
    if any(words.startswith(fold(option)) and fold(option) != number[1] for option in options):
        return None
    named = words.startswith(f"{number[1]} {fold(options[labels.index(number[1])])}")
    return number[1] if answer != text or named else None


def _after_marker(text: str) -> str:
    marker = _MARKER.search(text)
    return text[marker.end() :] if marker else text


def _name_key(name: str) -> str:
    return _ARTICLE.sub("", fold(name))
