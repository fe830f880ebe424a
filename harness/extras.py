"""Libraries that only some commands need, and how to get them."""

import json
from importlib import metadata
from importlib.util import find_spec

from harness.errors import UserError

# As in pyproject.toml, by the names under which they are imported.
EXTRAS = {
    "local": ("torch", "transformers", "accelerate", "peft", "safetensors"),
    "adapt": ("torch", "transformers", "accelerate", "peft", "safetensors", "trl", "sentence_transformers"),
    "quantize": ("bitsandbytes",),
    "frequency": ("wordfreq",),
}


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """`purpose` opens the message, as in "model.bits". An extra that is not listed above names its `modules`."""
    if missing := [module for module in modules or EXTRAS[extra] if find_spec(module) is None]:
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
    return f'pip install "harness[{extra}] @ {url}"'
