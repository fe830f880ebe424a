"""The strict rules of task=quacer: one option number, or one of the answer's aliases."""

import re
from collections.abc import Sequence

from harness.data.judgments import sounds_unsure
from harness.judges.cues import answer_text
from harness.parts import Judge
from harness.records import Episode, Form, Item, Status, Verdict
from harness.tasks.quacer.text import fold, mentions

_MARKER = re.compile(r"(?:\banswer(?: is\b ?:?| ?:)\s*)+", re.I)
_NUMBER = re.compile(r"(?:(?:option|choice|number) ?)?[#(\[<{\"']? ?([0-9]+)(?![.,:/-]?\w)", re.I)
_CLOSED = re.compile(r"$|\n| ?[.:)\]>}\"'(–—-]")
_SECOND_NUMBER = re.compile(r"[)\]>}.]?(?: ?(?:,|/|&|or|and|to|-))+ ?(?:option )?[(\[]?[1-9]\b", re.I)
_LIST = re.compile(r"[^\n]*\n\(?[1-9](?:[.)\n]|$)|1[.)] [^\n]*? 2[.)] \S")
_ARTICLE = re.compile(r"^(?:the|an?) ")


class QuaCerJudge(Judge):
    forms = frozenset({Form.CHOICE, Form.OPEN})

    async def judge(self, item: Item, episode: Episode) -> Verdict:
        text = answer_text(episode.reply.text, item.question)
        marker = _MARKER.search(text)
        stated = text[marker.end() :] if marker else text
        if item.form is Form.CHOICE:
            answer = _read_number(stated, item.labels, item.options, marked=bool(marker))
            correct = answer == item.gold
        else:
            answer = stated.partition("\n")[0] or None
            correct = bool(key := _name_key(answer or "")) and key in map(_name_key, item.golds)
        if episode.may_abstain and not correct and sounds_unsure(answer or text):
            return Verdict(correct=False, status=Status.ABSTAINED)
        return Verdict(correct=correct, answer=answer, status=Status.UNPARSED if answer is None else Status.OK)


def _read_number(text: str, labels: Sequence[str], options: Sequence[str], marked: bool) -> str | None:
    """The whole number that opens the text, unless it is one of several or a part of something else."""
    found = _NUMBER.match(text)
    if not found or found[1] not in labels:
        return None
    number, words = found[1], fold(text.partition("\n")[0])
    entries = {label: fold(f"{label} {name}") for label, name in zip(labels, options, strict=True)}
    if (
        _SECOND_NUMBER.match(text, found.end())
        or _LIST.match(text)
        or mentions(words, (entry for label, entry in entries.items() if label != number))
    ):
        return None
    if _CLOSED.match(text, found.end()) or words.startswith(entries[number]):
        return number
    # The number runs on into words. In "3 Doors Down" it is part of a name, and in "2 people" of a sentence.
    return number if marked and not words.startswith(tuple(map(fold, options))) else None


def _name_key(name: str) -> str:
    return _ARTICLE.sub("", fold(name))
