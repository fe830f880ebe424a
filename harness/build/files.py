"""The benchmark's folder. Reviews are kept in it too, so a later build changes only its own files."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from harness import paths
from harness.build.candidates import SHARES
from harness.data.card import read_card
from harness.data.glossary import TERMS_FILE
from harness.records import EARLIER, Run
from harness.serial import write_whole
from harness.tasks.newterm.files import BUILT


def take_back_earlier(run: Run) -> None:
    """A run begins by setting aside all that the last one in its folder made. The benchmark must not go."""
    place, earlier = run.folder / BUILT, list((run.folder / EARLIER).glob(f"*/{BUILT}/{TERMS_FILE}"))
    if (place / TERMS_FILE).is_file():  # not listed by the last run, and so still here
        run.outputs.append(BUILT)
    elif earlier:
        max(earlier, key=lambda path: path.stat().st_mtime_ns).parent.replace(run.output(BUILT))
    read_card(place)


def write_benchmark(run: Run, files: Mapping[str, bytes]) -> Path:
    """Files that differ from those of an earlier build replace them, and the old ones are kept aside."""
    folder, aside = run.output(BUILT), run.folder / EARLIER / f"replaced_by_{run.id[:6]}"
    folder.mkdir(exist_ok=True)
    item_files = [f"{task.upper()}.jsonl" for task in SHARES]
    for name in dict.fromkeys([*item_files, *files]):
        path, content = folder / name, files.get(name)
        if path.is_file() and path.read_bytes() == content:
            continue
        # An evaluation prefers a clean file, which would hide the new items behind the old.
        if name in item_files and (clean := path.with_name(f"{path.stem}_clean.jsonl")).is_file():
            aside.mkdir(parents=True, exist_ok=True)
            clean.replace(aside / clean.name)
            run.notes.append(f"{name} changed, so {clean.name} was set aside. The reviews are kept: export again.")
        if path.is_file():
            aside.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, aside)
        if content is None:
            path.unlink(missing_ok=True)
        else:
            write_whole(path, content)
    if aside.is_dir():
        run.notes.append(f"The files that this build replaced are in {paths.shown(aside)}.")
    return folder
