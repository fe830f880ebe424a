"""Finding the runs of a comparison, and naming each by the settings that tell it apart."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from harness.entry import Entry, named
from harness.records import Config, Run, State
from harness.results import folder
from harness.serial import digest, flattened
from harness.tasks.items import group_by

_EXCERPT = 32  # characters
_NOT_SETTINGS = (
    "axes",
    "out",
    "tracking",
    "tracking_traces",
    "mlflow_experiment",
    "resume",
    "resume_from",
    "runs",
    "gate",
)


def leaves(run: Run) -> Iterator[Run]:
    """The run itself, or the runs inside it if it is a sweep or another recipe that makes runs."""
    inside = [] if run.measures else folder.children(run, rows=False)
    if not inside:
        yield run if run.state in (State.RUNNING, State.FAILED) else folder.load(run.folder)
    for child in inside:
        if not (child.is_shard or child.is_control):
            yield from leaves(child)


def entries_of(runs: Sequence[Run], swept: Sequence[str] = ()) -> list[Entry]:
    """Names the runs by the axes that vary, and then by any other setting that tells them apart."""
    settings = {Entry(run, {}): all_settings(run) for run in runs}
    entries = list(settings)
    files = {values["data"]: Path(values["data"]).name for values in settings.values()}
    if len(set(files.values())) == len(files):
        settings = {entry: values | {"data": files[values["data"]]} for entry, values in settings.items()}
    for entry, values in settings.items():
        values |= {"run": entry.run.folder.name, "id": entry.run.id[:6]}

    def varies(key: str, group: Iterable[Entry]) -> bool:
        return len({settings[entry][key] for entry in group if key in settings[entry]}) > 1

    def name_by(key: str, group: Iterable[Entry]) -> None:
        for entry in group:
            entry.settings |= {key: settings[entry][key]} if key in settings[entry] else {}

    # A run that failed may lack the axes that come from its data, so it has no say in which ones vary.
    scored = [entry for entry in entries if entry.scored]
    by_task = list(group_by(scored, lambda entry: entry.run.axes.get("task")).values())
    axes = dict.fromkeys(axis for run in runs for axis in run.axes if axis != "data")
    for axis in axes:
        # Each task has a default prompt and judge, so these name a run only if they vary within a task.
        if any(varies(axis, group) for group in ([scored] if axis in ("task", "model") else by_task)):
            name_by(axis, entries)
    others = (key for values in settings.values() for key in values if key not in ("run", "id"))
    for key in dict.fromkeys([*swept, *axes, "data", *others, "run", "id"]):
        namesakes = group_by(entries, lambda entry: named(entry.settings)).values()
        if key in swept and any(varies(key, alike) for alike in namesakes):
            name_by(key, entries)
        for alike in group_by(entries, lambda entry: (entry.scored, named(entry.settings))).values():
            if varies(key, alike):
                # A model's setting names all of its runs, so that it stays one model under every prompt.
                kin = [entry for entry in entries if entry.run.axes.get("model") == alike[0].run.axes.get("model")]
                name_by(key, kin if key.startswith("model.") else alike)
    _name_wordings(entries)
    return entries


def _name_wordings(entries: Sequence[Entry]) -> None:
    """Replaces a wording's hash in a run's name with the first words in which that wording differs."""
    for entry in entries:
        key = "wording_text" if "wording" in entry.run.axes else "wording"
        if key not in entry.settings:
            continue
        wording = flattened(entry.run.settings.wording)
        others = [
            flattened(e.run.settings.wording or {})
            for e in entries
            if e.run.settings.wording != entry.run.settings.wording
        ]
        starts: dict[tuple[str, int], None] = {}
        for other in others:
            place = next((name for name in wording if wording[name] != other.get(name)), "")
            same = os.path.commonprefix([str(wording.get(place, "")), str(other.get(place, ""))])  # noqa: RUF071
            starts[place, same.rfind(" ") + 1] = None
        excerpts = (f'"{"…" * bool(start)}{_opening(str(wording.get(place, ""))[start:])}"' for place, start in starts)
        entry.settings[key] = " ".join(dict.fromkeys(excerpts)) or entry.settings[key]


def _opening(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= _EXCERPT else f"{words[:_EXCERPT].rpartition(' ')[0] or words[:_EXCERPT]}…"


def all_settings(run: Run) -> dict[str, str]:
    config: Config = {
        key: digest(value, length=6) if key == "wording" else value
        for key, value in run.config.items()
        if key not in _NOT_SETTINGS
    }
    if "wording" in run.axes:  # its name takes the key, and a file of that name may have been edited since
        config["wording_text"] = config["wording"]
    if "meaning" in (prompt := config.get("prompt") or {}):  # stored runs may lack meaning_at
        config["prompt"] = prompt | {"meaning_at": prompt.get("meaning_at", "system")}
    return {key: "null" if value is None else str(value) for key, value in flattened(config).items()} | run.axes
