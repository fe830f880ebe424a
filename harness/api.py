"""The harness from Python, as in a notebook. docs/extending.md has examples."""

import asyncio
import contextvars
import ctypes
import json
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness import paths
from harness.cli.command import run_command
from harness.errors import UserError, require
from harness.invocation import Invocation, current
from harness.records import Run, State
from harness.redaction import hiding_output
from harness.results import folder

__all__ = ["GateFailed", "Incomplete", "Result", "UserError", "load", "run", "sweep"]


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


class GateFailed(Exception):
    """A complete run did not pass its gate, where the command line exits with status 3."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"The gate failed. See {result.folder / 'gate.md'}, and this error's `result`.")
        self.result = result


def run(*overrides: str, config_dir: str | Path | None = None) -> Result:
    """As `python -m harness OVERRIDES`. Raises UserError for a mistake, Incomplete, and GateFailed."""
    return _command(overrides, False, config_dir)


def sweep(*overrides: str, config_dir: str | Path | None = None) -> Result:
    """As `python -m harness -m OVERRIDES`."""
    return _command(overrides, True, config_dir)


def load(place: str | Path) -> Result:
    """An earlier run, complete or not."""
    return Result(folder.load(paths.user_path(place), rows=False))


def _command(overrides: tuple[str, ...], multirun: bool, config_dir: str | Path | None) -> Result:
    require(all(isinstance(override, str) for override in overrides), 'Give each override as text: "task=coma", ...')
    own = paths.user_path(config_dir) if config_dir else None
    with Invocation().active(), hiding_output():
        result = Result(_outside_any_loop(lambda: run_command(overrides, multirun, own)))
    if not result.complete:
        raise Incomplete(result)
    if result.metrics.get("gate/passed") == 0:
        raise GateFailed(result)
    return result


def _outside_any_loop(command: Callable[[], Run]) -> Run:
    """A run starts event loops of its own, which a thread that is running one, as a notebook's is, cannot do."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_a_worker(command)
    return command()


def _in_a_worker(command: Callable[[], Run]) -> Run:
    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(threading.get_ident).result()
        running = pool.submit(contextvars.copy_context().run, command)  # a notebook finds the cell's output by it
        while not running.done():
            try:
                wait([running], timeout=0.2)
            except KeyboardInterrupt:
                if not current().interrupt() and not running.done():  # it is training, say, or this is the second one
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(worker), ctypes.py_object(KeyboardInterrupt)
                    )
    return running.result()
