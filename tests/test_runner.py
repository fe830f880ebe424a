import asyncio
from contextlib import aclosing

from harness.parts import Model
from harness.records import Reply
from harness.runner import Runner
from harness.runs.assembly import assemble
from harness.runs.config import compose


class OutOfOrder(Model):
    def __init__(self):
        self.asked = self.waiting = self.most_waiting = 0

    async def reply(self, request):
        self.asked += 1
        self.waiting += 1
        self.most_waiting = max(self.most_waiting, self.waiting)
        try:
            await asyncio.sleep(0.001 * (-self.asked % 4))
        finally:
            self.waiting -= 1
        return Reply(text="A")


def play(count):
    parts, model = assemble(compose(["task=cost", "data=sample"])), OutOfOrder()
    items = parts.task.load().items
    runner = Runner(task=parts.task, prompt=parts.prompt, model=model, judge=parts.judge, penalty=parts.penalty)

    async def consume():
        async with aclosing(runner.rows(items, window=8)) as rows:
            ids = [(await anext(rows)).id for _ in range(count)]
        assert model.waiting == 0
        return ids

    assert asyncio.run(consume()) == [item.id for item in items[:count]]
    return model


def test_rows_come_in_item_order_from_a_bounded_window():
    assert play(180).most_waiting == 8


def test_ceasing_to_consume_stops_the_calls():
    assert play(10).asked < 10 + 8
