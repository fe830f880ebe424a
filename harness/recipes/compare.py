"""recipe=compare: runs named by folder, by a sweep's folder, or by MLflow run id."""

import re

from harness import paths
from harness.errors import UserError, require
from harness.records import Run
from harness.results import folder
from harness.results.compare.differences import Pairing, compare
from harness.results.compare.entries import entries_of, leaves
from harness.results.compare.from_mlflow import fetched
from harness.results.present import present_comparison


def compare_runs(run: Run, pairs: Pairing = "auto") -> None:
    named = [_located(name, run) for name in folder.named_runs(run.config)]
    runs = list({leaf.id: leaf for own in named for leaf in leaves(own)}.values())
    entries = entries_of(runs, [key for own in named for key in own.swept])
    require(
        any(entry.scored for entry in entries),
        "None of these runs has scored samples. Name the folders of evaluations or sweeps: runs=[DIR_A,DIR_B].",
    )
    if pairs == "auto" and all(own.measures for own in named):
        pairs = "all"  # runs picked one by one are no grid
    present_comparison(run, compare(entries, pairs))


def _located(name: str, comparison: Run) -> Run:
    path = paths.user_path(name)
    if not path.exists():
        if not re.fullmatch(r"[0-9a-f]{32}", name):
            raise UserError(f"runs: {name} is neither a folder nor an MLflow run id (32 hexadecimal digits).")
        path = fetched(name)
    found = folder.load(path.parent if path.is_file() else path, rows=False)
    require(
        found.id != comparison.id,
        f"out= names {name}, a run to compare. Use another out=.",
    )
    return found
