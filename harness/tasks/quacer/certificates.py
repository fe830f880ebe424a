"""Certificates: what is settled before the first reply, and what a finished run's rows then show."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from harness.entry import Entry
from harness.records import STATUS_COUNTS, Decision, Row, Run
from harness.report import Report, Table, TaskTable, percent
from harness.serial import digest, write_json
from harness.stats.binomial import clopper_pearson, confidence_sequence, rules_out
from harness.stats.intervals import ALPHA
from harness.tasks.items import group_by
from harness.tasks.quacer.items import BY_HOPS, BY_PIVOT

Side = Literal["above", "below", "undecided"]
_DECISIONS = {"above": Decision.PASSED, "below": Decision.WORSE, "undecided": Decision.UNSURE}

FORMAT_VERSION = 1
FOLDER = "certificates"
_ENDS = ("", "_low", "_high")


@dataclass(frozen=True, kw_only=True)
class Plan:
    counts: dict[str, int]  # draws for each pivot; under a gate, the most
    alpha: float  # for each pivot
    joint_confidence: float | None
    width: float | None
    gate: float | None

    @property
    def method(self) -> str:
        return "Clopper-Pearson" if self.gate is None else "beta-binomial confidence sequence, Beta(1, 1) prior"

    def bounds(self, hits: int, n: int) -> tuple[float, float]:
        return (clopper_pearson if self.gate is None else confidence_sequence)(hits, n, self.alpha)

    def decision(self, hits: int, n: int) -> Side:
        if self.gate is None or not rules_out(self.gate, hits, n, self.alpha):
            return "undecided"
        return "above" if hits > self.gate * n else "below"

    def is_finished(self, pivot: str, hits: int, n: int) -> bool:
        return n == self.counts[pivot] or self.decision(hits, n) != "undecided"

    def stopping_rule(self, pivot: str) -> dict[str, Any]:
        if self.gate is not None:
            return {"rule": "gate", "threshold": self.gate, "max_n": self.counts[pivot]}
        if self.width is not None:
            return {"rule": "target width", "width": self.width, "n": self.counts[pivot]}
        return {"rule": "fixed n", "n": self.counts[pivot]}


def certify(run: Run, plan: Plan, pivots: Mapping[str, Mapping[str, Any]], graph: Mapping[str, Any]) -> None:
    """Writes a certificate for each pivot, with the descriptions in `pivots` and `graph`, and adds its bounds."""
    run.breakdowns[BY_HOPS] = dict(sorted(run.breakdowns[BY_HOPS].items()))
    run.group_names = {BY_PIVOT: {id: pivot["name"] for id, pivot in pivots.items() if pivot["name"] != id}}
    issued = []
    for pivot, rows in _grouped(run.rows, BY_PIVOT).items():
        prefix = run.breakdowns[BY_PIVOT][pivot]
        hits, n = _tally(rows)
        if n < len(rows) or not plan.is_finished(pivot, hits, n):
            _drop(run, f"{prefix}/", _ENDS)
            run.fall_short(f"No certificate for {pivot}: only {n} of its {plan.counts[pivot]} draws were judged.")
            continue
        low, high = plan.bounds(hits, n)
        result: dict[str, Any] = {
            "accuracy": run.metrics[f"{prefix}/accuracy"],
            "accuracy_low": low,
            "accuracy_high": high,
        }
        if plan.gate is not None or plan.alpha != ALPHA:  # the score's interval is a 95% one for a fixed n
            _drop(run, f"{prefix}/", _ENDS[1:])
        run.metrics |= {f"{prefix}/{name}": value for name, value in result.items()}
        if plan.gate is not None:
            result["decision"] = plan.decision(hits, n)
            run.metrics[f"{prefix}/passed"] = int(result["decision"] == "above")
            said = f"It is {hits / n:.3f} (bounds {low:.3f} to {high:.3f})."
            run.add_check(f"{pivot}: accuracy is above {plan.gate:g}", _DECISIONS[result["decision"]], said)
        certificate = {
            "format_version": FORMAT_VERSION,
            "pivot": pivots[pivot],
            **result,
            "confidence": 1 - plan.alpha,
            "joint": plan.joint_confidence and {"confidence": plan.joint_confidence, "pivots": list(plan.counts)},
            "method": plan.method,
            "stopping": plan.stopping_rule(pivot),
            "counts": _counts(rows),
            "graph": graph,
            **_provenance(run),
        }
        run.output(FOLDER).mkdir(exist_ok=True)
        write_json(run.output(FOLDER) / f"{prefix}.json", certificate)
        issued.append(certificate)
    run.metrics["certificates"] = len(issued)
    if plan.gate is not None:
        run.metrics["gates_passed"] = sum(certificate["decision"] == "above" for certificate in issued)
        run.stopped_early = True
        _pool_after_gate(run)
    if issued:
        _describe(run, plan, issued)


def _pool_after_gate(run: Run) -> None:
    """Replaces pooled scores, which early stopping biases, with means over pivots that share alpha."""
    groups = {f"{run.breakdowns[BY_HOPS][hops]}/": rows for hops, rows in _grouped(run.rows, BY_HOPS).items()}
    for prefix, rows in {"": run.rows, **groups}.items():
        _drop(run, prefix, _ENDS)
        judged = list(_grouped((row for row in rows if row.correct is not None), BY_PIVOT).values())
        if judged:
            tallies = list(map(_tally, judged))
            lows, highs = zip(*(confidence_sequence(*tally, ALPHA / len(tallies)) for tally in tallies), strict=True)
            run.metrics |= {
                f"{prefix}accuracy": fmean(hits / n for hits, n in tallies),
                f"{prefix}accuracy_low": fmean(lows),
                f"{prefix}accuracy_high": fmean(highs),
                f"{prefix}score": fmean(fmean(row.score or 0 for row in draws) for draws in judged),
            }


def _describe(run: Run, plan: Plan, issued: Sequence[Mapping[str, Any]]) -> None:
    confidence = f"{100 * (plan.joint_confidence or 1 - plan.alpha):g}%"
    if plan.joint_confidence:
        level = f"They hold all at once with {confidence} confidence."
    else:
        level = f"Each holds by itself with {confidence} confidence."
        level += " For all at once, set task.joint=true." * (len(issued) > 1)
    run.notes.append(f"The intervals by pivot are certificates, kept in {FOLDER}/. Method: {plan.method}. {level}")
    if plan.alpha != ALPHA:
        run.interval_levels = {BY_PIVOT: confidence + " joint" * bool(plan.joint_confidence)}
    header = ["Pivot", "Name", "Right", "n", "Lower bound, %", "Upper bound, %"]
    rows = [
        [
            *(each["pivot"][key] for key in ("id", "name")),
            *(each["counts"][key] for key in ("correct", "n")),
            *(percent(each[key]) for key in ("accuracy_low", "accuracy_high")),
        ]
        for each in issued
    ]
    if plan.gate is not None:
        header.append(f"Against {plan.gate:g}")
        for row, certificate in zip(rows, issued, strict=True):
            row.append(certificate["decision"])
    run.report += Report(tables=[Table("Certificates", header, rows)])


def _provenance(run: Run) -> dict[str, Any]:
    def model(role: str) -> dict[str, Any] | None:
        return run.config[role] and {"name": run.axes.get(role), "settings": run.config[role], "ran": run.models[role]}

    settings = {key: run.config[key] for key in ("task", "prompt", "judge", "seed", "limit")}
    return {
        "model": model("model"),
        "grader": model("grader"),
        "settings": settings | {"wording_sha256": digest(run.settings.wording, length=64)},
        "run": {"id": run.id, "started": run.started, "libraries": run.libraries},
    }


def _counts(rows: Sequence[Row]) -> dict[str, Any]:
    def right(rows: Sequence[Row]) -> dict[str, int]:
        return dict(zip(("correct", "n"), _tally(rows), strict=True))

    statuses = Counter(row.status for row in rows)
    return {
        **right(rows),
        **{name: statuses[status] for status, name in STATUS_COUNTS.items()},
        "flags": Counter(flag for row in rows for flag in row.flags),
        "by_hops": {hops: right(draws) for hops, draws in sorted(_grouped(rows, BY_HOPS).items())},
    }


def _tally(rows: Sequence[Row]) -> tuple[int, int]:
    return sum(row.correct is True for row in rows), sum(row.correct is not None for row in rows)


def _grouped(rows: Iterable[Row], breakdown: str) -> dict[str, list[Row]]:
    return group_by(rows, lambda row: row.groups[breakdown])


def _drop(run: Run, prefix: str, ends: Sequence[str]) -> None:
    for measure in run.measures:
        for end in ends:
            run.metrics.pop(f"{prefix}{measure.name}{end}", None)


def paper_tables(entries: Sequence[Entry]) -> list[TaskTable]:
    """The paper's table: the mean bounds of each model's certificates, under each setting."""
    lines: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for entry in (entry for entry in entries if entry.run.metrics.get("certificates")):
        metrics, pivots = entry.run.metrics, entry.run.breakdowns.get("pivot", {}).values()
        ends = [
            [metrics[f"{p}/accuracy_{end}"] for end in ("low", "high")]
            for p in pivots
            if f"{p}/accuracy_low" in metrics
        ]
        means = [percent(fmean(side)) for side in zip(*ends, strict=True)] or ["", ""]
        line = entry.model_name(["task.setting"]) + entry.mark
        lines[line][entry.run.settings.task["setting"]] = [*means, str(len(ends))]
    settings = [name for name in ("vanilla", "shuffle", "distractor") if any(name in cells for cells in lines.values())]
    header = [f"{name}: {column}" for name in settings for column in ("lower", "upper", "pivots")]
    rows = [[line, *(cell for name in settings for cell in lines[line].get(name, [""] * 3))] for line in lines]
    note = "The means of the certificates' bounds. They are no interval for the mean over pivots."
    return [TaskTable("quacer", Table("QuaCer-C: mean bounds over the pivots, in %", ["model", *header], rows, note))]
