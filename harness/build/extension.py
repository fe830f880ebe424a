"""`build.extend`: what a new benchmark takes over from an earlier one."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness import paths
from harness.build.candidates import Candidate, Related
from harness.build.card import Row, sense_key
from harness.data.tables import read_records
from harness.errors import UserError, require
from harness.records import Dataset, Sense
from harness.results.reviews import ANSWERS, answers_file, review_place
from harness.tasks.newterm.files import SUBTASKS, benchmark_folder, check_counts, read_card, unfiltered_files
from harness.tasks.newterm.task import NewTerm

RELATED = "term_generation.jsonl"
Key = tuple[str, str]


@dataclass(frozen=True)
class Earlier:
    folder: Path
    rows: Mapping[str, Sequence[Row]]  # by task
    related: Mapping[Key, Sequence[str]]
    card: Mapping[str, Any]
    tasks: Sequence[str]

    @cached_property
    def keys(self) -> set[Key]:
        """The senses that have items. One that got none is tried again."""
        return {_key_of(row) for rows in self.rows.values() for row in rows}

    def lacking(self, senses: Sequence[Sense]) -> list[Sense]:
        return [sense for sense in senses if sense_key(sense.term, sense.meaning) not in self.keys]

    def rows_for(self, senses: Iterable[Sense]) -> dict[str, list[Row]]:
        """The rows on these senses, with the glossary's present `type`, which is no part of an item's id.

        A set goes as a whole with any of its senses, since the rest would not be balanced.
        """
        types = {sense_key(sense.term, sense.meaning): sense.type for sense in senses}
        gone = [row for rows in self.rows.values() for row in rows if _key_of(row) not in types]
        broken = {row["set"] for row in gone if "set" in row}
        return {
            task: [
                row | {"type": types[key]}
                for row in rows
                if (key := _key_of(row)) in types and row.get("set") not in broken
            ]
            for task, rows in self.rows.items()
        }

    def wanted(self, task: str, senses: Sequence[Sense], per_term: int) -> dict[Sense, int]:
        """How many items each sense needs: all if it is new, and otherwise those that went with a set."""
        had, has = (Counter(map(_key_of, rows.get(task, ()))) for rows in (self.rows, self.rows_for(senses)))
        keys = {sense: sense_key(sense.term, sense.meaning) for sense in senses}
        aims = {key: min(had[key], per_term) if key in self.keys else per_term for key in keys.values()}
        return {sense: aims[key] - has[key] for sense, key in keys.items() if aims[key] > has[key]}

    def endings(self, senses: Iterable[Sense]) -> list[Candidate]:
        """The kept COMA items, from which new ones can borrow."""
        return [
            Candidate(
                task="coma",
                kind=row["split"],
                sense=Sense(term=row["term"], meaning=row["meaning"]),
                question=row["question"],
                answer=row["choices"][row["gold"]],
            )
            for row in self.rows_for(senses).get("coma", ())
        ]

    def related_for(self, senses: Iterable[Sense]) -> Related:
        return {sense: words for sense in senses if (words := self.related.get(sense_key(sense.term, sense.meaning)))}

    def changes(self, senses: Sequence[Sense]) -> dict[str, Any]:
        """List the changes for the card. A term has changed if it is in both, with a sense more or fewer."""
        before, after = self.keys, {sense_key(sense.term, sense.meaning) for sense in senses}
        old, new = {term for term, _ in before}, {term for term, _ in after}
        touched = sorted({term for term, _ in before ^ after})
        return {
            "added": [term for term in touched if term not in old],
            "changed": [term for term in touched if term in old and term in new],
            "removed": [term for term in touched if term not in new],
            "items_kept": {task: len(rows) for task, rows in self.rows_for(senses).items()},
            "earlier_generators": self._generators(),
        }

    def _generators(self) -> list[str]:
        latest = self.card.get("models", {}).get("generator", {}).get("name")
        return list(dict.fromkeys(filter(None, [*self.card.get("extended", {}).get("earlier_generators", ()), latest])))

    def pass_on_reviews(self, folder: Path) -> list[str]:
        """Copy the reviewers' answers, which are keyed by an item's content. Returns the notes."""
        source, target = answers_file(self.folder, review_place(self.folder)), folder / ANSWERS
        if folder.resolve() == self.folder or not source.is_file():
            return []
        if target.exists():
            return [f"{paths.shown(folder)} has reviews already, so those of the earlier benchmark were not copied."]
        unfinished = target.with_name(f".{ANSWERS}")
        try:  # not a plain copy, since the review site may be running
            with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(unfinished)) as new:
                old.backup(new)
        except sqlite3.Error as error:
            unfinished.unlink(missing_ok=True)
            raise UserError(f"The reviews in {paths.shown(source)} could not be copied: {error}.") from error
        unfinished.replace(target)
        return ["The reviews were copied."]


def read_earlier(data: str, tasks: Sequence[str] | None) -> Earlier:
    require(data == "sample" or paths.user_path(data).is_dir(), f"build.extend={data}: there is no such folder.")
    folder = benchmark_folder(data).resolve()
    card, found = read_card(folder) or {}, unfiltered_files(folder)
    require(found, f"build.extend={data} has no COMA.jsonl, COST.jsonl or CSJ.jsonl. Name a benchmark's folder.")
    check_counts(folder)
    # With other tasks, either old items would be lost or old terms would lack some.
    had = list(card.get("settings", {}).get("tasks") or found)
    same = tasks is None or set(had) == set(tasks)
    require(same, f"build.extend={data} has other tasks. Add 'build.tasks=[{','.join(had)}]'.")
    reader, unused = NewTerm(subtasks=list(SUBTASKS), templates=[0]), Dataset(items=[], description=data)
    listed = next((path for path in folder.iterdir() if path.name.lower() == RELATED), None)
    related = [row for _, row in read_records(listed)] if listed and listed.stat().st_size else []
    return Earlier(
        folder,
        {task: reader.checked_rows(path, task, unused) for task, path in found.items()},
        {_key_of(row): row.get("phrases", ()) for row in related},
        card,
        had,
    )


def _key_of(row: Mapping[str, Any]) -> Key:
    return sense_key(str(row.get("term")), str(row.get("meaning")))
