"""A comparison's files: JSON and CSV with the figures unrounded, Markdown and LaTeX as they are shown."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module

from harness.data.spreadsheet import write_csv
from harness.entry import Entry
from harness.parts import Task
from harness.records import Run
from harness.report import Table, TaskTable, paragraphs
from harness.results.compare.differences import Comparison
from harness.results.compare.leaderboard import boards, differences_table
from harness.results.compare.notes import comparison_notes
from harness.results.figures import (
    as_latex,
    as_markdown,
    failures,
    markdown_text,
    metric_key,
    metric_name,
    shown_measures,
)
from harness.results.findings import comparison_finding
from harness.results.metrics import BASELINES
from harness.serial import utf8, write_json, write_whole
from harness.tasks.items import group_by

_PACKAGES = r"% Needs \usepackage{booktabs,graphicx}"


def task_tables(group: Run, entries: Sequence[Entry]) -> list[TaskTable]:
    """Asks each task for its tables. Tasks that inherit one hook share its tables."""

    def hook(entry: Entry) -> Callable[[Sequence[Entry]], Sequence[TaskTable]]:
        target = entry.run.settings.task.get("_target_", "")
        module, _, name = target.rpartition(".")
        # Importing runs code and a run may be a stranger's, so only bundled tasks and the command's are imported.
        if target.startswith("harness.tasks.") or target == group.settings.task.get("_target_"):
            with suppress(ImportError):
                import_module(module)
        return getattr(getattr(sys.modules.get(module), name, None), "comparison_tables", Task.comparison_tables)

    return [each for tables, runs in group_by(entries, hook).items() for each in tables(runs) if each.table.rows]


def export(group: Run, comparison: Comparison, recipe_tables: Sequence[Table], from_tasks: Sequence[TaskTable]) -> None:
    records = [difference.record() for difference in comparison.differences]
    write_json(group.folder / "comparison.json", records)
    write_csv(group.output("leaderboard.csv"), _leaderboard(comparison))
    ranked, tables = boards(comparison), [save_table(group, each) for each in from_tasks]
    if records:
        tables.append(differences_table(comparison.differences))
        write_csv(group.output("comparison.csv"), [records[0].keys(), *(record.values() for record in records)])
    markdown = [
        f"# {markdown_text(comparison.heading)}",
        *(
            f"**{topic}.** " * bool(topic) + markdown_text(" ".join(sentences))
            for topic, sentences in paragraphs(comparison_finding(comparison, group)).items()
        ),
        *(as_markdown(table) for table in [*recipe_tables, *(board.table() for board in ranked), *tables]),
        "\n".join(f"- {markdown_text(note)}" for note in comparison_notes(comparison, group)),
    ]
    narrow = [board.table(brief=True) for board in ranked]  # a printed page has no room for every interval
    latex = [_PACKAGES, *(as_latex(table) for table in [*recipe_tables, *narrow, *tables])]
    for name, blocks in (("comparison.md", markdown), ("comparison.tex", latex)):
        write_whole(group.output(name), utf8("\n\n".join(filter(None, blocks)) + "\n"))


def save_table(run: Run, saved: TaskTable) -> Table:
    header = saved.csv_header or saved.table.header
    write_csv(run.output(f"{saved.name}.csv"), [header, *saved.table.rows])
    write_whole(run.output(f"{saved.name}.tex"), utf8(f"{_PACKAGES}\n{as_latex(saved.table)}\n"))
    return saved.table


def _leaderboard(comparison: Comparison) -> list[list[object]]:
    ranked = [entry for board in boards(comparison) for entry in board.entries]
    entries = list(
        dict.fromkeys(member for entry in [*ranked, *comparison.entries] for member in [entry, *entry.members])
    )
    axes = list(dict.fromkeys(axis for entry in entries for axis in entry.run.axes))
    figures = [metric_name(measure.name) for measure in shown_measures([entry.run for entry in ranked])]
    for board in boards(comparison):
        figures += [metric_key(metric_name(board.headline.name), prefix) for prefix in board.parts.values()]
    names = ["n", *(name + end for name in dict.fromkeys(figures) for end in ("", "_low", "_high")), *BASELINES]
    names += failures(entries[0].run) if entries else []
    lines: list[list[object]] = [["run", "state", *axes, *names, "folder"]]
    for entry in entries:
        run = entry.run
        name, place = (entry.label, None) if entry.seeds else (entry.name, run.folder)
        lines.append([name, run.state, *map(run.axes.get, axes), *map(run.metrics.get, names), place])
    return lines
