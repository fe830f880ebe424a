"""The warnings and other notes of a comparison."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import filterfalse

from harness.entry import Entry
from harness.records import SERVED_BY, Run
from harness.report import Note, Severity, is_warning, severity_of, warnings_first
from harness.results.compare.differences import MOST_PAIRS_BY_PART, Comparison, Difference
from harness.results.figures import number

_EXAMPLES = 3
THESE_TERMS = (
    "The differences are about these terms, and say nothing of others. For terms in general, use claim=similar_terms."
)


def comparison_notes(comparison: Comparison, group: Run) -> list[str]:
    """The notes on the comparison and on its runs, with the warnings first."""
    # A sweep's problems are those of its runs, which follow. Only a recipe can have others.
    problems = group.problem.splitlines() if group.report.finding else []
    for entry in comparison.entries:
        if entry.mark:
            outcome, cause = "" if entry.scored else " and is left out", entry.run.problem.partition("\n")[0]
            problems.append(f"{entry.label} did not finish{outcome}. {cause}".strip())
    problems += _first_few([_missing_rows(found) for found in comparison.main if found.worst], "have missing rows")
    notes: list[str] = [*(Note(text, Severity.WARNING) for text in problems), *group.notes]
    thin = [
        f"{a.name} and {b.name} share only {' and '.join(f'{n} of the questions of {part}' for part, n in few.items())}"
        ", too few to weigh as much as a whole part. Their difference leaves those out."
        for (a, b), few in comparison.left_out.items()
    ]
    notes += _first_few(thin, "leave out a part")
    partial = [
        f"{found.label} rests on the {found.pairs:,} shared rows, of {sizes[1]:,} and {sizes[0]:,}."
        for found in comparison.main
        if found.pairs < max(sizes := [entry.run.metrics.get("n", 0) for entry in (found.a, found.b)])
    ]
    notes += _first_few(partial, "share only some of their rows")
    if any(found.a.run.fixed_terms and found.b.run.fixed_terms for found in comparison.main):
        notes.append(THESE_TERMS)
    if comparison.parts_untested:
        notes.append(
            f"With more than {MOST_PAIRS_BY_PART} pairs of runs, only the overall scores are tested, and not those of "
            "the parts. For these, compare fewer runs with recipe=compare."
        )
    for reason in dict.fromkeys(comparison.untested.values()):
        apart = [f"{a.name} and {b.name}" for (a, b), each in comparison.untested.items() if each == reason]
        notes.append(f"Side by side without a test: {_some(apart)}. {reason}.")
    run_notes = _run_notes(comparison.scored, group)
    return warnings_first([*filter(is_warning, run_notes), *notes, *filterfalse(is_warning, run_notes)])


def _run_notes(entries: Sequence[Entry], group: Run) -> list[str]:
    """Each distinct note once, with the names of its runs unless all of them have it."""
    runs_with = defaultdict(list)
    for entry in entries:
        for note in entry.run.notes:
            if note not in group.notes:
                runs_with[note].append(entry.name)
    return [
        note if len(names) == len(entries) else Note(f"{_some(names)}: {note}", severity_of(note))
        for note, names in runs_with.items()
    ]


def version_warnings(entries: Sequence[Entry]) -> list[str]:
    versions: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        for version in entry.run.models.get("model", {}).get(SERVED_BY, ()):
            versions[str(entry.run.settings.model.get("name"))][version].append(entry.name)
    return [
        f"Warning: {name} answered in different versions, which may explain a difference: "
        f"{'; '.join(f'{version} in {_some(names)}' for version, names in served.items())}."
        for name, served in versions.items()
        if len(served) > 1
    ]


def _first_few(notes: Sequence[str], others: str) -> list[str]:
    return [*notes[:_EXAMPLES], *[f"{len(notes) - _EXAMPLES} more pairs {others}."] * (len(notes) > _EXAMPLES)]


def _missing_rows(found: Difference) -> str:
    low, high = (number(end, found.measure, signed=True) for end in found.limits)
    reach = f", the difference lies between {low} and {high}" if low and high else " is unknown"
    return f"{found.label}: whatever the {found.worst and found.worst.missing:,} missing rows would have been{reach}."


def _some(names: Sequence[str]) -> str:
    more = f"; and {len(names) - _EXAMPLES} more" if len(names) > _EXAMPLES else ""
    return "; ".join(names[:_EXAMPLES]) + more
