"""What the numbers come to: in sentences, and as a finished run or comparison prints them."""

from collections.abc import Sequence
from dataclasses import replace

from harness.records import Measure, Run, State
from harness.report import Table
from harness.results.compare.differences import Comparison, Difference, Entry
from harness.results.compare.leaderboard import Board, boards, cautions, differences_table, newterm_table
from harness.results.figures import (
    RATE,
    count,
    failures,
    figure,
    fits_terminal,
    group_label,
    is_rate,
    metric_key,
    number,
    p_value,
    prose,
    shown_measures,
    with_interval,
    words,
)
from harness.results.metrics import BASELINES, rules_note
from harness.stats.intervals import ALPHA

_MOST_NAMED = 3

MOST_LINES = 60  # of one table; the files hold the rest
MOST_DETAILED_LINES = 15
MOST_NOTES = 12

Printout = Sequence[Table | str]  # paragraphs; text is printed as it is, and empty text is left out


def run_finding(run: Run) -> list[str]:
    model, task = run.axes.get("model", "The model"), run.axes.get("task", "the task")
    model = "The recorded run" if model == "recorded" else model
    opening = "" if run.state in (State.RUNNING, State.COMPLETE) else "Incomplete: "
    measure = next(iter(shown_measures([run])), None)
    if not (measure and (found := figure(run, measure))):
        return [f"{opening}{model} has no overall score on {task}."]
    ends = f"95% interval {number(found.low, measure)} to {number(found.high, measure)}, "
    extent = f"{ends if found.low != found.high else ''}n = {count(run.metrics.get('n', len(run.rows)))}"
    return [
        f"{opening}{model} scores {_score(found.value, measure)} on {task} ({extent}).",
        *_against_rule(run, "That"),
    ]


def comparison_finding(comparison: Comparison, group: Run) -> list[str]:
    if own := group.report.finding:  # a recipe's
        return list(own)
    ranked = [board for board in boards(comparison) if figure(board.entries[0].run, board.headline)]
    if not ranked:
        finished = sum(not entry.mark for entry in comparison.entries)
        see = ["Each has its results in its own folder."] if finished else []
        return [f"{finished} of {len(comparison.entries)} runs finished, with no overall scores to compare.", *see]
    if not comparison.main:
        scores = [f"{board.entries[0].label} scores {_leading_score(board)}" for board in ranked]
        reasons = dict.fromkeys(comparison.untested.values())
        return [f"{_listed(scores)}.", *(f"{reason}, so there is no test." for reason in reasons)]
    if len(comparison.main) == 1:
        (only,) = comparison.main
        higher = only.b if only.contrast.difference >= 0 else only.a
        return [_one_difference(only), *_against_rule(higher.run, higher.label)]
    sentences = [sentence for board in ranked if (sentence := _leader(board, comparison.main))]
    if len(sentences) == 1 == len(ranked):
        return sentences + _against_rule(ranked[0].entries[0].run, ranked[0].entries[0].label)
    clear = sum(difference.clear for difference in comparison.main)
    return [*sentences[:_MOST_NAMED], f"{clear} of {len(comparison.main)} differences are more than noise."]


def _one_difference(found: Difference) -> str:
    contrast, measure = found.contrast, found.measure
    sign, (lower, higher) = (1, (found.a, found.b)) if contrast.difference >= 0 else (-1, (found.b, found.a))
    ends = sorted(sign * end for end in (contrast.low, contrast.high) if end is not None)
    interval = f"95% interval {' to '.join(number(end, measure) for end in ends)}, " if ends else ""
    evidence = f"({interval}p={p_value(contrast.p)})".replace("=<", "<")
    gap = f"{higher.label} is {_gap(found)} above {lower.label} in {words(measure.name)}"
    if found.clear:
        return f"{gap}, which is more than noise {evidence}."
    if not contrast.difference:
        gap = f"{higher.label} and {lower.label} are level in {words(measure.name)}"
    reach = (
        f" These items could have shown a gap of {_points(contrast.detectable, measure)}."
        if contrast.detectable
        else ""
    )
    return f"No clear difference: {gap} {evidence}.{reach}"


def _leader(board: Board, differences: Sequence[Difference]) -> str:
    leader = board.entries[0]
    against: dict[Entry, tuple[Difference, float]] = {}
    for found in differences:
        if leader in (found.a, found.b) and found.measure.name == board.headline.name:
            rival, sign = (found.a, 1) if found.b is leader else (found.b, -1)
            against[rival] = (found, sign * found.contrast.difference)
    if not against:
        return ""
    rivals = sorted(against, key=lambda rival: against[rival][1])
    clear = [
        f"{_gap(found)} {'above' if lead > 0 else 'below'} {rival.label}"
        for rival in rivals
        for found, lead in [against[rival]]
        if found.clear
    ]
    close = [rival.label for rival in rivals if not against[rival][0].clear]
    clauses = [f"{_listed(clear)}, which is more than noise"] if clear else []
    clauses += [f"not clearly apart from {_listed(close)}"] if close else []
    return f"{leader.label} scores highest, {_leading_score(board)}: {', but '.join(clauses)}."


def _against_rule(run: Run, subject: str) -> list[str]:
    if "over_best_rule" not in run.metrics:
        return []
    lead, rate = run.metrics["over_best_rule"], RATE
    standing = "not clearly apart from"
    if run.metrics["over_best_rule_p"] < ALPHA:
        standing = f"{_points(abs(lead), rate)} {'above' if lead > 0 else 'below'}"
    rule, chance = (number(run.metrics[name], rate) for name in ("best_rule", "chance"))
    return [f"{subject} is {standing} the best rule that needs no model ({rule}%); chance is {chance}%."]


def _leading_score(board: Board) -> str:
    found = figure(board.entries[0].run, board.headline)
    return _score(found.value, board.headline) if found else ""


def _score(value: float, measure: Measure) -> str:
    return f"{number(value, measure)}{'%' if is_rate(measure) else ''} {words(measure.name)}"


def _gap(found: Difference) -> str:
    return _points(abs(found.contrast.difference), found.measure)


def _points(value: float, measure: Measure) -> str:
    return number(value, measure) + (" points" if is_rate(measure) else "")


def _listed(phrases: Sequence[str]) -> str:
    if len(phrases) > _MOST_NAMED:
        phrases = [*phrases[: _MOST_NAMED - 1], f"likewise {len(phrases) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def heading(run: Run) -> str:
    return " ".join(f"{axis}={value}" for axis, value in run.axes.items() if axis != "data")


def summary(run: Run, tables: Sequence[Table] | None = None) -> Printout:
    """An evaluation's scores, or a recipe's report."""
    notes, finding = run.notes, run.report.finding
    if run.measures:
        counts = ", ".join(f"{name} {total}" for name, total in failures(run).items())
        tables, notes, finding = [_shortened(scores_table(run))], [counts, *notes], run_finding(run)
    shown = run.report.tables if tables is None else tables
    return [prose(heading(run), f"Data: {run.data}"), *shown, prose(*notes), prose(*finding)]


def scores_table(run: Run) -> Table:
    measures = shown_measures([run])
    baselines = [name for name in BASELINES if name in run.metrics]
    groups = [("all", "")]
    for name, prefixes in run.breakdowns.items():
        groups += [(group_label(run, name, group), prefix) for group, prefix in prefixes.items()]
    rows = [
        [
            group,
            count(run.metrics.get(metric_key("n", prefix))),
            *(with_interval(figure(run, measure, prefix), measure) for measure in measures),
            *(number(run.metrics.get(metric_key(name, prefix)), run.measures[0]) for name in baselines),
        ]
        for group, prefix in groups
    ]
    header = ["", "n", *(words(measure.name) for measure in measures), *(BASELINES[name] for name in baselines)]
    unit = ", rates in %" if any(map(is_rate, measures)) else ""
    levels = "".join(f"; by {name}, {level}" for name, level in run.interval_levels.items())
    return Table(f"Scores{unit} [95% interval{levels}]", header, rows, rules_note(run))


def comparison_summary(group: Run, comparison: Comparison, own: Sequence[Table]) -> Printout:
    notes = cautions(comparison, group)
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"{len(notes) - MOST_NOTES} more notes are in report.html."]
    tables = map(_shortened, own or _usual_tables(comparison))
    return [prose(comparison.heading), *tables, prose(*notes), prose(*comparison_finding(comparison, group))]


def _usual_tables(comparison: Comparison) -> list[Table]:
    tables = [_fitted(board) for board in boards(comparison)]
    paper = newterm_table(comparison.scored)
    if paper and len({(entry.run.axes.get("model"), entry.run.axes.get("year")) for entry in comparison.scored}) > 1:
        tables.append(paper)
    if plain := [found for found in comparison.differences if not found.measure.balances]:
        overall = [found for found in plain if not found.prefix]
        shown = next((some for some in (plain, overall) if 0 < len(some) <= MOST_DETAILED_LINES), comparison.main)
        tables.append(differences_table(shown or plain))
    return tables


def _fitted(board: Board) -> Table:
    whole, brief = board.table(), board.table(brief=True)
    return brief if fits_terminal(brief) and not fits_terminal(whole) else whole


def _shortened(table: Table) -> Table:
    if len(table.rows) <= MOST_LINES:
        return table
    more = f"{len(table.rows) - MOST_LINES} more lines are in report.html."
    return replace(table, rows=table.rows[:MOST_LINES], note=f"{more}\n{table.note}")
