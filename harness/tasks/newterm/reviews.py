"""A benchmark's items with their reviewers' answers, and the check that an evaluation follows those answers."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from harness import paths
from harness.data.judgments import ANSWERS
from harness.errors import require
from harness.records import Item
from harness.serial import digest
from harness.tasks.newterm import files
from harness.tasks.newterm.answers import Answer, Given, Reviewer, Store

Rule = Literal["published", "majority"]
TRUTH = ("True", "False")


@dataclass(frozen=True, kw_only=True)
class Question:
    """All that a reviewer may learn of an item. Neither the gold nor the file's order of options is in it."""

    key: str
    task: str
    term: str
    meaning: str
    text: str
    split: str
    options: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A row of a benchmark file."""

    question: Question
    options: tuple[str, ...]  # in the file's order
    gold: str
    item: Item
    row: Mapping[str, Any]


@dataclass(frozen=True)
class Reviewed:
    entry: Entry
    answers: Mapping[str, Answer]  # by the reviewer's name

    def outcome(self, answer: Answer) -> str:
        if answer.kind != "option":
            return answer.kind
        return "gold" if answer.options == (self.entry.gold,) else "wrong"

    @property
    def outcomes(self) -> list[str]:
        return list(map(self.outcome, self.answers.values()))

    @property
    def disputed(self) -> bool:
        return any(outcome != "gold" for outcome in self.outcomes)

    def passes(self, rule: Rule) -> bool:
        agreeing = self.outcomes.count("gold")
        return agreeing > len(self.answers) / 2 and not (rule == "published" and self.disputed)

    def categories(self) -> list[int | str]:
        """The published six: the options by their place in the file, None and Other."""
        return [
            self.entry.options.index(answer.options[0]) if answer.kind == "option" else answer.kind
            for answer in self.answers.values()
        ]


def entry_of(item: Item, row: Mapping[str, Any]) -> Entry:
    options = tuple(map(_composed, item.options)) or TRUTH
    shown = {
        "task": item.kind,
        "term": _composed(item.fields["term"]),
        "meaning": _composed(item.fields["meaning"]),
        "text": _composed(item.question),
        "split": item.fields.get("split", ""),
    }
    offered = tuple(sorted(options)) if item.options else TRUTH
    question = Question(key=digest(shown, offered, length=20), options=offered, **shown)
    gold = options[int(row["gold"]) if item.options else not row["gold"]]
    return Entry(question=question, options=options, gold=gold, item=item, row=row)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def read_answers(path: Path) -> tuple[list[Given], list[Reviewer]]:
    if not path.exists():
        return [], []
    with closing(Store(path)) as store:
        return store.given(), store.reviewers()


def with_answers(entries: Iterable[Entry], given: Sequence[Given], reviewers: Sequence[Reviewer]) -> list[Reviewed]:
    """Each entry with the answers of the reviewers who count."""
    counted = {reviewer.id: reviewer.name for reviewer in reviewers if reviewer.counted}
    answers: dict[str, dict[str, Answer]] = defaultdict(dict)
    for one in given:
        if one.answer and one.reviewer in counted:
            answers[one.item][counted[one.reviewer]] = one.answer
    return [Reviewed(entry, answers[entry.question.key]) for entry in entries]


def check_reviews(found: files.Files, entries_in: Callable[[Path, str], list[Entry]]) -> None:
    """Refuses files that hold an item which reviewers reject, or an export that lacks one which they accept."""
    folder = next(iter(found.values())).parent
    given, reviewers = read_answers(folder / ANSWERS)
    if not given:
        return
    record, sources, outdated = files.read_record(folder), files.unfiltered_files(folder), 0
    about = record.about if record else {}
    for task, path in found.items():
        asked = {entry.item.id for entry in entries_in(path, task)}
        exported = record is not None and path.name.lower() in files.CLEAN_NAMES
        for item in with_answers(entries_in(sources.get(task, path), task), given, reviewers):
            passes = item.passes(about.get("rule", "published"))
            if item.entry.item.id in asked:
                outdated += not passes if item.answers else exported and not about.get("with_unreviewed")
            else:
                outdated += exported and passes
    require(
        not outdated,
        f"The reviews in {paths.shown(folder)} have changed since they were last exported, if they ever were. "
        f"Items that would be wrongly asked or left out: {outdated:,}.\n"
        "Export them with recipe=review_export, or evaluate all items with task.unfiltered=true.",
    )
