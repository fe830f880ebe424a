"""Keeping out of a new benchmark the items that the review of an earlier one left out."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from harness.errors import UserError
from harness.results.reviews import answers_file, review_place
from harness.serial import json_line, write_whole
from harness.tasks.newterm import files
from harness.tasks.newterm.reviews import Rule, read_answers, with_answers
from harness.tasks.newterm.task import NewTerm

_READER = NewTerm(subtasks=list(files.SUBTASKS), templates=[0], skip_broken=True)


@dataclass(frozen=True)
class LeftOut:
    ids: frozenset[str] = frozenset()
    rule: Rule = "published"


def left_out_of(folder: Path) -> LeftOut:
    """The items that reviewers rejected, and those without an answer that a clean file omits."""
    with suppress(UserError, OSError):  # a damaged file is named by the next evaluation, and must not stop a rebuild
        place = review_place(folder.resolve())
        exported = place if files.clean_files(place) else folder
        rule = (files.read_record(exported) or files.ExportRecord()).about.get("rule", "published")
        answers, clean, ids = read_answers(answers_file(folder, place)), _clean_by_task(exported), set()
        for task, path in files.unfiltered_files(folder).items():
            kept = {entry.item.id for entry in _READER.entries(clean.get(task, path), task)}
            for item in with_answers(_READER.entries(path, task), *answers):
                if not (item.passes(rule) if item.answers else item.entry.item.id in kept):
                    ids.add(item.entry.item.id)
        return LeftOut(frozenset(ids), rule)
    return LeftOut()


def write_clean_files(folder: Path, *earlier: LeftOut) -> list[str]:
    """Gives each task that has no clean file one without these items. Returns the notes."""
    ids = {id for review in earlier for id in review.ids}
    sources, clean = files.unfiltered_files(folder), _clean_by_task(folder)
    lacking = {task: _READER.entries(path, task) for task, path in sources.items() if task not in clean}
    count = sum(entry.item.id in ids for entries in lacking.values() for entry in entries)
    record = files.read_record(folder) or files.ExportRecord()
    if not (count or (lacking and clean and record.complete)):  # an export covers all tasks, or it is refused
        return []
    record.complete = False
    record.save(folder)
    for task, entries in lacking.items():
        content = b"".join(json_line(entry.row) for entry in entries if entry.item.id not in ids)
        write_whole(folder / f"{task.upper()}_clean.jsonl", content)
        record.written.append(files.text_fingerprint(content.decode()))
    record.sources |= {
        path.name: files.fingerprint(path)
        for task, path in sources.items()
        if task in lacking or path.name not in record.sources
    }
    rule = next((review.rule for review in earlier if review.ids), record.about.get("rule", "published"))
    record.about = {"exported": datetime.now(UTC).isoformat(timespec="seconds"), "rule": rule, "with_unreviewed": True}
    record.complete = True
    record.save(folder)
    return [f"The clean files leave out the {count:,} items that the earlier review did. New items are unreviewed."]


def _clean_by_task(folder: Path) -> files.Files:
    return {path.name.lower().partition("_")[0]: path for path in files.clean_files(folder)}
