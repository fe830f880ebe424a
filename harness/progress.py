"""A progress bar that also suits a log file, where redrawing ten times a second is only noise."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")
_AT_ONCE = 1024  # as many as the runner keeps in flight


def progress(label: str, total: int, **options: Any) -> "tqdm[Any]":
    on_a_terminal = (options.get("file") or sys.stderr).isatty()
    return tqdm(total=total, desc=label, mininterval=0.1 if on_a_terminal else 30, **options)


async def each(label: str, work: Callable[[T], Awaitable[R]], subjects: Sequence[T]) -> list[R]:
    """The work on all subjects, many at once, under a progress bar. Results come in order."""
    window = asyncio.Semaphore(_AT_ONCE)
    with progress(label, len(subjects)) as bar:

        async def one(subject: T) -> R:
            async with window:
                result = await work(subject)
            bar.update()
            return result

        return await asyncio.gather(*map(one, subjects))
