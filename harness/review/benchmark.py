"""The benchmark under review: its entries, and the folder that keeps answers and clean files."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import paths
from harness.errors import require
from harness.records import Dataset, Item
from harness.results.reviews import answers_file, review_place
from harness.serial import digest
from harness.tasks.newterm import files
from harness.tasks.newterm.files import fingerprint, read_card
from harness.tasks.newterm.task import NewTerm, item_of

TASKS = files.SUBTASKS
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


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    folder: Path
    place: Path  # the folder itself, unless that must not be written to
    files: files.Files
    fingerprints: dict[str, str]  # of the files as they were read, by name
    entries: list[Entry]
    dataset: Dataset  # hashes, notes and counts from reading the files

    @property
    def answers_file(self) -> Path:
        return answers_file(self.folder, self.place)


def load_benchmark(data: str | None, year: int | str = 2023, skip_broken: bool = False) -> Benchmark:
    """Reads the unfiltered files, of whichever tasks the folder has."""
    reader = NewTerm(subtasks=list(TASKS), templates=[0], year=year, skip_broken=skip_broken)
    found = files.published_files(str(year), TASKS, unfiltered=True) if data is None else _own_files(data)
    dataset = Dataset(items=[], description=f"NewTerm {year}" if data is None else data)
    fingerprints = {path.name: fingerprint(path) for path in found.values()}
    entries = [_entry(task, row) for task, path in found.items() for row in reader.checked_rows(path, task, dataset)]
    folder = next(iter(found.values())).parent.resolve()
    return Benchmark(
        folder=folder,
        place=review_place(folder),
        files=found,
        fingerprints=fingerprints,
        entries=entries,
        dataset=dataset,
    )


def _own_files(data: str) -> files.Files:
    folder = files.benchmark_folder(data)
    require(folder.is_dir(), f"data={data} is no folder. Name a benchmark's folder, or try data=sample.")
    read_card(folder)  # refuses a later format
    found = files.unfiltered_files(folder)
    require(found, f"{paths.shown(folder)} has no COMA.jsonl, COST.jsonl or CSJ.jsonl. recipe=build makes them.")
    return found


def _entry(task: str, row: Mapping[str, Any]) -> Entry:
    item = item_of(task, row)
    options = tuple(map(_composed, item.options)) or TRUTH
    shown = {
        "task": task,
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
