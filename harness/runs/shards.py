"""Gathering what a sweep's jobs wrote: shards are merged, and the runs compared. Safe to repeat."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from harness.errors import UserError, require
from harness.models.versions import mixed_in
from harness.money import joined_usage
from harness.records import Item, Row, Run, State
from harness.results import folder
from harness.runs import evaluation
from harness.runs.context import Context, run_inside
from harness.runs.drift import check_glossary
from harness.runs.evaluation import finish_group
from harness.serial import digest
from harness.tasks.items import group_by

_ENDED = (State.COMPLETE, State.INCOMPLETE)


def gather_sweep(sweep: Run) -> None:
    runs = folder.children(sweep, rows=False)
    already_merged = [run.merged_from for run in runs if run.state in _ENDED]
    if missing := sweep.cells - sum(not run.merged_from for run in runs):
        sweep.fall_short(f"{missing} of {sweep.cells} cells have not started.")
    ended = [run for run in runs if run.is_shard and run.state in _ENDED]
    ended.sort(key=lambda shard: shard.settings.shard or 0)
    for shards in group_by(ended, lambda shard: digest(shard.config | {"shard": None})).values():
        if len(shards) == shards[0].settings.shards and [shard.id for shard in shards] not in already_merged:
            name = re.sub(r"_?shard\d+_\w+$", "", shards[0].folder.name)
            run_inside(
                sweep,
                shards[0].config | {"shard": None, "shards": 1},
                name,
                partial(_merge_alike, shards),
                shards[0].position,
            )
    finish_group(sweep)


def _merge_alike(shards: Sequence[Run], ctx: Context) -> None:
    for role in shards[0].models:
        require(
            len({shard.models[role].get("store") for shard in shards} - {None}) <= 1,
            f"The shards ran the {role} in different revisions or precisions. Fix {role}.revision and {role}.dtype.",
        )
    ctx.run.cell = shards[0].cell
    merge(shards, ctx)


def merge(shards: Sequence[Run], ctx: Context) -> None:
    """Make the context's run the whole of these shards."""
    ctx.run.merged_from = [shard.id for shard in shards]
    run, dataset = ctx.run, evaluation.describe(ctx)
    check_glossary(ctx)
    for shard in shards:
        require(shard.data_hashes == run.data_hashes, f"The data has changed since {shard.folder} ran.")
    require(not (problem := mixed_in((shard.models for shard in shards), run.config)), problem)
    for role in shards[0].models:
        run.models[role] = joined_usage([shard.models[role] for shard in shards])
    with folder.adding_rows(run) as add:
        for row in merged_rows(dataset.items, shards):
            add(row)
    spent: Counter[str] = Counter()
    for shard in shards:
        spent.update(shard.metrics)
    run.metrics |= spent
    evaluation.conclude(run, ctx.parts, dataset)


def merged_rows(items: Sequence[Item], shards: Sequence[Run]) -> Iterator[Row]:
    upcoming: dict[str, tuple[Row, Iterator[Row]]] = {}  # each shard's next row, by its id

    def advance(rows: Iterator[Row]) -> None:
        if row := next(rows, None):
            upcoming[row.id] = row, rows

    for shard in shards:
        advance(folder.read_rows(shard.folder))
    for item in items:
        if item.id not in upcoming:
            raise UserError(f"The shards in {shards[0].folder.parent} lack the row of {item.id}. Repeat the command.")
        row, rows = upcoming.pop(item.id)
        yield row
        advance(rows)
