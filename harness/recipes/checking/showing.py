"""The figures and tables of these recipes."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

from harness.records import Run
from harness.results.report.page import write_report
from harness.results.tables import Table, wrapped


def percent(rate: float | None) -> str:
    return "" if rate is None else f"{100 * rate:.1f}"


def with_interval(run: Run, name: str, form: Callable[[float], str]) -> str:
    figures = [form(run.metrics[key]) for key in (name, f"{name}_low", f"{name}_high") if key in run.metrics]
    return "{} [{}, {}]".format(*figures) if len(figures) > 1 else "".join(figures)


def show(run: Run, finding: str, tables: Sequence[Table] = (), only_in_report: Sequence[Table] = ()) -> None:
    run.extras["finding"] = [finding]
    run.extras["tables"] = [*map(asdict, (*tables, *only_in_report)), *run.extras.get("tables", [])]
    write_report(run)
    heading = " ".join(f"{axis}={value}" for axis, value in run.axes.items() if axis != "data")
    opening, notes = wrapped(f"{heading}\nData: {run.data}"), wrapped("\n".join(run.notes))
    print("\n\n".join(filter(None, [opening, *(table.terminal() for table in tables), notes, wrapped(finding)])))
