"""The answers set against the gold: which items each rule keeps, how far reviewers agree, and the tables of both."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness.data.spreadsheet import write_csv
from harness.errors import UserError
from harness.records import Run
from harness.report import Report, Table
from harness.results.figures import metric_key, prose
from harness.results.metrics import estimate_metrics
from harness.results.present import present
from harness.review.benchmark import Benchmark
from harness.serial import digest
from harness.stats.agreement import rater_agreement
from harness.stats.intervals import bounded_estimate, spread
from harness.tasks.items import group_by
from harness.tasks.newterm.answers import Answer, Given, Reviewer
from harness.tasks.newterm.files import read_record
from harness.tasks.newterm.reviews import Reviewed, read_answers, with_answers
from harness.tasks.newterm.reviews import Rule as Rule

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
STALE = "The exported clean files are stale: the answers have changed since. Export again."


@dataclass(frozen=True)
class Tally:
    items: list[Reviewed]  # one for each row, with the answers that count
    reviewers: list[Reviewer]
    given: list[Given]  # to all reviewers, of the items that the files now hold
    outdated: int  # answers to items that were since changed or removed
    exported: Mapping[str, Any] | None = None  # what the last export says of itself

    @property
    def fingerprint(self) -> str:
        """A hash of all that decides what an export keeps."""
        return digest(sorted((item.entry.question.key, sorted(item.outcomes)) for item in self.items))

    @property
    def export_is_stale(self) -> bool:
        if not self.exported:
            return False
        if "answers" in self.exported:
            return self.exported["answers"] != self.fingerprint
        # An older record has no fingerprint of the answers, only the second of the export.
        latest = datetime.fromtimestamp(max((one.answered for one in self.given), default=0) // 1000, UTC)
        return latest.isoformat() > str(self.exported.get("exported"))

    def by_task(self) -> dict[str, list[Reviewed]]:
        return group_by(self.items, lambda item: item.entry.question.task)


def tally(benchmark: Benchmark) -> Tally:
    everything, reviewers = read_answers(benchmark.answers_file)
    keys = {entry.question.key for entry in benchmark.entries}
    return Tally(
        items=with_answers(benchmark.entries, everything, reviewers),
        reviewers=reviewers,
        given=[one for one in everything if one.item in keys],
        outdated=sum(1 for one in everything if one.answer and one.item not in keys),
        exported=_about_the_export(benchmark),
    )


def _about_the_export(benchmark: Benchmark) -> Mapping[str, Any] | None:
    with suppress(UserError):  # an export or an evaluation names a damaged record
        return record.about if (record := read_record(benchmark.place)) else None
    return None


def figures(items: Sequence[Reviewed], seed: int) -> dict[str, float]:
    """A statistic that the answers do not define is left out."""
    # A row that is repeated was asked once, and its answers are no further evidence.
    asked = list({item.entry.question.key: item for item in items}.values())
    outcomes = [(outcome, item.entry.item.cluster) for item in asked for outcome in item.outcomes]
    counts = Counter(outcome for outcome, _ in outcomes)
    found: dict[str, float] = {
        "items": len(items),
        "reviewed": sum(bool(item.answers) for item in items),
        "unreviewed": sum(not item.answers for item in items),
        "reviewed_twice": sum(len(item.answers) > 1 for item in items),
        "disputed": sum(item.disputed for item in items),
        "passing_published": sum(item.passes("published") for item in items),
        "passing_majority": sum(item.passes("majority") for item in items),
        "answers": len(outcomes),
        **{f"answers_{outcome}": counts[outcome] for outcome in ("gold", "wrong", "none", "other")},
    }
    if outcomes:
        hits, terms = [float(outcome == "gold") for outcome, _ in outcomes], [term for _, term in outcomes]
        found |= estimate_metrics("gold_share", bounded_estimate(spread(hits, terms, [("", "")] * len(hits)), 0, 1))
    agreement = rater_agreement(
        [item.categories() for item in asked], [item.entry.item.cluster for item in asked], seed
    )
    for name, estimate in agreement.items():
        found |= estimate_metrics(name, estimate)
    return found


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
        found = {
            metric_key(name, task): value for task, values in self.figures.items() for name, value in values.items()
        }
        counted = sum(reviewer.counted and self.answered[reviewer.id] > 0 for reviewer in self.tally.reviewers)
        return found | {"reviewers": counted, "outdated_answers": self.tally.outdated}

    def finding(self) -> str:
        whole = self.figures[""]
        return f"Reviewed: {whole['reviewed']:,} of {whole['items']:,} items. Disputed: {whole['disputed']:,}."

    def notes(self) -> list[str]:
        notes, whole = [STALE] * self.tally.export_is_stale, self.figures[""]
        if whole["answers"] and not whole["reviewed_twice"]:
            notes.append(
                "There are no figures for agreement, because no item has answers from two reviewers. Items without "
                "an answer are given out first, unless you ask for overlap on the owner's page or with recipe.overlap."
            )
        if self.tally.outdated:
            notes.append(f"Answers left out because their item was since changed or removed: {self.tally.outdated:,}.")
        if left_out := [reviewer.name for reviewer in self.tally.reviewers if not reviewer.counted]:
            notes.append(f"The owner left out the answers of: {', '.join(left_out)}.")
        return notes

    def tables(self) -> list[Table]:
        progress, answers, agreement = [], [], []
        for task, values in self.figures.items():
            label = task.upper() or "all"
            progress.append([label, *(f"{values[name]:,}" for name in _PROGRESS)])
            answers.append(
                [label, *(f"{values[name]:,}" for name in _ANSWERS), _interval(values, "gold_share", 100, 1)]
            )
            agreement.append(
                [label, *(_interval(values, name, 1, 2) for name in ("fleiss_kappa", "krippendorff_alpha"))]
            )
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
                " ".join(["On items with two or more answers: 0 is chance and 1 is full agreement.", *self._dashes()]),
            ),
        ]

    def _dashes(self) -> list[str]:
        """Says why figures of agreement are missing."""
        lacking = [task for task, values in self.figures.items() if "fleiss_kappa" not in values]
        return [
            f"{', '.join(task.upper() or 'all' for task in tasks)}: {reason}."
            for reason, tasks in group_by(lacking, lambda task: _why_no_agreement(self.figures[task])).items()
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


def _why_no_agreement(values: Mapping[str, float]) -> str:
    if not values["reviewed_twice"]:
        return "there is no figure, because no item has two answers yet"
    if "krippendorff_alpha" not in values:
        return "there is no figure, because those answers are all the same, which chance would explain as well"
    return "there is no kappa, because the items have different numbers of answers"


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
