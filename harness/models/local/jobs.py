"""Gathering the requests that wait for a local model into batches."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from os.path import commonprefix
from typing import Any

from harness.models.local.chat import Encoded
from harness.records import Reply, Status

_LOGITS_AS_TOKENS = 8  # a row of logits takes about as much memory as the keys and values of so many tokens


@dataclass(frozen=True, eq=False)
class Job:
    prompt: Encoded
    temperature: float = 0.0
    seed: int = 0
    schema: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Limits:
    prompts: int
    tokens: int  # those that prompts share count once, where the network computes them once


class Batcher:
    def __init__(
        self, run: Callable[[Sequence[Job]], dict[Job, Reply]], writing: Limits, scoring: Limits, by_prefix: bool
    ) -> None:
        """`run` answers some or all of a batch in a worker thread, and raises MemoryError if it is too large."""
        self._limits = {False: writing, True: scoring}  # by whether there are candidates
        self._run = run
        self._by_prefix = by_prefix
        self._waiting: dict[Job, asyncio.Future[Reply]] = {}
        self._worker: asyncio.Task[None] | None = None

    @property
    def batch_size(self) -> int:
        return min(limits.prompts for limits in self._limits.values())

    async def submit(self, job: Job) -> Reply:
        future = self._waiting[job] = asyncio.get_running_loop().create_future()
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await future

    async def close(self) -> None:
        if self._worker is not None:
            await self._worker

    async def _work(self) -> None:
        queue: dict[Job, asyncio.Future[Reply]] = {}  # unfinished replies stay at its head
        while (queue := {job: future for job, future in queue.items() if not future.done()}) or self._waiting:
            if not queue:
                await asyncio.sleep(0.005)  # lets every item that is ready add its request
            if len(queue) < self.batch_size:  # until then new requests gather, so that more are sorted together
                queue |= {job: self._waiting.pop(job) for job in sorted(self._waiting, key=self._place)}
            try:
                replies = await self._answer([job for job, future in queue.items() if not future.done()])
            except Exception as error:
                for future in queue.values():
                    if not future.done():
                        future.set_exception(error)
                continue
            for job, reply in replies.items():
                if not queue[job].done():
                    queue[job].set_result(reply)

    async def _answer(self, queue: Sequence[Job]) -> dict[Job, Reply]:
        if not queue:
            return {}
        batch = self._next_batch(queue)
        try:
            return await asyncio.to_thread(self._run, batch)
        except MemoryError:
            if len(batch) > 1:
                scores = bool(batch[0].prompt.candidates)
                self._limits[scores] = Limits(len(batch) // 2, self._limits[scores].tokens)
                return {}
        problem = f"Out of memory on one prompt of {len(batch[0].prompt.ids)} tokens."
        return {batch[0]: Reply(status=Status.ERROR, error=f"{problem} Try model.device_map=auto.")}

    def _place(self, job: Job) -> tuple[bool, list[int]]:
        """Neighbours share prefixes, or else padding. Longest first shows at once if memory is short."""
        return bool(job.prompt.candidates), job.prompt.ids if self._by_prefix else [-len(job.prompt.ids)]

    def _next_batch(self, queue: Sequence[Job]) -> list[Job]:
        scores = bool(queue[0].prompt.candidates)
        batch: list[Job] = []
        room = self._limits[scores].tokens
        for job in islice(queue, self._limits[scores].prompts):
            room -= self._tokens(job.prompt, batch[-1].prompt.ids if batch else [])
            if batch and (room < 0 or bool(job.prompt.candidates) != scores):
                break
            batch.append(job)
        return batch

    def _tokens(self, prompt: Encoded, previous: list[int]) -> int:
        shared = len(commonprefix([prompt.ids, previous])) if self._by_prefix else 0  # noqa: RUF071 (no paths)
        return len(prompt.ids) - shared + _LOGITS_AS_TOKENS * sum(map(len, prompt.candidates))
