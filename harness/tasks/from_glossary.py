"""What the tasks that make their questions from a glossary alone share: finding and reading it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

from annotated_types import Ge

from harness.data import published
from harness.data.glossary import TERMS_FILE, glossary_file, glossary_sha256, read_glossary
from harness.data.replies import tidy
from harness.errors import require
from harness.parts import Task
from harness.records import Dataset, Item, Sense
from harness.tasks.newterm import files


@dataclass(kw_only=True)
class GlossaryTask(Task):
    terms: Annotated[int, Ge(1)] | list[str] | None = None
    columns: dict[str, str | None] | None = None
    sheet: str | None = None
    data: str | None = None
    year: int | str = 2023
    limit: int | None = None
    seed: int = 0
    recorded: bool = False

    def glossary(self) -> list[Sense]:
        return self._senses

    @property
    def source(self) -> str:
        return f"NewTerm {self.year}" if self.data is None else self.data

    def dataset(self, items: list[Item], notes: list[str]) -> Dataset:
        path = self.path()
        return Dataset(
            items=items,
            description=f"the glossary of {self.source}" if self.data in (None, "sample", "demo") else self.source,
            files={path.name: glossary_sha256(path)},
            notes=notes,
            axes={"data": self.data} if self.data else {"data": "published", "year": str(self.year)},
        )

    def path(self) -> Path:
        if self.data is not None:
            return glossary_file(files.benchmark_folder(self.data))
        name = f"newterm/{files.EDITIONS.get(str(self.year))}/{TERMS_FILE}"
        require(name in published.sources(), "Name a glossary with data=FILE, or a NewTerm edition with year=2023.")
        return published.fetch(name)

    @cached_property
    def _senses(self) -> list[Sense]:
        senses = read_glossary(self.path(), self.columns, self.sheet, "task.columns")
        # The text decides the questions, so how a file spells its accents and spaces must not change it.
        return [replace(sense, term=tidy(sense.term), meaning=tidy(sense.meaning)) for sense in senses]
