"""From a run's rows to its flat table of metrics."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from harness.records import Item, Measure, Row, Run, Status
from harness.stats.intervals import Estimate, Spread, bounded_estimate, spread, unbounded_estimate

STATUS_COUNTS = {
    Status.ERROR: "errors",
    Status.UNPARSED: "unparsed",
    Status.REFUSED: "refused",
    Status.CUT_OFF: "cut_off",
    Status.ABSTAINED: "abstained",
    Status.JUDGE_FAILURE: "judge_failures",
}


def metric_name(text: str) -> str:
    """Text as one step of a name that MLflow takes: `hit@3` becomes `hit_3`."""
    return re.sub(r"[^\w.-]+", "_", text).strip(".")[:80] or "_"


def add_metrics(run: Run) -> None:
    statuses = Counter(row.status for row in run.rows)
    run.metrics |= _estimates(run.rows, run.measures, "")
    run.metrics |= {name: statuses[status] for status, name in STATUS_COUNTS.items()}
    run.metrics |= Counter(metric_name(flag) for row in run.rows for flag in row.flags)
    taken: set[str] = set()
    for breakdown, groups in _grouped(run.rows).items():
        for group, rows in groups.items():
            prefix = metric_name(group)
            while prefix in taken:
                prefix = f"{metric_name(breakdown)}_{prefix}"
            taken.add(prefix)
            run.breakdowns.setdefault(breakdown, {})[group] = prefix
            run.metrics |= _estimates(rows, run.measures, f"{prefix}/")


def estimate(rows: Iterable[Row], measure: Measure) -> Estimate | None:
    """None if the measure applies to none of the rows."""
    valued = [(row, value) for row in rows if (value := measure.of(row)) is not None]
    if not (sample := spread_of(valued, measure)):
        return None
    if measure.bounds is None:
        return unbounded_estimate(sample)
    ends = [*measure.bounds, *(value for _, value in valued)]
    return bounded_estimate(sample, min(ends), max(ends))


def spread_of(valued: Sequence[tuple[Row | Item, float]], measure: Measure) -> Spread | None:
    """None if there are no values, or if the measure balances two classes and one is missing."""
    strata = [(row.part, row.gold if measure.balances and isinstance(row.gold, bool) else None) for row, _ in valued]
    classes = {stratum for stratum in strata if stratum[1] is not None}
    both_classes = classes and all((part, not gold) in classes for part, gold in classes)
    if not valued or (measure.balances and not both_classes):
        return None
    return spread([value for _, value in valued], [row.cluster or row.id for row, _ in valued], strata)


def estimate_metrics(name: str, found: Estimate) -> dict[str, float]:
    if found.low is None or found.high is None:
        return {name: found.value}
    return {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}


def _estimates(rows: Sequence[Row], measures: Sequence[Measure], prefix: str) -> dict[str, float]:
    metrics: dict[str, float] = {}  # the headline comes first, since MLflow plots the first metric
    for measure in measures:
        if found := estimate(rows, measure):
            metrics |= estimate_metrics(prefix + metric_name(measure.name), found)
    return metrics | {f"{prefix}n": sum(row.score is not None for row in rows)}


def _grouped(rows: Iterable[Row]) -> dict[str, dict[str, list[Row]]]:
    grouped: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for breakdown, group in row.groups.items():
            grouped[breakdown][group].append(row)
    return grouped
