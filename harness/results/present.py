"""What is made from finished runs, for people to read."""

from collections.abc import Sequence

from harness.records import Run
from harness.results.baselines import add_baselines
from harness.results.compare.differences import Comparison, compare
from harness.results.compare.entries import entries_of, leaves
from harness.results.compare.exports import export
from harness.results.habits import add_consistency, warn_of_one_label
from harness.results.report.comparison_page import write_comparison_report
from harness.results.report.page import write_report
from harness.results.summary import comparison_summary, summary
from harness.results.tables import Table


def present_run(run: Run) -> None:
    """Called when an evaluation's rows and metrics are final."""
    add_baselines(run)
    add_consistency(run)
    warn_of_one_label(run)
    write_report(run)
    if not run.parent:
        print(summary(run))


def present_group(group: Run) -> None:
    """Called when all the runs inside a sweep's folder have ended."""
    runs = [run for run in leaves(group) if run.id != group.id]
    present_comparison(group, compare(entries_of(runs, group.extras.get("swept", []))))


def present_comparison(group: Run, comparison: Comparison, own: Sequence[Table] = ()) -> None:
    """`own` are a recipe's tables, which are printed in place of the usual ones."""
    export(group, comparison, own)
    write_comparison_report(group, comparison)
    if not group.parent:
        print(comparison_summary(group, comparison, own))
