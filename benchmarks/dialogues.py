"""The 260 test dialogues against a loopback server with 200 ms latency: all at once, and one at a time.

    python -m benchmarks.dialogues

Both sides are whole commands, start-up included, each with an empty store. One at a time takes about ten minutes.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.dialogues import jax, seeker
from tests.loopback import Loopback

LATENCY = 0.2


def timed(*settings):
    replies = {"seeker": seeker("How?", "Which?", "And which?", "Where?", "Goodbye."), "jax": jax(answers=True)}
    with (
        tempfile.TemporaryDirectory() as home,
        Loopback(lambda call: replies[call.body["model"]](call.prompt), latency=LATENCY) as server,
    ):
        models = [*server.arguments(name="seeker"), *server.arguments("provider", name="jax")]
        command = [sys.executable, "-m", "harness", "task=clarq", *models, "tracking=false", f"out={home}/run"]
        start, cpu = time.monotonic(), _child_cpu()
        environment = os.environ | {"HARNESS_HOME": home, "OPENAI_API_KEY": "unused"}
        subprocess.run([*command, *settings], env=environment, check=True, stdout=subprocess.DEVNULL)
        seconds = time.monotonic() - start
        rows = [json.loads(line) for line in Path(home, "run", "samples.jsonl").read_bytes().splitlines()]
        print(
            f"{' '.join(settings) or 'defaults'}: {len(rows)} dialogues, {len(server.calls)} calls, at most "
            f"{server.most_in_flight} in flight, {seconds:.1f} s ({_child_cpu() - cpu:.1f} s of CPU)",
            flush=True,
        )
    return seconds, [row["details"]["transcript"] for row in rows]


def _child_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--concurrency", type=int, default=64)
    concurrency = parser.parse_args().concurrency
    serial, expected = timed("task.at_once=1")
    for settings in ([], [f"model.concurrency={concurrency}", f"provider.concurrency={concurrency}"]):
        seconds, transcripts = timed(*settings)
        assert transcripts == expected, "The transcripts differ."
        print(f"  {serial / seconds:.1f} times faster than one at a time, with the same transcripts")


if __name__ == "__main__":
    main()
