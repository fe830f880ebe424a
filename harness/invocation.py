"""The state that belongs to one command. Commands in different threads each have their own.

Recipes reach it as `ctx.invocation`. Code below them, such as the hiding of secrets, calls `current()`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from harness.config import BudgetSettings
from harness.errors import UserError
from harness.money import Budget
from harness.records import Run


@dataclass(eq=False)
class Invocation:
    runs: list[Run] = field(default_factory=list)  # those that are open: the command's own first, the innermost last
    budgets: dict[BudgetSettings, Budget] = field(default_factory=dict)  # one, unless a sweep varies the cap
    planned: set[tuple[str, str]] = field(default_factory=set)  # the calls that a dry run has counted
    secrets: dict[str, str] = field(default_factory=dict)  # each with its slow hash, once that is needed
    resident: dict[Any, Any] = field(default_factory=dict)  # the networks in memory, by their weights
    stoppers: list[Callable[[], object]] = field(default_factory=list)  # each stops a group of model calls

    @property
    def id(self) -> str:
        """The name under which the command stores its replies."""
        return self.runs[0].settings.resume_from or self.runs[0].id

    @contextmanager
    def active(self) -> Iterator["Invocation"]:
        token = _current.set(self)
        _running.append(self)
        try:
            yield self
        except Exception as error:
            if not isinstance(error, UserError):  # Python has yet to print its traceback
                _outside.secrets |= self.secrets
            raise
        finally:
            _running.remove(self)
            _current.reset(token)

    def interrupt(self) -> bool:
        """Stop the model calls that are under way, from any thread. False if there were none to stop."""
        stoppers, self.stoppers = self.stoppers, []
        for stop in stoppers:
            stop()
        return bool(stoppers)


_outside = Invocation()  # for code that runs outside any command, such as a benchmark
_running = [_outside]
_current = ContextVar("invocation", default=_outside)


def current() -> Invocation:
    return _current.get()


def running() -> list[Invocation]:
    """All commands of this process, which share its standard output and its helper threads."""
    return list(_running)
