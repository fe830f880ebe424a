"""The table of the QA-eval paper: each system's accuracy under each judge."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from harness.entry import Entry, named
from harness.report import Table, TaskTable, percent
from harness.stats.agreement import kendall_tau


def paper_tables(entries: Sequence[Entry]) -> list[TaskTable]:
    """Scores each system on the questions that all its judges scored, since a file of labels may hold only some."""
    runs: dict[str, dict[str, Entry]] = defaultdict(dict)  # by judge and system
    for entry in (entry for entry in entries if "em" in entry.run.metrics):
        judging = {key: value for key, value in entry.settings.items() if key.startswith(("judge", "grader"))}
        path = entry.run.settings.judge.get("path")
        settings = {key: value for key, value in judging.items() if key not in ("judge", "judge.path")}
        judge = " ".join(filter(None, [Path(str(path)).stem if path else entry.run.axes["judge"], named(settings)]))
        runs[judge][entry.model_name(judging) + entry.mark] = entry
    systems = [system for system in next(iter(runs.values()), ()) if all(system in each for each in runs.values())]
    if len(runs) < 2 or len(systems) < 2:
        return []
    values = {(judge, system): _accuracy_by_id(runs[judge][system]) for judge in runs for system in systems}
    shared = {system: set.intersection(*(set(values[judge, system]) for judge in runs)) for system in systems}
    if not all(shared.values()):
        return []
    scores = {j: {s: fmean(values[j, s][id] for id in shared[s]) for s in systems} for j in runs}
    labelled = [judge for judge in runs if runs[judge][systems[0]].run.settings.judge.get("path")]
    reference = next((judge for judge in labelled if "human" in judge.lower()), [*labelled, *runs][0])
    sizes = sorted(set(map(len, shared.values())))
    basis = f"{sizes[0]:,} to " * (len(sizes) > 1) + f"{sizes[-1]:,} question{'s' * (sizes[-1] != 1)}"
    return [systems_table(scores, reference, f"Each system is scored on the {basis} that all its judges scored. ")]


def _accuracy_by_id(entry: Entry) -> dict[str, float]:
    return {row.id: row.values["accuracy"] for row in entry.run.rows if "accuracy" in row.values}


def systems_table(scores: Mapping[str, Mapping[str, float]], reference: str, basis: str = "") -> TaskTable:
    """Ranks the systems under each judge against the judge `reference`. `scores` go by judge and then by system."""
    truth, judges = scores[reference], [judge for judge in scores if judge != reference]
    systems = sorted(truth, key=lambda system: -truth[system])

    def rank(judged: Mapping[str, float], system: str) -> int:
        return sum(round(judged[other] - judged[system], 9) > 0 for other in systems)

    rows, taus = [[system, percent(truth[system])] for system in systems], ["Kendall's tau", ""]
    for judged in (scores[judge] for judge in judges):
        whole = all(system in judged for system in systems)
        for row, system in zip(rows, systems, strict=True):
            row += [percent(judged.get(system)), f"{rank(truth, system) - rank(judged, system):+d}" if whole else ""]
        tau = kendall_tau([judged[s] for s in systems], [truth[s] for s in systems]) if whole else None
        taus += ["" if tau is None else f"{tau:.3f}", ""]
    note = (
        f"{basis}Rank is the number of places that a system gains under a judge, against {reference}. "
        "Tau compares the two rankings. With few systems it is unstable."
    )
    header = ["system", reference, *(name for judge in judges for name in (judge, f"{judge} rank"))]
    return TaskTable("qa_eval", Table("QA-eval: accuracy of each system by judge, in %", header, [*rows, taus], note))
