"""Measures over all the times that an item was asked: in each rotation of its options, or in each epoch."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from harness.data.answers import normalised
from harness.entry import part_prefixes
from harness.records import Measure, Row, Run, Status
from harness.results.figures import metric_key
from harness.results.metrics import estimate_metrics, position
from harness.stats.intervals import Estimate, bounded_estimate, spread_of
from harness.tasks.arranging import movable, rotated
from harness.tasks.items import group_by, rotation_of, without_epoch

_USUAL_K = (2, 5, 10, 100)

Valued = list[tuple[Row, float]]  # each item's first row, and the item's value


def add_repeats(run: Run) -> None:
    for name, valued in _values(run, run.rows).items():
        run.measures += [Measure(name)] * bool(valued)
        for part, prefix in [(None, ""), *part_prefixes(run).items()]:
            if found := _estimate([(row, value) for row, value in valued if part in (None, row.part)], name):
                run.metrics |= estimate_metrics(metric_key(name, prefix), found)


def repeat_extremes(run: Run, rows: Sequence[Row], name: str) -> list[Estimate | None]:
    """The measure with all failed rows counted as wrong, and as right. Empty if it is no measure over repeats."""
    cases = (_values(run, rows, failed_as) for failed_as in (False, True))
    return [_estimate(values[name], name) for values in cases if values.get(name)]


def _values(run: Run, rows: Sequence[Row], failed_as: bool | None = None) -> dict[str, Valued]:
    """Each measure's values by item. Failed rows count as `failed_as`, or are left out if that is None."""
    counted = [row for row in rows if row.correct is not None or failed_as is not None]
    epochs, right = run.settings.epochs, bool(failed_as)
    return _over_rotations(counted, right) | _over_epochs(counted, epochs, right)


def _over_rotations(rows: Iterable[Row], failed_as: bool) -> dict[str, Valued]:
    """Whether each item gets the same option, and the right one, in all rotations. No answer is no agreement."""
    items: dict[str, list[tuple[Row, int]]] = defaultdict(list)
    for row in rows:
        if rotation := rotation_of(row):
            items[rotation[0]].append((row, rotation[1]))
    consistent, all_right = [], []
    for rotations in items.values():
        first, asked = rotations[0][0], [row for row, _ in rotations]
        if len(rotations) == len(places := movable(first.options, first.labels)) > 1:
            picks = {
                None
                if (index := position(row, row.answer)) is None
                else rotated(len(row.options), places, shift)[index]
                for row, shift in rotations
            }
            right = all(_outcomes(asked, failed_as))
            agree = failed_as if _any_failed(asked) else right or (len(picks) == 1 and None not in picks)
            consistent.append((first, float(agree)))
            all_right.append((first, float(right)))
    return {"consistency": consistent, "right_in_all_rotations": all_right}


def _over_epochs(rows: Iterable[Row], epochs: int, failed_as: bool) -> dict[str, Valued]:
    if epochs == 1:
        return {}
    items = group_by(rows, lambda row: without_epoch(row.id))
    whole = (draws for draws in items.values() if len(draws) == epochs)
    values = {"majority": [(draws[0], float(failed_as) if _any_failed(draws) else majority(draws)) for draws in whole]}
    for k in (*(k for k in _USUAL_K if k < epochs), epochs):
        enough = (draws for draws in items.values() if len(draws) >= k)
        values[f"pass_at_{k}"] = [(draws[0], pass_at(k, _outcomes(draws, failed_as))) for draws in enough]
    return values


def pass_at(k: int, outcomes: Sequence[bool]) -> float:
    """The share of the sets of k draws that hold a right one, which is unbiased (Chen et al., 2021)."""
    return 1 - math.comb(outcomes.count(False), k) / math.comb(len(outcomes), k)


def majority(rows: Iterable[Row]) -> float:
    """Whether the commonest answer is right. A tie counts as a fair draw would, and no answer is no vote."""
    answered = [row for row in rows if row.status is Status.OK and str(row.answer)]
    votes = group_by(answered, lambda row: normalised(str(row.answer))).values()
    most = max(map(len, votes), default=0)
    return fmean(fmean(_outcomes(alike, False)) for alike in votes if len(alike) == most) if votes else 0.0


def _outcomes(rows: Iterable[Row], failed_as: bool) -> list[bool]:
    return [failed_as if row.correct is None else row.correct for row in rows]


def _any_failed(rows: Iterable[Row]) -> bool:
    return any(row.correct is None for row in rows)


def _estimate(valued: Valued, name: str) -> Estimate | None:
    sample = spread_of(valued, Measure(name))
    return bounded_estimate(sample, 0, 1) if sample else None
