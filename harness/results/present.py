"""The one place where a finished run gets its page and is printed."""

from collections.abc import Sequence

from harness.records import Run
from harness.report import Table
from harness.results.compare.differences import Comparison
from harness.results.compare.exports import export, task_tables
from harness.results.figures import as_terminal
from harness.results.printouts import Printout, comparison_summary, summary
from harness.results.report.comparison_page import comparison_page
from harness.results.report.page import Page, page_of


def present(
    run: Run,
    tables: Sequence[Table] | None = None,
    *,
    printout: Printout | None = None,
    page: Page | None = None,
    in_sweeps: bool = False,
) -> None:
    """Writes report.html, and prints the run unless it is part of another.

    By default both show `run.report`. `tables` narrows what is printed, and `printout` and `page` replace the
    usual layouts. `in_sweeps` prints a sweep's cell too, for runs that have no scores for the sweep to show.
    """
    (page := page or page_of(run)).write(run)
    run.said = [*page.warnings, *page.finding]
    if not run.parent or (in_sweeps and run.is_cell):
        texts = (as_terminal(each) if isinstance(each, Table) else each for each in printout or summary(run, tables))
        print("\n" * bool(printout) + "\n\n".join(filter(None, texts)))


def present_comparison(group: Run, comparison: Comparison, tables: Sequence[Table] = ()) -> None:
    """Writes and prints a comparison. A recipe's `tables` are printed in place of the usual ones."""
    from_tasks = task_tables(group, comparison.scored)
    export(group, comparison, tables, from_tasks)
    printout = comparison_summary(group, comparison, tables, from_tasks)
    present(group, printout=printout, page=comparison_page(group, comparison, from_tasks))
