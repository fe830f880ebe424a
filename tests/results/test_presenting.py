"""Presenting changes no figure, a note keeps its severity, and a task brings its own tables."""

import copy
import json
import sys

from harness import api
from harness.report import Note, Severity, is_warning
from harness.results import folder
from harness.results.measure import measure_sweep
from harness.results.present import present, present_comparison
from harness.results.report.page import page_of
from harness.runs import evaluation
from tests.scripted import Script

SAMPLE = ("task=coma", "data=sample", "task.templates=[0]")
OWN_TASK = """
from harness.report import Table, TaskTable, warning
from harness.tasks.newterm.task import NewTerm

class Counted(NewTerm):
    def load(self):
        dataset = super().load()
        dataset.notes += ["Two builds did not finish.", warning("the data is old.")]
        return dataset

    @staticmethod
    def comparison_tables(entries):
        return [TaskTable("rows", Table("Rows", ["run", "rows"], [[e.label, len(e.run.rows)] for e in entries]))]
"""


def figures(run):
    extras = {key: value for key, value in run.extras.items() if key != "said"}
    return copy.deepcopy((run.metrics, run.measures, run.notes, run.breakdowns, extras))


def test_presenting_changes_no_figure(cli, monkeypatch):
    shown = []

    def watched(show):
        def checked(run, *arguments):
            before = figures(run)
            show(run, *arguments)
            shown.append(run)
            assert figures(run) == before

        return checked

    monkeypatch.setattr(evaluation, "present", watched(present))
    monkeypatch.setattr(evaluation, "present_comparison", watched(present_comparison))
    cli("-m", *SAMPLE, "task.rotations=true", "prompt=BASE,GOLD", *Script(lambda request: "A").arguments())
    first, _, sweep = shown
    assert {"chance", "consistency"} <= first.metrics.keys() and any(map(is_warning, first.notes))
    assert sweep.best["runs"] == len(measure_sweep(sweep).entries) == 2


def test_a_severity_is_saved_and_is_not_told_from_the_text(cli):
    run = folder.load(cli(*SAMPLE, "limit=4", *Script(lambda request: "A").arguments()).folder)
    run.notes = ["Warning: the text of a sign.", "Two builds did not finish.", Note("It is old.", Severity.WARNING)]
    folder.save(run)
    page = page_of(folder.load(run.folder))
    assert (page.warnings, page.remarks) == (run.notes[2:], run.notes[:2])
    assert api.load(run.folder).notes == run.notes

    record = json.loads((run.folder / "run.json").read_bytes())
    del record["extras"]["note_severities"]
    (run.folder / "run.json").write_text(json.dumps(record))
    assert page_of(folder.load(run.folder)).warnings == run.notes[:1]


def test_a_task_of_ones_own_brings_tables_and_warnings(cli, tmp_path, monkeypatch):
    (tmp_path / "counted_task.py").write_text(OWN_TASK)
    monkeypatch.syspath_prepend(tmp_path)
    task = "task._target_=counted_task.Counted"
    sweep = cli("-m", *SAMPLE, task, "limit=4", "prompt=BASE,GOLD", *Script(lambda request: "A").arguments())
    assert sweep.stdout.index("Warning: the data is old.") < sweep.stdout.index("Two builds")
    assert (sweep.folder / "rows.csv").read_text(encoding="utf-8-sig").split() == ["run,rows", "BASE,4", "GOLD,4"]

    del sys.modules["counted_task"]
    stored = ("recipe=compare", f"runs=[{sweep.folder}]")
    assert not (cli(*stored).folder / "rows.csv").exists() and "counted_task" not in sys.modules
    assert (cli(*stored, task).folder / "rows.csv").read_bytes() == (sweep.folder / "rows.csv").read_bytes()
