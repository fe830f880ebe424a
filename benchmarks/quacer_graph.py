"""Time and memory to prepare generated graphs in Wikidata5m's raw format, and to draw questions from them.

    python benchmarks/quacer_graph.py                    # 0.3 M and 3 M triples
    python benchmarks/quacer_graph.py --folder FOLDER    # a graph that you have

Each graph is measured in a process of its own, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import os
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tabulate import tabulate

from harness.runs.assembly import assemble
from harness.runs.config import compose
from harness.tasks.quacer.graph import raw

TRIPLES_PER_ENTITY = 4.5  # as in Wikidata5m
RELATIONS = 822
ALIASES = 5
DRAWS = 2000
FILLER = "It has been described at length in several surveys of the region and of its long history. " * 3


def name(entity: int) -> str:
    return f"{entity * 2654435761 % 2**32:x}a".title()  # so that names do not arrive in sorted order


def generate(folder: Path, triples: int) -> None:
    """Ids and heads come in random order, degrees are skewed, and each text mentions its entity's tails."""
    rng = random.Random(0)
    count = round(triples / TRIPLES_PER_ENTITY)
    ids = rng.sample(range(count), count)
    edges = [
        (int(count * rng.random() ** 1.4), int(RELATIONS * rng.random() ** 4), int(count * rng.random() ** 3))
        for _ in range(triples)
    ]
    facts: list[list[str]] = [[] for _ in range(count)]
    with ExitStack() as stack:
        files = {
            role: stack.enter_context((folder / file).open("w", encoding="utf-8")) for role, file in raw.NAMES.items()
        }
        for head, relation, tail in edges:
            files["triples"].write(f"Q{ids[head]}\tP{relation}\tQ{ids[tail]}\n")
            facts[head].append(f"Its link {relation} is {name(tail)}.")
        for entity in rng.sample(range(count), count):
            own = name(entity)
            aliases = [own, f"{own} é", *(f"{own} the {number}th" for number in range(ALIASES - 2))]
            files["entities"].write("\t".join([f"Q{ids[entity]}", *aliases]) + "\n")
            files["texts"].write(f"Q{ids[entity]}\t{own} is a place. {' '.join(facts[entity])} {FILLER}\n")
        files["relations"].writelines(f"P{number}\tlink {number}\ttie {number}\n" for number in range(RELATIONS))


def peak_mb() -> int:
    if sys.platform == "linux":  # there, ru_maxrss starts from the parent's
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 2**20


def measure(folder: Path, home: Path) -> dict[str, float]:
    os.environ["HARNESS_HOME"] = str(home)
    task = assemble(compose(["task=quacer", f"data={folder}", f"limit={DRAWS}", f"task.queries={DRAWS}"])).task
    before, wall, cpu = peak_mb(), time.perf_counter(), time.process_time()
    assert task.corpus
    figures = {
        "source MB": sum(path.stat().st_size for path in folder.iterdir()) / 2**20,
        "index MB": sum(path.stat().st_size for path in home.glob("graphs/*.sqlite")) / 2**20,
        "prepare CPU s": time.process_time() - cpu,
        "prepare wall s": time.perf_counter() - wall,
        "MB before": before,
        "peak MB": peak_mb(),
    }
    cpu = time.process_time()
    drawn = sum(1 for _ in task.load().items)
    return figures | {"draws per CPU s": drawn / (time.process_time() - cpu), "peak MB drawing": peak_mb()}


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--triples", type=int, nargs="+", default=[300_000, 3_000_000])
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    results = {}
    for size in [None] if arguments.folder else arguments.triples:
        with tempfile.TemporaryDirectory() as generated, tempfile.TemporaryDirectory() as home:
            if size:
                in_new_process(generate, Path(generated), size)
            label = f"{size:,} triples" if size else arguments.folder.name
            results[label] = in_new_process(measure, arguments.folder or Path(generated), Path(home))
    first, last = next(iter(results.values())), results[label]
    rows = [[key, *(each[key] for each in results.values()), last[key] / first[key]] for key in first]
    print(tabulate(rows, ["", *results, "last / first"], floatfmt=".1f"))


if __name__ == "__main__":
    main()
