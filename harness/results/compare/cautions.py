"""What the reader of a comparison must know before trusting it."""

from collections import defaultdict
from collections.abc import Sequence

from harness.records import SERVED_BY, Run
from harness.results.compare.differences import MOST_PAIRS_BY_PART, Comparison, Difference
from harness.results.compare.entries import Entry
from harness.results.figures import number
from harness.results.metrics import LOW_LABELS

_EXAMPLES = 3
THESE_TERMS = (
    "The differences are about these terms, and say nothing of others. For terms in general, use claim=similar_terms."
)


def cautions(comparison: Comparison, group: Run) -> list[str]:
    # A sweep's problems are those of its runs; a recipe may have its own.
    notes = [*(group.problem.splitlines() if group.report.finding else []), *group.notes]
    for entry in comparison.entries:
        if entry.mark:
            outcome = "" if entry.scored else " and is left out"
            notes.append(f"{entry.label} did not finish{outcome}. {entry.run.problem.partition(chr(10))[0]}".strip())
    notes += _first_few([_missing_rows(found) for found in comparison.main if found.worst], "have missing rows")
    thin = [
        f"{a.name} and {b.name} share only {' and '.join(f'{n} of the questions of {part}' for part, n in own.items())}"
        ", too few to weigh as much as a whole part. Their difference leaves those out."
        for (a, b), own in comparison.left_out.items()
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
        apart = [f"{a.name} and {b.name}" for (a, b), own in comparison.untested.items() if own == reason]
        notes.append(f"Side by side without a test: {_some(apart)}. {reason}.")
    said_by = defaultdict(list)
    for entry in comparison.scored:
        for note in entry.run.notes:
            if note not in group.notes:
                said_by[note].append(entry.name)
    everyone = len(comparison.scored)
    said = {note: note if len(names) == everyone else f"{_some(names)}: {note}" for note, names in said_by.items()}
    urgent = [said.pop(note) for note in list(said) if note.startswith(LOW_LABELS)]
    return [*urgent, *notes, *said.values()]


def undermines(note: str) -> bool:
    """Whether a note bears on how far the finding can be trusted, and so has to be read before it."""
    return any(sign in note for sign in ("Warning: ", " did not finish", " missing rows"))


def version_warnings(entries: Sequence[Entry]) -> list[str]:
    versions: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        for version in entry.run.models.get("model", {}).get(SERVED_BY, ()):
            versions[str(entry.run.settings.model.get("name"))][version].append(entry.name)
    return [
        f"Warning: {name} answered in different versions, which may explain a difference: "
        f"{'; '.join(f'{version} in {_some(names)}' for version, names in own.items())}."
        for name, own in versions.items()
        if len(own) > 1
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
