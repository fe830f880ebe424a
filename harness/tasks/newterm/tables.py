"""The tables of the NewTerm paper, from the runs in a comparison."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from harness.entry import WITHOUT_MEANING, Entry, named
from harness.report import Table, TaskTable, percent
from harness.tasks.items import group_by

_SUBTASKS = ("coma", "cost", "csj")
_PAPER_COLUMNS = ("COMA", "COST", "CSJ", "mean", "Gold")  # newterm.csv has just these for each edition
_TYPES = {"new_words": "new word", "new_phrases": "new phrase", "new_senses": "old word"}
_MOST_MODELS = 20  # in the table of overlaps, which has a column for each


def paper_tables(entries: Sequence[Entry]) -> list[TaskTable]:
    entries = [entry for entry in entries if entry.parts and set(entry.parts) <= set(_SUBTASKS)]
    return [_by_subtask(entries), _by_type(entries), *_overlaps(entries)]


def _by_subtask(entries: Sequence[Entry]) -> TaskTable:
    scores: dict[tuple[str, str, bool], dict[str, float]] = defaultdict(dict)  # by line, edition and "is GOLD"
    unfinished = set()
    for entry in entries:
        axes, prompt = entry.run.axes, entry.run.axes.get("prompt", "BASE")
        settings = {key: value for key, value in entry.settings.items() if key not in ("task", "year", "data")}
        settings |= {"model": axes.get("model", ""), "prompt": WITHOUT_MEANING.get(prompt, prompt)}
        line = named({key: value for key, value in settings.items() if (key, value) != ("prompt", "BASE")})
        cells = scores[line, axes.get("year") or axes.get("data", ""), prompt in WITHOUT_MEANING]
        for part, prefix in entry.parts.items():
            if (accuracy := entry.run.metrics.get(f"{prefix}/accuracy")) is not None:
                cells.setdefault(part, accuracy)  # task=coma beside task=newterm: the first run counts
        if entry.mark:
            unfinished.add(line)
    lines, editions = dict.fromkeys(key[0] for key in scores), dict.fromkeys(key[1] for key in scores)
    figures = {
        (line, edition): _columns(scores[line, edition, False], scores[line, edition, True])
        for line in lines
        for edition in editions
    }
    shown = [
        (edition, name)
        for edition in editions
        for name in dict.fromkeys(name for line in lines for name in figures[line, edition])
    ]
    shown.sort(key=lambda column: column[1] not in _PAPER_COLUMNS)
    rows = []
    for line in lines:
        values = (figures[line, edition].get(name) for edition, name in shown)
        cells_of_line = ("" if value is None else f"{value * 100:.2f}" for value in values)
        rows.append([f"{line} (incomplete)" if line in unfinished else line, *cells_of_line])
    columns = [(Path(edition).name, name) for edition, name in shown]
    header = [name if name in _PAPER_COLUMNS[1:] else f"{edition} {name}" for edition, name in columns]
    csv_header = ["model", *(f"{edition} {name}" for edition, name in columns)]
    note = (
        "Gold is with the term's meaning given. A mean needs all three tasks. CSJ is plain accuracy, as in the paper."
    )
    table = Table("In the NewTerm paper's layout, accuracy in %", ["model", *header], rows, note)
    several = len({(entry.run.axes.get("model"), entry.run.axes.get("year")) for entry in entries}) > 1
    return TaskTable("newterm", table, printed=several, csv_header=csv_header)


def _columns(base: dict[str, float], gold: dict[str, float]) -> dict[str, float | None]:
    """The paper's five columns. Without all three subtasks there is no mean, so Gold gets a column for each."""
    columns = {part.upper(): base.get(part) for part in _SUBTASKS} | {"mean": _mean(base), "Gold": _mean(gold)}
    singly = {f"Gold {part.upper()}": gold[part] for part in _SUBTASKS if part in gold}
    return columns | singly if columns["Gold"] is None else columns


def _mean(scores: dict[str, float]) -> float | None:
    return fmean(scores.values()) if len(scores) == len(_SUBTASKS) else None


def _by_type(entries: Sequence[Entry]) -> TaskTable:
    types = list(dict.fromkeys(name for entry in entries for name in entry.run.breakdowns.get("type", ())))
    types.sort(key=lambda name: [*_TYPES, name].index(name))
    rows = []
    for entry in entries if types else ():
        prefixes = entry.run.breakdowns.get("type", {})
        scores = {name: entry.run.metrics.get(f"{prefix}/accuracy") for name, prefix in prefixes.items()}
        rows.append([entry.model_name() + entry.mark, *(percent(scores.get(name)) for name in types)])
    header = ["model", *(_TYPES.get(name, name) for name in types)]
    note = "Each figure is the mean over the run's tasks. An old word is one with a new meaning."
    return TaskTable("newterm_types", Table("NewTerm: accuracy by type of term, in %", header, rows, note))


def _overlaps(entries: Sequence[Entry]) -> Iterator[TaskTable]:
    """One table for each benchmark that several models answered without the meanings."""
    unaided = [entry for entry in entries if entry.run.axes.get("prompt") in WITHOUT_MEANING.values()]
    by_data = group_by(unaided, lambda entry: (entry.run.data, entry.run.axes.get("task")))
    groups = [group for group in by_data.values() if len({entry.run.axes.get("model") for entry in group}) > 1]
    for number, group in enumerate(groups, 1):
        if table := _overlap(group[:_MOST_MODELS]):
            yield TaskTable("newterm_overlap" if number == 1 else f"newterm_overlap_{number}", table)


def _overlap(entries: Sequence[Entry]) -> Table | None:
    results = list(map(_knows, entries))
    if not (terms := set.intersection(*map(set, results))):
        return None
    known = [{term for term in terms if knows[term]} for knows in results]
    names = [entry.model_name() + entry.mark for entry in entries]
    rows = [
        [name, str(len(first)), *(percent(len(first & other) / len(first) if first else None) for other in known)]
        for name, first in zip(names, known, strict=True)
    ]
    rows.append(["all terms", str(len(terms)), *(percent(len(each) / len(terms)) for each in known)])
    note = (
        "Of the terms that a line's model knows, the share that a column's knows too. A term counts as known if most "
        "answers on it are right in each task, without its meaning, so lucky guesses count. "
        "Models that were unrelated would show the last line's figures."
    )
    title = f"NewTerm: overlap of known terms on {entries[0].run.data}, in %"
    return Table(title, ["model", "terms known", *names], rows, note)


def _knows(entry: Entry) -> dict[str, bool]:
    """For each term, whether most answers on it are right in every subtask."""
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in entry.run.rows:
        if "accuracy" in row.values:
            scores[row.cluster][row.part].append(row.values["accuracy"])
    return {term: all(fmean(part) > 0.5 for part in parts.values()) for term, parts in scores.items()}
