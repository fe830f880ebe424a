import csv
import json

import pytest

from tests.generating import QUICK, Generator, glossary
from tests.scripted import Script


class Built:
    def __init__(self, outcome, script):
        self.outcome, self.script, self.folder = outcome, script, outcome.folder / "benchmark"

    def rows(self, name):
        return [json.loads(line) for line in (self.folder / f"{name}.jsonl").read_bytes().splitlines()]

    def table(self, name):
        with (self.outcome.folder / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    @property
    def card(self):
        return self.outcome.json("benchmark/card.json")

    @property
    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}


@pytest.fixture
def build(cli, tmp_path):
    """recipe=build with a scripted generator: a function of the request, or an earlier build's Script."""

    def run(*arguments, generator=None, terms=4, status=0):
        script = generator if isinstance(generator, Script) else Script(generator or Generator().reply)
        settings = [f"data={glossary(tmp_path, terms)}", *QUICK, *arguments]
        last = {setting.partition("=")[0]: setting for setting in settings}
        return Built(cli("recipe=build", *script.arguments(), *last.values(), status=status), script)

    return run
