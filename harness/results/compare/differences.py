"""The runs in a comparison: how each is named, which are tested against which, and their differences."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any, Literal

from harness.records import Measure, Row, Run, State
from harness.results import folder
from harness.results.figures import figure, metric_key, metric_name, part_prefixes, shown_measures
from harness.results.metrics import identity
from harness.serial import digest, flattened
from harness.stats.intervals import ALPHA, spread_of
from harness.stats.paired import Contrast, bounded_contrast, holm, unbounded_contrast

_BARE_AXES = ("model", "prompt", "remedy", "task", "year", "data")  # their values explain themselves
_NOT_SETTINGS = ("axes", "out", "tracking", "mlflow_experiment", "resume", "runs")

Pairing = Literal["auto", "all", "first"]
NO_ITEMS = "They share no items"
NO_METRIC = "Their shared items have no score in common"
STOPPED_EARLY = "A run stopped early on its own results"
MOST_PAIRS_BY_PART = 60  # beyond this, only the overall scores are tested


@dataclass(eq=False)
class Entry:
    run: Run
    settings: dict[str, str]  # those that tell the runs apart

    @cached_property
    def name(self) -> str:
        return (
            named(self.settings)
            or named({k: v for k, v in self.run.axes.items() if k in ("model", "prompt")})
            or self.run.recipe
        )

    @property
    def mark(self) -> str:
        if self.run.state is State.COMPLETE:
            return ""
        return " (unfinished)" if self.run.state is State.RUNNING else f" ({self.run.state})"

    @property
    def label(self) -> str:
        return self.name + self.mark

    @property
    def scored(self) -> bool:
        """False for a run that broke off, whose rows are no fair sample, and for a recipe that has no rows."""
        return bool(self.run.rows and self.run.measures) and self.run.state in (State.COMPLETE, State.INCOMPLETE)

    @cached_property
    def parts(self) -> dict[str, str]:
        return part_prefixes(self.run)


def named(settings: Mapping[str, str]) -> str:
    bare = dict.fromkeys(settings[key] for key in _BARE_AXES if key in settings)
    return " ".join([*bare, *(f"{key}={value}" for key, value in settings.items() if key not in _BARE_AXES)])


def leaves(run: Run) -> Iterator[Run]:
    """The run itself, or the runs inside it if it is a sweep or another recipe that makes runs."""
    inside = [] if run.measures else folder.children(run, rows=False)
    if not inside:
        yield run if run.state in (State.RUNNING, State.FAILED) else folder.load(run.folder)
    for child in inside:
        if not child.is_shard:
            yield from leaves(child)


def entries_of(runs: Sequence[Run], swept: Sequence[str] = ()) -> list[Entry]:
    """Named by the axes that vary, then by whatever else it takes to tell them apart."""
    settings = {Entry(run, {}): all_settings(run) for run in runs}
    entries = list(settings)
    files = {own["data"]: Path(own["data"]).name for own in settings.values()}
    if len(set(files.values())) == len(files):
        settings = {entry: own | {"data": files[own["data"]]} for entry, own in settings.items()}
    for entry, own in settings.items():
        own |= {"run": entry.run.folder.name, "id": entry.run.id[:6]}

    def varies(key: str, group: Iterable[Entry]) -> bool:
        return len({settings[entry][key] for entry in group if key in settings[entry]}) > 1

    def name_by(key: str, group: Iterable[Entry]) -> None:
        for entry in group:
            entry.settings |= {key: settings[entry][key]} if key in settings[entry] else {}

    # A run that failed may lack the axes that come from its data, so it has no say in which ones vary.
    scored = [entry for entry in entries if entry.scored]
    by_task = _grouped(scored, lambda entry: entry.run.axes.get("task"))
    axes = dict.fromkeys(axis for run in runs for axis in run.axes if axis != "data")
    for axis in axes:
        # A task brings its own prompt and judge, which then say nothing more.
        if any(varies(axis, group) for group in ([scored] if axis in ("task", "model") else by_task)):
            name_by(axis, entries)
    others = (key for own in settings.values() for key in own if key not in ("run", "id"))
    for key in dict.fromkeys([*swept, *axes, "data", *others, "run", "id"]):
        if key in swept and any(varies(key, alike) for alike in _grouped(entries, lambda entry: named(entry.settings))):
            name_by(key, entries)
        for alike in _grouped(entries, lambda entry: (entry.scored, named(entry.settings))):
            if varies(key, alike):
                name_by(key, alike)
    return entries


def _grouped(entries: Iterable[Entry], kind: Callable[[Entry], object]) -> list[list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[kind(entry)].append(entry)
    return list(groups.values())


def all_settings(run: Run) -> dict[str, str]:
    config = {
        key: digest(value, length=6) if key == "wording" else value
        for key, value in run.config.items()
        if key not in _NOT_SETTINGS
    }
    return {key: "null" if value is None else str(value) for key, value in flattened(config).items()} | run.axes


@dataclass(eq=False, kw_only=True)
class Difference:
    a: Entry
    b: Entry
    measure: Measure
    prefix: str  # of a part's metrics; empty for the overall score
    pairs: int
    a_value: float  # on the shared items
    contrast: Contrast
    main: bool = False  # the pair's headline
    p_adjusted: float = 1.0

    @property
    def clear(self) -> bool:
        return self.p_adjusted < ALPHA

    @property
    def metric(self) -> str:
        return metric_key(metric_name(self.measure.name), self.prefix)

    @property
    def label(self) -> str:
        """What the two have in common is said once: `llama3: GOLD - BASE`."""
        common = dict(item for item in self.a.settings.items() if item in self.b.settings.items())
        b, a = (
            (named({key: value for key, value in entry.settings.items() if key not in common}) or "default")
            + entry.mark
            for entry in (self.b, self.a)
        )
        return f"{named(common)}: {b} - {a}" if common else f"{b} - {a}"

    def record(self) -> dict[str, Any]:
        """A row of comparison.json."""
        return {
            "a": self.a.name,
            "b": self.b.name,
            "metric": self.metric,
            "pairs": self.pairs,
            "difference": self.contrast.difference,
            "low": self.contrast.low,
            "high": self.contrast.high,
            "p": self.contrast.p,
            "p_adjusted": self.p_adjusted,
            "detectable": self.contrast.detectable,
            "a_value": self.a_value,
            "b_value": round(self.a_value + self.contrast.difference, 12),
            "complete": not (self.a.mark or self.b.mark),
            "a_folder": str(self.a.run.folder),
            "b_folder": str(self.b.run.folder),
        }


@dataclass
class Comparison:
    entries: list[Entry]
    differences: list[Difference] = field(default_factory=list)
    untested: dict[tuple[Entry, Entry], str] = field(default_factory=dict)  # each with the reason

    @property
    def heading(self) -> str:
        """How many runs, and the axes that they have in common."""
        axes = [entry.run.axes for entry in self.entries]
        common = [
            f"{axis}={value}"
            for axis, value in (axes[0].items() if axes else ())
            if axis != "data" and all(own.get(axis) == value for own in axes)
        ]
        return f"{len(axes)} run{'s' * (len(axes) != 1)}" + (f" with {' '.join(common)}" if common else "")

    @property
    def scored(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.scored]

    @property
    def main(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.main]


def compare(entries: list[Entry], pairing: Pairing | list[tuple[Entry, Entry]] = "auto") -> Comparison:
    comparison = Comparison(entries)
    items = {entry: {identity(row): row for row in entry.run.rows} for entry in comparison.scored}
    wanted = pairing if isinstance(pairing, list) else _pairs(comparison.scored, pairing)
    chosen = [(a, b) for a, b in wanted if a.scored and b.scored]
    for a, b in chosen:
        if any(entry.run.stopped_early for entry in (a, b)):
            comparison.untested[a, b] = STOPPED_EARLY
            continue
        shared = [(row, other) for item, row in items[a].items() if (other := items[b].get(item))]
        if found := list(_differences(a, b, shared, by_part=len(chosen) <= MOST_PAIRS_BY_PART)):
            found[0].main = not found[0].prefix
            comparison.differences += found
        else:
            comparison.untested[a, b] = NO_METRIC if shared else NO_ITEMS
    # Two families, so that looking at the details costs the main question no power.
    for main in (True, False):
        family = [difference for difference in comparison.differences if difference.main is main]
        for difference, adjusted in zip(family, holm([d.contrast.p for d in family]), strict=True):
            difference.p_adjusted = adjusted
    return comparison


def _pairs(entries: Sequence[Entry], pairing: Pairing) -> Iterator[tuple[Entry, Entry]]:
    def apart(a: Entry, b: Entry) -> set[str]:
        return {key for key, _ in a.settings.items() ^ b.settings.items()}

    def neighbours(a: Entry, b: Entry) -> bool:
        """In a grid: they differ in one setting. Off a grid: no third run lies between them."""
        keys = apart(a, b)
        return len(keys) == 1 or not any(apart(a, c) < keys and apart(c, b) < keys for c in entries)

    for a, b in combinations(entries, 2):
        if pairing == "all" or (a is entries[0] if pairing == "first" else neighbours(a, b)):
            yield a, b


def _differences(a: Entry, b: Entry, shared: Sequence[tuple[Row, Row]], by_part: bool) -> Iterator[Difference]:
    measures = shown_measures([a.run, b.run])
    wanted = [(measure, "", shared) for measure in measures]
    parts = {row.part for row, _ in shared}
    if by_part and measures and len(parts) > 1:
        wanted += [
            (measures[0], prefix, [pair for pair in shared if pair[0].part == part])
            for part, prefix in a.parts.items()
            if part in parts
        ]
    for measure, prefix, rows in wanted:
        if not (figure(a.run, measure, prefix) and figure(b.run, measure, prefix)):
            continue  # a figure that a task withheld is not brought back here
        values = [
            (row, x, y)
            for row, other in rows
            if (x := measure.of(row)) is not None and (y := measure.of(other)) is not None
        ]
        first = spread_of([(row, x) for row, x, _ in values], measure)
        change = spread_of([(row, y - x) for row, x, y in values], measure)
        if first and change:
            width = _range(a, b, measure, [value for _, *both in values for value in both])
            contrast = bounded_contrast(change, width) if width else unbounded_contrast(change)
            yield Difference(
                a=a, b=b, measure=measure, prefix=prefix, pairs=len(values), a_value=first.mean, contrast=contrast
            )


def _range(a: Entry, b: Entry, measure: Measure, seen: Sequence[float]) -> float | None:
    """Each run's penalty sets its own bounds. None for an unbounded measure."""
    bounds = [own.bounds for entry in (a, b) for own in entry.run.measures if own.name == measure.name]
    ends = [*seen, *(end for pair in bounds for end in pair or ())]
    return max(ends) - min(ends) if all(bounds) else None
