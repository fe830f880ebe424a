"""A person at the terminal, in the place of a model."""

import re
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from harness.errors import Halt
from harness.parts import Model
from harness.records import Message, Reply, Request

CUE = "You: "
STOPPED = "The player stopped."
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class HumanModel(Model):
    def __init__(self, name: str | None = None) -> None:
        # Without a name, stored turns would be replayed for whoever sits down next.
        self.storable = bool(name)  # type: ignore[misc]
        self._seen: tuple[Message, ...] = ()
        self._stopped = False

    def fingerprint(self) -> dict[str, Any]:
        return {}

    async def reply(self, request: Request) -> Reply:
        """Blocks the event loop on purpose: nothing else should print while a person types."""
        if self._stopped:
            raise Halt(STOPPED)
        try:
            with _interruptible():
                self._show(request.messages)
                text = _typed()
        except (EOFError, KeyboardInterrupt):
            self._stopped = True
            print()
            raise Halt(STOPPED) from None
        self._seen = (*request.messages, Message(role="assistant", content=text))
        return Reply(text=text)

    def _show(self, messages: Sequence[Message]) -> None:
        if self._seen and tuple(messages[: len(self._seen)]) == self._seen:
            messages = messages[len(self._seen) :]
        else:
            print("\n\n--- Enter sends your turn. Ctrl-C stops. ---")
        for message in messages:
            print(f"\n{CUE if message['role'] == 'assistant' else ''}{_CONTROL.sub('', message['content'])}")
        print()


def _typed() -> str:
    with suppress(ImportError):  # line editing, where the platform has it
        import readline  # noqa: F401
    while not (text := input(CUE).strip()):
        pass
    return text


@contextmanager
def _interruptible() -> Iterator[None]:
    """A run's own Ctrl-C handler needs the event loop, which is blocked."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
