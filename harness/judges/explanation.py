"""The judge of task=explain: a grader sorts each reply into right, another sense, wrong and "does not know"."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import wordfreq

from harness.data.replies import final_answer
from harness.errors import require
from harness.judges.grading import NoGrade, Question, unanswered
from harness.judges.languages import is_english
from harness.parts import Judge, Model
from harness.records import Dataset, Episode, Form, Item, Run, Status, Verdict
from harness.report import Report, Table
from harness.settings import Share
from harness.stats.agreement import cohen_kappa
from harness.tasks.explain import INVENTED, Grade

_ENGLISH_ONLY = "flan-t5"


@dataclass(frozen=True, kw_only=True)
class _Step(Question):
    least_frequency: float = 0

    def applies_to(self, term: str, language: str) -> bool:
        """A small grader takes a made-up meaning for a real one, so it is asked only about words that have one."""
        if not self.least_frequency:
            return True
        shares, least = wordfreq.get_frequency_dict(language), 10 ** (self.least_frequency - 9)
        return all(shares.get(word, 0) >= least for word in term.casefold().split())


@dataclass(kw_only=True)
class ExplanationJudge(Judge):
    forms = frozenset({Form.OPEN})
    reads_cut_off = True

    grader_name: str | None
    language: str
    questions: dict[str, list[dict[str, Any]]]
    agreement: dict[str, list[float]]
    max_failure_share: Share = 0.05
    grader: Model | None = None

    def __post_init__(self) -> None:
        self._grader = require(self.grader, "task=explain needs a grader, as in model@grader=flan-t5-base.")
        require(self.language in wordfreq.available_languages(), f"judge.language: no word list is in {self.language}.")
        family = next((name for name in self.questions if name in (self.grader_name or "")), "default")
        self._questions = [_Step(**question) for question in self.questions[family]]

    def select(self, dataset: Dataset) -> Dataset:
        meanings = {item.fields["meaning"] for item in dataset.examined if item.fields.get("meaning")}
        require(
            _ENGLISH_ONLY not in (self.grader_name or "") or 2 * sum(map(is_english, meanings)) >= len(meanings),
            f"The grader {self.grader_name} reads only English, and most of these meanings are not. "
            "Name another, as in model@grader=gpt-5.2.",
        )
        return dataset

    async def judge(self, item: Item, episode: Episode) -> Verdict:
        if verdict := unanswered(episode):
            return verdict
        flags: set[str] = set()
        try:
            grade = await self._grade(item, final_answer(episode.reply.text), flags)
        except NoGrade as failure:
            return failure.verdict
        details = {"grade": item.fields["grade"]} if "grade" in item.fields else {}
        graded = partial(Verdict, details=details, flags=tuple(sorted(flags)))
        if item.groups.get("kind") == INVENTED:
            declined = grade is Grade.DECLINED
            return graded(correct=declined, answer=(grade if declined else Grade.WRONG).value)
        status = Status.ABSTAINED if grade is Grade.DECLINED else Status.OK
        return graded(correct=grade is Grade.RIGHT, answer=grade.value, status=status)

    async def _grade(self, item: Item, reply: str, flags: set[str]) -> Grade:
        case = {"term": item.question, "meaning": "; or ".join(item.golds), "reply": reply}
        for question in self._questions:
            applies = question.applies_to(item.question, self.language)
            if applies and (found := await question.ask(self._grader, item.id, flags, **case)):
                return Grade(found)
        return Grade.WRONG

    def conclude(self, run: Run) -> None:
        """Says how far the grader can be trusted: on this run's own labels if it has any, or else on ours."""
        name = run.axes["grader"]
        labelled = [row for row in run.rows if row.answer and "grade" in row.details]
        pairs = [(row.details["grade"], row.answer) for row in labelled]
        if kappa := cohen_kappa(pairs, [row.cluster for row in labelled], run.settings.seed):
            figures, basis = [kappa.value, kappa.low or 0, kappa.high or 0], f"the {len(pairs)} labels in this file"
            counts = [[label, *(pairs.count((label, grade)) for grade in Grade)] for label in Grade]
            run.report += Report(tables=[Table("Labels, by the grade that they got", ["label", *Grade], counts)])
        elif self.grader_name in self.agreement:
            figures, basis = [*self.agreement[self.grader_name]], "a model's labels of real replies"
        else:
            run.report += Report(finding=[f"The grader {name} has not been measured. docs/glossary.md shows how."])
            return
        run.metrics |= dict(zip(("grader_kappa", "grader_kappa_low", "grader_kappa_high"), figures, strict=True))
        said = "The grader {} agrees with {} at kappa {:.2f} (95% interval {:.2f} to {:.2f})."
        run.report += Report(finding=[said.format(name, basis, *figures)])
