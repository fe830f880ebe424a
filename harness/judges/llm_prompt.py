"""What a grader is shown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from harness.data.schemas import schema_problem
from harness.errors import require
from harness.records import Form, Item, Message, Request
from harness.templating import render


@dataclass(kw_only=True)
class GraderPrompt:
    wording: dict[str, Any]
    template: str
    shots: int

    def __post_init__(self) -> None:
        problem = schema_problem(self.wording, "grading")
        require(not problem, f"judge.wording: {problem}.")
        templates, examples = self.wording["templates"], len(self.wording["shots"])
        require(self.template in templates, f"judge.template must be one of {', '.join(templates)}.")
        require(0 <= self.shots <= examples, f"judge.shots must be from 0 to {examples}.")
        self._template = templates[self.template]
        self.labels: tuple[str, ...] = tuple(self._template["labels"])

    def request(self, item: Item, labels: Sequence[str], answer: str, passage: str, explain: bool) -> Request:
        system = render(self._template.get("system", ""), labels=self.labels, explain=explain)
        opening = [Message(role="system", content=system)] if system else []
        for shot in self.wording["shots"][: self.shots]:
            verdict = self.labels[0 if shot["correct"] else 1]
            opening += [
                self._case(shot["question"], shot["golds"], shot["answer"]),
                Message(role="assistant", content=f"{shot['reason']}\nVerdict: {verdict}" if explain else verdict),
            ]
        options = list(zip(item.labels, item.options, strict=True))
        case = self._case(item.question, _golds(item, labels), answer, options, passage)
        return Request(messages=(*opening, case), item_id=item.id, shared_messages=len(opening))

    def reminder(self) -> Message:
        return Message(role="user", content=render(self.wording["reminder"], labels=self.labels))

    def _case(
        self, question: str, golds: list[str], answer: str, options: Sequence[tuple[str, str]] = (), passage: str = ""
    ) -> Message:
        # Neither form of the answer can close its own marks, so nothing in it passes for our words.
        fence = "=" * max([4, *(len(run) + 1 for run in re.findall("=+", answer))])
        content = render(
            self._template["case"],
            question=question,
            golds=golds,
            options=options,
            passage=passage,
            fenced_answer=f"{fence}\n{answer}\n{fence}",
            quoted_answer='"' + re.sub('["“”]', "'", " ".join(answer.split())) + '"',
            labels=self.labels,
        )
        return Message(role="user", content=content)


def _golds(item: Item, labels: Sequence[str]) -> list[str]:
    if item.form is Form.CHOICE:
        return [f"{item.gold}. {item.options[item.labels.index(item.gold)]}"]
    if item.form is Form.TRUTH:
        return [(labels or ("true", "false"))[0 if item.gold else 1]]
    return list(item.golds)
