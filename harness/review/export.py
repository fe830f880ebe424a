"""Writing `*_clean.jsonl`: for every task that was reviewed, or for none."""

import dataclasses
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from harness import paths
from harness.errors import require
from harness.records import EARLIER
from harness.review.benchmark import Benchmark
from harness.review.tally import Tally, tally
from harness.serial import digest, json_line, write_whole
from harness.tasks.newterm.files import CARD, ExportRecord, clean_files, fingerprint, read_record, text_fingerprint
from harness.tasks.newterm.reviews import Reviewed, Rule


@dataclass(frozen=True, kw_only=True)
class Export:
    folder: Path  # the one to evaluate
    counts: dict[str, int]
    notes: list[str]
    tally: Tally
    command: str  # that evaluates what was reviewed


def has_answers(benchmark: Benchmark) -> bool:
    return any(item.answers for item in tally(benchmark).items)


def export(benchmark: Benchmark, rule: Rule = "published", unreviewed: bool = False, replace: bool = False) -> Export:
    """`unreviewed` keeps items without an answer. `replace` sets aside clean files that no export wrote."""
    found = tally(benchmark)
    kept = _kept(benchmark, found, rule, unreviewed)
    counts = {
        "items": len(found.items),
        "kept": sum(map(len, kept.values())),
        "rejected": sum(bool(item.answers) and not item.passes(rule) for item in found.items),
        "unreviewed": sum(not item.answers for item in found.items),
    }
    notes = [
        f"The clean files hold {counts['kept']:,} of {counts['items']:,} items. The {rule} rule rejected "
        f"{counts['rejected']:,}, and {counts['unreviewed']:,} that nobody reviewed are "
        f"{'included' if unreviewed else 'left out'}."
    ]
    if skipped := [task for task in found.by_task() if task not in kept]:
        notes.append(
            f"Nobody reviewed {' or '.join(map(str.upper, skipped))}, so there is no clean file for that, "
            "and an evaluation of it reads all its items."
        )
    if len({item.entry.gold for item in kept.get("csj", [])}) == 1:
        notes.append(f"Every CSJ item kept is {kept['csj'][0].entry.gold.lower()}, so always saying so scores 100%.")
    contents = {
        f"{task.upper()}_clean.jsonl": b"".join(json_line(item.entry.row) for item in items)
        for task, items in kept.items()
    }
    about: dict[str, object] = {"rule": rule, "with_unreviewed": unreviewed, **counts}
    about |= {"answers": found.fingerprint, "unreviewed_tasks": skipped}
    benchmark.place.mkdir(parents=True, exist_ok=True)
    locks = paths.home() / "locks"
    with FileLock(locks / f"export_{digest(str(benchmark.place))}.lock"):  # the site and a command may export at once
        notes += _write(benchmark, contents, about, replace)
    tasks = f" task.subtasks=[{','.join(kept)}]" * bool(skipped)
    command = f"python -m harness task=newterm {shlex.join([*tasks.split(), f'data={paths.shown(benchmark.place)}'])}"
    fresh = dataclasses.replace(found, exported=about)
    return Export(folder=benchmark.place, counts=counts, notes=notes, tally=fresh, command=command)


def _kept(benchmark: Benchmark, found: Tally, rule: Rule, unreviewed: bool) -> dict[str, list[Reviewed]]:
    require(
        any(item.answers for item in found.items),
        f"There is no answer to export from in {paths.shown(benchmark.answers_file)}"
        + (f" ({found.outdated:,} are to items that have since changed)" if found.outdated else "")
        + ".\nCollect answers with recipe=review, on the same data.",
    )
    kept = {}
    for task, items in found.by_task().items():
        if not (reviewed := sum(bool(item.answers) for item in items)) and not unreviewed:
            continue
        kept[task] = [item for item in items if (item.passes(rule) if item.answers else unreviewed)]
        ways = ["review more of them"]
        ways += ["use the majority rule (recipe.rule=majority)"] * any(item.passes("majority") for item in items)
        ways += ["keep the unreviewed items (recipe.unreviewed=true)"] * (reviewed < len(items))
        require(
            kept[task],
            f"No {task.upper()} item would be left: {reviewed:,} of {len(items):,} were reviewed, and none passed "
            f"the {rule} rule. Nothing was written.\nFirst {', or '.join(ways)}.",
        )
    return kept


def _write(benchmark: Benchmark, contents: Mapping[str, bytes], about: dict[str, object], replace: bool) -> list[str]:
    place = benchmark.place
    earlier = read_record(place) or ExportRecord()
    foreign = [path for path in clean_files(place) if fingerprint(path) not in earlier.written]
    names = ", ".join(path.name for path in foreign)
    require(
        replace or not foreign,
        f"{paths.shown(place)} holds clean files that no export wrote, or that were edited since: {names}. "
        f"Nothing was written.\nMove them away, or have them moved to {EARLIER}/ (recipe.replace=true).",
    )
    written = [text_fingerprint(content.decode()) for content in contents.values()]
    # Until the record says complete again, an evaluation refuses the folder, and a new export knows its own files.
    ExportRecord(written=earlier.written + written).save(place)
    now = datetime.now(UTC)
    backup = place / EARLIER / now.strftime("clean_%Y-%m-%d_%H-%M-%S-%f")
    for path in clean_files(place):
        if path in foreign:
            backup.mkdir(parents=True, exist_ok=True)
            path.replace(backup / path.name)
        elif path.name not in contents:
            path.unlink()
    for name, content in (_copies(benchmark) | dict(contents)).items():
        write_whole(place / name, content)
    about = {"exported": now.isoformat(timespec="seconds"), **about}
    ExportRecord(complete=True, sources=benchmark.fingerprints, written=written, about=about).save(place)
    return [f"Moved {names} to {paths.shown(backup)}."] if foreign else []


def _copies(benchmark: Benchmark) -> dict[str, bytes]:
    """What makes a place away from the benchmark a whole benchmark folder."""
    if benchmark.place == benchmark.folder:
        return {}
    beside = {path for pattern in ("*.jsonl", "*.md", CARD) for path in benchmark.folder.glob(pattern)}
    wanted = beside.union(benchmark.files.values()).difference(clean_files(benchmark.folder))
    return {path.name: path.read_bytes() for path in wanted}
