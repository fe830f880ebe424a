"""The finding of a run or a comparison: its result in a few sentences."""

from collections.abc import Sequence

from harness.entry import WITHOUT_MEANING, Entry
from harness.records import UNREADABLE, Measure, Run, State
from harness.results.compare.differences import Comparison, Difference
from harness.results.compare.leaderboard import Board, boards, meaning_gaps, seed_spread
from harness.results.compare.notes import version_warnings
from harness.results.figures import RATE, extent, figure, is_rate, number, p_value, shown_measures, words
from harness.results.validity import score_problem, unreadable_replies
from harness.stats.intervals import ALPHA

_MOST_NAMED = 3
_WORTH_SHOWING, _LARGEST_PLANNED = 0.1, 0.5  # gaps, for saying how many questions would do


def run_finding(run: Run) -> list[str]:
    model, task = run.axes.get("model", "The model"), run.axes.get("task", "the task")
    model = "The recorded run" if model == "recorded" else model
    opening = "" if run.state in (State.RUNNING, State.COMPLETE) else "Incomplete: "
    measure = next(iter(shown_measures([run])), None)
    if not (measure and (found := figure(run, measure))):
        return [f"{opening}{model} has no overall score on {task}."]
    ends = f"95% interval {number(found.low, measure)} to {number(found.high, measure)}, "
    basis = f"{ends if found.low != found.high else ''}{extent(run)}"
    score = f"{model} scores {_score(found.value, measure)} on {task} ({basis})."
    problem = score_problem(run)
    warning = [f"This score does not show what the model knows: {problem.cause}.", problem.fix] if problem else []
    sentences = [*warning, score, *_against_rule(run, "That")]
    return [opening + sentences[0], *sentences[1:]]


def comparison_finding(comparison: Comparison, group: Run) -> list[str]:
    if from_recipe := group.report.finding:
        return list(from_recipe)
    return [
        *score_warnings(comparison.scored, comparison.main),
        *version_warnings(comparison.scored),
        *_standings(comparison),
    ]


def score_warnings(entries: Sequence[Entry], differences: Sequence[Difference] = ()) -> list[str]:
    """Says which scores and differences do not show what the models know, and then how to fix that."""
    found = {}
    for entry in entries:
        if problem := next(filter(None, (score_problem(member.run) for member in entry.members)), None):
            found[entry] = f"The score of {entry.label} does not show what the model knows: {problem.cause}.", problem
    for difference in differences:
        lower = difference.a if difference.contrast.difference > 0 else difference.b
        rows = [row for member in lower.members for row in member.run.rows if row.correct is not None]
        explained = difference.clear and difference.unreadable / difference.contrast.difference >= 0.5
        if explained and lower not in found and any(row.status in UNREADABLE for row in rows):
            problem = unreadable_replies(rows)
            points = _points(abs(difference.unreadable), difference.measure)
            share = f"Unreadable replies make up {points} of the difference"
            found[lower] = f"{share} {difference.label}: under {lower.label}, {problem.cause}.", problem
    shown, more = list(found.values())[:_MOST_NAMED], len(found) - _MOST_NAMED
    others = [f"The same kind of problem holds for {more} more."] * (more > 0)
    return [*(text for text, _ in shown), *others, *dict.fromkeys(problem.fix for _, problem in shown)]


def why_unclear(found: Difference) -> list[str]:
    """Says why a difference is unclear, and how many questions would settle it."""
    measure, least = found.measure, found.contrast.detectable
    if found.undone_by_missing_rows and found.worst:
        return [f"The {found.worst.missing:,} missing rows could undo this gap. Repeat the runs to ask for them again."]
    reach = [f"These items could have shown a gap of {_points(least, measure)}."] if least else []
    seen = round(abs(found.contrast.difference), 2)
    for gap in (min(max(seen, _WORTH_SHOWING), _LARGEST_PLANNED), seen):
        if needed := found.questions_needed(gap):
            enough = f"About {needed:,} questions, instead of {found.questions:,}, would show a gap of"
            return [*reach, f"{enough} {_points(gap, measure)}."]
    return reach


def by_probability(comparison: Comparison, found: Difference) -> list[str]:
    """Reports a clear difference in the right answer's probability, if the headline difference is unclear."""
    if found.clear or not (gap := comparison.in_probability(found)):
        return []
    return [f"{_above(gap)} in the probability of the right answer, which is more than noise {_evidence(gap)}."]


def _standings(comparison: Comparison) -> list[str]:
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
        return [*_one_difference(only), *by_probability(comparison, only), *_against_rule(higher.run, higher.label)]
    sentences = [sentence for board in ranked if (sentence := _leader(board, comparison.main))]
    gaps = _gain_from_meanings(comparison)
    if len(sentences) == 1 == len(ranked):
        return gaps + sentences + _against_rule(ranked[0].entries[0].run, ranked[0].entries[0].label)
    clear = sum(difference.clear for difference in comparison.main)
    return [*gaps, *sentences[:_MOST_NAMED], f"{clear} of {len(comparison.main)} differences are more than noise."]


def _gain_from_meanings(comparison: Comparison) -> list[str]:
    """Says what each model gains from being given the meaning, if the sweep has prompts with and without it."""
    gaps = next(filter(None, (meaning_gaps(comparison.main, prompt) for prompt in WITHOUT_MEANING)), {})
    ranked = sorted(gaps.items(), key=lambda gap: -gap[1][1] * gap[1][0].contrast.difference)
    clauses = []
    for verb, way in (("lifts", 1), ("lowers", -1)):
        moved = [
            f"{name} by {_gap(difference)}"
            for name, (difference, sign) in ranked
            if difference.clear and way * sign * difference.contrast.difference > 0
        ]
        clauses += [f"{verb} {_listed(moved)}"] if moved else []
    if unclear := [name for name, (difference, _) in ranked if not difference.clear]:
        clauses.append(f"makes no clear difference to {_listed(unclear)}")
    return [f"Being told the meaning {', and '.join(clauses)}."] if clauses else []


def _one_difference(found: Difference) -> list[str]:
    gap = f"{_above(found)} in {words(found.measure.name)}"
    if found.clear:
        return [f"{gap}, which is more than noise {_evidence(found)}."]
    if found.undone_by_missing_rows:
        return [f"No clear difference, since rows are missing: on the others, {gap}.", *why_unclear(found)]
    return [f"No clear difference: {gap} {_evidence(found)}.", *why_unclear(found)]


def _above(found: Difference) -> str:
    lower, higher = (found.a, found.b) if found.contrast.difference >= 0 else (found.b, found.a)
    standing = f"is {_gap(found)} above {lower.label}" if found.contrast.difference else f"and {lower.label} are level"
    return f"{higher.label} {standing}"


def _evidence(found: Difference) -> str:
    contrast, sign = found.contrast, 1 if found.contrast.difference >= 0 else -1
    ends = sorted(sign * end for end in (contrast.low, contrast.high) if end is not None)
    interval = f"95% interval {' to '.join(number(end, found.measure) for end in ends)}, " if ends else ""
    return f"({interval}p={p_value(contrast.p)})".replace("=<", "<")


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
    seeds = seed_spread(board.entries[0], board.headline)
    return _score(found.value, board.headline) + f" (single seeds: {seeds})" * bool(seeds) if found else ""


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
