"""Hosted evaluation beside lm-eval and Inspect, against a loopback server. See docs/results.md.

    python benchmarks/api.py [--only speed faults kill leak keys scale] [--limit N] [--environments DIR]

The two are installed on first use, each into an environment of its own.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.api_tools import IN_FLIGHT, KEY, Inspect, LmEval, Ours, Tool
from harness.runs.assembly import assemble
from harness.runs.config import compose
from harness.tasks.newterm.files import published_files
from tests.loopback import Call, Fail, Loopback, RateLimit

LATENCY = 0.2
KEY_LIMIT = (10, 0.4)  # a burst of 10 requests, refilled at 25 a second
Line = list[str]


@dataclass
class Outcome:
    status: int
    seconds: float
    cpu: float
    megabytes: float
    output: bytes


class Benchmark:
    def __init__(self, scratch: Path, limit: int | None, environments: Path | None) -> None:
        self.scratch = scratch
        self.limit = limit
        self.replies: dict[str, str] = {}
        self.requests = self._write_questions()
        self.ours = Ours(scratch)
        self.rivals = [LmEval(scratch, environments), Inspect(scratch, environments)] if environments else []
        self.tools = [*self.rivals, self.ours]
        for tool in self.tools:  # compiles its bytecode, and fills its caches and databases
            with Loopback(self.answer) as server:
                warm_up = self.run(tool, server, limit=1)
            if warm_up.status:
                sys.exit(f"{tool.name} does not run:\n{warm_up.output.decode(errors='replace')}")

    def answer(self, call: Call) -> str:
        return self.replies.get(call.messages[-1]["content"], "A")

    def speed(self) -> Iterator[Line]:
        runs = [self._timed(tool) for tool in self.tools]
        yield ["Whole command", *(f"{run.seconds:.1f} s (CPU {run.cpu:.1f} s)" for run, _ in runs)]
        yield ["Share of replies correct", *(_share(share) for _, share in runs)]
        shutil.rmtree(self.ours.home)
        first, _ = self._timed(self.ours)
        yield self._ours("Whole command, creating MLflow's database", f"{first.seconds:.1f} s (CPU {first.cpu:.1f} s)")
        if self.rivals:
            best = min(run.seconds for run, _ in runs[:-1])
            ratios = f"{best / runs[-1][0].seconds:.2f}x ({best / first.seconds:.2f}x creating it)"
            yield self._ours("Speed against the better of the two", ratios)

    def faults(self) -> Iterator[Line]:
        ends, leaks = [], []
        for tool in self.tools:
            dice = random.Random(0)
            with Loopback(lambda call, dice=dice: Fail(500) if dice.random() < 0.1 else self.answer(call)) as server:
                server.latency = LATENCY
                run = self.run(tool, server)
            share = tool.share_correct()
            ends.append(f"{'aborts' if run.status else 'completes'} in {run.seconds:.0f} s, {_share(share)}")
            leaks.append(_leaks(tool, run))
        yield ["10% of calls answer 500", *ends]
        yield ["Key in output, in that run", *leaks]

    def kill(self) -> Iterator[Line]:
        repeats = []
        for tool in self.tools:
            with Loopback(self.answer, LATENCY) as server:
                self.run(tool, server, kill_when=lambda: len(server.calls) >= self.requests // 2)
                time.sleep(2 * LATENCY)
                sent = len(server.calls)
                self.run(tool, server, afresh=False)
                repeats.append(f"{len(server.calls) - self.requests} of {sent}")
        yield ["Requests repeated after kill -9", *repeats]

    def leak(self) -> Iterator[Line]:
        leaks = []
        for tool in self.tools:
            with Loopback(keys=[]) as server:
                leaks.append(_leaks(tool, self.run(tool, server, limit=1)))
        yield ["Key in output, when a 401 quotes it", *leaks]

    def keys(self) -> Iterator[Line]:
        keys = [f"{KEY}{number}" for number in range(4)]
        with Loopback(self.answer, LATENCY, keys=keys[1:]) as server:
            run = self.run(self.ours, server, keys=keys[:3])
        wasted = sum(call.key == keys[0] for call in server.calls)
        end = f"{'aborts' if run.status else 'completes'}, {_share(self.ours.share_correct())}"
        yield self._ours("Three keys, one revoked", f"{end}; calls on the dead key: {wasted}")
        rates, refused = [], 0
        for count in (1, 4):
            with Loopback(self.answer, LATENCY, rate_limit=RateLimit(*KEY_LIMIT)) as server:
                self.run(self.ours, server, keys=keys[:count])
            rates.append(len(server.answered) / (server.calls[-1].time + LATENCY - server.calls[0].time))
            refused += len(server.calls) - len(server.answered)
        figures = f"{rates[1] / rates[0]:.2f}x ({rates[0]:.1f} and {rates[1]:.1f} a second; {refused} refused)"
        yield self._ours("Four rate-limited keys against one", figures)

    def scale(self) -> Iterator[Line]:
        for size in (100 * self.limit, 1000 * self.limit) if self.limit else (10_000, 100_000):
            path = self.scratch / "sums.jsonl"
            options = ([str(n + step) for step in range(1, 5)] for n in range(size))
            rows = ({"question": f"What is {n} + 1?", "choices": four, "answer": "A"} for n, four in enumerate(options))
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
            with Loopback() as server:
                run = self.run(self.ours, server, extra=["task=choice", f"data={path}", "limit=null", "tracking=false"])
            assert (run.status, len(server.calls)) == (0, size), run.output
            each = f"{run.seconds / size * 1000:.2f} ms (CPU {run.cpu / size * 1000:.2f} ms)"
            memory = f"{run.megabytes / size * 1000:.1f} kB of {run.megabytes:.0f} MB"
            yield self._ours(f"Each of {size:,} requests, no latency", f"{each}, {memory}")

    def run(
        self,
        tool: Tool,
        server: Loopback,
        *,
        limit: int | None = None,
        keys: Sequence[str] = (),
        extra: Sequence[str] = (),
        afresh: bool = True,
        kill_when: Callable[[], bool] | None = None,
    ) -> Outcome:
        if afresh:
            tool.forget()
        command = [*tool.command(server.url, limit or (self.limit if tool is self.ours else None)), *extra]
        environment = tool.environment(server.root) | {"OPENAI_API_KEYS": ",".join(keys)}
        with tempfile.TemporaryFile() as output:
            start = time.monotonic()
            process = subprocess.Popen(command, cwd=self.scratch, env=environment, stdout=output, stderr=output)
            resident = 0.0
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                resident = max(resident, _resident_megabytes(process.pid))
                if kill_when and kill_when():
                    os.kill(process.pid, signal.SIGKILL)
                time.sleep(0.02)
            seconds, (_, status, usage) = time.monotonic() - start, ended
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            return Outcome(process.returncode, seconds, usage.ru_utime + usage.ru_stime, resident, output.read())

    def _timed(self, tool: Tool) -> tuple[Outcome, float | None]:
        with Loopback(self.answer, LATENCY) as server:
            run = self.run(tool, server)
        assert (run.status, len(server.calls)) == (0, self.requests), run.output
        return run, tool.share_correct()

    def _ours(self, title: str, figure: str) -> Line:
        return [title, *("" for _ in self.rivals), figure]

    def _write_questions(self) -> int:
        """Our own prompts, for the other two. The server answers about two in three correctly."""
        (data := self.scratch / "newterm").mkdir()
        for path in published_files("2023", ["coma", "cost", "csj"], unfiltered=False).values():
            shutil.copy(path, data)
        parts = assemble(compose([f"data={data}", f"limit={self.limit or 'null'}"]))
        items = parts.task.load().items
        with (self.scratch / "questions.jsonl").open("w") as file:
            for item in items:
                messages = parts.prompt.request(item).messages
                labels = item.labels or parts.prompt.wording[item.kind]["templates"][item.template]["labels"]
                gold = item.gold if item.labels else labels[not item.gold]
                question = messages[-1]["content"]
                wrong = next(label for label in labels if label != gold)
                self.replies[question] = gold if zlib.crc32(question.encode()) % 3 else wrong
                print(json.dumps({"messages": messages, "gold": gold}), file=file)
        return len(items)


def _resident_megabytes(pid: int) -> float:
    """Sampled, since the peak that wait4 gives starts at the size of this process."""
    try:
        return psutil.Process(pid).memory_info().rss / 1e6
    except psutil.Error:
        return 0


def _share(share: float | None) -> str:
    return "no result" if share is None else f"{share:.2%}"


def _leaks(tool: Tool, run: Outcome) -> str:
    saved = 0
    for path in filter(Path.is_file, [*tool.out.rglob("*"), *tool.home.rglob("*")]):
        saved += KEY.encode() in tool.contents(path)
    return f"printed {run.output.count(KEY.encode())} times, in {saved} files"


def main() -> None:
    parts = ("speed", "faults", "kill", "leak", "keys", "scale")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--limit", type=int, help="items per task, for a quick trial")
    parser.add_argument("--environments", type=Path, default=Path.home() / ".cache" / "harness-benchmarks")
    parser.add_argument("--ours-alone", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        environments = None if options.ours_alone else options.environments.absolute()
        benchmark = Benchmark(Path(scratch), options.limit, environments)
        lines = []
        for part in options.only:
            for line in getattr(benchmark, part)():
                print(" | ".join(line), f"[load {os.getloadavg()[0]:.1f}]", file=sys.stderr)
                lines.append(line)
    title = f"NewTerm 2023, {benchmark.requests:,} requests, {LATENCY * 1000:.0f} ms, {IN_FLIGHT} in flight"
    print(tabulate(lines, [title, *(rival.title for rival in benchmark.rivals), "ours"], tablefmt="github"))


if __name__ == "__main__":
    main()
