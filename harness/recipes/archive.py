"""recipe=export_store and recipe=import_store: stored replies as one file, to pass to a colleague.

An archive is gzipped JSON Lines and names no path: a model's folder is worked out again from its identity.
The format is described in docs/formats.md.
"""

import gzip
import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from harness import paths
from harness.data.schemas import schema_problem
from harness.errors import UserError, require
from harness.models import store
from harness.records import Reply, Run
from harness.redaction import HIDDEN
from harness.results import folder
from harness.runs import used_replies
from harness.serial import digest, json_line

FORMAT_VERSION = 1
HEADER = {"format": "harness-replies", "version": FORMAT_VERSION, "store_version": store.FORMAT_VERSION}
DEFAULT_NAME = "replies.jsonl.gz"
MAX_LINE_BYTES = 16 * 2**20
MAX_MODELS = 1000

Identity = dict[str, Any]


def export_store(run: Run) -> None:
    given = run.config["archive"]
    used, differing = _used_by(run.settings.runs)
    identities = {name: _identity(name) for name in sorted(used)}
    path = paths.user_path(str(given)) if given else run.output(DEFAULT_NAME)
    require(not path.exists() or _is_archive(path), f"{paths.shown(path)} exists and is no archive. Name another.")
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished, count = path.with_name(f".{path.name}.{run.id[:8]}"), 0
    try:
        with gzip.open(unfinished, "wb") as file:
            file.write(json_line(HEADER))
            for name, identity in identities.items():
                file.write(json_line({"model": identity}))
                for key, reply in _found(identity, used[name]):
                    file.write(json_line({"key": key, "reply": store.saved_form(reply)}))
                    count += 1
            file.write(json_line({"end": count}))
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    run.metrics |= {"models": len(identities), "replies": count}
    names = ", ".join(str(identity.get("name")) for identity in identities.values())
    print(f"Exported {count} replies to {paths.shown(path)}: those of {names} that these runs used.")
    if missing := sum(map(len, used.values())) - count:
        run.fall_short(
            f"{missing} replies of these runs are no longer in the store. Repeat the runs, and export those."
        )
    if differing:
        run.fall_short(
            f"These runs got different replies to {differing} requests, and an archive holds one for each. "
            "It has those of the last run, so export the others on their own."
        )


def import_store(run: Run, replace: bool, max_mib: int) -> None:
    path = paths.user_path(str(run.config["archive"]))
    require(path.is_file(), f"archive={run.config['archive']}: there is no such file.")
    for _ in _replies(path, max_mib):  # all is checked before anything is written
        pass
    counts = Counter({"added": 0, "already_there": 0, "conflicts": 0})
    for identity, entries in groupby(_replies(path, max_mib), key=lambda entry: entry[0]):
        with closing(store.ReplyStore(identity)) as replies:
            for _, key, reply in entries:
                local = replies.get(key)
                same = local and store.content_hash(local) == store.content_hash(reply)
                outcome = "added" if local is None else "already_there" if same else "conflicts"
                counts[outcome] += 1
                if outcome == "added" or (outcome == "conflicts" and replace):
                    replies.put(key, reply)
    run.metrics |= counts
    replaced = f" {counts['conflicts']} took the place of your own." if replace else ""
    print(f"Imported {counts['added']} replies; {counts['already_there']} were there already.{replaced}")
    if counts["conflicts"] and not replace:
        run.fall_short(
            f"{counts['conflicts']} replies differ from your own to the same request. Yours were kept, so a replay "
            "may not match the sender's. Add recipe.replace=true, or import into an empty HARNESS_HOME."
        )


def _used_by(run_folders: Sequence[str]) -> tuple[used_replies.Used, int]:
    """The replies of these runs and of the runs inside them, and the number of requests that had more than one."""
    used: used_replies.Used = defaultdict(dict)
    differing = set()
    for run in (part for name in run_folders for part in _with_parts(folder.load(paths.user_path(name), rows=False))):
        record = used_replies.read(run)
        require(
            record is not None or run.merged_from or not any(map(_was_asked, run.models.values())),
            f"{paths.shown(run.folder)} does not record which stored replies it used. "
            "Repeat its command, which replays them from the store, and export the new run.",
        )
        for name, keys in (record or {}).items():
            differing |= {(name, key) for key, content in keys.items() if used[name].get(key, content) != content}
            used[name] |= keys
    require(any(used.values()), "These runs used no stored replies, so there is nothing to export.")
    return {name: keys for name, keys in used.items() if keys}, len(differing)


def _with_parts(run: Run) -> Iterator[Run]:
    """The run, those inside it, and the shards that it was merged from, which may lie beside it."""
    yield run
    parts = folder.children(run, rows=False)
    if beside := set(run.merged_from) - {part.id for part in parts}:
        in_sweep = (run.folder.parent / folder.RECORD).is_file()
        siblings = folder.children(folder.load(run.folder.parent, rows=False), rows=False) if in_sweep else []
        parts += (shards := [sibling for sibling in siblings if sibling.id in beside])
        require(len(shards) == len(beside), f"{paths.shown(run.folder)} lacks its shards. Export the whole sweep.")
    for part in parts:
        yield from _with_parts(part)


def _identity(name: str) -> Identity:
    try:
        identity = json.loads((store.store_root() / name / "model.json").read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(
            f"The store in {paths.shown(paths.home())} lacks a model of these runs ({name}). "
            "Set HARNESS_HOME to the folder that they were made with."
        ) from error
    require(
        HIDDEN.encode() not in json_line(identity),
        f"A setting of the model {identity.get('name')} holds a key, so others cannot replay its replies. "
        "Send keys through headers_env.",
    )
    return identity


def _found(identity: Identity, used: Mapping[str, str]) -> Iterator[tuple[str, Reply]]:
    """Every line of the store is read, since a later run may have stored another reply over the one that was used."""
    wanted = dict(used)
    for path in sorted(store.ReplyStore(identity).glob("*.jsonl"), key=lambda path: path.name, reverse=True):
        with path.open("rb") as file:
            for line in file:
                with suppress(ValueError, KeyError, TypeError):  # a damaged line counts as missing
                    entry = json.loads(line)
                    if wanted[key := entry["key"]] == store.content_hash(reply := store.restored(entry["reply"])):
                        del wanted[key]
                        yield key, reply


def _was_asked(model: dict[str, Any]) -> bool:
    return "store" in model and bool(model.get("calls") or model.get("from_store"))


def _is_archive(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            return json.loads(file.readline(1000))["format"] == HEADER["format"]
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError):
        return False


def _replies(path: Path, max_mib: int) -> Iterator[tuple[Identity, str, Reply]]:
    shown = paths.shown(path)
    require(_is_archive(path), f"{shown} is not an archive from recipe=export_store. Give it as it came, still packed.")
    lines = _lines(path, max_mib)
    require(next(lines)[1] == HEADER, f"{shown} is from another version of the harness. Use the sender's version.")
    identity, models, count = None, set(), 0
    keys: set[str] = set()
    for where, line in lines:
        if line == {"end": count}:
            require(next(lines, None) is None, f"{where}: more follows the end. Import each archive on its own.")
            return
        is_model = isinstance(line, dict) and "model" in line
        problem = schema_problem(line, "store_archive#model" if is_model else "store_archive#entry")
        require(not problem, f"{where}: {problem}. Export it again.")
        if is_model:
            identity, keys = line["model"], set()
            require(digest(identity) not in models, f"{where} repeats a model. Export it again.")
            models.add(digest(identity))
            require(len(models) <= MAX_MODELS, f"{shown} holds more than the limit of {MAX_MODELS} models.")
        elif identity is None or line["key"] in keys:
            raise UserError(f"{where}: this reply has no model, or repeats a key. Export it again.")
        else:
            keys.add(line["key"])
            count += 1
            yield identity, line["key"], store.restored(line["reply"])
    raise UserError(f"{shown} ends early. Copy or export it again.")


def _lines(path: Path, max_mib: int) -> Iterator[tuple[str, Any]]:
    shown, left = paths.shown(path), max_mib * 2**20
    try:
        with gzip.open(path) as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
                where, left = f"{shown}, line {number}", left - len(line)
                require(len(line) <= MAX_LINE_BYTES, f"{where} is longer than the limit of {MAX_LINE_BYTES >> 20} MiB.")
                require(
                    left >= 0, f"{shown} unpacks to more than {max_mib} MiB. If you trust it, raise recipe.max_mib."
                )
                yield where, json.loads(line)
    except (OSError, EOFError, zlib.error, ValueError, RecursionError) as error:
        raise UserError(f"{shown} is damaged ({error}). Copy or export it again.") from error
