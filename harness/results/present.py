"""What is made from finished runs, for people to read."""

from harness.records import Run
from harness.results import folder
from harness.results.summary import summary


def present_run(run: Run) -> None:
    """Called when an evaluation's rows and metrics are final."""
    if not run.parent:
        print(summary(run))


def present_group(group: Run) -> None:
    """Called when all the runs inside a sweep's folder have ended."""
    for run in folder.children(group):
        if run.metrics:
            print(summary(run), end="\n\n")
