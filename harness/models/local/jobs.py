"""Gathering the requests that wait for a local model into batches."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.models.local.chat import Encoded
from harness.records import Reply, Status

# A batch may hold this many tokens for each prompt that it may hold, so long prompts go in smaller ones.
TOKENS_PER_SLOT = 512


@dataclass(frozen=True, eq=False)
class Job:
    prompt: Encoded
    temperature: float = 0.0
    seed: int = 0
    schema: Mapping[str, Any] | None = None


class Batcher:
    def __init__(self, run: Callable[[Sequence[Job]], list[Reply]], batch_size: int, by_prefix: bool) -> None:
        """`run` answers a batch in a worker thread, and raises MemoryError if the batch is too large."""
        self.batch_size = batch_size
        self._run = run
        self._by_prefix = by_prefix
        self._waiting: dict[Job, asyncio.Future[Reply]] = {}
        self._worker: asyncio.Task[None] | None = None

    async def submit(self, job: Job) -> Reply:
        future = self._waiting[job] = asyncio.get_running_loop().create_future()
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await future

    async def close(self) -> None:
        if self._worker is not None:
            await self._worker

    async def _work(self) -> None:
        while self._waiting:
            await asyncio.sleep(0.005)  # lets every item that is ready add its request
            futures, self._waiting = self._waiting, {}
            try:
                await self._answer(futures)
            except Exception as error:
                for future in futures.values():
                    if not future.done():
                        future.set_exception(error)

    async def _answer(self, futures: dict[Job, asyncio.Future[Reply]]) -> None:
        queue = sorted(futures, key=self._place)
        while queue := [job for job in queue if not futures[job].done()]:
            batch = self._next_batch(queue)
            try:
                replies = await asyncio.to_thread(self._run, batch)
            except MemoryError:
                if len(batch) > 1:
                    self.batch_size = len(batch) // 2
                    continue
                problem = f"Out of memory on one prompt of {len(batch[0].prompt.ids)} tokens."
                replies = [Reply(status=Status.ERROR, error=f"{problem} Try model.device_map=auto.")]
            for job, reply in zip(batch, replies, strict=True):
                if not futures[job].done():
                    futures[job].set_result(reply)

    def _place(self, job: Job) -> tuple[bool, list[int]]:
        """Neighbours share prefixes, or else padding. Longest first shows at once if memory is short."""
        return bool(job.prompt.candidates), job.prompt.ids if self._by_prefix else [-len(job.prompt.ids)]

    def _next_batch(self, queue: Sequence[Job]) -> list[Job]:
        batch, tokens = [queue[0]], len(queue[0].prompt.ids)
        for job in queue[1 : self.batch_size]:
            tokens += len(job.prompt.ids)
            alike = bool(job.prompt.candidates) == bool(queue[0].prompt.candidates)
            if not alike or tokens > self.batch_size * TOKENS_PER_SLOT:
                break
            batch.append(job)
        return batch
