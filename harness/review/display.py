"""Progress, agreement and disputed items as tables, for the owner's page, the terminal and the report."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import paths
from harness.data.spreadsheet import write_csv
from harness.records import Run
from harness.report import Report, Table
from harness.results.figures import metric_key
from harness.results.present import present
from harness.results.tables import prose
from harness.review.store import Answer
from harness.review.tally import Reviewed, Tally, figures

_PROGRESS = {
    "items": "items",
    "reviewed": "reviewed",
    "reviewed_twice": "twice or more",
    "disputed": "disputed",
    "passing_published": "published keeps",
    "passing_majority": "majority keeps",
}
_ANSWERS = {"answers": "answers", "answers_wrong": "another option", "answers_none": "None", "answers_other": "Other"}
_UNDEFINED = "–"


class Overview:
    def __init__(self, tally: Tally, seed: int) -> None:
        self.tally = tally
        self.figures = {task: figures(items, seed) for task, items in {**tally.by_task(), "": tally.items}.items()}
        self.disputed = sorted(
            (item for item in tally.items if item.disputed),
            key=lambda item: item.outcomes.count("gold") / len(item.answers),
        )
        self.given = Counter(one.reviewer for one in tally.given)
        self.answered = Counter(one.reviewer for one in tally.given if one.answer)

    def metrics(self) -> dict[str, float]:
        found = {metric_key(name, task): value for task, own in self.figures.items() for name, value in own.items()}
        counted = sum(reviewer.counted and self.answered[reviewer.id] > 0 for reviewer in self.tally.reviewers)
        return found | {"reviewers": counted, "outdated_answers": self.tally.outdated}

    def finding(self) -> str:
        whole = self.figures[""]
        return f"Reviewed: {whole['reviewed']:,} of {whole['items']:,} items. Disputed: {whole['disputed']:,}."

    def notes(self) -> list[str]:
        notes = []
        if self.tally.outdated:
            notes.append(f"Answers left out because their item was since changed or removed: {self.tally.outdated:,}.")
        if left_out := [reviewer.name for reviewer in self.tally.reviewers if not reviewer.counted]:
            notes.append(f"The owner left out the answers of: {', '.join(left_out)}.")
        return notes

    def tables(self) -> list[Table]:
        progress, answers, agreement = [], [], []
        for task, own in self.figures.items():
            label = task.upper() or "all"
            progress.append([label, *(f"{own[name]:,}" for name in _PROGRESS)])
            answers.append([label, *(f"{own[name]:,}" for name in _ANSWERS), _interval(own, "gold_share", 100, 1)])
            agreement.append([label, *(_interval(own, name, 1, 2) for name in ("fleiss_kappa", "krippendorff_alpha"))])
        return [
            Table(
                "Progress",
                ["", *_PROGRESS.values()],
                progress,
                "Disputed: someone did not answer with the gold. The last two columns are the rules of an export.",
            ),
            Table("Answers [95% interval]", ["", *_ANSWERS.values(), "gold, %"], answers),
            Table(
                "Agreement between reviewers [95% interval]",
                ["", "Fleiss' kappa", "Krippendorff's alpha"],
                agreement,
                "On items with two or more answers: 0 is chance and 1 is full agreement. "
                "Kappa needs equally many answers on each of them.",
            ),
        ]

    def reviewers_table(self) -> Table:
        rows = [
            [one.name, f"{self.given[one.id]:,}", f"{self.answered[one.id]:,}", self.gold_share(one.name)]
            for one in self.tally.reviewers
        ]
        return Table("Reviewers", ["", "questions", "answered", "gold, %"], rows)

    def gold_share(self, name: str) -> str:
        hits = [item.outcome(item.answers[name]) == "gold" for item in self.tally.items if name in item.answers]
        return f"{100 * sum(hits) / len(hits):.1f}" if hits else _UNDEFINED

    def disputed_table(self) -> Table:
        rows = [
            [
                f"{item.entry.question.task.upper()}: {item.entry.question.term}",
                item.entry.question.text,
                item.entry.gold,
                "\n".join(f"{name}: {self.in_words(answer)}" for name, answer in item.answers.items()),
            ]
            for item in self.disputed
        ]
        return Table("Disputed items", ["", "question", "gold", "answers"], rows, text_columns=4)

    @staticmethod
    def in_words(answer: Answer) -> str:
        if answer.kind == "option":
            return answer.options[0]
        fitting = f" ({' | '.join(answer.options)})" if answer.options else ""
        return f"{answer.kind.capitalize()}{fitting}" + (f" “{answer.comment}”" if answer.comment else "")


def present_review(run: Run, overview: Overview, finding: Sequence[str] = (), command: str = "") -> None:
    run.metrics |= overview.metrics()
    run.notes += overview.notes()
    tables = overview.tables() if overview.figures[""]["answers"] else []
    details = [table for table in (overview.reviewers_table(), overview.disputed_table()) if table.rows]
    run.report += Report(finding=[*finding, overview.finding()], tables=tables + details)
    _write_answers(run.output("answers.csv"), overview.tally.items)
    present(run, printout=[*tables, prose(*run.notes, overview.finding(), *finding), command])


def evaluation_command(folder: Path) -> str:
    return f"python -m harness task=newterm {shlex.quote(f'data={paths.shown(folder)}')}"


def _interval(found: Mapping[str, float], name: str, scale: int, digits: int) -> str:
    if name not in found:
        return _UNDEFINED
    value, low, high = (f"{scale * found[name + end]:z.{digits}f}" for end in ("", "_low", "_high"))
    return f"{value} [{low}, {high}]"


def _write_answers(path: Path, items: Sequence[Reviewed]) -> None:
    rows = [
        [
            *(item.entry.question.task, item.entry.item.id, item.entry.question.term, item.entry.question.text),
            *(item.entry.gold, name, item.outcome(answer), " | ".join(answer.options), answer.comment),
        ]
        for item in items
        for name, answer in item.answers.items()
    ]
    write_csv(path, [["task", "id", "term", "question", "gold", "reviewer", "outcome", "options", "comment"], *rows])
