"""model=function: a team's application as a Python function, plain or async."""

import asyncio
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import PositiveFloat, PositiveInt

from harness.errors import Halt, UserError, require
from harness.parts import Model
from harness.records import Reply, Request, Status


def as_one_text(request: Request) -> str:
    """For an application that takes no chat: the task's instruction, any worked examples, and then the question."""
    return "\n\n".join(message["content"] for message in request.messages)


@dataclass(kw_only=True)
class FunctionModel(Model):
    operational = frozenset({"concurrency", "timeout"})
    is_application = True
    temperature = None

    call: str
    messages: bool
    concurrency: PositiveInt
    timeout: PositiveFloat

    def __post_init__(self) -> None:
        self._turns = asyncio.Semaphore(self.concurrency)

    def fingerprint(self) -> dict[str, Any]:
        return {}

    async def reply(self, request: Request) -> Reply:
        function, argument = (
            self._function,
            list(map(dict, request.messages)) if self.messages else as_one_text(request),
        )
        async with self._turns:
            try:
                async with asyncio.timeout(self.timeout) as limit:
                    text = await asyncio.to_thread(function, argument)  # an async function only makes its coroutine
                    text = await text if inspect.isawaitable(text) else text
            except Exception as error:
                if limit.expired():  # a plain function cannot be stopped, so no other call may start beside it
                    raise Halt(f"{self.call} gave no reply within model.timeout={self.timeout:g} s.") from None
                return Reply(status=Status.ERROR, error=f"{self.call} raised {type(error).__name__}: {error}")
        if not isinstance(text, str):
            return Reply(status=Status.ERROR, error=f"{self.call} returned {text!r:.200}, which is not text.")
        return Reply(text=text)

    @cached_property
    def _function(self) -> Callable[[Any], Any]:
        try:
            function = pkgutil.resolve_name(self.call)
        except (ImportError, AttributeError, ValueError) as error:
            raise UserError(
                f"model.call: could not import {self.call} ({error}).\n"
                "Write it as package.module:name, and run from the folder that holds it, or set PYTHONPATH."
            ) from error
        require(callable(function), f"model.call: {self.call} is not a function. Write it as package.module:name.")
        return function
