"""A task of your own. This one makes up sums; yours might read a database."""

import random

from harness.parts import Task
from harness.records import Dataset, Form, Item


class Sums(Task):
    def __init__(self, largest: int, seed: int, limit: int | None) -> None:
        self.largest = largest  # from the YAML
        self.seed = seed  # from the command, like limit
        self.count = limit or 100

    def forms(self) -> frozenset[Form]:
        return frozenset({Form.OPEN})

    def load(self) -> Dataset:
        draw, items = random.Random(self.seed), []
        for number in range(self.count):
            a, b = draw.randint(1, self.largest), draw.randint(1, self.largest)
            question = f"What is {a} + {b}?"
            items.append(Item(id=f"sum-{number}", form=Form.OPEN, kind="qa", question=question, gold=(str(a + b),)))
        return Dataset(items=items, description=f"sums of numbers up to {self.largest}")
