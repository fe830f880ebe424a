"""A Hugging Face dataset as a table: by its name on the Hub, or from a folder."""

import re
from typing import Any

from harness import paths
from harness.data.tables import SUFFIXES, Record, Table
from harness.errors import UserError, require

PREFIX = "hf:"
MAX_ROWS = 1_000_000


def names_a_dataset(data: str) -> bool:
    path = paths.user_path(data)
    if data.startswith(PREFIX) or path.is_dir():
        return True
    # A mistyped path must not be looked up on the Hub.
    like_a_name = re.fullmatch(r"\w[\w.-]*/[\w.-]+", data) and path.suffix.lower() not in SUFFIXES
    return bool(like_a_name) and not path.parent.exists()


def read_dataset(data: str, subset: str | None, split: str | None, revision: str | None) -> Table:
    import datasets

    name = data.removeprefix(PREFIX)
    folder = paths.user_path(name)
    try:
        if any((folder / marker).is_file() for marker in ("dataset_dict.json", "state.json")):
            splits = datasets.load_from_disk(str(folder))
        else:
            splits = datasets.load_dataset(str(folder) if folder.is_dir() else name, subset, revision=revision)
    except Exception as error:  # the library raises a dozen unrelated kinds
        raise UserError(
            f"{name} could not be loaded as a Hugging Face dataset: {str(error.__cause__ or error)[:400]}\n"
            "Check the name and task.subset, or name a file."
        ) from error
    rows = splits
    if isinstance(splits, dict):
        split = split or _obvious_split(splits)
        require(split in splits, f"{name} has the splits {', '.join(splits)}. Choose one with task.split=NAME.")
        rows = splits[split]
    require(len(rows) <= MAX_ROWS, f"{name} has more than the limit of {MAX_ROWS:,} rows.")
    shown = " ".join(filter(None, [name, subset, split and f"({split})"]))
    return Table(shown, [Record(*row) for row in enumerate(rows.to_list(), 1)], unit="row")


def _obvious_split(splits: dict[str, Any]) -> str:
    return next(iter(splits)) if len(splits) == 1 else "test"
