"""What a finished run or comparison prints."""

from collections.abc import Sequence
from dataclasses import replace

from harness.records import Run
from harness.results.baselines import BASELINES, rules_note
from harness.results.compare.differences import Comparison
from harness.results.compare.leaderboard import Board, boards, cautions, differences_table
from harness.results.compare.newterm_layout import newterm_table
from harness.results.figures import (
    count,
    failures,
    figure,
    group_label,
    is_rate,
    metric_key,
    number,
    shown_measures,
    with_interval,
    words,
)
from harness.results.findings import comparison_finding, run_finding
from harness.results.tables import Table, wrapped

MOST_LINES = 60  # of one table; the files hold the rest
MOST_DETAILED_LINES = 15
MOST_NOTES = 12


def summary(run: Run) -> str:
    heading = " ".join(f"{axis}={value}" for axis, value in run.axes.items() if axis != "data")
    counts = ", ".join(f"{name} {total}" for name, total in failures(run).items())
    return _paragraphs(
        wrapped(f"{heading}\nData: {run.data}"),
        _shortened(scores_table(run)).terminal(),
        wrapped("\n".join([counts, *run.notes])),
        wrapped("\n".join(run_finding(run))),
    )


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
    levels = "".join(f"; by {name}, {level}" for name, level in run.extras.get("interval_levels", {}).items())
    return Table(f"Scores{unit} [95% interval{levels}]", header, rows, rules_note(run))


def comparison_summary(group: Run, comparison: Comparison, own: Sequence[Table]) -> str:
    notes = cautions(comparison, group)
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"{len(notes) - MOST_NOTES} more notes are in report.html."]
    return "\n" + _paragraphs(
        wrapped(comparison.heading),
        *(_shortened(table).terminal() for table in own or _usual_tables(comparison)),
        wrapped("\n".join(notes)),
        wrapped("\n".join(comparison_finding(comparison, group))),
    )


def _usual_tables(comparison: Comparison) -> list[Table]:
    tables = [_fitted(board) for board in boards(comparison)]
    paper = newterm_table(comparison.scored)
    if paper and len({(entry.run.axes.get("model"), entry.run.axes.get("year")) for entry in comparison.scored}) > 1:
        tables.append(paper)
    if plain := [found for found in comparison.differences if not found.measure.balances]:
        overall = [found for found in plain if not found.prefix]
        shown = next((some for some in (plain, overall) if 0 < len(some) <= MOST_DETAILED_LINES), comparison.main)
        tables.append(differences_table(shown or plain))
    return tables


def _fitted(board: Board) -> Table:
    whole, brief = board.table(), board.table(brief=True)
    return brief if brief.fits() and not whole.fits() else whole


def _shortened(table: Table) -> Table:
    if len(table.rows) <= MOST_LINES:
        return table
    more = f"{len(table.rows) - MOST_LINES} more lines are in report.html."
    return replace(table, rows=table.rows[:MOST_LINES], note=f"{more}\n{table.note}")


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
