"""The one place where a finished run gets its page and is printed."""

from collections.abc import Sequence

from harness.records import Run
from harness.report import Table
from harness.results.compare.differences import Comparison, compare
from harness.results.compare.entries import leaves
from harness.results.compare.exports import export
from harness.results.compare.leaderboard import boards
from harness.results.compare.seeds import pooled_entries
from harness.results.figures import as_terminal, figure, metric_name
from harness.results.metrics import add_baselines, add_label_probability, estimate_metrics, warn_of_one_label
from harness.results.printouts import Printout, comparison_summary, summary
from harness.results.repeats import add_repeats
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


def present_scores(run: Run) -> None:
    """Called when an evaluation's rows and metrics are final."""
    add_baselines(run)
    add_repeats(run)
    warn_of_one_label(run)
    add_label_probability(run)
    present(run)


def present_group(group: Run) -> None:
    """Called when all the runs inside a sweep's folder have ended."""
    runs = [run for run in leaves(group) if run.id != group.id]
    present_comparison(group, compare(pooled_entries(runs, group.swept)))


def present_comparison(group: Run, comparison: Comparison, own: Sequence[Table] = ()) -> None:
    """`own` are a recipe's tables, which are printed in place of the usual ones."""
    export(group, comparison, own)
    if len(ranked := boards(comparison)) == 1 and (top := figure(ranked[0].entries[0].run, ranked[0].headline)):
        group.best = estimate_metrics(f"best/{metric_name(ranked[0].headline.name)}", top)
    if not group.metrics:
        clear = sum(found.clear for found in comparison.main)
        group.best = {**group.best, "runs": len(comparison.entries), "clear_differences": clear}
    present(group, printout=comparison_summary(group, comparison, own), page=comparison_page(group, comparison))
