"""Model calls that a recipe makes outside an evaluation. They are stored, budgeted and counted all the same."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

from harness.errors import UserError
from harness.models.stored import StoredModel, Switch
from harness.progress import progress
from harness.records import Config, Reply, Request, Run, Status
from harness.runner import WINDOW
from harness.runs.assembly import build_models
from harness.runs.evaluation import INTERRUPTED, calling

T = TypeVar("T")
R = TypeVar("R")


def with_models(run: Run, config: Config, work: Callable[[Mapping[str, StoredModel]], Awaitable[T]]) -> T:
    """Runs `work` with the config's models, by role. Ctrl-C or a spent budget ends the command."""
    switch = Switch()
    models = build_models(config, switch)

    async def surrounded() -> T:
        async with calling(run, models, switch):
            return await work(models)

    result = asyncio.run(surrounded())
    if switch.reason == INTERRUPTED:
        raise KeyboardInterrupt
    if switch.reason:
        raise UserError(f"{switch.reason}\nAll replies so far are kept: the same command goes on from here.")
    return result


async def each(label: str, work: Callable[[T], Awaitable[R]], subjects: Sequence[T]) -> list[R]:
    """The work on all subjects, many at once, under a progress bar. Results come in order."""
    window = asyncio.Semaphore(WINDOW)
    with progress(label, len(subjects)) as bar:

        async def one(subject: T) -> R:
            async with window:
                result = await work(subject)
            bar.update()
            return result

        return await asyncio.gather(*map(one, subjects))


def ask(run: Run, config: Config, role: str, label: str, requests: Sequence[Request]) -> list[Reply]:
    """One reply to each request. A failed call ends the command, so that no result rests on a gap."""
    replies = with_models(run, config, lambda models: each(label, models[role].reply, requests))
    if failed := [reply for reply in replies if reply.status is Status.ERROR]:
        raise UserError(
            f"{len(failed)} of {len(replies)} calls to the {role} failed: {failed[0].error}\n"
            "The other replies are kept: the same command asks only for the rest."
        )
    return replies
