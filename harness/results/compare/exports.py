"""A comparison's files: JSON and CSV with the figures unrounded, Markdown and LaTeX as they are shown."""

from collections.abc import Mapping, Sequence

from harness.data.spreadsheet import write_csv
from harness.records import Run
from harness.report import Table
from harness.results.compare.cautions import cautions
from harness.results.compare.differences import Comparison
from harness.results.compare.leaderboard import boards, differences_table
from harness.results.compare.papers import newterm_table, paper_tables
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


def export(group: Run, comparison: Comparison, own: Sequence[Table]) -> None:
    records = [difference.record() for difference in comparison.differences]
    write_json(group.folder / "comparison.json", records)
    write_csv(group.output("leaderboard.csv"), _leaderboard(comparison))
    ranked, tables = boards(comparison), []
    if paper := newterm_table(comparison.scored):
        tables.append(paper)
    if paper := newterm_table(comparison.scored, full_names=True):
        write_csv(group.output("newterm.csv"), [paper.header, *paper.rows])
    tables += save_papers(group, paper_tables(comparison.scored))
    if records:
        tables.append(differences_table(comparison.differences))
        write_csv(group.output("comparison.csv"), [records[0].keys(), *(record.values() for record in records)])
    markdown = [
        f"# {markdown_text(comparison.heading)}",
        markdown_text(" ".join(comparison_finding(comparison, group))),
        *(as_markdown(table) for table in [*own, *(board.table() for board in ranked), *tables]),
        "\n".join(f"- {markdown_text(note)}" for note in cautions(comparison, group)),
    ]
    narrow = [board.table(brief=True) for board in ranked]  # a printed page has no room for every interval
    latex = [r"% Needs \usepackage{booktabs}", *(as_latex(table) for table in [*own, *narrow, *tables])]
    for name, blocks in (("comparison.md", markdown), ("comparison.tex", latex)):
        write_whole(group.output(name), utf8("\n\n".join(filter(None, blocks)) + "\n"))


def save_papers(run: Run, tables: Mapping[str, Table]) -> list[Table]:
    """Each as a CSV file and a LaTeX file of its own."""
    for name, table in tables.items():
        write_csv(run.output(f"{name}.csv"), [table.header, *table.rows])
        write_whole(run.output(f"{name}.tex"), utf8(as_latex(table) + "\n"))
    return list(tables.values())


def _leaderboard(comparison: Comparison) -> list[list[object]]:
    ranked = [entry for board in boards(comparison) for entry in board.entries]
    entries = list(dict.fromkeys(own for entry in [*ranked, *comparison.entries] for own in [entry, *entry.members]))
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
