"""The harness from Python, as in a notebook. docs/python.md has examples."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness import paths
from harness.cli.command import Command
from harness.errors import UserError
from harness.parts import require
from harness.records import Run, State
from harness.results import folder

__all__ = ["Incomplete", "Result", "UserError", "load", "run", "sweep"]


class Result:
    """A run's folder, read when asked."""

    def __init__(self, record: Run) -> None:
        self._record = record
        self.folder = record.folder
        self.report = record.folder / "report.html"
        self.config = record.config
        self.axes = record.axes
        self.metrics = record.metrics
        self.notes = record.notes
        self.complete = record.state is State.COMPLETE
        self.problem = record.problem

    @property
    def samples(self) -> list[dict[str, Any]]:
        """The rows of samples.jsonl."""
        return [asdict(row) for row in folder.read_rows(self.folder)]

    @property
    def comparison(self) -> list[dict[str, Any]]:
        """The rows of comparison.json; empty for a single evaluation."""
        path = self.folder / "comparison.json"
        return json.loads(path.read_bytes()) if path.is_file() else []

    @property
    def runs(self) -> list["Result"]:
        """Those inside a sweep or a recipe."""
        return [Result(child) for child in folder.children(self._record, rows=False)]

    def __repr__(self) -> str:
        return f"<{self._record.state} {self._record.recipe} in {paths.shown(self.folder)}>"


class Incomplete(Exception):
    """The run ended with a part missing, where the command line exits with status 1."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"{result.problem}\nWhat there is of it is in this error's `result`.")
        self.result = result


def run(*overrides: str, config_dir: str | Path | None = None) -> Result:
    """As `python -m harness OVERRIDES`. Raises UserError for a mistake, and Incomplete."""
    return _command(overrides, False, config_dir)


def sweep(*overrides: str, config_dir: str | Path | None = None) -> Result:
    """As `python -m harness -m OVERRIDES`."""
    return _command(overrides, True, config_dir)


def load(place: str | Path) -> Result:
    """An earlier run, complete or not."""
    return Result(folder.load(paths.user_path(place), rows=False))


def _command(overrides: tuple[str, ...], multirun: bool, config_dir: str | Path | None) -> Result:
    require(all(isinstance(override, str) for override in overrides), 'Give each override as text: "task=coma", ...')
    with _outer_loop_set_aside():
        result = Result(Command(overrides, multirun, paths.user_path(config_dir) if config_dir else None).run())
    if not result.complete:
        raise Incomplete(result)
    return result


@contextmanager
def _outer_loop_set_aside() -> Iterator[None]:
    """A notebook's event loop waits for this call anyway. Staying in its thread lets an interrupt reach the run."""
    outer = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(outer)
        if outer:
            asyncio.set_event_loop(outer)
