"""From a run's rows to its flat table of metrics."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from harness.records import STATUS_COUNTS, Measure, Row, Run
from harness.stats.intervals import Estimate
from harness.stats.rows import estimate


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
