"""Reading a run's figures from its metrics, and writing them for people. A task may have removed any of them."""

from collections.abc import Mapping, Sequence

from harness.records import STATUS_COUNTS, Measure, Run
from harness.results.metrics import metric_name
from harness.stats.intervals import Estimate

RATE = Measure("accuracy")  # for writing any rate in percent


def figure(run: Run, measure: Measure, prefix: str = "") -> Estimate | None:
    return estimate_of(run.metrics, metric_key(metric_name(measure.name), prefix))


def estimate_of(metrics: Mapping[str, float], name: str) -> Estimate | None:
    return Estimate(metrics[name], metrics.get(f"{name}_low"), metrics.get(f"{name}_high")) if name in metrics else None


def metric_key(name: str, prefix: str) -> str:
    return f"{prefix}/{name}" if prefix else name


def shown_measures(runs: Sequence[Run]) -> list[Measure]:
    """Those with a figure somewhere, the headline first. One that only repeats the headline is left out."""
    shown: dict[str, Measure] = {}
    for run in runs:
        prefixes = ["", *(prefix for groups in run.breakdowns.values() for prefix in groups.values())]
        for measure in run.measures:
            pairs = [(own, figure(run, run.measures[0], p)) for p in prefixes if (own := figure(run, measure, p))]
            repeats = measure.name == "score" and all(head and own.value == head.value for own, head in pairs)
            if pairs and (measure is run.measures[0] or not repeats):
                shown.setdefault(measure.name, measure)
    return list(shown.values())


def part_prefixes(run: Run) -> dict[str, str]:
    """The parts whose unweighted mean is the run's score, each with its metric prefix."""
    parts = {row.part for row in run.rows}
    return next((groups for groups in run.breakdowns.values() if set(groups) == parts), {})


def group_label(run: Run, breakdown: str, group: str) -> str:
    name = run.group_names.get(breakdown, {}).get(group, group)
    return group if name == group else f"{group} {name}"


def breakdown_title(run: Run, breakdown: str) -> str:
    level = run.interval_levels.get(breakdown)
    return f"By {breakdown}" + (f" ({level} intervals)" if level else "")


def failures(run: Run) -> dict[str, int]:
    return {name: int(run.metrics.get(name, 0)) for name in STATUS_COUNTS.values()}


def is_rate(measure: Measure) -> bool:
    return measure.bounds is not None and measure.bounds[1] == 1


def words(name: str) -> str:
    return name.replace("_", " ")


def number(value: float | None, measure: Measure, signed: bool = False, digits: int = 2) -> str:
    """A rate is written in percent. `digits` is for any other measure."""
    if value is None:
        return ""
    sign = "+" if signed else ""
    return f"{value * 100:{sign}z.1f}" if is_rate(measure) else f"{value:{sign}z.{digits}f}"


def with_interval(found: Estimate | None, measure: Measure, signed: bool = False, digits: int = 2) -> str:
    if found is None:
        return ""
    value, low, high = (number(end, measure, signed, digits) for end in (found.value, found.low, found.high))
    return value if found.low == found.high else f"{value} [{low}, {high}]"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def count(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"
