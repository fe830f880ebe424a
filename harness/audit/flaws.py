"""What is wrong with single rows, or worth a look."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.audit.markup import marks
from harness.records import Item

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


@dataclass(frozen=True)
class Flaw:
    kind: str
    item: Item
    detail: str = ""


def flaws(items: Sequence[Item]) -> Iterator[Flaw]:
    """Rows are the same whatever their case, spacing and order of options."""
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
