"""Mirroring run folders into MLflow from a helper process.

MLflow takes seconds to import and to set up its database. In a process of its own that overlaps
the run, and no fault of it can touch a result.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from harness import paths


def database() -> Path:
    return paths.home() / "mlflow.db"


class Tracker:
    def __init__(self, experiment: str) -> None:
        self._helper = subprocess.Popen(
            [sys.executable, "-P", "-m", "harness.results.mlflow_mirror", experiment],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="ascii",
            env={
                **os.environ,
                "PYTHONPATH": os.pathsep.join(filter(None, [_package_parent(), os.getenv("PYTHONPATH")])),
            },
            start_new_session=True,  # Ctrl-C is for the run; what was done is still mirrored
        )

    def mirror(self, folder: Path) -> None:
        """Mirror this run and those inside it, without waiting."""
        assert self._helper.stdin
        with suppress(OSError):  # a helper that has died is reported by finish()
            print(json.dumps(str(folder)), file=self._helper.stdin, flush=True)

    def finish(self) -> str | None:
        """Wait for the helper. Returns what went wrong, if anything did."""
        output, _ = self._helper.communicate()
        if self._helper.returncode == 0:
            return None
        return output.strip().rpartition("\n")[2] or f"its process ended with status {self._helper.returncode}"

    def abandon(self) -> None:
        self._helper.kill()
        self._helper.communicate()


def _package_parent() -> str:
    return str(Path(__file__).resolve().parents[2])
