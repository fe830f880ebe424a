"""Measures over all the times that an item was asked: in each rotation of its options, or in each epoch."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean

from harness.data.judgments import normalised, signs
from harness.records import Measure, Row, Run, Status
from harness.results.figures import metric_key, part_prefixes
from harness.results.metrics import estimate_metrics, position
from harness.stats.intervals import bounded_estimate, spread_of
from harness.tasks.arranging import movable, rotated
from harness.tasks.items import rotation_of, without_epoch

_USUAL_K = (2, 5, 10, 100)


def add_consistency(run: Run) -> None:
    """Over the items that were scored in every rotation. A reply with no answer agrees with nothing."""
    items: dict[str, list[tuple[Row, int]]] = defaultdict(list)
    for row in run.rows:
        if row.correct is not None and (rotation := rotation_of(row)):
            items[rotation[0]].append((row, rotation[1]))
    consistent, all_right = [], []
    for rotations in items.values():
        first = rotations[0][0]
        if len(rotations) == len(places := movable(first.options, first.labels)) > 1:
            picks = {
                None
                if (index := position(row, row.answer)) is None
                else rotated(len(row.options), places, shift)[index]
                for row, shift in rotations
            }
            right = all(row.correct for row, _ in rotations)
            consistent.append((first, float(right or (len(picks) == 1 and None not in picks))))
            all_right.append((first, float(right)))
    _add(run, "consistency", consistent)
    _add(run, "right_in_all_rotations", all_right)


def add_epochs(run: Run) -> None:
    """A draw that failed is left out, and so is an item that then has too few for a measure."""
    if (epochs := run.config.get("epochs", 1)) == 1:
        return
    items: dict[str, list[Row]] = defaultdict(list)
    for row in run.rows:
        if row.correct is not None:
            items[without_epoch(row.id)].append(row)
    _add(run, "majority", [(rows[0], majority(rows)) for rows in items.values() if len(rows) == epochs])
    for k in (*(k for k in _USUAL_K if k < epochs), epochs):
        enough = (rows for rows in items.values() if len(rows) >= k)
        _add(run, f"pass_at_{k}", [(rows[0], pass_at(k, [bool(row.correct) for row in rows])) for rows in enough])


def pass_at(k: int, outcomes: Sequence[bool]) -> float:
    """The share of the sets of k draws that hold a right one, which is unbiased (Chen et al., 2021)."""
    return 1 - math.comb(outcomes.count(False), k) / math.comb(len(outcomes), k)


def majority(rows: Iterable[Row]) -> float:
    """Whether the commonest answer is right. A tie counts as a fair draw would, and no answer is no vote."""
    votes: dict[Hashable, list[bool]] = defaultdict(list)
    for row in rows:
        if row.status is Status.OK and (answer := str(row.answer)):
            votes[normalised(answer) or answer, *signs(answer)].append(bool(row.correct))
    most = max(map(len, votes.values()), default=0)
    return fmean(fmean(own) for own in votes.values() if len(own) == most) if votes else 0.0


def _add(run: Run, name: str, valued: Sequence[tuple[Row, float]]) -> None:
    measure = Measure(name)
    run.measures += [measure] * bool(valued)
    for part, prefix in [(None, ""), *part_prefixes(run).items()]:
        if sample := spread_of([(row, value) for row, value in valued if part in (None, row.part)], measure):
            run.metrics |= estimate_metrics(metric_key(name, prefix), bounded_estimate(sample, 0, 1))
