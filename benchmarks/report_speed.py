"""Time to write and to use a report, at a small and a large number of samples.

python -m benchmarks.report_speed [SAMPLES]
"""

import random
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from string import ascii_lowercase
from time import perf_counter, process_time

from playwright.sync_api import expect

from harness.records import Measure, Row, Status
from harness.report import Table
from harness.results import folder
from harness.results.figures import as_markdown
from harness.results.measure import finish_measuring
from harness.results.metrics import add_metrics
from harness.results.present import present
from harness.runs.config import compose
from tests.browser import opened

PATIENCE = 120_000  # milliseconds


def rows(count):
    """About 1 kB each, of random words, which compress worse than prose."""
    rng = random.Random(0)
    words = ["".join(rng.choices(ascii_lowercase, k=rng.randint(2, 9))) for _ in range(5000)]
    for number in range(count):
        question, *options = (" ".join(rng.choices(words, k=length)) for length in (20, 4, 4, 4, 4))
        answer, gold = rng.choices("ABCD", k=2)
        yield Row(
            id=str(number),
            question=question,
            options=options,
            labels=["A", "B", "C", "D"],
            messages=[{"role": "user", "content": "\n".join([" ".join(words[:30]), question, *options])}],
            reply=f"{answer} (reply {number})",
            answer=answer,
            gold=gold,
            status=Status.OK,
            correct=answer == gold,
            score=float(answer == gold),
            values={"accuracy": float(answer == gold)},
            cluster=str(number // 3),
            part="",
            groups={"third": str(number % 3)},
        )


def measured(count, place):
    figures = {}

    @contextmanager
    def timed(name, clock=perf_counter):
        start = clock()
        yield
        figures[name] = f"{clock() - start:.2f}"

    with folder.running(compose(["task=choice"]), place) as run:
        run.measures, run.parent = [Measure("accuracy")], "silent"
        with folder.adding_rows(run) as add:
            for row in rows(count):
                add(row)
        with timed("metrics, rules and page, CPU s", process_time):
            add_metrics(run)
            finish_measuring(run)
            present(run)
    figures["page, MB"] = f"{(place / 'report.html').stat().st_size / 1e6:.1f}"
    expect.set_options(timeout=PATIENCE)
    with opened(place / "report.html") as page:
        status = page.locator("#count")
        with timed("open, s"):
            page.reload()
            expect(status).to_contain_text(f"{count:,} of")
        with timed("filter, s"):
            page.select_option("#filter", "right")
            expect(status).to_contain_text(f"{sum(row.correct for row in run.rows):,} of")
        page.select_option("#filter", "all")
        with timed("search, s"):
            page.fill("#search", f"(reply {count - 1})")
            expect(page.locator(".sample")).to_have_count(1)
    return figures


if __name__ == "__main__":
    large = int(sys.argv[1]) if sys.argv[1:] else 100_000
    with tempfile.TemporaryDirectory() as scratch:
        results = {count: measured(count, Path(scratch) / str(count)) for count in (large // 10, large)}
    lines = [[f"{count:,}", *figures.values()] for count, figures in results.items()]
    print(as_markdown(Table("Report", ["samples", *results[large]], lines)))
