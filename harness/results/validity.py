"""Signs that a score measures how a model answers, and not what it knows."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from harness.records import UNREADABLE, Row, Run, Status
from harness.report import warning

NEARLY_ALWAYS = 0.9
FEWEST_ANSWERS = 10
LOW_LABEL_PROBABILITY = 0.25
_LETTERS = "Try prompt.answer=letter, which reads the likeliest label."
_CAUSES = {
    Status.UNPARSED: ("held no answer that could be read", f"Look at them in the report. {_LETTERS}"),
    Status.CUT_OFF: ("were cut off at the token limit", "Raise model.max_tokens, or turn the model's thinking off."),
    Status.REFUSED: ("were refusals", "Look at them in the report, and reword the prompt or the questions."),
}


class Problem(NamedTuple):
    cause: str  # a clause, such as "90% of the replies were refusals"
    fix: str


def score_problem(run: Run) -> Problem | None:
    """Returns a problem if at least half of the scored rows are unreadable, or in parts that get only one label."""
    scored = [row for row in run.rows if row.correct is not None]
    unreadable, stuck = sum(row.status in UNREADABLE for row in scored), _one_label_parts(run)
    if not scored or 2 * (unreadable + sum(stuck.values())) < len(scored):
        return None
    if not stuck:
        return unreadable_replies(scored)
    also = f", and {unreadable_replies(scored).cause}" if unreadable else ""
    fix = "Try prompt.answer=likelihood or another wording. task.rotations=true shows whether it goes by position."
    return Problem(f"the model gave one label nearly always ({'; '.join(stuck)}){also}", fix)


def unreadable_replies(rows: Sequence[Row]) -> Problem:
    """Describes the unreadable rows among these, with the fix for the most common cause. There must be some."""
    counts = Counter(row.status for row in rows if row.status in UNREADABLE).most_common()
    shares = [f"{times / len(rows):.0%} of the replies {_CAUSES[status][0]}" for status, times in counts]
    return Problem(" and ".join(shares), _CAUSES[counts[0][0]][1])


def warn_of_one_label(run: Run) -> None:
    if stuck := _one_label_parts(run):
        run.notes.append(warning(f"the model gives one label nearly always: {'; '.join(stuck)}."))


def add_label_probability(run: Run) -> None:
    """prompt.answer=letter picks the likeliest label, even if the model was about to write something else."""
    scored = [row.details["logprobs"] for row in run.rows if isinstance(row.details.get("logprobs"), dict)]
    if run.settings.prompt.get("answer") != "letter" or not scored:
        return
    held = [min(1.0, sum(math.exp(min(0.0, logprob)) for logprob in labels.values())) for labels in scored]
    run.metrics["label_probability"] = mean = fmean(held)
    if mean < LOW_LABEL_PROBABILITY:
        text = (
            f"the labels hold only {mean:.1%} of the model's probability, so it would rather write something "
            "else, and this score may not show what it knows. If it starts by thinking, turn that off, as with "
            "+model.chat_options.enable_thinking=false, or model.reasoning_effort=none on a server. "
            "Otherwise use prompt.answer=generate."
        )
        run.notes.append(warning(text))


def _one_label_parts(run: Run) -> dict[str, int]:
    """Finds the parts in which the model nearly always gives the same label. Returns description → answer count."""
    parts = defaultdict(list)
    for row in () if run.one_label_expected else run.rows:
        if (row.options and row.answer in row.labels) or (isinstance(row.answer, bool) and isinstance(row.gold, bool)):
            parts[row.part].append(row)
    found = {}
    for part, answered in parts.items():
        label, times = Counter(row.answer for row in answered).most_common(1)[0]
        # Where one label nearly always is right, a good model gives it nearly always too.
        wrongly = [row.answer == label for row in answered if row.gold != label]
        size = len(answered)
        if size >= FEWEST_ANSWERS and times >= NEARLY_ALWAYS * size and 2 * sum(wrongly) > len(wrongly):
            shown = str(label).lower() if isinstance(label, bool) else label
            found[f"{shown} in {times / size:.0%} of its answers" + (f" on {part}" if part else "")] = size
    return found
