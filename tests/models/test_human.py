"""A person as the seeker, typing at a real pseudo-terminal."""

import os
import select
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.conftest import Outcome
from tests.dialogues import jax, quest_file, turns
from tests.loopback import Loopback

pty = pytest.importorskip("pty")

# Makes the terminal the process's own, so that Ctrl-C arrives as a signal.
LAUNCH = "import os, runpy; os.login_tty(0); runpy.run_module('harness', run_name='__main__')"


class Terminal:
    def __init__(self, device, process, folder):
        self._device, self._process, self._folder = device, process, folder

    def answer(self, keys):
        """Waits for the cue, types, and returns what the screen showed before."""
        screen = b""
        while not screen.endswith(b"You: ") or select.select([self._device], [], [], 0.1)[0]:
            chunk = self._read()
            assert chunk, screen.decode()
            screen += chunk
        os.write(self._device, keys.encode())
        return screen.decode()

    def finish(self):
        screen = b"".join(iter(self._read, b""))
        return Outcome(self._process.wait(), screen.decode(), "", self._folder)

    def _read(self):
        assert select.select([self._device], [], [], 120)[0], "The screen stays still."
        try:
            return os.read(self._device, 4096)
        except OSError:  # how Linux tells that the other side has closed
            return b""


@pytest.fixture
def terminal(cli):
    @contextmanager
    def start(*arguments):
        arguments, out = cli.completed(["task=clarq", "model=human", *server.arguments("provider"), *arguments])
        ours, theirs = pty.openpty()
        process = subprocess.Popen(
            [sys.executable, "-c", LAUNCH, *arguments], stdin=theirs, stdout=theirs, stderr=theirs
        )
        os.close(theirs)
        try:
            yield Terminal(ours, process, out)
        finally:
            process.kill()
            process.wait()
            os.close(ours)

    with Loopback(lambda call: jax(answers=True)(call.prompt)) as server:
        yield start


def test_a_person_plays_one_dialogue_at_a_time_and_is_scored(terminal, home):
    with terminal("data=sample") as person:
        briefing = person.answer("How do I start?\n")
        assert "lamplighter" in briefing and "courier" not in briefing
        second = person.answer("\n")
        assert "Jax: Climb the tower" in second and "lamplighter" not in second
        person.answer("Which towet\x7fr?\n")
        assert "south tower" in person.answer("Which oil? 油\n")
        person.answer("goodbye\n")
        assert "courier" in person.answer("\x04")
        run = person.finish()
    assert turns(run.rows[0])[1::2] == ["How do I start?", "Which tower?", "Which oil? 油", "goodbye"]
    assert (run.status, run.metrics["n"], run.metrics["success_rate"]) == (1, 1, 1)
    assert not any("HumanModel" in path.read_text() for path in home.glob("store/*/*/model.json"))


def test_a_named_person_goes_on_in_mid_dialogue_after_ctrl_c(terminal, tmp_path):
    arguments = (quest_file(tmp_path, facts=["Go \x1b[2Jnorth."]), "model.name=ada")
    with terminal(*arguments) as person:
        person.answer("How?\n")
        person.answer("\x03")
        stopped = person.finish()
    assert stopped.status == 1 and "The player stopped" in stopped.stdout
    with terminal(*arguments) as person:
        assert "You: How?" in person.answer("Where?\n")
        assert "\x1b[2J" not in person.answer("GOODBYE\n")
        run = person.finish()
    assert (run.status, run.metrics["success_rate"], run.record["axes"]["model"]) == (0, 1, "ada")
