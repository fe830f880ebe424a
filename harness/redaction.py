"""Removing the command's secrets by their value, from all text that is saved or printed."""

import hashlib
import os
import re
import sys
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from harness import invocation

HIDDEN = "[key]"
SHORTEST = 12  # a shorter key is a placeholder such as EMPTY, which ordinary text may well contain
# The harness, or a library on its behalf, sends these to a service. A model's config may name more.
_SERVICE_VARIABLES = (
    *(f"{name}_API_KEY{s}" for name in ("OPENAI", "ANTHROPIC", "AZURE_OPENAI", "GEMINI", "BRAVE") for s in ("", "S")),
    *("SERPAPI_API_KEY", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"),
    *("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD", "DATABRICKS_TOKEN", "DATABRICKS_CLIENT_SECRET"),
    *("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_STORAGE_ACCESS_KEY"),  # for MLflow's artifacts
)


def remember(secrets: Iterable[str]) -> None:
    for secret in secrets:
        if len(secret) >= SHORTEST:
            invocation.current().secrets.setdefault(secret, "")


def _secrets() -> list[str]:
    """The secrets of all running commands, the longest first. A library's own thread belongs to none of them."""
    return sorted({secret for own in invocation.running() for secret in list(own.secrets)}, key=len, reverse=True)


def remember_variables(names: Iterable[str] = ()) -> None:
    """Remember the values of these variables, and of those that hold the services' credentials."""
    remember(word for name in (*names, *_SERVICE_VARIABLES) for word in words_of(os.environ.get(name, "")))


def slow_hash(secret: str, salt: str = "harness") -> str:
    """A hash that may be saved: scrypt, as for passwords, which makes each guess at the secret costly."""
    password = secret.encode("utf-8", "backslashreplace")
    return hashlib.scrypt(password, salt=salt.encode(), n=2**16, r=8, p=1, maxmem=2**27, dklen=8).hex()


def words_of(text: str) -> list[str]:
    return re.findall(r"""[^\s,;"'\[\]]+""", text)


def hidden(text: str) -> str:
    for secret in _secrets():
        text = text.replace(secret, HIDDEN)
    return text


def without_keys(text: str, own: Collection[str]) -> str:
    """For text that is sent to a server: hide the secrets of all others. One with no digit may be a real word."""
    for secret in _secrets():
        if secret in text and secret not in own and any(map(str.isdigit, secret)):
            text = text.replace(secret, HIDDEN)
    return text


def masked(text: str) -> tuple[str, list[str]]:
    """The text with its secrets hidden, and for each [key] in it the secret's hash, or "" if it was there already."""
    marks = []

    def mask(found: re.Match[str]) -> str:
        marks.append("" if found[0] == HIDDEN else _hash_of(found[0]))
        return HIDDEN

    present = [word for word in (*_secrets(), HIDDEN) if word in text]
    return re.sub("|".join(map(re.escape, present)), mask, text) if present else text, marks


def unmasked(text: str, marks: Sequence[str]) -> str | None:
    """The inverse of `masked`. None if the command lacks one of the secrets."""
    words = [
        next((secret for secret in _secrets() if _hash_of(secret) == mark), None) if mark else HIDDEN for mark in marks
    ]
    first, *pieces = text.split(HIDDEN)
    if None in words or len(pieces) != len(words):
        return None
    return first + "".join(f"{word}{piece}" for word, piece in zip(words, pieces, strict=True))


def _hash_of(secret: str) -> str:
    hashes = invocation.current().secrets
    hashes[secret] = hashes.get(secret) or slow_hash(secret)
    return hashes[secret]


def hidden_in(tree: Any) -> Any:
    """For what is not yet text, or would not stay valid if it were changed as text."""
    if isinstance(tree, dict):
        return {hidden_in(name): hidden_in(value) for name, value in tree.items()}
    return list(map(hidden_in, tree)) if isinstance(tree, list) else hidden(tree) if isinstance(tree, str) else tree


class _Hiding:
    """A stream that hides secrets. Commands in several threads share one, and the last to end takes it away."""

    lock = threading.Lock()

    def __init__(self, stream: TextIO) -> None:
        self.stream, self.users = stream, 0

    def write(self, text: str) -> int:
        self.stream.write(hidden(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def hiding_output() -> Iterator[None]:
    streams: dict[str, Any] = {"stdout": sys.stdout, "stderr": sys.stderr}
    with _Hiding.lock:
        for name in streams:
            stream = getattr(sys, name)
            streams[name] = stream if isinstance(stream, _Hiding) else _Hiding(stream)
            streams[name].users += 1
            setattr(sys, name, streams[name])
    try:
        yield
    finally:
        with _Hiding.lock:
            for name, stream in streams.items():
                stream.users -= 1
                if not stream.users:
                    setattr(sys, name, stream.stream)
