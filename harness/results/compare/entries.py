"""The runs in a comparison, each named by what sets it apart from the others."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.records import Run, State
from harness.results import folder
from harness.results.figures import part_prefixes
from harness.serial import digest

_BARE_AXES = ("model", "prompt", "task", "year", "data")  # their values explain themselves
_NOT_SETTINGS = ("axes", "out", "tracking", "mlflow_experiment", "resume", "runs")


@dataclass(eq=False)
class Entry:
    run: Run
    settings: dict[str, str]  # those that tell the runs apart

    @cached_property
    def name(self) -> str:
        return (
            named(self.settings)
            or named({k: v for k, v in self.run.axes.items() if k in ("model", "prompt")})
            or self.run.recipe
        )

    @property
    def mark(self) -> str:
        if self.run.state is State.COMPLETE:
            return ""
        return " (unfinished)" if self.run.state is State.RUNNING else f" ({self.run.state})"

    @property
    def label(self) -> str:
        return self.name + self.mark

    @property
    def scored(self) -> bool:
        """False for a run that broke off, whose rows are no fair sample, and for a recipe that has no rows."""
        return bool(self.run.rows and self.run.measures) and self.run.state in (State.COMPLETE, State.INCOMPLETE)

    @cached_property
    def parts(self) -> dict[str, str]:
        return part_prefixes(self.run)


def named(settings: Mapping[str, str]) -> str:
    bare = [settings[key] for key in _BARE_AXES if key in settings]
    return " ".join([*bare, *(f"{key}={value}" for key, value in settings.items() if key not in _BARE_AXES)])


def leaves(run: Run) -> Iterator[Run]:
    """The run itself, or the runs inside it if it is a sweep or another recipe that makes runs."""
    inside = [] if run.measures else folder.children(run, rows=False)
    if not inside:
        yield run if run.state in (State.RUNNING, State.FAILED) else folder.load(run.folder)
    for child in inside:
        yield from leaves(child)


def entries_of(runs: Sequence[Run], swept: Sequence[str] = ()) -> list[Entry]:
    settings = [all_settings(run) for run in runs]
    entries = [Entry(run, {}) for run in runs]
    files = {own["data"]: Path(own["data"]).name for own in settings}
    if len(set(files.values())) == len(files):
        settings = [own | {"data": files[own["data"]]} for own in settings]

    def tell_apart(key: str, among: Sequence[object]) -> None:
        """Name the runs by this key, if it varies between two that are alike in `among`."""
        values = defaultdict(set)
        for kind, own in zip(among, settings, strict=True):
            if key in own:
                values[kind].add(own[key])
        if any(len(seen) > 1 for seen in values.values()):
            for entry, own in zip(entries, settings, strict=True):
                entry.settings |= {key: own[key]} if key in own else {}

    # A task brings its own prompt and judge, which then say nothing more.
    tasks = [run.axes.get("task") for run in runs]
    for axis in dict.fromkeys(axis for run in runs for axis in run.axes):
        if axis != "data":
            tell_apart(axis, [None] * len(runs) if axis in ("task", "model") else tasks)
    for key in dict.fromkeys([*swept, "data", *(key for own in settings for key in own)]):
        tell_apart(key, [tuple(entry.settings.items()) for entry in entries])
    alike = Counter(tuple(entry.settings.items()) for entry in entries)
    folders = Counter(run.folder.name for run in runs)
    for entry in entries:
        if alike[tuple(entry.settings.items())] > 1:
            name = entry.run.folder.name
            entry.settings["run"] = name if folders[name] == 1 else f"{name}-{entry.run.id[:6]}"
    return entries


def all_settings(run: Run) -> dict[str, str]:
    config = {key: value for key, value in run.config.items() if key not in _NOT_SETTINGS}
    return dict(_flat(config)) | run.axes


def _flat(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in tree.items():
        if name == "wording" and not prefix:
            yield name, digest(value, length=6)
        elif isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", "null" if value is None else str(value)
