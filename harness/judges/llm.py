"""Judges that ask a second model, the grader."""

import asyncio
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from harness import paths
from harness.data.answers import by_squad, exact_match, word_overlap
from harness.data.judgments import question_key, unanswered
from harness.data.replies import final_answer
from harness.data.schemas import schema_problem
from harness.data.tables import read_text
from harness.errors import UserError, require
from harness.judges.careful import CarefulJudge
from harness.judges.grading import UNREADABLE_VERDICT, grader_flags, outage, reminded
from harness.judges.truth import read_truth
from harness.parts import Judge, Model, ask_until
from harness.records import Dataset, Episode, Form, Item, Message, Reply, Request, Status, Verdict
from harness.settings import PartialShare, Share
from harness.templating import render

# For several draws from a grader that is set to be greedy, whose draws would all be alike.
VOTING_TEMPERATURE = 0.7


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


@dataclass(kw_only=True)
class LLMJudge(Judge):
    forms = frozenset({Form.CHOICE, Form.TRUTH, Form.OPEN})

    wording: dict[str, Any]
    template: str = "full"
    shots: int = 0
    context: bool = False
    passages: str | None = None
    verdict: Literal["generate", "likelihood"] = "generate"
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5
    overlap: PartialShare = 0.0
    draws: int = 1
    attempts: PositiveInt = 3
    max_failure_share: Share = 0.05
    grader: Model | None = None

    def __post_init__(self) -> None:
        if self.grader is None:
            raise UserError("This judge asks a second model. Name it, as in model@grader=flan-t5-base.")
        require(self.draws > 0 and self.draws % 2, "judge.draws must be odd and above 0, so that there is a majority.")
        if self.verdict == "generate":
            require(
                self.threshold == 0.5 and not self.overlap,
                "judge.threshold and judge.overlap weigh a probability. Add judge.verdict=likelihood.",
            )
        else:
            require(self.draws == 1, "A likelihood is the same at every draw. Drop judge.draws.")
            require(
                "letter" in self.grader.answer_modes(),
                "This grader gives no likelihoods. Use judge.verdict=generate, or a local grader.",
            )
        self._grader = self.grader
        self._prompt = GraderPrompt(wording=self.wording, template=self.template, shots=self.shots)

    def select(self, dataset: Dataset) -> Dataset:
        if self.context or self.passages:
            lacking = next((item for item in dataset.items if not self._passage(item)), None)
            require(
                lacking is None,
                f"The judge has no passage for {lacking and lacking.question!r}. "
                "Give it in the data's `context` column, or in the file named by judge.passages.",
            )
        return dataset

    async def judge(self, item: Item, episode: Episode) -> Verdict:
        if item.form is Form.OPEN and (verdict := unanswered(episode)):
            return verdict
        text = final_answer(episode.reply.text)
        answer: Any = text
        if item.form is not Form.OPEN:
            read = await CarefulJudge().judge(item, episode)
            if not text or read.status is Status.ABSTAINED:
                return read
            answer = read.answer
        if (settled := self.settled(item, answer)) is not None:
            return Verdict(correct=settled, answer=answer)
        if not text:  # a lenient grader might pass it
            return Verdict(correct=False, answer=answer)
        generating = self.verdict == "generate"
        request = self._prompt.request(item, episode.labels, text, self._passage(item), explain=generating)
        verdict = await (self._by_vote(request) if generating else self._by_likelihood(request, item, text))
        details = {"grader_prompt": request.messages[-1]["content"], **verdict.details}
        return replace(verdict, answer=answer, flags=("graded", *verdict.flags), details=details)

    def settled(self, item: Item, answer: Any) -> bool | None:
        """The verdict, if it can be given without the grader."""
        return None

    async def _by_likelihood(self, request: Request, item: Item, answer: str) -> Verdict:
        reply = await self._grader.reply(replace(request, candidates=self._prompt.labels))
        if reply.status is Status.ERROR:
            return outage(reply)
        if reply.status is not Status.OK or len(reply.logprobs) != 2:
            return Verdict(correct=None, status=Status.JUDGE_FAILURE, error="The grader gave no likelihoods.")
        yes, no = reply.logprobs
        probability = (1 + math.tanh((yes - no) / 2)) / 2  # the logistic function, safe from overflow
        details = {"grader_probability": probability}
        merit = probability
        if self.overlap and item.form is Form.OPEN:
            details["word_overlap"] = shared = word_overlap(answer, item.golds, by_squad(item.gold))
            merit += self.overlap * (shared - probability)
        return Verdict(correct=merit >= self.threshold, flags=grader_flags([reply]), details=details)

    async def _by_vote(self, request: Request) -> Verdict:
        if self.draws > 1 and self._grader.temperature == 0:
            request = replace(request, temperature=VOTING_TEMPERATURE)
        ballots = await asyncio.gather(*(self._ballot(request, draw) for draw in range(self.draws)))
        replies = [reply for _, heard in ballots for reply in heard]
        if failed := next((reply for reply in replies if reply.status is Status.ERROR), None):
            return outage(failed)
        votes = [vote for vote, _ in ballots]
        yes, no = votes.count(True), votes.count(False)
        details = {"grader_replies": [reply.text for reply in replies]}
        if yes == no:
            error = "The grader's readable verdicts are tied." if yes else UNREADABLE_VERDICT
            return Verdict(correct=None, status=Status.JUDGE_FAILURE, error=error, details=details)
        return Verdict(correct=yes > no, flags=grader_flags(replies), details=details)

    async def _ballot(self, request: Request, draw: int) -> tuple[bool | None, list[Reply]]:
        """One draw's verdict, and the replies that it took."""

        def read(reply: Reply) -> bool | None:
            case = request.messages[-1]["content"]
            return read_truth(reply.text, self._prompt.labels, case) if reply.status is Status.OK else None

        again = partial(reminded, self._prompt.reminder())
        return await ask_until(self._grader, replace(request, draw=draw * self.attempts), read, again, self.attempts)

    def _passage(self, item: Item) -> str:
        if self.passages:
            return self._passages.get(question_key(item.question), "")
        return item.fields.get("context", "") if self.context else ""

    @cached_property
    def _passages(self) -> dict[str, str]:
        try:
            passages = json.loads(read_text(paths.user_path(self.passages or "")))
            return {question_key(question): passage.strip() for question, passage in passages.items()}
        except (ValueError, AttributeError, RecursionError) as error:
            raise UserError(f"{self.passages} must be one JSON object from question to passage ({error}).") from error


class CascadeJudge(LLMJudge):
    def settled(self, item: Item, answer: Any) -> bool | None:
        if item.form is Form.OPEN:
            return exact_match(answer, item.golds) or None  # never by SQuAD's rule, which would settle wrong answers
        return None if answer is None else answer == item.gold
