"""Writes the fixtures of a release: `make pin RELEASE=COMMIT`.

The commit's own code runs every command below, against loopback servers and tiny random models.
tests/releases/COMMIT/ then holds what it offered and all that it stored.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
INTERFACE, STORED, MANIFEST = "interface.json", "stored.tar.xz", "manifest.json"
_CREDENTIALS = ("OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_", "MLFLOW_", "HF_TOKEN", "HARNESS_")


def run_in(place, module, *arguments, source=HERE.parents[1]):
    """Runs a module of this folder in `place`, with the harness in `source` and no network for models."""
    own = {name: value for name, value in os.environ.items() if not name.startswith(_CREDENTIALS)}
    own |= {"HARNESS_HOME": "home", "HF_HUB_CACHE": str(place / "hub"), "HF_HUB_OFFLINE": "1"}
    own["PYTHONPATH"] = os.pathsep.join([str(source), str(HERE.parents[1])])
    command = [sys.executable, "-m", f"tests.releases.{module}", *arguments]
    done = subprocess.run(command, cwd=place, env=own, capture_output=True, encoding="utf-8", errors="replace")
    assert done.returncode == 0, done.stderr[-4000:]


def pin(release):
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", f"{release}^{{commit}}"], text=True).strip()
    if (target := HERE / commit).exists():
        sys.exit(f"{commit} is pinned already. A release's fixtures are never written again.")
    with tempfile.TemporaryDirectory() as scratch:
        source, place = Path(scratch, "release"), Path(scratch, "stored")
        source.mkdir()
        place.mkdir()
        files = subprocess.check_output(["git", "archive", commit, "harness", "conf", "recipes", "data"])
        subprocess.run(["tar", "-x", "-C", source], input=files, check=True)
        run_in(place, "record", source=source)
        (pinned := Path(scratch, commit)).mkdir()
        shutil.move(place / INTERFACE, pinned)
        with tarfile.open(pinned / STORED, "w:xz") as archive:
            archive.add(place, ".")
        shutil.move(pinned, target)
    print(f"Pinned {commit} in {target}.")


def write_listing(path, sections):
    """JSON with one entry to a line, so that two releases can be compared with diff."""

    def lines(section):
        if isinstance(section, dict):
            return "{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in section.items()) + "\n}"
        return json.dumps(section, indent=0)

    path.write_text("{\n" + ",\n".join(f'"{name}": {lines(own)}' for name, own in sections.items()) + "\n}\n")


if __name__ == "__main__":
    pin(sys.argv[1])
