"""The tables that the four papers have, for whichever of their tasks a comparison holds."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from harness.report import Table
from harness.results.compare.entries import Entry, grouped, named
from harness.results.compare.leaderboard import SUBTASKS, WITHOUT_MEANING
from harness.results.figures import RATE, counted, figure, number
from harness.stats.agreement import kendall_tau

_TYPES = {"new_words": "new word", "new_phrases": "new phrase", "new_senses": "old word"}
_SETTINGS = ("vanilla", "shuffle", "distractor")
_MOST_MODELS = 20  # in the table of overlaps, which has a column for each


def paper_tables(entries: Sequence[Entry]) -> dict[str, Table]:
    """By the name of each one's file."""
    newterm = [entry for entry in entries if entry.parts and set(entry.parts) <= set(SUBTASKS)]
    tables = {"newterm_types": _by_type(newterm), **_overlaps(newterm)}
    tables |= {"quacer": _bounds(entries), "qa_eval": _judged(entries), "clarq": _dialogues(entries)}
    return {name: table for name, table in tables.items() if table and table.rows}


def _line(entry: Entry, without: Collection[str]) -> str:
    """The model, and whatever else tells this run from those that share its line's columns."""
    others = {key: value for key, value in entry.settings.items() if key not in without}
    return named({"model": entry.run.axes.get("model", "")} | others) + entry.mark


def _by_type(entries: Sequence[Entry]) -> Table | None:
    if not (types := list(dict.fromkeys(name for entry in entries for name in entry.run.breakdowns.get("type", ())))):
        return None
    types.sort(key=lambda name: [*_TYPES, name].index(name))
    rows = []
    for entry in entries:
        prefixes = entry.run.breakdowns.get("type", {})
        found = [figure(entry.run, RATE, prefixes[name]) if name in prefixes else None for name in types]
        rows.append([_line(entry, ()), *(number(own.value if own else None, RATE) for own in found)])
    note = "Each figure is the mean over the run's tasks. An old word is one with a new meaning."
    return Table("NewTerm: accuracy by type of term, in %", ["model", *(_TYPES.get(t, t) for t in types)], rows, note)


def _overlaps(entries: Sequence[Entry]) -> dict[str, Table | None]:
    untold = [entry for entry in entries if entry.run.axes.get("prompt") in WITHOUT_MEANING.values()]
    alike = grouped(untold, lambda entry: (entry.run.data, entry.run.axes.get("task")))
    several = [own[:_MOST_MODELS] for own in alike if len({entry.run.axes.get("model") for entry in own}) > 1]
    return {f"newterm_overlap{f'_{place + 1}' * bool(place)}": _overlap(own) for place, own in enumerate(several)}


def _overlap(entries: Sequence[Entry]) -> Table | None:
    scores: list[dict[str, dict[str, list[float]]]] = [defaultdict(lambda: defaultdict(list)) for _ in entries]
    for own, entry in zip(scores, entries, strict=True):
        for row in entry.run.rows:
            if "accuracy" in row.values:
                own[row.cluster][row.part].append(row.values["accuracy"])
    if not (terms := set.intersection(*map(set, scores))):
        return None
    known = [{term for term in terms if all(fmean(part) > 0.5 for part in own[term].values())} for own in scores]
    names = [_line(entry, ()) for entry in entries]
    rows = [
        [name, str(len(own)), *(number(len(own & other) / len(own) if own else None, RATE) for other in known)]
        for name, own in zip(names, known, strict=True)
    ]
    rows.append(["all terms", str(len(terms)), *(number(len(own) / len(terms), RATE) for own in known)])
    note = (
        "Of the terms that a line's model knows, the share that a column's knows too. A term counts as known if most "
        "answers on it are right in each task, without its meaning, so lucky guesses count. "
        "Models that were unrelated would show the last line's figures."
    )
    title = f"NewTerm: overlap of known terms on {entries[0].run.data}, in %"
    return Table(title, ["model", "terms known", *names], rows, note)


def _bounds(entries: Sequence[Entry]) -> Table | None:
    lines: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for entry in (entry for entry in entries if entry.run.metrics.get("certificates")):
        pivots = [figure(entry.run, RATE, prefix) for prefix in entry.run.breakdowns.get("pivot", {}).values()]
        ends = [(own.low, own.high) for own in pivots if own and own.low is not None and own.high is not None]
        means = [number(fmean(side), RATE) for side in zip(*ends, strict=True)] or ["", ""]
        lines[_line(entry, ["task.setting"])][entry.run.config["task"]["setting"]] = [*means, str(len(ends))]
    settings = [name for name in _SETTINGS if any(name in own for own in lines.values())]
    header = [f"{name}: {column}" for name in settings for column in ("lower", "upper", "pivots")]
    rows = [[line, *(cell for name in settings for cell in own.get(name, [""] * 3))] for line, own in lines.items()]
    note = "The means of the certificates' bounds. They are no interval for the mean over pivots."
    return Table("QuaCer-C: mean bounds over the pivots, in %", ["model", *header], rows, note)


def _judged(entries: Sequence[Entry]) -> Table | None:
    """Each system on the questions that all its judges scored, since a file of labels may hold only some."""
    runs: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in (entry for entry in entries if "em" in entry.run.metrics):
        about_it = {key: value for key, value in entry.settings.items() if key.startswith(("judge", "grader"))}
        path = entry.run.config["judge"].get("path")
        settings = {key: value for key, value in about_it.items() if key not in ("judge", "judge.path")}
        judge = " ".join(filter(None, [Path(str(path)).stem if path else entry.run.axes["judge"], named(settings)]))
        runs[judge][_line(entry, about_it)] = entry
    systems = [system for system in next(iter(runs.values()), ()) if all(system in own for own in runs.values())]
    if len(runs) < 2 or len(systems) < 2:
        return None
    values = {
        (judge, system): {row.id: row.values["accuracy"] for row in own[system].run.rows if "accuracy" in row.values}
        for judge, own in runs.items()
        for system in systems
    }
    shared = {system: set.intersection(*(set(values[judge, system]) for judge in runs)) for system in systems}
    if not all(shared.values()):
        return None
    scores = {j: {s: fmean(values[j, s][id] for id in shared[s]) for s in systems} for j in runs}
    labelled = [judge for judge, own in runs.items() if own[systems[0]].run.config["judge"].get("path")]
    reference = next((judge for judge in labelled if "human" in judge.lower()), [*labelled, *runs][0])
    sizes = sorted(set(map(len, shared.values())))
    basis = f"{sizes[0]:,} to " * (len(sizes) > 1) + counted(sizes[-1], "question")
    return systems_table(scores, reference, f"Each system is scored on the {basis} that all its judges scored. ")


def systems_table(scores: Mapping[str, Mapping[str, float]], reference: str, basis: str = "") -> Table:
    """`scores` go by judge and then by system."""
    truth, judges = scores[reference], [judge for judge in scores if judge != reference]
    systems = sorted(truth, key=lambda system: -truth[system])

    def rank(own: Mapping[str, float], system: str) -> int:
        return sum(round(own[other] - own[system], 9) > 0 for other in systems)

    rows, taus = [[system, number(truth[system], RATE)] for system in systems], ["Kendall's tau", ""]
    for own in map(scores.__getitem__, judges):
        whole = all(system in own for system in systems)
        for row, system in zip(rows, systems, strict=True):
            row += [number(own.get(system), RATE), f"{rank(truth, system) - rank(own, system):+d}" if whole else ""]
        tau = kendall_tau([own[system] for system in systems], [truth[system] for system in systems]) if whole else None
        taus += ["" if tau is None else f"{tau:.3f}", ""]
    note = (
        f"{basis}Rank is the number of places that a system gains under a judge, against {reference}. "
        "Tau compares the two rankings. With few systems it is unstable."
    )
    header = ["system", reference, *(name for judge in judges for name in (judge, f"{judge} rank"))]
    return Table("QA-eval: accuracy of each system by judge, in %", header, [*rows, taus], note)


def _dialogues(entries: Sequence[Entry]) -> Table | None:
    columns = ("prompt", "language", "task.language", "task.results", "data")
    rows = [
        [
            _line(entry, columns),
            *(entry.run.axes.get(axis, "").lower() for axis in ("prompt", "language")),
            *(
                format(entry.run.metrics[name], digits) if name in entry.run.metrics else ""
                for name, digits in (("success_rate", ".3f"), ("query_discrepancy", "z.3f"), ("query_length", ".1f"))
            ),
        ]
        for entry in entries
        if "success_rate" in entry.run.metrics
    ]
    header = ["seeker", "mode", "language", "success", "query discrepancy", "query length"]
    note = "Scores compare only under the same provider."
    return Table("ClarQ-LLM: dialogues by seeker, mode and language", header, sorted(rows), note, text_columns=3)


def grid_of(entries: Sequence[Entry]) -> dict[str, dict[str, Entry]]:
    """By model and then by prompt. Empty unless there are several of both."""
    grid: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        grid[_line(entry, ["prompt"]).removesuffix(entry.mark)][entry.run.axes.get("prompt", "")] = entry
    several = all(len({entry.run.axes.get(axis) for entry in entries}) > 1 for axis in ("model", "prompt"))
    return grid if several and len(grid) < len(entries) else {}
