"""The files of a NewTerm benchmark or of results: finding them, and the records that a build or an export leaves."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from harness import paths
from harness.data import published
from harness.data.schemas import schema_problem
from harness.data.tables import read_records
from harness.data.text import read_text
from harness.errors import UserError, require, require_readable
from harness.records import FAILURE_NOTE, State
from harness.serial import digest, versioned, write_json

Subtask = Literal["coma", "cost", "csj"]
SUBTASKS: tuple[Subtask, ...] = get_args(Subtask)

CARD = "card.json"
CARD_VERSION = 1

FORMAT_VERSION = 1
RECORD = "review_export.json"
CLEAN_NAMES = ("coma_clean.jsonl", "cost_clean.jsonl", "csj_clean.jsonl")

EDITIONS = {
    "2022": "benchmark_2022",
    "2023": "benchmark_2023",
    "2024": "benchmark_2024",
    "multilingual": "multilingual_2024",
}
SAMPLE = paths.DATA / "samples" / "newterm"
DEMO = SAMPLE.with_name("demo")
BUILT = "benchmark"
SETTINGS = {"_few_gold": "FEW_SHOT_GOLD", "_few": "FEW_SHOT", "_gold": "GOLD", "_rag": "RAG", "": "BASE"}

Files = dict[str, Path]  # by subtask


def read_card(folder: Path) -> dict[str, Any] | None:
    """Reads a built benchmark's card. Returns None if the folder has none."""
    if not (path := folder / CARD).is_file():
        return None
    try:
        card = json.loads(read_text(path))
        require_readable(paths.shown(folder), card["format_version"], CARD_VERSION)
        return {**card, "items": dict(card["items"])}
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UserError(f"{paths.shown(path)} is damaged ({error!r}). Delete it; a new build restores it.") from error


@dataclass(kw_only=True)
class ExportRecord:
    complete: bool = False
    sources: dict[str, str] = field(default_factory=dict)  # the files that were filtered: name → fingerprint
    written: list[str] = field(default_factory=list)  # the fingerprints of the clean files
    about: dict[str, Any] = field(default_factory=dict)  # the rule and the counts, for people to read

    def save(self, folder: Path) -> None:
        write_json(folder / RECORD, {"format_version": FORMAT_VERSION, **asdict(self)})


def fingerprint(path: Path) -> str:
    """Hashes a file's text and not its bytes, so that other line ends give the same hash."""
    return text_fingerprint(read_text(path, notes=[]))


def text_fingerprint(text: str) -> str:
    return digest(text.strip())


def clean_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.name.lower() in CLEAN_NAMES)


def read_record(folder: Path) -> ExportRecord | None:
    if not (path := folder / RECORD).is_file():
        return None
    damaged = f"{paths.shown(path)} is damaged. Delete it and the clean files, and export again."
    with versioned(read_text(path), paths.shown(path), FORMAT_VERSION, damaged) as saved:
        require(not schema_problem(saved, "review#export_record"), damaged)
        del saved["format_version"]
        return ExportRecord(**saved)


def check_export(folder: Path) -> None:
    """Refuses clean files that no longer stand for the benchmark beside them."""
    if not clean_files(folder) or not (record := read_record(folder)):
        return
    fix = "Export again with recipe=review_export, or evaluate all items with task.unfiltered=true."
    require(record.complete, f"The export of the clean files in {paths.shown(folder)} was cut short.\n{fix}")
    present = {path.name.lower(): path for path in folder.iterdir()}
    for name in CLEAN_NAMES:
        was_reviewed = name in present or name.partition("_")[0] not in record.about.get("unreviewed_tasks", ())
        if was_reviewed and (source := present.get(name.replace("_clean", ""))):
            require(
                fingerprint(source) == record.sources.get(source.name),
                f"{paths.shown(source)} has changed since the clean files were exported.\n{fix}",
            )
            require(name in present, f"{paths.shown(source)} has lost its clean file, unlike the other tasks.\n{fix}")


def check_counts(folder: Path) -> None:
    """Refuses a built benchmark whose files do not have as many rows as its card says."""
    if not (card := read_card(folder)):
        return
    present = unfiltered_files(folder)
    for task in SUBTASKS:
        path, listed = present.get(task), card["items"].get(task, 0)
        count = len(read_records(path)) if path and path.stat().st_size else 0
        state = f"has {count:,} rows" if path else "is missing"
        require(
            count == listed,
            f"{paths.shown(path or folder / f'{task.upper()}.jsonl')} {state}, and its card says {listed} rows.\n"
            f'Restore the file or repeat the build. If the change is yours, write "{task}": {count} under "items" '
            f"in {paths.shown(folder / CARD)}.",
        )


def check_build(folder: Path) -> None:
    """Refuses the benchmark that an earlier build left, if the last build into its folder did not finish."""
    run = folder.resolve().parent
    if folder.resolve().name != BUILT or not (run / "run.json").is_file():
        return
    outdated = f"The last build into {paths.shown(run)} did not finish, so its benchmark may be out of date."
    try:
        record = json.loads(read_text(run / "run.json"))
        # A build that ends incomplete has written its benchmark, which only failed the audit.
        finished = record.get("recipe") != "build" or record["state"] in (State.COMPLETE, State.INCOMPLETE)
    except (ValueError, KeyError, AttributeError, RecursionError):
        finished = False
    require(
        finished,
        f"{outdated}\nRepeat the build. To use the earlier benchmark, copy {paths.shown(folder)} to another place.",
    )
    require(
        not (note := run / FAILURE_NOTE).exists(),
        f"{outdated}\nRepeat the build, or delete {paths.shown(note)}, which has the cause, to use the earlier one.",
    )


def benchmark_folder(data: str) -> Path:
    """What `data=` names: a bundled set, a file, a folder, or the benchmark inside a build's run folder."""
    path = SAMPLE if data == "sample" else paths.user_path(data)
    if not path.exists():
        if data == DEMO.name:  # only now, since a user's own folder of that name comes first
            return DEMO
        raise UserError(f"data={data}: there is no such file or folder. Try data=sample.")
    return path / BUILT if (path / BUILT).is_dir() and (path / "run.json").is_file() else path


def published_files(year: str, subtasks: Sequence[str], unfiltered: bool) -> Files:
    files = {}
    for subtask in subtasks:
        names = (f"newterm/{EDITIONS[year]}/{name}" for name in _file_names(subtask, unfiltered))
        files[subtask] = published.fetch(next(name for name in names if name in published.sources()))
    return files


def benchmark_files(path: Path, subtasks: Sequence[str], unfiltered: bool) -> Files:
    if path.is_dir() or path.name.lower().replace("_clean.", ".") in (f"{task}.jsonl" for task in SUBTASKS):
        folder = path if path.is_dir() else path.parent
        check_build(folder)
        check_counts(folder)
        if not unfiltered and (path.is_dir() or path.name.lower() in CLEAN_NAMES):
            check_export(folder)
    if path.is_file():
        return _single_file(path, subtasks)
    present = {file.name.lower(): file for file in path.iterdir()}
    # A build may have filled only some of the tasks.
    card = {"items": unfiltered_files(DEMO)} if path == DEMO else read_card(path)
    filled = [subtask for subtask in subtasks if card and card["items"].get(subtask)]
    files = {}
    for subtask in filled or subtasks:
        names = _file_names(subtask, unfiltered)
        found = [present[name.lower()] for name in names if name.lower() in present]
        if not found:
            raise UserError(
                f"{path} has no {' or '.join(names)}.\n"
                "Add it, or name a task that the folder has (task=coma, cost or csj). "
                "For a folder of results, add model=recorded."
            )
        files[subtask] = found[0]
    return files


def unfiltered_files(folder: Path) -> Files:
    """The unfiltered file of each subtask that the folder has."""
    present = {path.name.lower(): path for path in folder.iterdir()}
    return {task: present[f"{task}.jsonl"] for task in SUBTASKS if f"{task}.jsonl" in present}


def result_files(path: Path, subtasks: Sequence[str]) -> dict[str, Files]:
    """The files of each recorded run, by what follows the task in their names: model and setting."""
    if path.is_file():
        return {re.sub(r"(?i)^(COMA|COST|CSJ)_", "", path.stem): _single_file(path, subtasks)}
    runs: dict[str, Files] = defaultdict(dict)
    for file in sorted(path.iterdir()):
        match = re.fullmatch(r"(?i)(COMA|COST|CSJ)_(?!clean\.)(.+)\.jsonl", file.name)
        if match and match[1].lower() in subtasks:
            runs[match[2]][match[1].lower()] = file
    if not runs:
        raise UserError(
            f"{path} holds no result files, which are named like {subtasks[0].upper()}_MODEL_gold.jsonl.\n"
            "To ask the questions of a benchmark, name a model other than recorded."
        )
    return runs


def model_and_setting(run_name: str) -> tuple[str, str]:
    """Splits a recorded run's name into its model, which may hold underscores, and its prompt."""
    stem = run_name.removesuffix("_LoRA")
    suffix = next(suffix for suffix in SETTINGS if stem.endswith(suffix))
    return stem.removesuffix(suffix) + run_name[len(stem) :], SETTINGS[suffix]


def _file_names(subtask: str, unfiltered: bool) -> list[str]:
    return [f"{subtask.upper()}{suffix}.jsonl" for suffix in ([""] if unfiltered else ["_clean", ""])]


def _single_file(path: Path, subtasks: Sequence[str]) -> Files:
    named = re.match(r"(?i)(COMA|COST|CSJ)(?![a-z])", path.name)
    if named:
        subtask = named[1].lower()
    elif len(subtasks) == 1:
        subtask = subtasks[0]
    else:
        fields = {name for record in read_records(path) for name in record.fields}
        subtask = "coma" if "split" in fields else "cost" if "choices" in fields else "csj"
    if subtask not in subtasks:
        raise UserError(f"By its name, {path} is a {subtask.upper()} file. Use task={subtask}.")
    return {subtask: path}
