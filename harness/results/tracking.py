"""Mirroring run folders into MLflow from a helper process.

MLflow takes seconds to import and to set up its database. In a process of its own that overlaps
the run, and no fault of it can touch a result.
"""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from harness import paths

USUAL_SITE = "http://127.0.0.1:5000"  # of `mlflow ui`


def database() -> Path:
    return paths.home() / "mlflow.db"


class Tracker:
    def __init__(self, experiment: str, traces: bool = False) -> None:
        self.address = ""  # the path on MLflow's site to the last run that was mirrored
        self.experiment = experiment  # changes if MLflow has a deleted one of this name
        self._has_begun = False
        search_path = filter(None, [str(Path(__file__).resolve().parents[2]), os.getenv("PYTHONPATH")])
        self._helper = subprocess.Popen(
            [sys.executable, "-P", "-m", "harness.results.mlflow_mirror", experiment, *["--traces"] * traces],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="ascii",
            errors="replace",
            env=os.environ | {"PYTHONPATH": os.pathsep.join(search_path)},
            start_new_session=True,  # Ctrl-C is for the run; what was done is still mirrored
        )

    def mirror(self, folder: Path) -> None:
        """Mirror this run and those inside it, without waiting."""
        assert self._helper.stdin
        self._has_begun = True
        with suppress(OSError):  # a helper that has died is reported by finish()
            print(json.dumps(str(folder)), file=self._helper.stdin, flush=True)

    def finish(self) -> str | None:
        """Wait for the helper. Returns what went wrong, if anything did."""
        output, _ = self._helper.communicate()
        try:
            outcome = json.loads(output.strip().rpartition("\n")[2])
        except ValueError:
            return f"its process ended with status {self._helper.returncode}"
        self.address, self.experiment = outcome.get("address", ""), outcome.get("experiment", self.experiment)
        return outcome.get("problem")

    def abandon(self, folder: Path | None = None) -> None:
        """Stops the helper process. If it has mirrored a sweep's cells, it first records how the sweep ended."""
        if self._has_begun and folder:
            self.mirror(folder)
        else:
            self._helper.kill()
        self._helper.communicate()


def link(address: str) -> str:
    """The URL of this address on MLflow's site, or an empty string if the site is unknown."""
    site = os.environ.get("MLFLOW_TRACKING_URI") or USUAL_SITE
    return f"{re.sub(r'://[^/]*@', '://', site).rstrip('/')}/{address}" if site.startswith("http") and address else ""
