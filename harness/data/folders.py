"""The files that a user means by naming a folder."""

from pathlib import Path


def visible_files(folder: Path) -> list[Path]:
    """At any depth, in order. Hidden files are left out, and so are the lock files of open Office documents."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    ]
