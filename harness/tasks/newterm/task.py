"""The NewTerm task: which files to read, and which of their rows to ask as items."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness import paths
from harness.data import published
from harness.data.glossary import TERMS_FILE, glossary_sha256, read_glossary
from harness.data.schemas import schema_problem
from harness.data.tables import read_records
from harness.errors import require
from harness.parts import Task
from harness.records import Dataset, Form, Item, Measure, Reply, Sense, Status
from harness.serial import digest, file_sha256
from harness.tasks.arranging import arranged
from harness.tasks.items import (
    chosen_terms,
    in_template,
    note_skipped,
    numbered_repeats,
    refuse_broken_rows,
    subset,
    term_key,
    with_placebos,
)
from harness.tasks.newterm import files
from harness.tasks.newterm.files import read_card
from harness.tasks.newterm.reviews import Entry, check_reviews, entry_of
from harness.tasks.newterm.tables import paper_tables

LETTERS = ("A", "B", "C", "D")
TYPE_NAMES = {
    "new words not deduced": "new_words",
    "new phrases not deduced": "new_phrases",
    "frequently word not deduced": "new_senses",
}


def item_of(subtask: str, row: Mapping[str, Any]) -> Item:
    term, meaning, question = (row[name].strip() for name in ("term", "meaning", "question"))
    fields = {"term": term, "meaning": meaning} | ({"split": row["split"]} if subtask == "coma" else {})
    options = () if subtask == "csj" else tuple(option.strip() for option in row["choices"])
    gold = LETTERS[int(row["gold"])] if options else row["gold"]
    term_type = (row.get("type") or "").strip()
    groups = {"task": subtask} | ({"type": TYPE_NAMES.get(term_type, term_type)} if term_type else {})
    # A model that merely favours the term gains on one side of each of these splits, and loses on the other.
    if subtask == "cost":
        groups["answer"] = "cost_term" if term_key(options[int(row["gold"])]) == term_key(term) else "cost_other"
    elif subtask == "csj":
        groups["answer"] = "csj_true" if gold else "csj_false"
    return Item(
        id=f"{subtask}-{digest(fields, question, options, gold, length=12)}",
        form=Form.CHOICE if options else Form.TRUTH,
        kind=subtask,
        question=question,
        options=options,
        labels=LETTERS[: len(options)],
        gold=gold,
        fields=fields,
        cluster=term_key(term),
        part=subtask,
        groups=groups,
    )


def with_response(item: Item, row: Mapping[str, Any]) -> Item:
    if row["response"] is None:
        reply = Reply(status=Status.ERROR, error="The recorded response is null.")
    else:
        reply = Reply(text=row["response"])
    return replace(in_template(item, int(row["prompt_id"])), recorded=reply)


@dataclass(kw_only=True)
class NewTerm(Task):
    measures = (Measure("accuracy"), Measure("balanced_accuracy", balances="accuracy"))
    shares_items = True
    comparison_tables = staticmethod(paper_tables)

    subtasks: list[files.Subtask]
    templates: list[int]
    terms: int | list[str] | None = None
    unfiltered: bool = False
    skip_broken: bool = False
    shuffle: bool = False
    rotations: bool = False
    results: str | None = None
    data: str | None = None
    year: int | str = 2023
    limit: int | None = None
    seed: int = 0
    recorded: bool = False

    def __post_init__(self) -> None:
        require(str(self.year) in files.EDITIONS, f"year must be one of {', '.join(files.EDITIONS)}.")
        for name, values in (("subtasks", self.subtasks), ("templates", self.templates)):
            require(0 < len(values) == len(set(values)), f"task.{name} needs at least one entry, and none twice.")
        require(
            self.terms > 0 if isinstance(self.terms, int) else self.terms != [],
            "task.terms takes a number of terms, or a list of them.",
        )
        require(
            not (self.recorded and (self.shuffle or self.rotations)),
            "Recorded replies answer the options in their recorded order. Drop task.shuffle and task.rotations.",
        )
        require(
            not (self.recorded and self.data in (None, "sample")),
            "model=recorded scores replies from files. Name a result file or folder with data=...",
        )

    def forms(self) -> frozenset[Form]:
        return frozenset(Form.TRUTH if subtask == "csj" else Form.CHOICE for subtask in self.subtasks)

    def separate_runs(self) -> list[dict[str, Any]]:
        if not self.recorded or self.results:
            return []
        runs = files.result_files(self._path(), self.subtasks)
        return [{"results": name} for name in runs] if len(runs) > 1 else []

    def load(self) -> Dataset:
        found, dataset = self._recorded_run() if self.recorded else self._benchmark()
        checked = {subtask: self.checked_rows(path, subtask, dataset) for subtask, path in found.items()}
        terms = chosen_terms(
            {term_key(row["term"]) for rows in checked.values() for row in rows}, self.terms, self.seed
        )
        items: list[Item] = []
        for subtask in self.subtasks:
            if subtask in found:
                select = self._answered if self.recorded else self._to_ask
                if not (chosen := select(subtask, checked[subtask], terms)):
                    dataset.notes.append(f"No {subtask.upper()} item is chosen, so the mean leaves that task out.")
                items += chosen
            else:
                dataset.notes.append(f"There is no {subtask.upper()} file, so the mean leaves that task out.")
        items, repeats = numbered_repeats(items)
        if repeats:
            dataset.notes.append(f"{repeats} rows repeat an earlier one. Each is scored.")
        dataset.items = list(arranged(items, shuffle=self.shuffle, rotations=self.rotations, seed=self.seed))
        return dataset

    def glossary(self) -> list[Sense]:
        """The benchmark's own list of senses; empty if it has none."""
        if self.data is None:
            name = f"newterm/{files.EDITIONS[str(self.year)]}/{TERMS_FILE}"
            return read_glossary(published.fetch(name)) if name in published.sources() else []
        path = self._path() / TERMS_FILE
        return read_glossary(path) if path.is_file() else []

    def changed_glossary(self) -> list[Sense] | None:
        card = self.data is not None and self._path().is_dir() and read_card(self._path())
        if not (card and card.get("source") and (path := paths.user_path(card["source"])).exists()):
            return None
        if glossary_sha256(path) in card["glossary"].values():
            return None
        built = card["settings"]
        return read_glossary(path, built["columns"] | {"count": None}, built["sheet"], language=built["language"])

    def _path(self) -> Path:
        return files.benchmark_folder(self.data or "")

    def _benchmark(self) -> tuple[files.Files, Dataset]:
        if self.data is None:
            found = files.published_files(str(self.year), self.subtasks, self.unfiltered)
            name, axes = f"NewTerm {self.year}", {"data": "published", "year": str(self.year)}
        else:
            found = files.benchmark_files(self._path(), self.subtasks, self.unfiltered)
            if not self.unfiltered and (self._path().is_dir() or self._path().name.lower() in files.CLEAN_NAMES):
                check_reviews(found, self.entries)
            built = self._path().is_dir() and read_card(self._path())
            name, axes = self.data + (" (model-written)" if built else ""), {"data": self.data}
        if self.data == "sample" or (self.data and self._path() == files.DEMO):
            return found, Dataset(items=[], description=f"the bundled {self.data} (model-written)", axes=axes)
        kinds = {s.upper(): "clean" if "_clean" in path.name.lower() else "unfiltered" for s, path in found.items()}
        uniform = set(kinds.values())
        which = f"{uniform.pop()} files" if len(uniform) == 1 else ", ".join(map(" ".join, kinds.items()))
        return found, Dataset(items=[], description=f"{name}, {which}", axes=axes)

    def _recorded_run(self) -> tuple[files.Files, Dataset]:
        runs = files.result_files(self._path(), self.subtasks)
        name = self.results or next(iter(runs))
        require(name in runs, f"task.results={name} is not in {self.data}, which has: {', '.join(runs)}.")
        model, setting = files.model_and_setting(name)
        axes = {"data": str(self.data), "model": model, "prompt": setting}
        return runs[name], Dataset(items=[], description=f"replies recorded in {self.data}", axes=axes)

    def checked_rows(self, path: Path, subtask: str, dataset: Dataset) -> list[dict[str, Any]]:
        dataset.files[path.name] = sha256 = file_sha256(path)
        rows, problems = [], []
        for line, row in read_records(path):
            problem = schema_problem(row, f"newterm#{subtask}")
            if self.recorded:
                problem = problem or schema_problem(row, "newterm#result")
            if problem:
                problems.append(f"{paths.shown(path)}, line {line}: {problem}.")
            else:
                rows.append(row)
        refuse_broken_rows(problems, rows and (self.skip_broken or published.is_published(sha256)))
        require(rows, f"{path} holds no rows.")
        note_skipped(problems, dataset)
        return rows

    def entries(self, path: Path, subtask: str) -> list[Entry]:
        """A file's rows, as reviewers are asked them."""
        rows = self.checked_rows(path, subtask, Dataset(items=[], description=path.name))
        return [entry_of(item_of(subtask, row), row) for row in rows]

    def _to_ask(self, subtask: str, rows: list[dict[str, Any]], terms: set[str]) -> list[Item]:
        # Placebos come from the whole file, so that an item keeps its own under any limit.
        items = with_placebos([item_of(subtask, row) for row in rows], self.seed)
        items = [item for item in items if item.cluster in terms]
        return [in_template(item, t) for item in subset(items, self.limit, self.seed) for t in self.templates]

    def _answered(self, subtask: str, rows: list[dict[str, Any]], terms: set[str]) -> list[Item]:
        items = [item_of(subtask, row) for row in rows]
        distinct = {item.id: item for item in items if item.cluster in terms}
        chosen = {item.id for item in subset(list(distinct.values()), self.limit, self.seed)}
        return [
            with_response(item, row)
            for item, row in zip(items, rows, strict=True)
            if item.id in chosen and row["prompt_id"] in self.templates
        ]
