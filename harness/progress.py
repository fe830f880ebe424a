"""A progress bar that also suits a log file, where redrawing ten times a second is only noise."""

import sys
from typing import Any

from tqdm import tqdm


def progress(label: str, total: int, **options: Any) -> "tqdm[Any]":
    return tqdm(total=total, desc=label, mininterval=0.1 if sys.stderr.isatty() else 30, **options)
