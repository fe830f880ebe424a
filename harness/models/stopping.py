"""Stopping model calls in good order: after a spent budget, a dead server or Ctrl-C."""

import asyncio
import signal
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from harness.errors import Halt, Outage
from harness.invocation import Invocation

T = TypeVar("T")
INTERRUPTED = "Interrupted."


@dataclass(eq=False)
class StopSignal:
    """Shared by a run's models. Once it has a reason, calls fail at once and the run drains with what is stored."""

    reason: str = ""
    spoilt: bool = False  # what has been answered so far cannot be scored either
    calls: set["asyncio.Task[Any]"] = field(default_factory=set)
    _paid_for: set["asyncio.Task[Any] | None"] = field(default_factory=set)

    def start(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        call = asyncio.create_task(work)
        self.calls.add(call)
        call.add_done_callback(self.calls.discard)
        return call

    async def attend(self, work: Coroutine[Any, Any, None]) -> None:
        """Wait for work that may halt the run, or be cut short by a halt."""
        await asyncio.wait([call := self.start(work)])
        with self.halting():
            if not call.cancelled():
                call.result()

    @contextmanager
    def halting(self) -> Iterator[None]:
        """Turns a Halt into this signal."""
        try:
            yield
        except Outage as outage:
            self.interrupt(str(outage))
        except Halt as halt:
            self.halt(str(halt))

    @contextmanager
    def paying(self) -> Iterator[None]:
        """Surrounds a call that is with the provider, and so is worth waiting for after a halt."""
        if self.reason:
            raise Halt(self.reason)
        self._paid_for.add(call := asyncio.current_task())
        try:
            yield
        except Exception:
            if self.reason:  # no retry
                raise Halt(self.reason) from None
            raise
        finally:
            self._paid_for.discard(call)

    def halt(self, reason: str) -> None:
        if not self.reason:
            self.reason = reason
            for call in self.calls - self._paid_for:
                call.cancel()

    def interrupt(self, reason: str) -> None:
        """Halt, and give up the calls that are with the provider too."""
        self.reason = self.reason or reason
        for call in self.calls:
            call.cancel()

    @contextmanager
    def listening(self, invocation: Invocation) -> Iterator[None]:
        """Inside this, the first Ctrl-C stops the calls. A second one does not wait."""

        def on_ctrl_c(*_: object) -> None:
            if not invocation.interrupt():
                raise KeyboardInterrupt

        handles = not invocation.stoppers and threading.current_thread() is threading.main_thread()
        previous = signal.signal(signal.SIGINT, on_ctrl_c) if handles else None
        stopper = partial(asyncio.get_running_loop().call_soon_threadsafe, self.interrupt, INTERRUPTED)
        invocation.stoppers.append(stopper)
        try:
            yield
        finally:
            with suppress(ValueError):  # an interrupt has taken it away
                invocation.stoppers.remove(stopper)
            if handles:
                signal.signal(signal.SIGINT, previous)
