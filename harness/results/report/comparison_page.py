"""The page of a sweep or a comparison."""

from collections.abc import Sequence

from harness.entry import WITHOUT_MEANING, Entry
from harness.records import Run
from harness.report import Table, TaskTable
from harness.results.compare.differences import Comparison, Difference
from harness.results.compare.entries import all_settings
from harness.results.compare.leaderboard import (
    Board,
    boards,
    differences_table,
    grid_of,
    meaning_gaps,
    seed_spread,
)
from harness.results.compare.notes import comparison_notes
from harness.results.figures import breakdown_title, figure, group_label, is_rate, with_interval, words
from harness.results.findings import comparison_finding
from harness.results.metrics import rules_note
from harness.results.report.page import INTERVALS, Page, Section, failures_and_cost, report_section, vocabulary_of
from harness.results.report.plots import Line, Plot, plotted, score_line
from harness.stats.intervals import Estimate

MOST_LINES = 120  # in a plot of differences or of a breakdown; each run's own page has its breakdowns


def comparison_page(group: Run, comparison: Comparison, from_tasks: Sequence[TaskTable]) -> Page:
    scored, ranked = comparison.scored, boards(comparison)
    members = [member for entry in scored for member in entry.members]
    labelled = [(entry.label, entry.run) for entry in members]
    colours = {entry: place for board in ranked for place, entry in enumerate(board.entries)}
    widest = max(comparison.main, key=lambda found: abs(found.contrast.difference), default=None)

    def places(a: Entry, b: Entry) -> tuple[int, int]:
        return members.index(a.members[0]), members.index(b.members[0])

    foremost = comparison.foremost
    return Page(
        subject=" · ".join([comparison.heading, *dict.fromkeys(entry.run.data for entry in scored)]),
        finding=comparison_finding(comparison, group),
        notes=comparison_notes(comparison, group),
        vocabulary=vocabulary_of([entry.run for entry in scored]),
        sections=[
            Section("Models by prompts", tables=[grid for board in ranked if (grid := _grid(board, scored))]),
            report_section(group),
            *(_scores(board, colours, alone=len(ranked) == 1) for board in ranked),
            _differences(comparison),
            *(_breakdowns(board, colours, alone=len(ranked) == 1) for board in ranked),
            Section("As in the paper", tables=[each.table for each in from_tasks]),
            Section("Failures and cost", tables=failures_and_cost(labelled)),
            _record([member for entry in comparison.entries for member in entry.members]),
        ],
        browsed=labelled,
        first=places(widest.a, widest.b) if widest else (0, None),
        for_terms=places(*foremost) if foremost and all(entry.scored for entry in foremost) else None,
    )


def _grid(board: Board, in_order: Sequence[Entry]) -> Table | None:
    if not (grid := grid_of([entry for entry in in_order if entry in board.entries])):
        return None
    prompts, measure = list(dict.fromkeys(prompt for line in grid.values() for prompt in line)), board.headline
    rows = [
        [
            model,
            *(
                with_interval(figure(line[p].run, measure), measure) + line[p].mark if p in line else ""
                for p in prompts
            ),
        ]
        for model, line in grid.items()
    ]
    title = f"{words(measure.name).capitalize()} on {board.title}{', in %' * is_rate(measure)} [95% interval]"
    return Table(title, ["", *prompts], rows)


def _scores(board: Board, colours: dict[Entry, int], alone: bool) -> Section:
    views = [(board.headline, "", words(board.headline.name) + (", mean of the parts" if board.parts else ""))]
    views += [(board.headline, prefix, part) for part, prefix in board.parts.items()]
    views += [(measure, "", words(measure.name)) for measure in board.measures[1:] if not measure.balances]
    plots = [
        plot
        for measure, prefix, title in views
        for plot in plotted(
            title, measure, [score_line(e.label, e.run, measure, prefix, colours[e]) for e in board.entries]
        )
    ]
    seeds = [f"The single seeds of {e.name} score {seed_spread(e, board.headline)}." for e in board.entries if e.seeds]
    lead = " ".join([INTERVALS, *seeds, rules_note(board.fullest.run)])
    return Section("Scores" if alone else f"Scores: {board.title}", lead, plots, folded=[board.table()])


def _differences(comparison: Comparison) -> Section:
    if not comparison.differences:
        return Section("")
    plots = _gaps(comparison.main)
    for measure in {found.measure.name: found.measure for found in comparison.main}.values():
        lines = [
            Line(found.label, _estimate(found), 0 if found.clear else None)
            for found in comparison.main
            if found.measure.name == measure.name
        ]
        if len(lines) <= MOST_LINES:
            plots.append(Plot(f"Differences in {words(measure.name)}", measure, lines, signed=True))
    lead = (
        "Runs are compared item by item, on the items that both scored. "
        "Blue is more than noise, allowing for the number of comparisons; grey is not."
    )
    return Section("Differences", lead, plots, folded=[differences_table(comparison.differences)])


def _gaps(differences: Sequence[Difference]) -> list[Plot]:
    """Plots what each model gains from being given the meaning."""
    plots = []
    for prompt, control in WITHOUT_MEANING.items():
        lines = []
        for label, (found, sign) in meaning_gaps(differences, prompt).items():
            measure = found.measure
            start, end = (found.a_value, found.a_value + found.contrast.difference)[::sign]
            text = with_interval(_estimate(found, sign), measure, signed=True)
            lines.append(Line(label, Estimate(end, None, None), 0 if found.clear else None, start=start, text=text))
        if lines:
            plots.append(Plot(f"The gap from {control} (ring) to {prompt} (dot), per model", measure, lines))
    return plots


def _breakdowns(board: Board, colours: dict[Entry, int], alone: bool) -> Section:
    plots = []
    for name, groups in board.fullest.run.breakdowns.items():
        lines = [
            score_line(f"{group_label(e.run, name, group)}: {e.label}", e.run, board.headline, prefix, colours[e])
            for group in groups
            for e in board.entries
            if (prefix := e.run.breakdowns.get(name, {}).get(group))
        ]
        if groups != board.parts and len(groups) > 1 and len(lines) <= MOST_LINES:
            plots += plotted(breakdown_title(board.fullest.run, name), board.headline, lines)
    return Section(f"Breakdowns of {words(board.headline.name)}" + ("" if alone else f": {board.title}"), plots=plots)


def _record(entries: Sequence[Entry]) -> Section:
    settings = [all_settings(entry.run) for entry in entries]
    keys = dict.fromkeys(key for each in settings for key in each)
    differing = [[key, *values] for key in keys if len(set(values := [each.get(key, "") for each in settings])) > 1]
    runs = [[entry.name, entry.run.state, entry.run.started, str(entry.run.folder)] for entry in entries]
    names = [entry.name for entry in entries]
    rowless = [entry for entry in entries if not entry.run.measures and entry.run.metrics]
    metrics = [
        [name, *(f"{each[name]:.6g}" if name in (each := entry.run.metrics) else "" for entry in rowless)]
        for name in dict.fromkeys(name for entry in rowless for name in entry.run.metrics)
    ]
    return Section(
        "Record",
        folded=[
            Table("Runs", ["", "state", "started", "folder"], runs, text_columns=4),
            Table("Settings that differ", ["", *names], differing, text_columns=len(names) + 1),
            Table("Metrics of the runs without samples", ["", *(entry.name for entry in rowless)], metrics),
        ],
    )


def _estimate(found: Difference, sign: int = 1) -> Estimate:
    contrast = found.contrast
    low, high = (None if end is None else sign * end for end in (contrast.low, contrast.high)[::sign])
    return Estimate(sign * contrast.difference, low, high)
