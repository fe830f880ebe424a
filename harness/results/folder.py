"""Run folders: naming, writing and reading them. The format is described in docs/formats.md."""

import copy
import errno
import json
import platform
import re
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, fields, replace
from datetime import UTC, datetime
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from time import monotonic
from typing import Any

import yaml
from filelock import FileLock, Timeout

from harness import __version__, paths
from harness.errors import UserError, require_readable
from harness.invocation import current
from harness.records import EARLIER, FAILURE_NOTE, Config, Measure, Row, Run, State, Status
from harness.redaction import hidden, hidden_in
from harness.report import Note, Severity, severity_of
from harness.serial import json_line, naming, utf8, write_json, write_whole

FORMAT_VERSION = 1
RECORD, CONFIG, SAMPLES, METRICS = "run.json", "config.yaml", "samples.jsonl", "metrics.json"
USED_REPLIES = "used_replies.json"
LOCK = ".run.lock"
USUAL_FILES = (RECORD, CONFIG, SAMPLES, METRICS, USED_REPLIES, "report.html", "comparison.json")
_KEPT_ELSEWHERE = ("folder", "config", "metrics", "rows")
_SEVERITIES = "note_severities"  # in the saved extras: one for each note
_LIBRARIES = ("torch", "transformers", "peft", "openai", "anthropic", "hydra-core", "numpy", "scipy")


def folder_name(*words: object) -> str:
    """Free of `=` and `,`, so that the folder can be named in an override."""
    steps = (re.sub(r"[^A-Za-z0-9_.-]+", "-", Path(hidden(str(word))).name).strip("-.")[:40] for word in words)
    return "_".join(filter(None, steps))[:150]


def new_folder(*words: object) -> Path:
    stem = paths.home() / "runs" / folder_name(datetime.now().strftime("%Y-%m-%d_%H-%M-%S"), *words)
    folder, number = stem, 1
    while True:
        try:
            folder.mkdir(parents=True)
            return folder
        except FileExistsError:
            number += 1
            folder = stem.with_name(f"{stem.name}_{number}")


@contextmanager
def running(config: Config, folder: Path, parent: Run | None = None, position: int = 0) -> Iterator[Run]:
    """A run in this folder, recorded when it starts and when it ends, however it ends."""
    run = Run(
        folder=folder,
        config=config,
        id=uuid.uuid4().hex,
        parent=parent.id if parent else "",
        position=position,
        recipe=config["recipe"]["name"],
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        axes=dict(config["axes"]),
        libraries={"harness": __version__, "python": platform.python_version()} | versions_of(_LIBRARIES),
    )
    (open_runs := current().runs).append(run)
    try:
        with _alone_in(folder), _recorded(run):
            yield run
    finally:
        open_runs.pop()


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """The system's own lock, which ends with the process however that ends, and holds across NFS."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"Another run is writing to {paths.shown(folder)}. Wait for it, or choose another out=."
        ) from None
    except (NotImplementedError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            raise
        print(
            f"Warning: the disk of {paths.shown(folder)} has no locks, so give no other run this out=.", file=sys.stderr
        )
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release
            (folder / LOCK).unlink()
        lock.release()
        with suppress(OSError):  # a mistake leaves no empty folder
            folder.rmdir()


def note_failure(folder: Path, cause: str) -> None:
    """A failed command leaves the earlier run in its folder. This note keeps that run from passing for the new one."""
    with suppress(OSError, UserError):
        if load(folder, rows=False).state is not State.FAILED and not is_in_use(folder):
            write_whole(folder / FAILURE_NOTE, utf8(f"{cause}\n"))


def is_in_use(folder: Path) -> bool:
    """Whether a living process is writing a run there."""
    try:
        if (folder / LOCK).exists():
            with FileLock(folder / LOCK, blocking=False):
                pass
    except (OSError, NotImplementedError):  # it is held, or that cannot be told
        return True
    return False


@contextmanager
def _recorded(run: Run) -> Iterator[None]:
    earlier = _make_room(run.folder)
    save(run)
    write_whole(run.folder / CONFIG, utf8(yaml.safe_dump(hidden_in(run.config), allow_unicode=True, sort_keys=False)))
    start = monotonic()
    try:
        yield
        if run.state is State.RUNNING:
            run.state = State.COMPLETE
    except BaseException as error:
        run.state = State.FAILED
        run.problem = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        raise
    finally:
        run.seconds = round(monotonic() - start, 2)
        save(run)
        if run.state is State.FAILED and not run.parent and not _has_results(run):
            _undo(run, earlier)


def save(run: Run) -> None:
    record = {field.name: getattr(run, field.name) for field in fields(run) if field.name not in _KEPT_ELSEWHERE}
    record["measures"] = [asdict(measure) for measure in run.measures]
    record["extras"] = run.extras | {_SEVERITIES: list(map(severity_of, run.notes))}
    if run.metrics:
        write_json(run.folder / METRICS, run.metrics)
    write_json(run.folder / RECORD, {"format_version": FORMAT_VERSION, **record})


@contextmanager
def adding_rows(run: Run) -> Iterator[Callable[[Row], None]]:
    """Gives the function that adds a row to the run and to its file."""
    path = run.folder / SAMPLES

    def add(row: Row) -> None:
        with naming(path):
            samples.write(json_line({field.name: getattr(row, field.name) for field in fields(row)}))
        run.rows.append(replace(row, messages=()))

    samples = path.open("wb")
    try:
        yield add
    finally:
        with naming(path):
            samples.close()
    run.row_count = len(run.rows)


def load(folder: Path, rows: bool = True) -> Run:
    if not (folder / RECORD).is_file():
        raise UserError(f"{folder} is not a run's folder: it has no {RECORD}.")
    try:
        record = json.loads((folder / RECORD).read_bytes())
        require_readable(folder, record.pop("format_version"), FORMAT_VERSION)
        record["state"] = State(record["state"])
        record["measures"] = [
            Measure(**{**m, "bounds": m["bounds"] and tuple(m["bounds"])}) for m in record["measures"]
        ]
        record["notes"] = _notes(record["notes"], record["extras"].pop(_SEVERITIES, None))
        run = Run(folder=folder, config=copy.deepcopy(_parsed((folder / CONFIG).read_bytes())), **record)
        if (folder / METRICS).is_file():
            run.metrics = json.loads((folder / METRICS).read_bytes())
    except (OSError, ValueError, KeyError, TypeError, yaml.YAMLError) as error:
        raise UserError(
            f"The run in {folder} is damaged ({error}). Run it again; stored replies are reused."
        ) from error
    if rows:
        run.rows = [replace(row, messages=()) for row in read_rows(folder)]
        _check_count(run)
    return run


def _notes(texts: list[str], severities: list[str] | None) -> list[Note]:
    if severities is None:  # a run that was stored without them marks its warnings in their text
        severities = [Severity.WARNING if "Warning: " in text else Severity.INFO for text in texts]
    return [Note(text, Severity(severity)) for text, severity in zip(texts, severities, strict=True)]


def _check_count(run: Run) -> None:
    """Refuse a file that has lost rows. An older run has no row count, but it counts scored rows and errors."""
    if run.state not in (State.COMPLETE, State.INCOMPLETE) or not run.measures:
        return
    expected = run.row_count or int(run.metrics.get("n", 0) + run.metrics.get("errors", 0))
    if len(run.rows) < expected or (run.row_count and len(run.rows) > expected):
        raise UserError(
            f"{run.folder / SAMPLES} has {len(run.rows):,} rows, and its run wrote {expected:,}. "
            "Copy the folder again, or repeat that run; stored replies are reused."
        )


def read_rows(folder: Path) -> Iterator[Row]:
    """The run's rows with their messages, one at a time."""
    if not (folder / SAMPLES).is_file():
        return
    with (folder / SAMPLES).open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                saved: dict[str, Any] = json.loads(line)
                yield Row(**{**saved, "status": Status(saved["status"])})
            except (ValueError, KeyError, TypeError) as error:
                raise UserError(f"{folder / SAMPLES}, line {number}, is damaged. Repeat that run.") from error


def children(run: Run, rows: bool = True) -> list[Run]:
    """The runs that a sweep or recipe made inside its folder, by position and then as they started."""
    configs = sorted(run.folder.glob(f"*/{CONFIG}"), key=lambda path: path.stat().st_mtime_ns)
    found = (load(path.parent, rows=False) for path in configs if path.with_name(RECORD).is_file())
    own = sorted((child for child in found if child.parent == run.id), key=lambda child: child.position)
    return [load(child.folder) for child in own] if rows else own


@lru_cache(maxsize=256)
def _parsed(config: bytes) -> Config:
    """Parsing is most of the time of opening a run, and a sweep opens each of its runs several times."""
    return yaml.safe_load(config)


def _make_room(folder: Path) -> Path | None:
    """Move an earlier run in this folder to a backup, and return that. Refuse to overwrite any other file."""
    ours = [folder / name for name in USUAL_FILES]
    if not (taken := [path for path in ours if path.exists()]):
        return None
    try:
        record = json.loads((folder / RECORD).read_bytes())
        name = folder_name(record["started"][:19], record["id"][:6])
    except (OSError, ValueError, KeyError, TypeError) as error:
        if not _has_our_config(folder):
            raise UserError(f"{folder} holds a {taken[0].name} that is not from a run. Choose another out=.") from error
        record, name = {}, f"damaged_{uuid.uuid4().hex[:6]}"
    backup = folder / EARLIER / name
    backup.mkdir(parents=True, exist_ok=True)
    # The record goes last, so that a kill in between leaves a folder that is still known as a run's.
    made = [folder / Path(name).name for name in record.get("outputs", [])]
    for path in dict.fromkeys([folder / FAILURE_NOTE, *made, *reversed(taken)]):
        if path.exists():
            path.replace(backup / path.name)
    return backup


def _has_our_config(folder: Path) -> bool:
    try:
        return {"recipe", "axes"} <= _parsed((folder / CONFIG).read_bytes()).keys()
    except (OSError, AttributeError, yaml.YAMLError):
        return False


def _has_results(run: Run) -> bool:
    samples = run.folder / SAMPLES
    if run.jobs:  # they may be waiting in a queue
        return True
    return bool(run.metrics or run.outputs or (samples.exists() and samples.stat().st_size) or children(run, False))


def _undo(run: Run, earlier: Path | None) -> None:
    """After a mistake that stopped a run before it had any result, leave the folder as it was."""
    for name in (SAMPLES, USED_REPLIES, CONFIG, RECORD):
        (run.folder / name).unlink(missing_ok=True)
    for path in earlier.iterdir() if earlier else ():
        path.replace(run.folder / path.name)
    for emptied in (earlier, earlier.parent) if earlier else ():
        with suppress(OSError):
            emptied.rmdir()


@cache
def versions_of(distributions: tuple[str, ...]) -> dict[str, str]:
    """Of those that are installed."""
    versions = {}
    for name in distributions:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
