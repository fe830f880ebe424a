"""Removing the command's secrets by their value, from all text that is saved or printed."""

import hashlib
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

HIDDEN = "[key]"
SHORTEST = 12  # a shorter key is a placeholder such as EMPTY, which ordinary text may well contain
# The harness, or a library on its behalf, sends these to a service. A model's config may name more.
_SERVICE_VARIABLES = (
    *(f"{name}_API_KEY{s}" for name in ("OPENAI", "ANTHROPIC", "AZURE_OPENAI", "GEMINI", "BRAVE") for s in ("", "S")),
    *("SERPAPI_API_KEY", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"),
    *("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD", "DATABRICKS_TOKEN", "DATABRICKS_CLIENT_SECRET"),
    *("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_STORAGE_ACCESS_KEY"),  # for MLflow's artifacts
)

# Each secret with its slow hash, once that is needed. The longest comes first.
# They are never forgotten, since a later run may quote an earlier one.
_secrets: dict[str, str] = {}


def remember(secrets: Iterable[str]) -> None:
    known = {secret: "" for secret in secrets if len(secret) >= SHORTEST} | _secrets
    if len(known) > len(_secrets):
        _secrets.clear()
        _secrets.update(sorted(known.items(), key=lambda entry: -len(entry[0])))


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
    for secret in _secrets:
        text = text.replace(secret, HIDDEN)
    return text


def without_keys(text: str, own: Collection[str]) -> str:
    """For text that is sent to a server: hide the secrets of all others. One with no digit may be a real word."""
    for secret in _secrets:
        if secret in text and secret not in own and any(map(str.isdigit, secret)):
            text = text.replace(secret, HIDDEN)
    return text


def masked(text: str) -> tuple[str, list[str]]:
    """The text with its secrets hidden, and for each [key] in it the secret's hash, or "" if it was there already."""
    marks = []

    def mask(found: re.Match[str]) -> str:
        marks.append("" if found[0] == HIDDEN else _hash_of(found[0]))
        return HIDDEN

    present = [word for word in (*_secrets, HIDDEN) if word in text]
    return re.sub("|".join(map(re.escape, present)), mask, text) if present else text, marks


def unmasked(text: str, marks: Sequence[str]) -> str | None:
    """The inverse of `masked`. None if the command lacks one of the secrets."""
    words = [
        next((secret for secret in _secrets if _hash_of(secret) == mark), None) if mark else HIDDEN for mark in marks
    ]
    first, *pieces = text.split(HIDDEN)
    if None in words or len(pieces) != len(words):
        return None
    return first + "".join(f"{word}{piece}" for word, piece in zip(words, pieces, strict=True))


def _hash_of(secret: str) -> str:
    _secrets[secret] = _secrets[secret] or slow_hash(secret)
    return _secrets[secret]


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
