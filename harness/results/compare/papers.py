"""The tables that the four papers have, for whichever of their tasks a comparison holds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from harness.report import Table
from harness.results.compare.entries import Entry, grouped, named
from harness.results.compare.leaderboard import WITHOUT_MEANING
from harness.results.figures import RATE, counted, figure, number
from harness.stats.agreement import kendall_tau

_SUBTASKS = ("coma", "cost", "csj")
_TYPES = {"new_words": "new word", "new_phrases": "new phrase", "new_senses": "old word"}
_SETTINGS = ("vanilla", "shuffle", "distractor")
_MOST_MODELS = 20  # in the table of overlaps, which has a column for each


def paper_tables(entries: Sequence[Entry]) -> dict[str, Table]:
    """By the name of each one's file."""
    newterm = list(filter(_is_newterm, entries))
    tables = {"newterm_types": _by_type(newterm), **_overlaps(newterm)}
    tables |= {"quacer": _bounds(entries), "qa_eval": _judged(entries), "clarq": _dialogues(entries)}
    return {name: table for name, table in tables.items() if table and table.rows}


def newterm_table(entries: Sequence[Entry], full_names: bool = False) -> Table | None:
    """None if no run is of NewTerm. `full_names` puts the edition on every column, not only on its first."""
    scores: dict[tuple[str, str, bool], dict[str, float]] = defaultdict(dict)
    unfinished = set()
    for entry in filter(_is_newterm, entries):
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
            values = [*map(base.get, _SUBTASKS), _mean(base), _mean(gold)]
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
    return fmean(scores.values()) if len(scores) == len(_SUBTASKS) else None


def _is_newterm(entry: Entry) -> bool:
    return bool(entry.parts) and set(entry.parts) <= set(_SUBTASKS)


def _by_type(entries: Sequence[Entry]) -> Table | None:
    if not (types := list(dict.fromkeys(name for entry in entries for name in entry.run.breakdowns.get("type", ())))):
        return None
    types.sort(key=lambda name: [*_TYPES, name].index(name))
    rows = []
    for entry in entries:
        prefixes = entry.run.breakdowns.get("type", {})
        found = [figure(entry.run, RATE, prefixes[name]) if name in prefixes else None for name in types]
        rows.append([entry.model_name() + entry.mark, *(number(own.value if own else None, RATE) for own in found)])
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
    names = [entry.model_name() + entry.mark for entry in entries]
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
        line = entry.model_name(["task.setting"]) + entry.mark
        lines[line][entry.run.settings.task["setting"]] = [*means, str(len(ends))]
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
        path = entry.run.settings.judge.get("path")
        settings = {key: value for key, value in about_it.items() if key not in ("judge", "judge.path")}
        judge = " ".join(filter(None, [Path(str(path)).stem if path else entry.run.axes["judge"], named(settings)]))
        runs[judge][entry.model_name(about_it) + entry.mark] = entry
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
    labelled = [judge for judge, own in runs.items() if own[systems[0]].run.settings.judge.get("path")]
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
            entry.model_name(columns) + entry.mark,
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
