"""recipe=export_store and recipe=import_store: stored replies as one file, to pass to a colleague.

An archive is gzipped JSON Lines and names no path: a model's folder is worked out again from its identity.
The format is described in docs/formats.md.
"""

import gzip
import json
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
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
from harness.serial import digest, json_line

FORMAT_VERSION = 1
HEADER = {"format": "harness-replies", "version": FORMAT_VERSION, "store_version": store.FORMAT_VERSION}
DEFAULT_NAME = "replies.jsonl.gz"
MAX_LINE_BYTES = 16 * 2**20
MAX_MODELS = 1000

Identity = dict[str, Any]


def export_store(run: Run) -> None:
    given = run.config["archive"]
    identities = _identities(folder.named_runs(run.config))
    path = paths.user_path(str(given)) if given else run.output(DEFAULT_NAME)
    require(not path.exists() or _is_archive(path), f"{paths.shown(path)} exists and is no archive. Name another.")
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished, count = path.with_name(f".{path.name}.{run.id[:8]}"), 0
    try:
        with gzip.open(unfinished, "wb") as file:
            file.write(json_line(HEADER))
            for identity in identities:
                file.write(json_line({"model": identity}))
                replies = store.ReplyStore(identity)
                for key in replies:
                    if reply := replies.get(key):
                        file.write(json_line({"key": key, "reply": store.saved_form(reply)}))
                        count += 1
            file.write(json_line({"end": count}))
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    run.metrics |= {"models": len(identities), "replies": count}
    names = ", ".join(str(identity.get("name")) for identity in identities)
    print(f"Exported {count} replies to {paths.shown(path)}: all that the store holds of {names}.")


def import_store(run: Run, replace: bool, max_mib: int) -> None:
    path = paths.user_path(str(run.config["archive"]))
    require(path.is_file(), f"archive={run.config['archive']}: there is no such file.")
    for _ in _replies(path, max_mib):  # all is checked before anything is written
        pass
    counts = Counter({"added": 0, "already_there": 0, "conflicts": 0})
    for identity, entries in groupby(_replies(path, max_mib), key=lambda entry: entry[0]):
        with closing(store.ReplyStore(identity)) as replies:
            for _, key, reply in entries:
                own = replies.get(key)
                outcome = "added" if own is None else "already_there" if _same(own, reply) else "conflicts"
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


def _same(one: Reply, other: Reply) -> bool:
    return (one.text, one.status, one.logprobs) == (other.text, other.status, other.logprobs)


def _identities(run_folders: Sequence[str]) -> list[Identity]:
    """Of the models that these runs, and the runs inside them, asked."""
    runs = [folder.load(paths.user_path(name), rows=False) for name in run_folders]
    for run in runs:
        runs += folder.children(run, rows=False)
    names = sorted({model["store"] for run in runs for model in run.models.values() if _was_asked(model)})
    require(names, "These runs used no stored replies, so there is nothing to export.")
    identities = []
    for name in names:
        try:
            identities.append(json.loads((store.store_root() / name / "model.json").read_bytes()))
        except (OSError, ValueError) as error:
            raise UserError(
                f"The store in {paths.shown(paths.home())} lacks a model of these runs ({name}). "
                "Set HARNESS_HOME to the folder that they were made with."
            ) from error
        require(
            HIDDEN.encode() not in json_line(identities[-1]),
            f"A setting of the model {identities[-1].get('name')} holds a key, so others cannot replay its replies. "
            "Send keys through headers_env.",
        )
    return identities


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
