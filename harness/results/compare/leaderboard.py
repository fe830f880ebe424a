"""A comparison's tables: the scores and the differences."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import stdev

from harness.entry import WITHOUT_MEANING, Entry
from harness.records import STATUS_COUNTS, Measure
from harness.report import Table
from harness.results.compare.differences import Comparison, Difference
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
from harness.results.metrics import BASELINES, rules_note
from harness.stats.paired import POWER

MOST_PART_COLUMNS = 6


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
        """The leaderboard. With `brief`, only the headline score has its interval."""
        headline, others = self.headline, self.measures[1:]
        columns = [(headline, prefix) for prefix in self.parts.values()] + [(measure, "") for measure in others]
        failed = [name for name in STATUS_COUNTS.values() if any(e.run.metrics.get(name) for e in self.entries)]
        rows, seeded = [], any(entry.seeds for entry in self.entries)
        for entry in self.entries:
            run = entry.run
            found = [(figure(run, measure, prefix), measure) for measure, prefix in columns]
            cells = [number(f.value, measure) if f and brief else with_interval(f, measure) for f, measure in found]
            overall = with_interval(figure(run, headline), headline)
            rows.append([entry.label, count(run.metrics.get("n")), overall, *cells])
            rows[-1] += [count(run.metrics.get(name)) for name in failed] + [seed_spread(entry, headline)] * seeded
        metrics = self.fullest.run.metrics
        for name, label in BASELINES.items():
            if name in metrics:
                values = (number(metrics.get(metric_key(name, p)), headline) for p in ["", *self.parts.values()])
                rows.append([label, count(metrics.get("n")), *values, *[""] * (len(others) + len(failed) + seeded)])
        header = ["", "n", words(headline.name), *self.parts, *(words(m.name) for m in others), *map(words, failed)]
        header += ["spread of seeds"] * seeded
        unit = ", rates in %" if any(map(is_rate, self.measures)) else ""
        return Table(f"{self.title}{unit} [95% interval]", header, rows, rules_note(self.fullest.run))


def seed_spread(entry: Entry, measure: Measure) -> str:
    scores = [found.value for seed in entry.seeds if (found := figure(seed.run, measure))]
    if len(scores) < 2:
        return ""
    return f"{number(min(scores), measure)} to {number(max(scores), measure)}, SD {number(stdev(scores), measure)}"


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
            ranked = sorted(entries, key=lambda entry: (0, -score.value) if (score := scores[entry]) else (1, 0))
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
    missing = ", and for the worst that missing rows could have been" * any(found.worst for found in differences)
    return Table(
        "Differences on the items that both runs scored, paired by item [95% interval]",
        ["", "metric", "pairs", "difference", "p", "Holm p", "detectable"],
        rows,
        f"Holm p allows for the number of tests{missing}. "
        f"A true gap of the detectable size shows {POWER:.0%} of the time.",
        text_columns=2,
    )


def meaning_gaps(differences: Sequence[Difference], prompt: str) -> dict[str, tuple[Difference, int]]:
    """Each model's difference between `prompt` and its control, with the sign that makes it `prompt`'s gain."""
    gaps, signs = {}, {(WITHOUT_MEANING[prompt], prompt): 1, (prompt, WITHOUT_MEANING[prompt]): -1}
    for found in differences:
        sign = signs.get((found.a.run.axes.get("prompt", ""), found.b.run.axes.get("prompt", "")))
        others = [{k: v for k, v in entry.settings.items() if k != "prompt"} for entry in (found.a, found.b)]
        if sign and others[0] == others[1]:
            gaps[found.a.model_name(["prompt"]) + (found.a.mark or found.b.mark)] = found, sign
    return gaps


def grid_of(entries: Sequence[Entry]) -> dict[str, dict[str, Entry]]:
    """Arranges the runs by model and then by prompt. The grid is empty unless there are several of both."""
    grid: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        grid[entry.model_name(["prompt"])][entry.run.axes.get("prompt", "")] = entry
    several = all(len({entry.run.axes.get(axis) for entry in entries}) > 1 for axis in ("model", "prompt"))
    return grid if several and len(grid) < len(entries) else {}
