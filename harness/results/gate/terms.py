"""The gate's checks on single terms: those that must pass, and those whose meanings have changed."""

from collections.abc import Iterator, Sequence

from harness.data.terms import mentions, spellings
from harness.records import Check, Decision, Row, Run
from harness.results import folder
from harness.results.figures import counted
from harness.tasks.items import term_key


def must_pass(term: str, label: str, rows: Sequence[Row]) -> Check:
    """Like a unit test, this has no interval: every answer on the term must be right."""
    name, keys = f"{label}: every answer on {term} is right", set(map(term_key, spellings(term)))
    names_terms = any(row.term for row in rows)
    about = [
        row
        for row in rows
        if (keys.intersection(map(term_key, spellings(row.term))) if names_terms else mentions(term, row.question))
    ]
    if wrong := [row for row in about if row.correct is False]:
        first = f"To {wrong[0].question[:200]!r} it said {wrong[0].reply[:200]!r}."
        return Check(name, Decision.WORSE, f"It missed {len(wrong)} of {len(about)}. {first}")
    if not about or any(row.correct is None for row in about):
        return Check(name, Decision.INCOMPLETE, "Some have no verdict." if about else "No question is about this term.")
    return Check(name, Decision.PASSED, f"It gave {counted(len(about), 'right answer')}.")


def drift_checks(run: Run) -> Iterator[Check]:
    """What this run, and those inside it, noticed of a changed glossary."""
    if run.drift:
        yield Check("The questions fit the glossary", Decision(run.drift[0]), run.drift[1])
    for child in folder.children(run, rows=False):
        yield from drift_checks(child)
