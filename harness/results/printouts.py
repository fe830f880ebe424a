"""What a finished run or comparison prints."""

from collections.abc import Sequence
from dataclasses import replace

from harness.records import Run
from harness.report import Table, TaskTable, paragraphs, warnings_first
from harness.results.compare.differences import Comparison
from harness.results.compare.leaderboard import Board, boards, differences_table
from harness.results.compare.notes import comparison_notes
from harness.results.figures import (
    count,
    failures,
    figure,
    fits_terminal,
    group_label,
    is_rate,
    metric_key,
    number,
    prose,
    shown_measures,
    with_interval,
    words,
)
from harness.results.findings import comparison_finding, run_finding
from harness.results.metrics import BASELINES, rules_note

MOST_LINES = 60  # of one table; the files hold the rest
MOST_DETAILED_LINES = 15
MOST_NOTES = 12

Printout = Sequence[Table | str]  # paragraphs; text is printed as it is, and empty text is left out


def heading(run: Run) -> str:
    return " ".join(f"{axis}={value}" for axis, value in run.axes.items() if axis != "data")


def summary(run: Run, tables: Sequence[Table] | None = None) -> Printout:
    """An evaluation's scores, or a recipe's report."""
    notes, finding = warnings_first(run.notes), run.report.finding
    if run.measures:
        counts = ", ".join(f"{name} {total}" for name, total in failures(run).items())
        tables, notes, finding = [_shortened(scores_table(run))], [counts, *notes], run_finding(run)
    shown = run.report.tables if tables is None else tables
    return [prose(heading(run), f"Data: {run.data}"), *shown, prose(*notes), *_finding(finding)]


def scores_table(run: Run) -> Table:
    measures = shown_measures([run])
    baselines = [name for name in BASELINES if name in run.metrics]
    groups = [("all", "")]
    for name, prefixes in run.breakdowns.items():
        groups += [(group_label(run, name, group), prefix) for group, prefix in prefixes.items()]
    rows = [
        [
            group,
            count(run.metrics.get(metric_key("n", prefix))),
            *(with_interval(figure(run, measure, prefix), measure) for measure in measures),
            *(number(run.metrics.get(metric_key(name, prefix)), run.measures[0]) for name in baselines),
        ]
        for group, prefix in groups
    ]
    header = ["", "n", *(words(measure.name) for measure in measures), *(BASELINES[name] for name in baselines)]
    unit = ", rates in %" if any(map(is_rate, measures)) else ""
    levels = "".join(f"; by {name}, {level}" for name, level in run.interval_levels.items())
    return Table(f"Scores{unit} [95% interval{levels}]", header, rows, rules_note(run))


def comparison_summary(
    group: Run, comparison: Comparison, tables: Sequence[Table], from_tasks: Sequence[TaskTable]
) -> Printout:
    notes = comparison_notes(comparison, group)
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"{len(notes) - MOST_NOTES} more notes are in report.html."]
    shown = map(_shortened, tables or _usual_tables(comparison, from_tasks))
    return [prose(comparison.heading), *shown, prose(*notes), *_finding(comparison_finding(comparison, group))]


def _finding(sentences: Sequence[str]) -> list[str]:
    return [prose(*[f"{topic}:"] * bool(topic), *said) for topic, said in paragraphs(sentences).items()]


def _usual_tables(comparison: Comparison, from_tasks: Sequence[TaskTable]) -> list[Table]:
    tables = [_fitted(board) for board in boards(comparison)]
    tables += [each.table for each in from_tasks if each.printed]
    if plain := [found for found in comparison.differences if not found.measure.balances]:
        overall = [found for found in plain if not found.prefix]
        shown = next((some for some in (plain, overall) if 0 < len(some) <= MOST_DETAILED_LINES), comparison.main)
        tables.append(differences_table(shown or plain))
    return tables


def _fitted(board: Board) -> Table:
    whole, brief = board.table(), board.table(brief=True)
    return brief if fits_terminal(brief) and not fits_terminal(whole) else whole


def _shortened(table: Table) -> Table:
    if len(table.rows) <= MOST_LINES:
        return table
    more = f"{len(table.rows) - MOST_LINES} more lines are in report.html."
    return replace(table, rows=table.rows[:MOST_LINES], note=f"{more}\n{table.note}")
