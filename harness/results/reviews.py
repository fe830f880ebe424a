"""Where a benchmark's reviews are kept."""

import os
from pathlib import Path

from harness import paths
from harness.data.judgments import ANSWERS as ANSWERS
from harness.results.folder import folder_name
from harness.serial import digest


def review_place(folder: Path) -> Path:
    """The folder itself, unless that must not be written to."""
    reviews = paths.home() / "reviews"
    mirror = paths.user_path(os.environ.get("HARNESS_DATA") or paths.DATA)
    for root in map(Path.resolve, (paths.DATA, mirror, paths.home() / "data")):
        if folder.is_relative_to(root) and not folder.is_relative_to(reviews.resolve()):
            return reviews / folder.relative_to(root)
    aside = reviews / folder_name(folder, digest(str(folder), length=8))
    writable = os.access(folder, os.W_OK) and folder.stat().st_mode & 0o222  # root is let in whatever the mode
    return folder if writable and not (aside / ANSWERS).exists() else aside


def answers_file(folder: Path, place: Path) -> Path:
    """A read-only folder may have come with answers."""
    own, travelled = place / ANSWERS, folder / ANSWERS
    return travelled if travelled.exists() and not own.exists() else own
