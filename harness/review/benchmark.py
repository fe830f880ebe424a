"""The benchmark under review: its entries, and the folder that keeps answers and clean files."""

from dataclasses import dataclass
from pathlib import Path

from harness import paths
from harness.errors import require
from harness.records import Dataset
from harness.results.reviews import answers_file, review_place
from harness.tasks.newterm import files
from harness.tasks.newterm.files import fingerprint, read_card
from harness.tasks.newterm.reviews import Entry, entry_of
from harness.tasks.newterm.task import NewTerm, item_of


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
    reader = NewTerm(subtasks=list(files.SUBTASKS), templates=[0], year=year, skip_broken=skip_broken)
    found = files.published_files(str(year), files.SUBTASKS, unfiltered=True) if data is None else _files_in(data)
    dataset = Dataset(items=[], description=f"NewTerm {year}" if data is None else data)
    fingerprints = {path.name: fingerprint(path) for path in found.values()}
    entries = [
        entry_of(item_of(task, row), row)
        for task, path in found.items()
        for row in reader.checked_rows(path, task, dataset)
    ]
    folder = next(iter(found.values())).parent.resolve()
    return Benchmark(
        folder=folder,
        place=review_place(folder),
        files=found,
        fingerprints=fingerprints,
        entries=entries,
        dataset=dataset,
    )


def _files_in(data: str) -> files.Files:
    folder = files.benchmark_folder(data)
    require(folder.is_dir(), f"data={data} is no folder. Name a benchmark's folder, or try data=sample.")
    read_card(folder)  # refuses a later format
    found = files.unfiltered_files(folder)
    require(found, f"{paths.shown(folder)} has no COMA.jsonl, COST.jsonl or CSJ.jsonl. recipe=build makes them.")
    return found
