"""The samples inside a report: samples.jsonl in compressed pieces, and an index that filters without opening them."""

import base64
import gzip
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from harness.records import Row, Run, Status
from harness.results import folder
from harness.results.answers import identity

ROWS_PER_PIECE = 250
MOST_BYTES = 100_000_000  # of samples in one page, shared equally by its runs


def index(runs: Sequence[tuple[str, Run]], first: tuple[int, int | None]) -> dict[str, Any]:
    """`first` holds the places of the runs to show side by side when the page opens."""
    items: dict[object, int] = {}
    groupings: dict[tuple[tuple[str, str], ...], int] = {}
    outcomes: dict[str, int] = {}
    described = [
        {
            "label": label,
            "items": [items.setdefault(identity(row), len(items)) for row in run.rows] if len(runs) > 1 else [],
            "outcomes": [outcomes.setdefault(_outcome(row), len(outcomes)) for row in run.rows],
            "groupings": [groupings.setdefault(tuple(row.groups.items()), len(groupings)) for row in run.rows],
        }
        for label, run in runs
    ]
    names = {"outcomes": list(outcomes), "groupings": [[": ".join(pair) for pair in own] for own in groupings]}
    return {"runs": described, "first": first, "rowsPerPiece": ROWS_PER_PIECE, **names}


def pieces(runs: Sequence[tuple[str, Run]]) -> Iterator[tuple[int, str]]:
    """Each with its run's place. The lines are not parsed, which keeps a report cheap."""
    for place, (_, run) in enumerate(runs):
        room = MOST_BYTES // len(runs)
        with (run.folder / folder.SAMPLES).open("rb") as file:
            while room > 0 and (lines := b"".join(islice(file, ROWS_PER_PIECE))):
                piece = base64.b64encode(gzip.compress(lines, compresslevel=4, mtime=0)).decode()
                room -= len(piece)
                yield place, piece


def _outcome(row: Row) -> str:
    if row.status is not Status.OK:
        return row.status.replace("_", " ")
    return "right" if row.correct else "wrong"
