"""How a model answers apart from being right: always with one label, or differently when the options move."""

from collections import Counter, defaultdict

from harness.records import Measure, Row, Run
from harness.results.answers import position
from harness.results.figures import metric_key, part_prefixes
from harness.results.metrics import estimate_metrics
from harness.stats.intervals import bounded_estimate
from harness.stats.rows import spread_of
from harness.tasks.options import rotation_of

NEARLY_ALWAYS = 0.9
FEWEST_ANSWERS = 10
ROTATION_MEASURES = (Measure("consistency"), Measure("right_in_all_rotations"))


def warn_of_one_label(run: Run) -> None:
    parts = defaultdict(list)
    for row in run.rows:
        if position(row, row.answer) is not None or (isinstance(row.answer, bool) and isinstance(row.gold, bool)):
            parts[row.part].append(row)
    habits = []
    for part, rows in parts.items():
        label, times = Counter(row.answer for row in rows).most_common(1)[0]
        # Where one label nearly always is right, a good model gives it nearly always too.
        elsewhere = [row.answer == label for row in rows if row.gold != label]
        if len(rows) >= FEWEST_ANSWERS and times >= NEARLY_ALWAYS * len(rows) and 2 * sum(elsewhere) > len(elsewhere):
            shown = str(label).lower() if isinstance(label, bool) else label
            habits.append(f"{shown} in {times / len(rows):.0%} of its answers" + (f" on {part}" if part else ""))
    if habits:
        run.notes.append(f"Warning: the model gives one label nearly always: {'; '.join(habits)}.")


def add_consistency(run: Run) -> None:
    """Over the items that were scored in every rotation. A reply with no answer agrees with nothing."""
    items: dict[str, list[tuple[Row, int]]] = defaultdict(list)
    for row in run.rows:
        if row.correct is not None and (rotation := rotation_of(row)):
            items[rotation[0]].append((row, rotation[1]))
    outcomes = []
    for rotations in items.values():
        first = rotations[0][0]
        if len(rotations) == len(first.options):
            picks = {
                None if (index := position(row, row.answer)) is None else (index + shift) % len(row.options)
                for row, shift in rotations
            }
            right = all(row.correct for row, _ in rotations)
            outcomes.append((first, (right or (len(picks) == 1 and None not in picks), right)))
    run.measures += ROTATION_MEASURES if outcomes else ()
    for part, prefix in [(None, ""), *part_prefixes(run).items()]:
        for index, measure in enumerate(ROTATION_MEASURES):
            valued = [(row, float(values[index])) for row, values in outcomes if part in (None, row.part)]
            if sample := spread_of(valued, measure):
                run.metrics |= estimate_metrics(metric_key(measure.name, prefix), bounded_estimate(sample, 0, 1))
