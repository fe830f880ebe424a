"""What a gate checks, and the decision of each check. A check passes only if the whole interval does."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from harness.config import Gate
from harness.entry import Entry
from harness.records import Check, Decision, Row, Run
from harness.results import folder
from harness.results.compare.differences import Difference, compare
from harness.results.compare.notes import version_warnings
from harness.results.compare.seeds import pooled_entries
from harness.results.figures import counted, estimate_of, metric_name
from harness.results.findings import score_warnings
from harness.results.gate import evidence
from harness.results.gate.terms import drift_checks, must_pass
from harness.results.repeats import repeat_extremes
from harness.stats.intervals import Estimate, estimate


def checks_of(gate: Gate, run: Run) -> list[Check]:
    """All the checks of a command that has ended. There are none if it has no gate."""
    named = [folder.load(Path(place), rows=False) for place in run.subjects] or [run]
    baseline = named[0] if run.recipe == "compare" and len(named) > 1 else None
    subjects = named[1:] if baseline else named
    own_checks = [check for own in ([] if run.recipe == "compare" else named) for check in _own_checks(own)]
    if not (gate.is_set or own_checks):
        return []
    problems = [(own, evidence.unfinished(own)) for own in named] + [(own, evidence.stale(own)) for own in subjects]
    checks = [Check(own.folder.name, Decision.INCOMPLETE, problem) for own, problem in problems if problem]
    if any(evidence.unfinished(own) and own.recipe != "sweep" for own in named):
        return checks
    for rule in gate.each_rule:
        if rule.at_least is not None or rule.at_most is not None:
            checks += [check for subject in subjects for check in _levels(rule, subject)]
        if rule.max_drop is not None and len(named) == 1 and named[0].recipe == "sequential":
            checks.append(_sequential_drop(rule, named[0], rule.max_drop))
        elif rule.max_drop is not None or (baseline and rule is gate):
            checks += _against_baseline(rule, named)
    checks += [check for subject in subjects if gate.terms for check in _required_terms(gate, subject)]
    drift = dict.fromkeys(check for subject in subjects for check in drift_checks(subject))
    nothing = Check("the command", Decision.INCOMPLETE, "There is no run to check.")
    return [*(checks + own_checks or [nothing]), *drift]


def decide(found: Estimate, least: float | None = None, most: float | None = None) -> Decision:
    low = float("-inf") if found.low is None else found.low
    high = float("inf") if found.high is None else found.high
    if (least is not None and high < least) or (most is not None and low > most):
        return Decision.WORSE
    return Decision.PASSED if (least is None or low >= least) and (most is None or high <= most) else Decision.UNSURE


def _own_checks(run: Run) -> Iterator[Check]:
    """Those that a task or a recipe made itself, here or in a run inside this one."""
    yield from run.checks
    for child in folder.children(run, rows=False):
        yield from (replace(check, name=f"{child.folder.name}: {check.name}") for check in _own_checks(child))


def _levels(gate: Gate, subject: Run) -> Iterator[Check]:
    """Holds each cell of a sweep, and each remedy of a study, to `at_least` and `at_most`."""
    found: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for cell in _cells(subject):
        for typed in [gate.metric] if gate.metric else _headlines(cell):
            runs, metric = _of_remedy(cell, typed)
            found[typed, metric] += runs or [folder.load(cell.folder, rows=not evidence.unfinished(cell))]
    for (typed, metric), runs in found.items():
        yield from (_level(gate, entry, typed, metric) for entry in pooled_entries(runs, subject.swept))


def _required_terms(gate: Gate, subject: Run) -> Iterator[Check]:
    """A study is held to them in the line that gate.metric names, or else in the lines of its headline scores."""
    for cell in _cells(subject):
        for typed in [gate.metric] if gate.metric and _of_remedy(cell, gate.metric)[0] else _headlines(cell):
            line, _ = _of_remedy(cell, typed)
            label = " ".join([*cell.cell.values(), *(run.axes["remedy"] for run in line[:1])]) or "the run"
            rows = [row for run in line or evidence.evaluations(cell) for row in run.rows]
            yield from (must_pass(term, label, rows) for term in gate.terms)


def _cells(run: Run) -> list[Run]:
    if run.recipe != "sweep":
        return [run]
    return [cell for child in folder.children(run, rows=False) if not child.is_shard for cell in _cells(child)]


def _headlines(run: Run) -> list[str]:
    """A study is judged by its remedies. A glossary's verdict is about the model as it is."""
    if run.measures:
        return [metric_name(run.measures[0].name)]
    tried = (name.removesuffix("/seconds") for name in run.metrics if name.endswith("/seconds"))
    remedies = [f"{name}/accuracy" for name in tried if f"{name}/gain" in run.metrics and run.recipe != "glossary"]
    return remedies or ["base/accuracy"]


def _of_remedy(run: Run, metric: str) -> tuple[list[Run], str]:
    """A study's `lookup/accuracy` is the `accuracy` of its run of Lookup. For any other metric there are no runs."""
    remedy, _, own = metric.partition("/")
    lines = [] if run.measures else evidence.evaluations(run)
    runs = [line for line in lines if line.axes.get("remedy", "").lower() == remedy and own in line.metrics]
    return runs, own if runs else metric


def _level(gate: Gate, entry: Entry, typed: str, metric: str) -> Check:
    limits = (f"{name.replace('_', ' ')} {value:g}" for name, value in gate.limits.items() if name != "max_drop")
    run, name = entry.run, f"{entry.name}: {typed} is {' and '.join(limits)}"
    if problem := evidence.unfinished(run) or evidence.wrong_unit(gate, run, metric) or _left_out(run):
        return Check(name, Decision.INCOMPLETE, problem)
    if gate.at_most is None and _lower_is_better(run, metric):
        return Check(name, Decision.INCOMPLETE, f"A lower {metric} is better. Use gate.at_most.")
    if not (found := estimate_of(run.metrics, metric)):
        names = (key.removesuffix("_low") for key in run.metrics if key.endswith("_low"))
        offered = ", ".join(sorted(names, key=len)[:12] or list(run.metrics)[:12])
        problem = f"The run has no {metric}. Set gate.metric to another of its metrics, such as: {offered}."
        return Check(name, Decision.INCOMPLETE, problem)
    found = _allowing_for_missing_rows(run, metric, found)
    is_mean = metric.rpartition("/")[2] in (metric_name(measure.name) for measure in run.measures)
    is_exact = found.low is None and not is_mean and not metric.endswith(("gap_closed", "gain"))
    decision = decide(Estimate(*[found.value] * 3) if is_exact else found, gate.at_least, gate.at_most)
    return Check(
        name, decision, " ".join([f"It is {_shown(found)}.", *(score_warnings([entry]) if run.rows else [])]), run
    )


def _sequential_drop(gate: Gate, run: Run, most: float) -> Check:
    name, found = f"b is at most {most:g} below a", estimate_of(run.metrics, "difference")
    if not found or gate.metric not in (None, "difference", *(own.measures[0].name for own in folder.children(run))):
        return Check(name, Decision.INCOMPLETE, f"A sequential run cannot be gated on {gate.metric}. Leave that out.")
    if problem := evidence.wrong_unit(gate, run, "difference") or _left_out(run):
        return Check(name, Decision.INCOMPLETE, problem)
    return Check(name, decide(found, -most), f"The difference is {_shown(found, '+')}.")


def _left_out(run: Run) -> str:
    """A sequential run asks only what its two settings share, and counts the rest."""
    lacking = run.metrics.get("items_left_out", 0)
    return f"Setting b lacks {counted(lacking, 'item')} of setting a. Give both the same questions." if lacking else ""


def _against_baseline(gate: Gate, named: Sequence[Run]) -> Iterator[Check]:
    """The first of the named runs is the baseline. If there is only one, its first cell is."""
    selected = [_of_remedy(own, gate.metric or "") if gate.max_drop is not None else ([], "") for own in named]
    baselines, *others = (
        pooled_entries(runs or evidence.evaluations(own), own.swept)
        for own, (runs, _) in zip(named, selected, strict=True)
    )
    if not others:
        baselines, others = baselines[:1], [baselines[1:]]
    if not baselines:
        yield Check(named[0].folder.name, Decision.INCOMPLETE, "This baseline holds no evaluation.")
    for entries in others:
        for baseline in baselines:
            rivals = [entry for entry in entries if len(baselines) == 1 or entry.name == baseline.name]
            if not rivals:
                yield Check(baseline.name, Decision.INCOMPLETE, "No run can be compared with this baseline.")
            for entry in rivals:
                problem = evidence.unfinished(baseline.run) or evidence.unfinished(entry.run)
                if problem := problem or evidence.uncovered(baseline, entry):
                    yield Check(f"{entry.name} covers the baseline", Decision.INCOMPLETE, problem)
                elif gate.max_drop is not None:
                    yield drop(gate, baseline, entry, gate.max_drop, selected[0][1])


def drop(gate: Gate, baseline: Entry, entry: Entry, most: float, metric: str = "") -> Check:
    metric = metric or _headlines(baseline.run)[0]
    rises = any(_lower_is_better(side.run, metric) for side in (baseline, entry))  # a stored run may not say
    name = f"{entry.name}: {gate.metric or metric} is at most {most:g} {'above' if rises else 'below'} the baseline"
    if problem := evidence.wrong_unit(gate, baseline.run, metric):
        return Check(name, Decision.INCOMPLETE, problem)
    a, b = replace(baseline, settings={"prompt": "the baseline"}), replace(entry, settings={"prompt": "the run"})
    comparison = compare([a, b], every_part=True)
    if not (found := next((own for own in comparison.differences if own.metric == metric), None)):
        offered = ", ".join(own.metric for own in comparison.differences)
        reason = comparison.untested.get((a, b), f"Set gate.metric to one of: {offered}")
        return Check(name, Decision.INCOMPLETE, f"They cannot be compared on {metric}. {reason}.")
    change = Estimate(found.contrast.difference, *found.limits)
    decision = decide(change, most=most) if rises else decide(change, -most)
    sentences = [
        f"It went from {found.a_value:.3f} to {found.a_value + change.value:.3f}, {_shown(change, '+')}.",
        *score_warnings([a, b]),
        *version_warnings([a, b]),
        *(_why_unsure(found, most) if decision is Decision.UNSURE and not rises else []),
    ]
    return Check(name, decision, " ".join(sentences), entry.run, baseline.run)


def _lower_is_better(run: Run, metric: str) -> bool:
    return any(each.lower_is_better for each in run.measures if metric_name(each.name) == metric.rpartition("/")[2])


def _allowing_for_missing_rows(run: Run, metric: str, found: Estimate) -> Estimate:
    """A complete run may still lack a few verdicts. They count against each end of the interval."""
    prefix, _, name = metric.rpartition("/")
    measure = next((own for own in run.measures if metric_name(own.name) == name), None)
    rows = [
        row
        for row in run.rows
        if prefix in ("", *(run.breakdowns.get(by, {}).get(own) for by, own in row.groups.items()))
    ]
    if not (measure and measure.bounds and any(row.correct is None for row in rows)):
        return found

    def filled(row: Row, end: float) -> Row:
        return replace(row, score=end, values={measure.balances or measure.name: end}) if row.correct is None else row

    least, most = repeat_extremes(run, rows, measure.name) or [
        estimate([filled(row, end) for row in rows], measure) for end in measure.bounds
    ]
    return Estimate(found.value, least.low, most.high) if least and most else found


def _why_unsure(found: Difference, most: float) -> list[str]:
    dropped = found.clear and found.contrast.difference < 0
    notes = ["It did drop by more than noise, but perhaps by no more than is allowed."] * dropped
    if needed := found.questions_needed(round(found.contrast.difference + most, 3)):
        notes.append(
            f"If the change is as measured, about {needed:,} questions would pass. There are {found.questions:,}."
        )
    return notes


def _shown(found: Estimate, sign: str = "") -> str:
    ends = "" if found.low is None else f" (95% interval {found.low:{sign}z.3f} to {found.high:{sign}z.3f})"
    return f"{found.value:{sign}z.3f}{ends}"
