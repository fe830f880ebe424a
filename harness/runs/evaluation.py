"""One evaluation, from its config to its finished folder."""

import asyncio
import copy
import signal
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Any

from harness.models.stored import StoredModel, Switch
from harness.parts import require
from harness.progress import progress
from harness.records import Dataset, Item, Measure, Run, Status
from harness.results import folder
from harness.results.metrics import add_metrics
from harness.results.present import present_scores
from harness.runs.assembly import Parts, assemble, release_other_weights
from harness.runs.dry_run import dry_run
from harness.runs.first_pass import fetch_batches
from harness.runs.groups import finish_group, run_inside
from harness.runs.shards import is_dealt_to
from harness.runs.spending import accounted

Preparation = Callable[[Parts], Coroutine[Any, Any, None]]
Selection = Callable[[Run, Item], bool]
INTERRUPTED = "Interrupted."
FLAG_NOTES = {
    "truncated": "{} prompts were cut at the start to fit the model's window (flag `truncated`).",
    "lost_text": "{} prompts hold text that the model's tokenizer cannot represent (flag `lost_text`).",
    "passages_cut": "{} prompts lost their last passages to fit the model's window (flag `passages_cut`).",
}


def evaluate(run: Run) -> None:
    evaluate_with(run)


def evaluate_with(run: Run, preparation: Preparation | None = None, selection: Selection = is_dealt_to) -> None:
    """`preparation` is awaited before the first call. `selection` says which items are a shard's."""
    parts = assemble(run.config)
    require(
        not run.is_shard or (parts.task.divisible() and not parts.recorded),
        "A run that stops early, or that scores recorded replies, cannot be split. Leave out shards.",
    )
    if separate := parts.task.separate_runs():
        _evaluate_each(run, separate)
        return
    dataset = load(run, parts)
    if run.config["dry_run"]:
        dry_run(run, parts, dataset)
        return
    if run.is_shard:
        run.recipe = "shard"
        dataset.items = [item for item in dataset.items if selection(run, item)]
    release_other_weights(parts)
    asyncio.run(_play(run, parts, dataset, preparation))
    if not run.is_shard:  # a shard has no scores of its own
        conclude(run, parts, dataset)
    if parts.switch.reason == INTERRUPTED and run.parent:
        raise KeyboardInterrupt  # the rest of the sweep stops too


def load(run: Run, parts: Parts) -> Dataset:
    dataset = parts.judge.select(parts.task.load())
    require(len(dataset.items), f"There is nothing to evaluate in {dataset.description}.")
    if not parts.recorded:
        parts.prompt.check(dataset.examined)
    _describe(run, parts, dataset)
    return dataset


def conclude(run: Run, parts: Parts, dataset: Dataset) -> None:
    add_metrics(run)
    run.metrics |= dataset.counts
    _account_for_failures(run, parts)
    parts.task.conclude(run)
    parts.judge.conclude(run)
    present_scores(run)


@asynccontextmanager
async def calling(run: Run, models: Mapping[str, StoredModel], switch: Switch) -> AsyncIterator[None]:
    """Surrounds a run's model calls: Ctrl-C halts them, and at the end the models are closed and recorded."""
    loop = asyncio.get_running_loop()

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second Ctrl-C does not wait
        loop.call_soon_threadsafe(switch.interrupt, INTERRUPTED)

    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGINT, interrupt) if in_main_thread else None
    try:
        with accounted(run, models):
            yield
    finally:
        for role, model in models.items():
            await model.close()
            run.models[role] = model.describe()
        if in_main_thread:
            signal.signal(signal.SIGINT, previous)
    if switch.reason:
        run.fall_short(switch.reason)


def _evaluate_each(group: Run, task_settings: Sequence[Mapping[str, Any]]) -> None:
    for settings in task_settings:
        config = copy.deepcopy(group.config)
        config["task"].update(settings)
        run_inside(group, config, folder.folder_name(*settings.values()), evaluate)
    group.recipe = "sweep"
    group.axes = {"task": group.axes["task"]}
    finish_group(group)


def _describe(run: Run, parts: Parts, dataset: Dataset) -> None:
    run.axes |= dataset.axes
    run.data, run.data_hashes = dataset.description, dataset.files
    run.notes += dataset.notes
    floor = min(map(parts.penalty.floor, dataset.examined))
    run.measures = [*parts.task.measures, Measure("score", (floor, 1.0))]


async def _play(run: Run, parts: Parts, dataset: Dataset, preparation: Preparation | None) -> None:
    label = " ".join(dict.fromkeys(filter(None, map(run.axes.get, ("task", "prompt", "model", "remedy")))))
    async with calling(run, parts.models, parts.switch):
        if preparation:
            await parts.switch.attend(preparation(parts))
        await fetch_batches(parts, dataset)
        with (
            progress(label, len(dataset.items), unit="item", smoothing=0.02) as bar,
            (run.folder / folder.SAMPLES).open("wb") as samples,
        ):
            async with aclosing(parts.task.conduct(dataset.items, parts.runner(bar.update).rows)) as rows:
                async for row in rows:
                    folder.append_row(run, samples, row)


def _account_for_failures(run: Run, parts: Parts) -> None:
    errors = Counter(row.error for row in run.rows if row.status is Status.ERROR)
    if errors:
        cause = "" if parts.switch.reason else f" The most common cause: {errors.most_common(1)[0][0]}"
        again = "" if parts.recorded else "\nAll replies so far are kept: the same command asks only for the rest."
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
