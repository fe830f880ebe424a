"""Disks that fill, folders that two runs share, and files that were cut."""

import errno
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from harness.results import mlflow_mirror, tracking
from tests.loopback import HANG, Loopback, questions, varied
from tests.scripted import Script


class Disk:
    """Fails the write with this number, after a part of it, and if it `stays_full` all later ones too."""

    def __init__(self, patch, failing=-1, stays_full=False, under=""):
        self.writes, self.failed = 0, False
        self._failing, self._stays_full, self._under = failing, stays_full, str(under)
        opened, replaced, disk = Path.open, Path.replace, self

        class File:
            def __init__(self, file):
                self._file = file

            def write(self, content):
                disk.step(
                    self._file.name, lambda: self._file.write(content[: random.Random(failing).randrange(len(content))])
                )
                return self._file.write(content)

            def __getattr__(self, name):
                return getattr(self._file, name)

            def __enter__(self):
                return self

            def __exit__(self, *_):
                self._file.close()

        def open_(path, mode="r", *more, **named):
            if "r" in mode:
                return opened(path, mode, *more, **named)
            self.step(path)
            return File(opened(path, mode, *more, **named))

        patch.setattr(Path, "open", open_)
        patch.setattr(Path, "replace", lambda path, target: self.step(path) or replaced(path, target))

    def step(self, path, begin=None):
        if str(path).startswith(self._under):
            self.writes += 1
            if self.writes - 1 == self._failing or (self.failed and self._stays_full):
                self.failed = True
                if begin:
                    begin()
                # As from the system, the error names the file unless it comes from a write.
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), None if begin else str(path))


def results(outcome):
    return [(run.rows, run.metrics) for run in outcome.cells or [outcome]]


@pytest.mark.parametrize(("grid", "tried"), [([], None), (["-m", "prompt=BASE,GOLD"], 8)])
def test_after_a_failure_at_any_write_the_run_resumes_to_the_same_result(cli, monkeypatch, tmp_path, grid, tried):
    script = Script(lambda request: "ABCD"[len(request.messages[-1]["content"]) % 4])
    arguments = [*grid, *questions(3), *script.arguments()]
    with monkeypatch.context() as patch:
        disk = Disk(patch)
        expected = results(cli(*arguments))
    draw = random.Random(0)
    assert disk.writes > 20
    for failing in draw.sample(range(disk.writes), tried or disk.writes):
        monkeypatch.setenv("HARNESS_HOME", str(tmp_path / f"home{failing}"))
        out = f"out={tmp_path / f'out{failing}'}"
        with monkeypatch.context() as patch:
            Disk(patch, failing, stays_full=draw.random() < 0.5)
            broken = cli(*arguments, out, status=None)
        assert broken.status in (1, 2) and "No space left" in broken.stderr and "Traceback" not in broken.stderr, (
            failing
        )
        assert results(cli(*arguments, out)) == expected, failing


def test_nothing_is_paid_for_that_cannot_be_stored(cli, home, monkeypatch):
    with Loopback(varied) as server:
        arguments = [*questions(40), *server.arguments(), "model.concurrency=2"]
        home.mkdir()
        (home / "store").write_text("a file in the folder's place")
        for batch in ("false", "true"):
            assert "Replies cannot be stored in" in cli(*arguments, f"model.batch={batch}", status=1).stderr
        assert not server.calls
        (home / "store").unlink()
        with monkeypatch.context() as patch:
            Disk(patch, 9, stays_full=True, under=home / "store")
            assert "No space left" in cli(*arguments, status=1).stderr
        assert len(server.calls) <= 5 + 3  # the stored ones, the lost one, and those in flight
        assert cli(*arguments).metrics["n"] == 40
    assert len(server.calls) <= 40 + 3


def test_a_batch_whose_replies_could_not_be_stored_is_not_paid_again(cli, home, monkeypatch):
    with Loopback(varied) as server:
        arguments = [*questions(20), *server.arguments(), "model.batch=true", "model.poll_seconds=0.02"]
        with monkeypatch.context() as patch:
            Disk(patch, 15, stays_full=True, under=home / "store")
            cli(*arguments, status=1)
        assert len(server.batches) == 1
        assert cli(*arguments).metrics["n"] == 20
    assert len(server.calls) == 20


def test_a_folder_takes_one_run_at_a_time_and_a_killed_one_frees_it(cli, tmp_path):
    with Loopback(lambda call: HANG) as server:
        arguments, out = cli.completed([*questions(2), *server.arguments(), f"out={tmp_path / 'shared'}"])
        with subprocess.Popen([sys.executable, "-m", "harness", *arguments]) as first:
            try:
                while not server.calls and first.poll() is None:
                    time.sleep(0.05)
                record = (out / "run.json").read_bytes()
                assert "Another run is writing" in cli.refused(*arguments)
                assert (out / "run.json").read_bytes() == record
            finally:
                first.kill()
        server.script = varied
        assert cli(*arguments).metrics["n"] == 2


@pytest.mark.parametrize("released", [False, True])
def test_a_run_that_has_lost_rows_is_not_compared(cli, released):
    whole, cut = (cli(*questions(6), *Script(lambda request: "A").arguments()) for _ in range(2))
    samples = cut.folder / "samples.jsonl"
    samples.write_bytes(b"".join(samples.read_bytes().splitlines(keepends=True)[:4]))
    if released:  # which did not record the number of rows
        (cut.folder / "run.json").write_text(json.dumps(cut.record | {"extras": {}}))
    assert "has 4 rows, and its run wrote 6" in cli.refused("recipe=compare", f"runs=[{whole.folder},{cut.folder}]")


def test_a_run_with_a_damaged_record_can_be_run_again_in_its_folder(cli):
    arguments = [*questions(2), *Script(lambda request: "A").arguments()]
    first = cli(*arguments)
    (first.folder / "run.json").write_text('{"format_ver')
    assert "Run it again" in cli.refused("recipe=compare", f"runs=[{first.folder}]")
    assert cli(*arguments, f"out={first.folder}").metrics["n"] == 2
    assert list(first.folder.glob("earlier/*/samples.jsonl"))


def test_the_new_mlflow_database_is_closed_before_it_is_renamed(home, monkeypatch):
    """As Windows demands."""
    replaced, held = Path.replace, []

    def replace(path, target):
        held.append(str(path) in {file.path for file in psutil.Process().open_files()})
        return replaced(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    home.mkdir()
    assert mlflow_mirror.open_client().search_experiments()
    assert held == [False] and tracking.database().is_file()
