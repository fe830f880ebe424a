"""The failures that are reported as a message, without a traceback, and the checks that raise them."""

import errno
import json
from importlib import metadata
from importlib.util import find_spec
from typing import TypeVar

T = TypeVar("T")
PROBLEMS_SHOWN = 5  # faulty rows of a file that a message lists

# As in pyproject.toml, by the names under which they are imported.
EXTRAS = {
    "local": ("torch", "transformers", "accelerate", "peft", "safetensors"),
    "adapt": ("torch", "transformers", "accelerate", "peft", "safetensors", "trl", "sentence_transformers"),
    "quantize": ("bitsandbytes",),
}


class UserError(Exception):
    """A mistake that the user can fix. The message names the cause and the fix."""


class Halt(Exception):
    """A model can answer nothing more. The run keeps what is done and ends incomplete."""


class Outage(Halt):
    """The server is gone, so the calls in flight are not worth waiting for."""


def require(value: T | None, message: str) -> T:
    """Returns the value if it is true, and otherwise raises UserError."""
    if not value:
        raise UserError(message)
    return value


def file_problem(error: OSError) -> str:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return f"{error.filename}: {error.strerror}." + " Free some space, and repeat the command." * full


def require_readable(stored: object, version: int, latest: int) -> None:
    """Every stored format has a version, and a later one is never guessed at."""
    if version > latest:
        raise UserError(f"{stored} has format version {version}, from a later harness. Upgrade to read it.")


def require_extra(extra: str, purpose: str) -> None:
    """`purpose` opens the message, as in "model.bits"."""
    if missing := [module for module in EXTRAS[extra] if find_spec(module) is None]:
        raise UserError(
            f"{purpose} needs {missing[0]}, from the extra '{extra}'. Install it with:\n  {_install(extra)}"
        )


def _install(extra: str) -> str:
    """Names the place that this copy came from, since the bare name on an index is someone else's package."""
    try:
        origin = json.loads(metadata.distribution("harness").read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValueError):
        return f'pip install ".[{extra}]"  # in the checkout'
    if origin.get("dir_info", {}).get("editable"):
        return f'pip install --editable "{origin["url"]}[{extra}]"'
    vcs = origin.get("vcs_info")
    url = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"]
    url = url.replace("+file:///", "+file://localhost/")  # Python 3.11's own pip refuses a repository with no host
    return f'pip install "harness[{extra}] @ {url}"'
