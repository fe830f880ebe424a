"""What a finished run prints."""

from tabulate import tabulate

from harness.records import Measure, Run
from harness.results.metrics import STATUS_COUNTS


def with_interval(run: Run, name: str, measure: Measure) -> str:
    if name not in run.metrics:
        return ""
    scale, digits = (100, 1) if measure.bounds else (1, 2)
    value, *ends = (
        f"{run.metrics[key] * scale:.{digits}f}" for key in (name, f"{name}_low", f"{name}_high") if key in run.metrics
    )
    return f"{value} [{', '.join(ends)}]" if ends else value


def summary(run: Run) -> str:
    measures = [measure for measure in run.measures if measure.name in run.metrics]
    prefixes = {"all": ""} | {g: f"{p}/" for groups in run.breakdowns.values() for g, p in groups.items()}
    table = [
        [group, run.metrics[f"{prefix}n"], *(with_interval(run, prefix + m.name, m) for m in measures)]
        for group, prefix in prefixes.items()
    ]
    return "\n".join(
        [
            " ".join(f"{axis}={value}" for axis, value in run.axes.items()),
            f"Data: {run.data}",
            "",
            tabulate(table, ["", "n", *(measure.name for measure in measures)], disable_numparse=True),
            "",
            ", ".join(f"{name} {run.metrics[name]}" for name in STATUS_COUNTS.values()),
            *run.notes,
        ]
    )
