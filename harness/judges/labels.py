"""judge=labels: exact match against the answers that a judgment file accepts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.data.answers import by_squad, exact_match
from harness.data.judgments import Judgment, Judgments, question_key, read_judgments, write_for_labelling
from harness.data.published import located
from harness.errors import require
from harness.judges.lexical import ExactJudge
from harness.records import Dataset, Item, Run, Verdict, as_golds

UNJUDGED = "unjudged"


def accepted_answers(golds: Sequence[str], judged: list[Judgment]) -> set[str]:
    """QA-eval's rule: the golds and every Yes, less every No. A No can remove a gold."""
    accepted = {*golds, *(row.answer for row in judged if row.acceptable)}
    for row in judged:
        if not row.acceptable:
            accepted.discard(row.answer if row.answer in accepted else row.answer.lower())
    return accepted


@dataclass(kw_only=True)
class LabelsJudge(ExactJudge):
    path: str | list[str]

    @cached_property
    def judgments(self) -> Judgments:
        names = [self.path] if isinstance(self.path, str) else self.path
        require(names, "judge.path names no file.")
        return read_judgments(*map(located, names))

    @cached_property
    def by_question(self) -> dict[str, list[Judgment]]:
        return self.judgments.by_question()

    def select(self, dataset: Dataset) -> Dataset:
        dataset = super().select(dataset)
        items = [item for item in dataset.items if question_key(item.question) in self.by_question]
        require(items, f"None of the {len(dataset.items)} questions has a label in {self.judgments.name}.")
        notes = [*dataset.notes, *self.judgments.notes]
        if len(items) < len(dataset.items):
            notes.append(f"All figures are over the {len(items)} of {len(dataset.items)} questions that have labels.")
        return replace(dataset, items=items, notes=notes, files=dataset.files | self.judgments.files)

    def verdict(self, item: Item, answer: str) -> Verdict:
        judged, squad = self.by_question[question_key(item.question)], by_squad(item.gold)
        return Verdict(
            correct=exact_match(answer, accepted_answers(item.golds, judged), squad),
            answer=answer,
            flags=() if exact_match(answer, (row.answer for row in judged), squad) else (UNJUDGED,),
        )

    def conclude(self, run: Run) -> None:
        unjudged = [row for row in run.rows if UNJUDGED in row.flags]
        run.metrics[UNJUDGED] = len(unjudged)
        if unjudged:
            cases = ((row.question, list(as_golds(row.gold)), row.answer) for row in unjudged)
            write_for_labelling(run.output("unjudged.tsv"), cases)
            run.notes.append(
                f"Answers that nobody judged: {len(unjudged)}, of which {sum(not row.correct for row in unjudged)} "
                "counted as wrong. Label them in unjudged.tsv, and name both files: judge.path=[FILE,unjudged.tsv]."
            )
