"""Stored replies that do not say which headers they were asked with go to the first headers that look for them."""

import json
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from harness import paths
from harness.models.store import SUFFIX, ReplyStore
from harness.serial import write_json, write_whole

HEADERS = "headers_hash"  # in the identity of a model whose headers may choose what answers
FORMAT_VERSION = 1
BATCH_SUFFIX = ".2.json"  # as the store's SUFFIX, for an open batch
_HEIR = "heir.json"


def inherit(identity: dict[str, Any], header_names: Collection[str]) -> None:
    """Copies them into this model's folder. The originals stay, since they may have been asked with no header."""
    if HEADERS not in identity:
        return
    plain = ReplyStore({name: value for name, value in identity.items() if name != HEADERS})
    files = [path for path in plain.glob("*.jsonl") if not path.name.endswith(SUFFIX)]
    batches = [path for path in plain.glob("batches/*.json") if not path.name.endswith(BATCH_SUFFIX)]
    if not (files or batches) or (record := plain.folder / _HEIR).exists():
        return
    if (known := list(_header_names_of_runs(plain.folder))) and set(header_names) not in known:
        return
    heir = ReplyStore(identity)
    with suppress(OSError):  # the store says so itself, if it cannot be written
        (heir.folder / "batches" if batches else heir.folder).mkdir(parents=True, exist_ok=True)
        write_json(heir.folder / "model.json", identity)
        for path in files:
            write_whole(heir.folder / path.name, path.read_bytes())
        for path in batches:
            path.replace(heir.folder / "batches" / path.name)
        write_json(record, {"format_version": FORMAT_VERSION, "store": heir.folder.name})
        print(
            f"{identity.get('name')}: some stored replies do not record their headers, and now count as those of "
            f"today's. If other values made them, delete {paths.shown(heir.folder)}.",
            file=sys.stderr,
        )


def _header_names_of_runs(store: Path) -> Iterator[set[str]]:
    """What headers_env named in each run under HARNESS_HOME that used this store."""
    for path in (paths.home() / "runs").rglob("run.json"):
        with suppress(OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
            for role, model in json.loads(path.read_bytes())["models"].items():
                if model.get("store") == store.name and model.get("calls"):
                    config = yaml.safe_load(path.with_name("config.yaml").read_bytes())
                    yield set(config[role].get("headers_env", ()))
