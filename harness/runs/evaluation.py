"""One evaluation, from its config to its finished folder."""

from collections import Counter
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import aclosing
from typing import Any

from harness.data.published import is_published
from harness.errors import require
from harness.models.stopping import INTERRUPTED
from harness.parts import release_models
from harness.progress import progress
from harness.records import RIGHT_PROBABILITY, Dataset, Item, Measure, Run, Status
from harness.results import folder
from harness.results.measure import finish_measuring, measure_sweep
from harness.results.metrics import add_metrics
from harness.results.present import present, present_comparison
from harness.runs.assembly import Parts
from harness.runs.context import Context, run_inside
from harness.runs.drift import check_glossary
from harness.runs.first_pass import dry_run, estimate_calls, fetch_batches, note_plan, present_total
from harness.runs.verification import verify
from harness.serial import digest
from harness.tasks.items import is_clustered_by_term

Preparation = Callable[[Parts], Coroutine[Any, Any, None]]
Selection = Callable[[Run, Item], bool]
FLAG_NOTES = {
    "truncated": "{} prompts were cut at the start to fit the model's window (flag `truncated`).",
    "lost_text": "{} prompts hold text that the model's tokenizer cannot represent (flag `lost_text`).",
    "meanings_cut": "{} prompts lost their last meanings to fit the model's window (flag `meanings_cut`).",
    "passages_cut": "{} prompts lost their last passages to fit the model's window (flag `passages_cut`).",
}


def is_in_shard(shard: Run, item: Item) -> bool:
    """A cluster's items go to the same shard, since their prompts have the most in common."""
    return int(digest(item.cluster or item.id, length=8), 16) % shard.settings.shards == shard.settings.shard


def estimate_in(ctx: Context) -> None:
    """A dry run that prints nothing, for a step of a larger one."""
    note_plan(ctx.run, estimate_calls(ctx.parts, describe(ctx)))


def evaluate(ctx: Context, preparation: Preparation | None = None, selection: Selection = is_in_shard) -> None:
    """Load the items, ask the model, score the replies and write the report.

    `preparation` is awaited before the first call. `selection` says which items belong to a shard.
    """
    run, parts = ctx.run, ctx.parts
    require(
        not run.is_shard or (parts.task.divisible() and not parts.recorded),
        "A run that stops early, or that scores recorded replies, cannot be split. Leave out shards.",
    )
    if separate := parts.task.separate_runs():
        _evaluate_each(run, separate)
        return
    dataset = describe(ctx)
    check_glossary(ctx)
    if run.settings.dry_run:
        dry_run(run, parts, dataset)
        return
    if run.is_shard:
        run.recipe = "shard"
        dataset.items = [item for item in dataset.items if selection(run, item)]
    release_models(keep=[stored.model for stored in parts.models.values()])  # a sweep's earlier cell may hold others
    ctx.call(lambda _: _play(run, parts, dataset, preparation), parts.models, keep_partial=True)
    if not run.is_shard:  # a shard has no scores of its own
        conclude(run, parts, dataset)
    if parts.models.stop.reason == INTERRUPTED and run.parent:
        raise KeyboardInterrupt  # the rest of the sweep stops too


def describe(ctx: Context) -> Dataset:
    """Loads the items, and notes in the run what they are and how they are measured."""
    run, parts, dataset = ctx.run, ctx.parts, ctx.dataset
    run.axes |= dataset.axes
    run.data, run.data_hashes = dataset.description, dataset.files
    run.notes += dataset.notes
    if has_fixed_terms(ctx):
        run.fixed_terms = True
    floor = min(map(parts.penalty.floor, dataset.examined))
    run.measures = [*parts.task.measures, Measure("score", (floor, 1.0))]
    return dataset


def has_fixed_terms(ctx: Context) -> bool:
    """Whether a result is about just these terms, as for a team's glossary, and not about terms in general."""
    dataset, claim = ctx.dataset, ctx.settings.claim
    published = ctx.settings.data in (None, "sample") or any(map(is_published, dataset.files.values()))
    fixed = not (published or ctx.parts.recorded) if claim == "auto" else claim == "these_terms"
    return fixed and any(map(is_clustered_by_term, dataset.examined))


def conclude(run: Run, parts: Parts, dataset: Dataset) -> None:
    """Measure a run whose rows are all there, and then present it."""
    if parts.prompt.answer != "generate" and any(row.right_probability for row in run.rows):
        run.measures.insert(-1, RIGHT_PROBABILITY)
    add_metrics(run)
    run.metrics |= dataset.counts
    _account_for_failures(run, parts)
    parts.task.conclude(run)
    if run.settings.prompt.get("masked"):
        run.one_label_expected = True
    parts.judge.conclude(run)
    finish_measuring(run)
    present(run)


def finish_group(group: Run) -> None:
    """Compare and present the runs inside a sweep's folder, once all have ended."""
    for run in folder.children(group, rows=False):
        group.fall_short_unless_complete(run.folder.name, run)
    if group.settings.dry_run:
        present_total(group)
    else:
        present_comparison(group, measure_sweep(group))


def _evaluate_each(group: Run, task_settings: Sequence[Mapping[str, Any]]) -> None:
    for settings in task_settings:
        config = group.config | {"task": group.settings.task | dict(settings)}
        run_inside(group, config, folder.folder_name(*settings.values()), evaluate)
    group.recipe = "sweep"
    group.axes = {"task": group.axes["task"]}
    finish_group(group)


async def _play(run: Run, parts: Parts, dataset: Dataset, preparation: Preparation | None) -> None:
    label = " ".join(dict.fromkeys(filter(None, map(run.axes.get, ("task", "prompt", "model", "remedy")))))
    if preparation:
        await parts.models.stop.attend(preparation(parts))
    await verify(run, parts, dataset)
    await fetch_batches(parts, dataset)
    with (
        progress(label, len(dataset.items), unit="item", smoothing=0.02) as bar,
        folder.adding_rows(run) as add,
    ):
        async with aclosing(parts.task.conduct(dataset.items, parts.runner(bar.update).rows)) as rows:
            async for row in rows:
                add(row)


def _account_for_failures(run: Run, parts: Parts) -> None:
    errors = Counter(row.error for row in run.rows if row.status is Status.ERROR)
    if errors:
        cause = "" if parts.models.stop.reason else f" The most common cause: {errors.most_common(1)[0][0]}"
        again = "" if parts.recorded else f"\n{parts.models.next_step}"
        run.fall_short(f"{errors.total()} of {len(run.rows)} rows are errors, left out of the score.{cause}{again}")
    failures = run.metrics["judge_failures"]
    if failures > parts.judge.max_failure_share * (failures + run.metrics["n"]):
        run.fall_short(
            f"The judge gave no verdict on {failures} of {failures + run.metrics['n']} rows, "
            f"more than the {parts.judge.max_failure_share:.0%} allowed."
        )
    if run.metrics["cut_off"]:
        run.notes.append(
            f"{run.metrics['cut_off']} replies hit the token limit and count as not correct. See model.max_tokens."
        )
    run.notes += [note.format(run.metrics[flag]) for flag, note in FLAG_NOTES.items() if flag in run.metrics]
