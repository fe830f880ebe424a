"""Gathering what a sweep's jobs wrote: shards are merged, and the runs compared. Safe to repeat."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

from harness.parts import require
from harness.records import Run, State
from harness.results import folder
from harness.runs import evaluation
from harness.runs.assembly import assemble
from harness.runs.groups import finish_group, run_inside
from harness.runs.shards import merged_rows
from harness.serial import digest

_ENDED = (State.COMPLETE, State.INCOMPLETE)


def gather_sweep(sweep: Run) -> None:
    runs = folder.children(sweep, rows=False)
    already_merged = [run.merged_from for run in runs if run.state in _ENDED]
    if missing := sweep.cells - sum(not run.merged_from for run in runs):
        sweep.fall_short(f"{missing} of {sweep.cells} cells have not started.")
    sets: dict[str, list[Run]] = defaultdict(list)
    for shard in sorted((run for run in runs if run.is_shard), key=lambda run: run.config["shard"]):
        if shard.state in _ENDED:
            sets[digest(shard.config | {"shard": None})].append(shard)
    for shards in sets.values():
        if len(shards) == shards[0].config["shards"] and [shard.id for shard in shards] not in already_merged:
            name = re.sub(r"_?shard\d+_\w+$", "", shards[0].folder.name)
            run_inside(
                sweep,
                shards[0].config | {"shard": None, "shards": 1},
                name,
                partial(_merge_alike, shards),
                shards[0].position,
            )
    finish_group(sweep)


def _merge_alike(shards: Sequence[Run], run: Run) -> None:
    for role in shards[0].models:
        require(
            len({shard.models[role].get("store") for shard in shards} - {None}) <= 1,
            f"The shards ran the {role} in different revisions or precisions. Fix {role}.revision and {role}.dtype.",
        )
    merge(shards, run)


def merge(shards: Sequence[Run], run: Run) -> None:
    """Make `run` the whole of these shards."""
    run.merged_from = [shard.id for shard in shards]
    parts = assemble(run.config)
    dataset = evaluation.load(run, parts)
    for shard in shards:
        require(shard.data_hashes == run.data_hashes, f"The data has changed since {shard.folder} ran.")
    for role in shards[0].models:
        run.models[role] = _joined(role, shards)
    with (run.folder / folder.SAMPLES).open("wb") as samples:
        for row in merged_rows(dataset.items, shards):
            folder.append_row(run, samples, row)
    spent: Counter[str] = Counter()
    for shard in shards:
        spent.update(shard.metrics)
    run.metrics |= spent
    evaluation.conclude(run, parts, dataset)


def _joined(role: str, shards: Sequence[Run]) -> dict[str, object]:
    """One record of a model from the shards' records."""
    records = [shard.models[role] for shard in shards]
    joined = {name: value for record in records for name, value in record.items()}
    counts = (name for name, value in joined.items() if type(value) in (int, float) and name != "batch_size")
    return joined | {name: sum(record.get(name, 0) for record in records) for name in counts}
