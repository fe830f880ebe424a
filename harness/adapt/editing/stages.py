"""One run of editing: make the groups' edits, save them, and measure what the model then says."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.adapt.editing.definitions import Examiner
from harness.adapt.editing.editor import Editor, Group
from harness.adapt.editing.facts import Fact
from harness.adapt.editing.findings import Retained
from harness.adapt.editing.plan import Plan
from harness.models.local.tensor_file import FORMAT_VERSION
from harness.progress import progress
from harness.serial import write_json

Saved = dict[Path, Group]


def edit_groups(editor: Editor, groups: Sequence[Sequence[Fact]], folder: Path) -> Saved:
    for fact in (fact for facts in groups for fact in facts):
        editor.lines(fact)  # one that is too long stops the run now, not hours in
    saved = {}
    with progress("editing", sum(map(len, groups)), unit="term") as bar:
        for number, facts in enumerate(groups, 1):
            path = folder / f"edits_{number:0{len(str(len(groups)))}}.safetensors"
            saved[path] = editor.edit(facts, bar.update)
            editor.save(saved[path], path)
    return saved


def write_index(path: Path, plan: Plan, editor: Editor, saved: Saved) -> None:
    edits = [
        {"file": file.name, "term": fact.term, "question": fact.question, "target": fact.target, **search}
        for file, group in saved.items()
        for fact, search in zip(group.facts, group.searches, strict=True)
    ]
    write_json(
        path, {"format_version": FORMAT_VERSION, "settings": asdict(plan), "prefixes": editor.prefixes, "edits": edits}
    )


def retention(editor: Editor, examiner: Examiner, facts: Sequence[Fact], window: int, step: int) -> list[Retained]:
    """With ever more of these edits in force. Those that a group has already made are not made again."""
    points = []
    for count in [*range(step, len(facts), step), len(facts)]:
        first, latest = facts[:count][:window], facts[:count][-window:]
        with TemporaryDirectory() as scratch:
            with progress("retention", count, unit="term", delay=2) as bar:
                editor.save(editor.edit(facts[:count], bar.update), file := Path(scratch, "edits.safetensors"))
            answers = examiner.define([*first, *latest], file, count, paraphrases=False)
        points.append(Retained(count, answers[: len(first)], answers[len(first) :]))
    return points
