"""The one runner: play each item, judge it, score it, and yield the rows in item order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable
from dataclasses import dataclass

from harness.parts import Judge, Model, Penalty, Prompt, Task
from harness.records import SERVED_BY, Episode, Item, Row, Status, Verdict

# Wide enough for a local model to find prompts of like length, and for a slow call not to stall the rest.
WINDOW = 1024


@dataclass(frozen=True, kw_only=True)
class Runner:
    task: Task
    prompt: Prompt
    model: Model
    judge: Judge
    penalty: Penalty
    on_scored: Callable[[], object] = lambda: None

    async def rows(self, items: Iterable[Item], window: int | None = None) -> AsyncGenerator[Row, None]:
        """Closing the generator cancels the items in flight."""
        in_flight: deque[asyncio.Task[Row]] = deque()
        try:
            for item in items:
                in_flight.append(asyncio.create_task(self._row(item)))
                if len(in_flight) >= (window or WINDOW):
                    yield await in_flight.popleft()
            while in_flight:
                yield await in_flight.popleft()
        finally:
            for unfinished in in_flight:
                unfinished.cancel()
            await asyncio.gather(*in_flight, return_exceptions=True)

    async def _row(self, item: Item) -> Row:
        episode = await self.task.play(item, self.prompt, self.model)
        verdict = await self._verdict(item, episode)
        reply = episode.reply
        version = {SERVED_BY: reply.details[SERVED_BY]} if SERVED_BY in reply.details else {}
        self.on_scored()
        return Row(
            id=item.id,
            question=item.question,
            options=item.options,
            labels=item.labels,
            term=str(item.fields.get("term", "")),
            messages=episode.messages,
            reply=reply.text,
            answer=verdict.answer,
            gold=item.gold,
            status=verdict.status,
            correct=verdict.correct,
            score=None if verdict.correct is None else self.penalty.score(item, episode, verdict),
            values={} if verdict.status is Status.ERROR else self.task.values(item, episode, verdict),
            cluster=item.cluster or item.id,
            part=item.part,
            groups=item.groups,
            flags=(*reply.flags, *verdict.flags),
            error=verdict.error,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            details={**version, **episode.details, **verdict.details},
        )

    async def _verdict(self, item: Item, episode: Episode) -> Verdict:
        reply = episode.reply
        if reply.status is Status.OK or (reply.status is Status.CUT_OFF and self.judge.reads_cut_off):
            return await self.judge.judge(item, episode)
        # An outage says nothing of the model; a refusal or a cut-off reply is its own doing.
        correct = None if reply.status is Status.ERROR else False
        return Verdict(correct=correct, status=reply.status, error=reply.error)
