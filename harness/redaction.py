"""Removing secrets by their value. All text that is saved passes through `hidden`, and so does all that is printed."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import PurePath
from typing import Any, TextIO

HIDDEN = "[key]"
SHORTEST = 12  # a shorter key is a placeholder such as EMPTY, which ordinary text may well contain
_SECRET_VARIABLE = re.compile(r"(?i)(?:.*_)?(?:(?:api)?keys?|token|secret|password)")

_secrets: list[str] = []  # the longest first. They are never forgotten, since a later run may quote an earlier one


def remember(secrets: Iterable[str]) -> None:
    known = {*_secrets, *(secret for secret in secrets if len(secret) >= SHORTEST)}
    _secrets[:] = sorted(known, key=len, reverse=True)


def remember_variables(names: Iterable[str] = ()) -> None:
    """These variables' values, and those of all that are named like a secret. A path only says where one is."""
    named = [name for name in os.environ if _SECRET_VARIABLE.fullmatch(name)]
    for name in (*names, *(name for name in named if not PurePath(os.environ[name]).is_absolute())):
        remember(words_of(os.environ.get(name, "")))


def words_of(text: str) -> list[str]:
    return re.findall(r"""[^\s,;"'\[\]]+""", text)


def hidden(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, HIDDEN)
    return text


def hidden_in(tree: Any) -> Any:
    """For what is not yet text, or would not stay valid if it were changed as text."""
    if isinstance(tree, dict):
        return {hidden_in(name): hidden_in(value) for name, value in tree.items()}
    return list(map(hidden_in, tree)) if isinstance(tree, list) else hidden(tree) if isinstance(tree, str) else tree


class _Hiding:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(hidden(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def hiding_output() -> Iterator[None]:
    out: Any = _Hiding(sys.stdout)
    err: Any = _Hiding(sys.stderr)
    with redirect_stdout(out), redirect_stderr(err):
        yield
