"""How often the exact sense is in the top 5, for NewTerm 2023's COMA and CSJ, among three editions' definitions.

    python -m benchmarks.retrieval [a preset or settings, as rag=bm25 or rag.reranker=null]

It runs recipe=rag rag.top=5 with a scripted model, and exits with 1 if a search by question is below the target.
"""

import contextlib
import io
import json
import sys

from harness.cli.main import main
from harness.data import published
from harness.results.folder import new_folder
from tests.scripted import Script

EDITIONS = ("benchmark_2022", "benchmark_2023", "multilingual_2024")
TASKS = ("coma", "csj")
TARGET = 0.9


def measured(settings):
    glossaries = ",".join(str(published.fetch(f"newterm/{edition}/new_terms.jsonl")) for edition in EDITIONS)
    out = new_folder("retrieval")
    items = ["task=newterm", "year=2023", f"task.subtasks=[{','.join(TASKS)}]", "task.templates=[0]"]
    command = ["recipe=rag", "rag.top=5", f"rag.path=[{glossaries}]", *items, "tracking=false", f"out={out}"]
    with contextlib.redirect_stdout(io.StringIO()):  # the scripted model's scores mean nothing
        if status := main([*command, *Script(lambda request: "A").arguments(), *settings]):
            sys.exit(status)
    return json.loads((out / "metrics.json").read_bytes())


if __name__ == "__main__":
    metrics = measured(sys.argv[1:])
    print(f"{metrics['rag/passages']} distinct definitions; {metrics['rag/sense_unknown']} items left out")
    for track in ("question", "term"):
        for task in TASKS:
            value, low, high = (metrics[f"rag/{track}/{task}/right_sense{end}"] for end in ("", "_low", "_high"))
            print(f"by {track}, {task}, {metrics[f'rag/{track}/{task}/n']} items: {value:.1%} [{low:.1%}, {high:.1%}]")
    sys.exit(any(metrics[f"rag/question/{task}/right_sense"] < TARGET for task in TASKS))
