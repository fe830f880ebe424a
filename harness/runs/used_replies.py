"""A run's record of the stored replies that it rests on, so that an export holds those and no others."""

from collections.abc import Iterable

from harness.models.stored import StoredModel
from harness.records import Run
from harness.results.folder import USED_REPLIES
from harness.serial import versioned, write_json

FORMAT_VERSION = 1
Used = dict[str, dict[str, str]]  # a model's folder in the store → a request's key → the reply's content hash


def read(run: Run) -> Used | None:
    """None if the run has no such record."""
    if not (path := run.folder / USED_REPLIES).is_file():
        return None
    damaged = f"{path} is damaged. Repeat that run; stored replies are reused."
    with versioned(path.read_bytes(), path, FORMAT_VERSION, damaged) as record:
        return {name: dict(keys) for name, keys in record["stores"].items()}


def add(run: Run, models: Iterable[StoredModel]) -> None:
    if asked := [stored for stored in models if stored.model.storable and (stored.used or stored.usage.calls)]:
        used = read(run) or {}
        for stored in asked:
            used.setdefault(stored.store.folder.name, {}).update(sorted(stored.used.items()))
        write_json(run.folder / USED_REPLIES, {"format_version": FORMAT_VERSION, "stores": used})
