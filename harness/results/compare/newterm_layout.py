"""The NewTerm paper's table: COMA, COST, CSJ, their mean, and the mean with the meaning given, per edition."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from harness.report import Table
from harness.results.compare.entries import Entry, named

SUBTASKS = ("coma", "cost", "csj")
WITHOUT_MEANING = {"GOLD": "BASE", "FEW_SHOT_GOLD": "FEW_SHOT"}


def newterm_table(entries: Sequence[Entry], full_names: bool = False) -> Table | None:
    """None if no run is of NewTerm. `full_names` puts the edition on every column, not only on its first."""
    scores: dict[tuple[str, str, bool], dict[str, float]] = defaultdict(dict)
    unfinished = set()
    for entry in entries:
        if not (entry.parts and set(entry.parts) <= set(SUBTASKS)):
            continue
        axes, prompt = entry.run.axes, entry.run.axes.get("prompt", "BASE")
        settings = {key: value for key, value in entry.settings.items() if key not in ("task", "year", "data")}
        settings |= {"model": axes.get("model", ""), "prompt": WITHOUT_MEANING.get(prompt, prompt)}
        line = named({key: value for key, value in settings.items() if (key, value) != ("prompt", "BASE")})
        edition = axes.get("year") or axes.get("data", "")
        own = {part: entry.run.metrics.get(f"{prefix}/accuracy") for part, prefix in entry.parts.items()}
        # task=coma beside task=newterm: a line takes each subtask from the first run that has it.
        key = (line, edition, prompt in WITHOUT_MEANING)
        scores[key] = {part: value for part, value in own.items() if value is not None} | scores[key]
        if entry.mark:
            unfinished.add(line)
    if not scores:
        return None
    lines, editions = dict.fromkeys(key[0] for key in scores), dict.fromkeys(key[1] for key in scores)
    rows = []
    for line in lines:
        row = [f"{line} (incomplete)" if line in unfinished else line]
        for edition in editions:
            base, gold = scores[line, edition, False], scores[line, edition, True]
            values = [*map(base.get, SUBTASKS), _mean(base), _mean(gold)]
            row += ["" if value is None else f"{value * 100:.2f}" for value in values]
        rows.append(row)
    header = [
        f"{Path(edition).name} {name}" if full_names or name == "COMA" else name
        for edition in editions
        for name in ("COMA", "COST", "CSJ", "mean", "Gold")
    ]
    note = "Gold is the mean with the term's meaning given. CSJ is plain accuracy, as in the paper."
    return Table("In the NewTerm paper's layout, accuracy in %", ["model", *header], rows, note)


def _mean(scores: dict[str, float]) -> float | None:
    return fmean(scores.values()) if len(scores) == len(SUBTASKS) else None
