"""Which questions each reviewer gets, as the page shows them, and the answers that come back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from time import time
from typing import Any

from harness.errors import require
from harness.serial import seeded
from harness.tasks.newterm.answers import Answer, Demand, Given, Reviewer, Store
from harness.tasks.newterm.files import SUBTASKS
from harness.tasks.newterm.reviews import Question

PAGE_SIZE = 10

Translations = Mapping[tuple[str, str], str]  # (question's key, one of its texts) → that text in another language


@dataclass(kw_only=True)
class Assignments:
    store: Store
    questions: Mapping[str, Question]  # those that are offered, by key
    # All the benchmark's questions. An answer may arrive for one that an earlier start of the site offered.
    answerable: Mapping[str, Question] = field(default_factory=dict)
    translations: Translations = field(default_factory=dict)
    overlap: float = 0.0  # the share of new questions that go to items which one other reviewer has

    def give(self, reviewer: Reviewer, total: int) -> None:
        """Tops the reviewer's questions up to this many, or to all there are."""

        def choose(given: set[str], demand: Demand) -> list[str]:
            wanted = max(0, total - len(given & self.questions.keys()))
            # Among equally answered items, those that fewer others are working on: a crowd spreads out.
            ranked = sorted(self._mixed(reviewer, given), key=lambda key: demand.get(key, (0, 0)))
            single = [key for key in ranked if demand.get(key, (0, 0))[1] == 1]
            shared = sorted(single, key=lambda key: -demand[key][0])[: math.ceil(self.overlap * wanted)]
            return sorted(
                list(dict.fromkeys(shared + ranked))[:wanted], key=lambda key: SUBTASKS.index(self.questions[key].task)
            )

        self.store.assign(reviewer.id, choose)

    def session(self, reviewer: Reviewer) -> dict[str, Any]:
        given = [one for one in self.store.given(reviewer.id) if one.item in self.questions]
        pages = []
        for (_, task), group in groupby(given, lambda one: (one.batch, self.questions[one.item].task)):
            items = [self._shown(reviewer, one) for one in group]
            pages += [{"task": task, "items": items[at : at + PAGE_SIZE]} for at in range(0, len(items), PAGE_SIZE)]
        available, times = len(self.questions) - len(given), {one.item: one.answered for one in given if one.answered}
        return {"id": reviewer.id, "name": reviewer.name, "pages": pages, "available": available, "answered": times}

    def answer(self, reviewer: Reviewer, key: str, sent: Mapping[str, Any]) -> dict[str, Any] | None:
        """Save an answer, or return the saved one if that is newer. None means that the question is not theirs."""
        if not (question := self.questions.get(key) or self.answerable.get(key)):
            return None
        options, choice = self._options(reviewer, question), sent["choice"]
        require(question.task != "csj" or choice in (0, 1, None), "This item takes True or False.")
        answer = None
        if choice == "other":
            fitting = sorted({options[int(position)] for position in sent.get("fitting", [])})
            answer = Answer("other", tuple(fitting), sent.get("comment", ""))
        elif choice == "none":
            answer = Answer("none")
        elif choice is not None:
            answer = Answer("option", (options[int(choice)],))
        if self.store.save(reviewer.id, key, answer, min(int(sent.get("at", now())), now())):
            return {"saved": True}
        newer = (one for one in self.store.given(reviewer.id) if one.item == key)
        return next(
            ({"saved": False, "answer": _as_sent(one.answer, options), "at": one.answered} for one in newer), None
        )

    def _mixed(self, reviewer: Reviewer, given: set[str]) -> list[str]:
        """The other items at random, with each task spread evenly so that a short review meets them all."""
        rng = seeded(self.store.id, reviewer.id, len(given))
        places: dict[str, float] = {}
        for task in SUBTASKS:
            keys = sorted(key for key, question in self.questions.items() if question.task == task and key not in given)
            rng.shuffle(keys)
            places |= {key: (rank + rng.random()) / len(keys) for rank, key in enumerate(keys)}
        return sorted(places, key=places.__getitem__)

    def _options(self, reviewer: Reviewer, question: Question) -> Sequence[str]:
        if question.task == "csj":
            return question.options
        return seeded(self.store.id, reviewer.id, question.key).sample(question.options, len(question.options))

    def _shown(self, reviewer: Reviewer, given: Given) -> dict[str, Any]:
        question = self.questions[given.item]
        options = self._options(reviewer, question)

        def text(original: str) -> dict[str, str]:
            return {"text": original, "translation": self.translations.get((question.key, original), "")}

        return {
            "id": question.key,
            "term": question.term,
            "meaning": text(question.meaning),
            "question": text(question.text),
            "split": question.split,
            "options": list(map(text, options)),
            "answer": _as_sent(given.answer, options),
        }


def now() -> int:
    """The time, in milliseconds."""
    return int(time() * 1000)


def _as_sent(answer: Answer | None, options: Sequence[str]) -> dict[str, Any]:
    if answer is None:
        return {"choice": None}
    positions = sorted(map(options.index, answer.options))
    if answer.kind == "other":
        return {"choice": "other", "fitting": positions, "comment": answer.comment}
    return {"choice": positions[0] if positions else "none"}
