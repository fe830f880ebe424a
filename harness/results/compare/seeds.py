"""Runs that differ only in their seed are repeats of one setting. They are pooled, and not tested as rivals."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean, variance

from harness.entry import Entry
from harness.records import STATUS_COUNTS, Item, Measure, Row, Run, State
from harness.results.compare.entries import all_settings, entries_of
from harness.results.figures import figure
from harness.results.metrics import add_baselines, add_metrics, identity
from harness.stats.intervals import spread_of
from harness.tasks.items import group_by

_MADE_BY_A_REMEDY = ("model.adapter", "model.edits", "prompt.passages", "prompt.glossary")  # their paths differ by seed


def pooled_entries(runs: Sequence[Run], swept: Sequence[str] = ()) -> list[Entry]:
    groups: list[list[Entry]] = []
    for alike in group_by(entries_of(runs, swept), _setting).values():
        seeds = {tuple(value for key, value in all_settings(e.run).items() if _is_seed(key)) for e in alike}
        groups += [alike] if len(seeds) == len(alike) else [[entry] for entry in alike]
    entries = entries_of(
        [_pooled([e.run for e in group]) if len(group) > 1 else group[0].run for group in groups], swept
    )
    for entry, group in zip(entries, groups, strict=True):
        entry.seeds = group if len(group) > 1 else ()
    return entries


def seed_variance(entry: Entry, measure: Measure, prefix: str, unit: Callable[[Row | Item], str]) -> float:
    """How much more the seeds' scores vary than luck on single items explains."""
    scores = [found.value for seed in entry.seeds if (found := figure(seed.run, measure, prefix))]
    if len(scores) < 2:
        return 0.0
    same_items = all(len(seed.run.rows) == len(entry.run.rows) for seed in entry.seeds)
    means = {identity(row): measure.of(row) for row in entry.run.rows} if same_items else {}
    luck = []
    for seed in entry.seeds:
        rows = (row for row in seed.run.rows if not prefix or entry.parts.get(row.part) == prefix)
        values = ((row, measure.of(row), means.get(identity(row), 0.0)) for row in rows)
        spread = spread_of(
            [(row, x - mean) for row, x, mean in values if x is not None and mean is not None], measure, unit
        )
        luck.append(spread.variance if spread else 0.0)
    return max(0.0, variance(scores) - fmean(luck) * (len(scores) / (len(scores) - 1) if same_items else 1))


def _is_seed(key: str) -> bool:
    return key.rpartition(".")[2] == "seed"


def _setting(entry: Entry) -> object:
    """A key that is equal for runs that may be pooled."""
    run = entry.run
    if not entry.scored or run.stopped_early:
        return entry
    made = _MADE_BY_A_REMEDY if "remedy" in run.axes else ()
    settings = {key: value for key, value in all_settings(run).items() if not _is_seed(key) and key not in made}
    models = {
        role: (None if made else record.get("store"), record.get("served_by")) for role, record in run.models.items()
    }
    if any(_is_seed(key) and key != "seed" for key in all_settings(run)):  # such a seed is part of the store's key
        models = {role: (None, version) for role, (_, version) in models.items()}
    return repr([settings, models, run.data_hashes])


def _pooled(runs: Sequence[Run]) -> Run:
    """Merges runs into one whose rows hold each item's mean over the seeds."""
    first, asked = runs[0], group_by((row for run in runs for row in run.rows), identity)
    measures = [measure for measure in first.measures if all(measure in run.measures for run in runs)]
    pool = replace(
        first,
        config={key: value for key, value in first.config.items() if key != "seed"},
        state=State.COMPLETE if all(run.state is State.COMPLETE for run in runs) else State.INCOMPLETE,
        problem=next((run.problem for run in runs if run.problem), ""),
        measures=measures or first.measures,
        notes=list(dict.fromkeys(note for run in runs for note in run.notes)),
        rows=[_mean_row(rows, first.measures) for rows in asked.values()],
        extras=dict(first.extras),
        breakdowns={},
        metrics={},
    )
    add_metrics(pool)
    add_baselines(pool)
    # A metric that the task removed from the single runs must not appear in the pooled one.
    pool.metrics = {name: value for name, value in pool.metrics.items() if any(name in run.metrics for run in runs)}
    pool.metrics |= {name: sum(run.metrics.get(name, 0) for run in runs) for name in STATUS_COUNTS.values()}
    return pool


def _mean_row(rows: Sequence[Row], measures: Sequence[Measure]) -> Row:
    if failed := next((row for row in rows if row.correct is None), None):
        return failed
    values = {
        measure.name: fmean(found)
        for measure in measures
        if not measure.balances and (found := [value for row in rows if (value := measure.of(row)) is not None])
    }
    usual = Counter(row.status for row in rows).most_common(1)[0][0]
    return replace(rows[0], status=usual, score=values.pop("score", None), values=values)
