"""One evaluation, from its config to its finished folder."""

import asyncio
import copy
import signal
import sys
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Any

from tqdm import tqdm

from harness.assembly import Parts, assemble, release_other_weights
from harness.dry_run import dry_run
from harness.first_pass import fetch_batches
from harness.groups import finish_group, run_inside
from harness.models.stored import StoredModel, Switch
from harness.parts import require
from harness.records import Dataset, Measure, Run, Status
from harness.results import folder
from harness.results.metrics import add_metrics
from harness.results.present import present_run
from harness.shards import is_shard, shard_of
from harness.spending import accounted

Preparation = Callable[[Parts], Coroutine[Any, Any, None]]
INTERRUPTED = "Interrupted."
FLAG_NOTES = {
    "truncated": "{} prompts were cut at the start to fit the model's window (flag `truncated`).",
    "lost_text": "{} prompts hold text that the model's tokenizer cannot represent (flag `lost_text`).",
}


def evaluate(run: Run) -> None:
    evaluate_after(None, run)


def evaluate_after(preparation: Preparation | None, run: Run) -> None:
    parts = assemble(run.config)
    require(
        not is_shard(run) or (parts.task.divisible() and not parts.recorded),
        "A run that stops early, or that scores recorded replies, cannot be split. Leave out shards.",
    )
    if separate := parts.task.separate_runs():
        _evaluate_each(run, separate)
        return
    dataset = load(run, parts)
    if run.config["dry_run"]:
        dry_run(run, parts, dataset)
        return
    if is_shard(run):
        run.recipe = "shard"
        dataset.items = [item for item in dataset.items if shard_of(item, run.config["shards"]) == run.config["shard"]]
    release_other_weights(parts)
    asyncio.run(_play(run, parts, dataset, preparation))
    if not is_shard(run):  # a shard has no scores of its own
        conclude(run, parts, dataset)
    if parts.switch.reason == INTERRUPTED and run.parent:
        raise KeyboardInterrupt  # the rest of the sweep stops too


def load(run: Run, parts: Parts) -> Dataset:
    dataset = parts.judge.select(parts.task.load())
    require(len(dataset.items), f"There is nothing to evaluate in {dataset.description}.")
    if not parts.recorded:
        parts.prompt.check(dataset.items)
    _describe(run, parts, dataset)
    return dataset


def conclude(run: Run, parts: Parts, dataset: Dataset) -> None:
    add_metrics(run)
    run.metrics |= dataset.counts
    _account_for_failures(run, parts)
    parts.task.conclude(run)
    parts.judge.conclude(run)
    present_run(run)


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
    examined = dataset.items if isinstance(dataset.items, list) else [dataset.items[0]]
    run.measures = [*parts.task.measures, Measure("score", (min(map(parts.penalty.floor, examined)), 1.0))]


async def _play(run: Run, parts: Parts, dataset: Dataset, preparation: Preparation | None) -> None:
    label = " ".join(run.axes[axis] for axis in ("task", "prompt", "model"))
    # In a log file, a bar that redraws ten times a second is only noise.
    redraw = 0.1 if sys.stderr.isatty() else 30
    async with calling(run, parts.models, parts.switch):
        if preparation:
            await parts.switch.attend(preparation(parts))
        await fetch_batches(parts, dataset)
        with (
            tqdm(total=len(dataset.items), desc=label, unit="item", mininterval=redraw, smoothing=0.02) as bar,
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
