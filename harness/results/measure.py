"""The last step of measuring. After it, presenting a run or a comparison changes no figure."""

from harness.records import Run
from harness.results.compare.differences import Comparison, compare
from harness.results.compare.entries import leaves
from harness.results.compare.leaderboard import boards
from harness.results.compare.seeds import pooled_entries
from harness.results.figures import figure, metric_name
from harness.results.metrics import add_baselines, estimate_metrics
from harness.results.repeats import add_repeats
from harness.results.validity import add_label_probability, warn_of_one_label


def finish_measuring(run: Run) -> None:
    """Adds baselines, measures over repeats, and warnings. Call it after the task, which may withhold a score."""
    add_baselines(run)
    add_repeats(run)
    add_label_probability(run)
    warn_of_one_label(run)


def measure_sweep(group: Run) -> Comparison:
    """Compares the runs inside a sweep's folder."""
    runs = [run for run in leaves(group) if run.id != group.id]
    comparison = compare(pooled_entries(runs, group.swept))
    record_best(group, comparison)
    return comparison


def record_best(group: Run, comparison: Comparison) -> None:
    """Keeps the comparison's top score in the run that holds it, for MLflow to show."""
    ranked = boards(comparison)
    # An incomplete run was scored on other rows than the rest, so it cannot be the best.
    best = next((entry for entry in ranked[0].entries if not entry.mark), None) if len(ranked) == 1 else None
    if best and (top := figure(best.run, ranked[0].headline)):
        group.best = estimate_metrics(f"best/{metric_name(ranked[0].headline.name)}", top)
    if not group.metrics:
        clear = sum(found.clear for found in comparison.main)
        group.best = {**group.best, "runs": len(comparison.entries), "clear_differences": clear}
