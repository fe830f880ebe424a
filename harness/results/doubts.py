"""Signs that a score measures how a model answers, and not what it knows. They come before any finding."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from harness.records import UNREADABLE, Row, Run, Status

NEARLY_ALWAYS = 0.9
FEWEST_ANSWERS = 10
_MOSTLY = 0.5
_LETTERS = "Try prompt.answer=letter, which reads the likeliest label."
_CAUSES = {
    Status.UNPARSED: ("held no answer that could be read", f"Look at them in the report. {_LETTERS}"),
    Status.CUT_OFF: ("were cut off at the token limit", "Raise model.max_tokens, or turn the model's thinking off."),
    Status.REFUSED: ("were refusals", "Look at them in the report, and reword the prompt or the questions."),
}


class Doubt(NamedTuple):
    happened: str  # a clause, such as "90% of the replies were refusals"
    mend: str


def doubt_about(run: Run) -> Doubt | None:
    """Set if at least half of the scored rows are unreadable, or belong to parts that get one label."""
    scored = [row for row in run.rows if row.correct is not None]
    unreadable, stuck = [row for row in scored if row.status in UNREADABLE], habits(scored)
    if not scored or len(unreadable) + sum(rows for _, rows in stuck) < _MOSTLY * len(scored):
        return None
    if not stuck:
        return unreadable_replies(scored)
    also = f", and {unreadable_replies(scored).happened}" if unreadable else ""
    mend = "Try prompt.answer=likelihood or another wording. task.rotations=true shows whether it goes by position."
    return Doubt(f"the model gave one label nearly always ({'; '.join(text for text, _ in stuck)}){also}", mend)


def unreadable_replies(rows: Sequence[Row]) -> Doubt:
    """Some of these rows are unreadable. The commonest cause gives the mend."""
    counts = Counter(row.status for row in rows if row.status in UNREADABLE).most_common()
    shares = [f"{times / len(rows):.0%} of the replies {_CAUSES[status][0]}" for status, times in counts]
    return Doubt(" and ".join(shares), _CAUSES[counts[0][0]][1])


def habits(rows: Sequence[Row]) -> list[tuple[str, int]]:
    """For each part in which the model gives one label nearly always: that in words, and the part's answers."""
    parts = defaultdict(list)
    for row in rows:
        if (row.options and row.answer in row.labels) or (isinstance(row.answer, bool) and isinstance(row.gold, bool)):
            parts[row.part].append(row)
    found = []
    for part, own in parts.items():
        label, times = Counter(row.answer for row in own).most_common(1)[0]
        # Where one label nearly always is right, a good model gives it nearly always too.
        elsewhere = [row.answer == label for row in own if row.gold != label]
        if len(own) >= FEWEST_ANSWERS and times >= NEARLY_ALWAYS * len(own) and 2 * sum(elsewhere) > len(elsewhere):
            shown = str(label).lower() if isinstance(label, bool) else label
            found.append(
                (f"{shown} in {times / len(own):.0%} of its answers" + (f" on {part}" if part else ""), len(own))
            )
    return found
