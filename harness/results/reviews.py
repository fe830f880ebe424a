"""Where a benchmark's reviews are kept."""

import os
from pathlib import Path

from harness import paths
from harness.data.judgments import ANSWERS as ANSWERS
from harness.results.folder import folder_name
from harness.serial import digest


def review_place(folder: Path) -> Path:
    """The folder for a benchmark's reviews: its own, or one in HARNESS_HOME if it is published or read-only."""
    reviews = paths.home() / "reviews"
    mirror = paths.user_path(os.environ.get("HARNESS_DATA") or paths.DATA)
    for root in map(Path.resolve, (paths.DATA, mirror, paths.home() / "data")):
        if folder.is_relative_to(root) and not folder.is_relative_to(reviews.resolve()):
            return reviews / folder.relative_to(root)
    fallback = reviews / folder_name(folder, digest(str(folder), length=8))
    writable = os.access(folder, os.W_OK) and folder.stat().st_mode & 0o222  # root is let in whatever the mode
    return folder if writable and not (fallback / ANSWERS).exists() else fallback


def answers_file(folder: Path, place: Path) -> Path:
    """The database of answers: the one in `place`, or else one that came with a read-only benchmark."""
    kept, shipped = place / ANSWERS, folder / ANSWERS
    return shipped if shipped.exists() and not kept.exists() else kept
