"""The finding of a run or a comparison: its result in a few sentences."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from harness.entry import WITHOUT_MEANING, Entry
from harness.records import UNREADABLE, Measure, Run, State
from harness.results.compare.differences import Comparison, Difference
from harness.results.compare.leaderboard import Board, boards, grid_of, meaning_gaps, seed_spread
from harness.results.compare.notes import version_warnings
from harness.results.figures import RATE, extent, figure, is_rate, number, p_value, shown_measures, words
from harness.results.validity import score_problem, unreadable_replies
from harness.stats.intervals import ALPHA

_MOST_NAMED = 3
_WORTH_SHOWING, _LARGEST_PLANNED = 0.1, 0.5  # gaps, for saying how many questions would do
_ASK_AGAIN = "Repeat the runs, which then ask only for the missing rows."


def run_finding(run: Run) -> list[str]:
    model, task = run.axes.get("model", "The model"), run.axes.get("task", "the task")
    model = {"recorded": "The recorded run", "http": "The application", "function": "The application"}.get(model, model)
    opening = "" if run.state in (State.RUNNING, State.COMPLETE) else "Incomplete: "
    measure = next(iter(shown_measures([run])), None)
    if not (measure and (found := figure(run, measure))):
        return [f"{opening}{model} has no overall score on {task}."]
    ends = f"95% interval {number(found.low, measure)} to {number(found.high, measure)}, "
    basis = f"{ends if found.low != found.high else ''}{extent(run)}"
    score = f"{model} scores {_score(found.value, measure)} on {task} ({basis})."
    if measure.name == "clean":
        score = f"{model} has no fault in {number(found.value, measure)}% of its replies ({basis})."
    problem = score_problem(run)
    warning = [f"This score does not show what the model knows: {problem.cause}.", problem.fix] if problem else []
    sentences = [*warning, score, *_against_rule(run, "That"), *run.report.finding]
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
    if found.lacks_rows and found.worst:
        return [f"{found.worst.missing:,} of {found.pairs + found.worst.missing:,} rows are missing.", _ASK_AGAIN]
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
    gaps, standings = _gain_from_meanings(comparison), [_on_board(board, comparison.main) for board in ranked]
    again = [_ASK_AGAIN] * any(found.lacks_rows for found in comparison.main)
    if len(ranked) == 1 and standings[0]:
        return [*gaps, *standings[0], *_against_rule(ranked[0].entries[0].run, "The highest score"), *again]
    clear = sum(difference.clear for difference in comparison.main)
    shown = [sentence for sentences in list(filter(None, standings))[:_MOST_NAMED] for sentence in sentences]
    return [*gaps, *shown, f"{clear} of {len(comparison.main)} differences are more than noise.", *again]


def _on_board(board: Board, differences: Sequence[Difference]) -> list[str]:
    """Models are compared under each prompt, because the best run of all says only which prompt is easiest."""
    grid = grid_of(board.entries)
    names = {entry: model + entry.mark for model, line in grid.items() for entry in line.values()}
    in_order = dict.fromkeys(e.run.axes.get("prompt", "") for found in differences for e in (found.a, found.b))
    columns = {
        prompt: Board(entries, board.measures)
        for prompt in sorted(in_order, key=WITHOUT_MEANING.__contains__)
        if (entries := [entry for entry in board.entries if entry in names and entry.run.axes.get("prompt") == prompt])
    }
    under = [f"Under {p}, {said}." for p, column in columns.items() if (said := _leader(column, differences, names))]
    if under:
        return [*under, *_flip(columns, differences)]
    said = _leader(board, differences, {entry: entry.label for entry in board.entries})
    return [f"{said}."] if said else []


def _flip(columns: Mapping[str, Board], differences: Sequence[Difference]) -> list[str]:
    """Says so if one model leads under one prompt and is behind the leader under another."""
    beaten = {
        prompt: {
            rival.model_name(["prompt"]): found
            for rival, (found, lead) in _leads(column, differences).items()
            if lead > 0 and not found.lacks_rows
        }
        for prompt, column in columns.items()
    }
    for first, second in combinations(columns, 2):
        one, other = (columns[prompt].entries[0].model_name(["prompt"]) for prompt in (first, second))
        if other in beaten[first] and one in beaten[second]:
            sure = beaten[first][other].clear and beaten[second][one].clear
            order = f"{one} leads under {first}, and {other} under {second}"
            return [f"The order flips: {order}." if sure else f"The order flips, though that may be noise: {order}."]
    return []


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
    if unclear := [name for name, (found, _) in ranked if not (found.clear or found.lacks_rows)]:
        clauses.append(f"makes no clear difference to {_listed(unclear)}")
    sentences = [f"Being told the meaning {', and '.join(clauses)}."] if clauses else []
    if lacking := [name for name, (found, _) in ranked if found.lacks_rows]:
        sentences.append(f"Missing rows prevent a verdict on what the meaning does for {_listed(lacking)}.")
    return sentences


def _one_difference(found: Difference) -> list[str]:
    gap = f"{_above(found)} in {words(found.measure.name)}"
    if found.clear:
        return [f"{gap}, which is more than noise {_evidence(found)}."]
    if found.lacks_rows:
        return [f"Missing rows prevent a verdict. On the other rows, {gap}.", *why_unclear(found)]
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


def _leads(board: Board, differences: Sequence[Difference]) -> dict[Entry, tuple[Difference, float]]:
    """How far the board's first entry is above each other one that it was tested against, the closest first."""
    leader, leads = board.entries[0], {}
    for found in differences:
        rival, sign = (found.a, 1) if found.b is leader else (found.b, -1)
        if leader in (found.a, found.b) and rival in board.entries and found.measure.name == board.headline.name:
            leads[rival] = (found, round(sign * found.contrast.difference, 9))
    return dict(sorted(leads.items(), key=lambda pair: pair[1][1]))


def _leader(board: Board, differences: Sequence[Difference], names: Mapping[Entry, str]) -> str:
    """A clause on the board's first entry and its rivals. It is empty if the entry was tested against none."""
    leader, leads = board.entries[0], _leads(board, differences)
    lacking = [names[rival] for rival, (found, _) in leads.items() if found.lacks_rows]
    level, gaps = [names[leader]], {True: list[str](), False: list[str]()}
    for rival, (found, lead) in leads.items():
        if found.lacks_rows:
            continue
        if lead:
            gaps[found.clear].append(f"{_gap(found)} {'above' if lead > 0 else 'below'} {names[rival]}")
        elif _leading_score(Board([rival], board.measures)) == _leading_score(board):
            level.append(names[rival])
        else:
            gaps[False].append(f"level with {names[rival]} on the items that they share")
    if len(lacking) == len(leads):
        return (
            f"{names[leader]} cannot be compared with {_listed(lacking)}, because rows are missing" if lacking else ""
        )
    standing = f"{_listed(level)} are level at" if level[1:] else f"{names[leader]} scores highest,"
    verdicts = {True: "which is more than noise", False: "which may be noise"}
    clauses = ", and ".join(f"{_listed(said)}, {verdicts[clear]}" for clear, said in gaps.items() if said)
    prevented = f"; missing rows prevent a verdict on {_listed(lacking)}" if lacking else ""
    return f"{standing} {_leading_score(board)}{clauses and ': '}{clauses}{prevented}"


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
