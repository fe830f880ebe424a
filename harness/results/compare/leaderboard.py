"""A comparison's tables: the scores, the differences, and what the reader must know about them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.records import STATUS_COUNTS, Measure, Run
from harness.report import Table
from harness.results.baselines import BASELINES, rules_note
from harness.results.compare.differences import Comparison, Difference
from harness.results.compare.entries import Entry
from harness.results.figures import (
    count,
    figure,
    is_rate,
    metric_key,
    number,
    p_value,
    shown_measures,
    with_interval,
    words,
)
from harness.stats.paired import POWER

MOST_PART_COLUMNS = 6
_EXAMPLES = 3


@dataclass
class Board:
    """Runs on the same data, the highest first. Scores on different data are never ranked together."""

    entries: list[Entry]
    measures: list[Measure]

    @property
    def headline(self) -> Measure:
        return self.measures[0]

    @property
    def fullest(self) -> Entry:
        return max(self.entries, key=lambda entry: entry.run.metrics.get("n", 0))

    @property
    def parts(self) -> dict[str, str]:
        parts = self.fullest.parts
        return parts if 1 < len(parts) <= MOST_PART_COLUMNS else {}

    @property
    def title(self) -> str:
        data = {entry.run.data for entry in self.entries}
        return self.fullest.run.axes.get("task", "") + (f" on {data.pop()}" if len(data) == 1 else "")

    def table(self, brief: bool = False) -> Table:
        """`brief` keeps only the headline's interval."""
        headline, others = self.headline, self.measures[1:]
        columns = [(headline, prefix) for prefix in self.parts.values()] + [(measure, "") for measure in others]
        failed = [name for name in STATUS_COUNTS.values() if any(e.run.metrics.get(name) for e in self.entries)]
        rows = []
        for entry in self.entries:
            run = entry.run
            found = [(figure(run, measure, prefix), measure) for measure, prefix in columns]
            cells = [number(f.value, measure) if f and brief else with_interval(f, measure) for f, measure in found]
            overall = with_interval(figure(run, headline), headline)
            rows.append([entry.label, count(run.metrics.get("n")), overall, *cells])
            rows[-1] += [count(run.metrics.get(name)) for name in failed]
        metrics = self.fullest.run.metrics
        for name, label in BASELINES.items():
            if name in metrics:
                values = (number(metrics.get(metric_key(name, p)), headline) for p in ["", *self.parts.values()])
                rows.append([label, count(metrics.get("n")), *values, *[""] * (len(others) + len(failed))])
        header = ["", "n", words(headline.name), *self.parts, *(words(m.name) for m in others), *map(words, failed)]
        unit = ", rates in %" if any(map(is_rate, self.measures)) else ""
        return Table(f"{self.title}{unit} [95% interval]", header, rows, rules_note(self.fullest.run))


def boards(comparison: Comparison) -> list[Board]:
    linked = {entry: [entry] for entry in comparison.scored}
    for difference in comparison.differences:
        a, b = linked[difference.a], linked[difference.b]
        if a is not b and difference.a.run.axes.get("task") == difference.b.run.axes.get("task"):
            a += b
            linked |= dict.fromkeys(b, a)
    found = []
    for entries in {id(group): group for group in linked.values()}.values():
        if measures := shown_measures([entry.run for entry in entries]):
            scores = {entry: figure(entry.run, measures[0]) for entry in entries}
            ranked = sorted(entries, key=lambda entry: (0, -own.value) if (own := scores[entry]) else (1, 0))
            found.append(Board(ranked, measures))
    return found


def differences_table(differences: Sequence[Difference]) -> Table:
    rows, previous = [], None
    for found in differences:
        contrast, measure = found.contrast, found.measure
        rows.append(
            [
                "" if previous == (found.a, found.b) else found.label,
                found.metric,
                count(found.pairs),
                with_interval(contrast.estimate, measure, signed=True),
                p_value(contrast.p),
                p_value(found.p_adjusted),
                number(contrast.detectable, measure) or "none",
            ]
        )
        previous = (found.a, found.b)
    return Table(
        "Differences on the items that both runs scored, paired by item [95% interval]",
        ["", "metric", "pairs", "difference", "p", "Holm p", "detectable"],
        rows,
        f"Holm p allows for the number of tests. A true gap of the detectable size shows {POWER:.0%} of the time.",
        text_columns=2,
    )


def cautions(comparison: Comparison, group: Run) -> list[str]:
    # A sweep's problems are those of its runs; a recipe may have its own.
    notes = [*(group.problem.splitlines() if group.report.finding else []), *group.notes]
    for entry in comparison.entries:
        if entry.mark:
            outcome = "" if entry.scored else " and is left out"
            notes.append(f"{entry.label} did not finish{outcome}. {entry.run.problem.partition(chr(10))[0]}".strip())
    partial = [
        f"{found.label} rests on the {found.pairs:,} shared rows, of {sizes[1]:,} and {sizes[0]:,}."
        for found in comparison.main
        if found.pairs < max(sizes := [entry.run.metrics.get("n", 0) for entry in (found.a, found.b)])
    ]
    notes += partial[:_EXAMPLES]
    if len(partial) > _EXAMPLES:
        notes.append(f"{len(partial) - _EXAMPLES} more pairs share only some of their rows.")
    for reason in dict.fromkeys(comparison.untested.values()):
        apart = [f"{a.name} and {b.name}" for (a, b), own in comparison.untested.items() if own == reason]
        notes.append(f"Side by side without a test: {_some(apart)}. {reason}.")
    said_by = defaultdict(list)
    for entry in comparison.scored:
        for note in entry.run.notes:
            if note not in group.notes:
                said_by[note].append(entry.name)
    everyone = len(comparison.scored)
    return notes + [note if len(names) == everyone else f"{_some(names)}: {note}" for note, names in said_by.items()]


def _some(names: Sequence[str]) -> str:
    more = f"; and {len(names) - _EXAMPLES} more" if len(names) > _EXAMPLES else ""
    return "; ".join(names[:_EXAMPLES]) + more
