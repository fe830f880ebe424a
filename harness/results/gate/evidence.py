"""A gate passes only on fresh evidence about all that its baseline covered, with limits in the metric's own unit.

Each check returns what is wrong with the evidence, or an empty string.
"""

from collections.abc import Hashable
from itertools import takewhile

from harness import paths
from harness.config import GATE_LIMITS, Gate
from harness.entry import Entry
from harness.errors import require
from harness.records import FAILURE_NOTE, REPLAYED, Item, Row, Run, State
from harness.results import folder
from harness.results.compare.entries import leaves
from harness.results.figures import counted, is_rate, metric_name
from harness.settings import instantiate
from harness.tasks.items import count_questions

_EXAMPLES = 5
_COMPARISONS = ("compare", "gather", "sequential")
_SHARES = ("accuracy", "_rate", "score", "gain", "gap_closed", "difference")  # a metric whose name ends so is a share


def check_limits(gate: Gate, recipe: str, is_sweep: bool) -> None:
    """Raises UserError for the mistakes that show before anything runs."""
    for number, rule in enumerate(gate.rules):
        require(
            rule.keys() <= {"metric", *GATE_LIMITS} and any(rule.get(name) is not None for name in GATE_LIMITS),
            f"Each of gate.rules has a metric and at least one of {', '.join(GATE_LIMITS)}, as in "
            "gate.rules='[{metric:bluff_rate,at_most:0.2}]'.",
        )
        checked = instantiate(rule | {"_target_": f"{Gate.__module__}.Gate"}, f"gate.rules.{number}", {})
        check_limits(checked, recipe, is_sweep)
    if gate.metric is None or gate.metric.endswith(_SHARES):
        require(not _in_percent(gate), _in_percent(gate))
    require(gate.limits or not gate.metric, "gate.metric needs gate.at_least, gate.at_most or gate.max_drop.")
    require(gate.at_most is None or gate.metric, "gate.at_most needs a gate.metric for which lower is better.")
    require(
        gate.max_drop is None or is_sweep or recipe in _COMPARISONS,
        "gate.max_drop needs a baseline: recipe=compare runs=[BASELINE,NEW]. For a single run, use gate.at_least.",
    )


def evaluations(run: Run) -> list[Run]:
    """The evaluations that a run is or holds, without steps such as a build or an audit."""
    return [leaf for leaf in leaves(run) if leaf.measures or leaf.recipe == "evaluate"]


def unfinished(run: Run) -> str:
    return "" if run.state is State.COMPLETE else f"The run is not complete. {run.problem}".strip()


def stale(run: Run) -> str:
    """Whether the run may describe the model as it used to be."""
    for place in takewhile(lambda place: (place / folder.RECORD).is_file(), [run.folder, *run.folder.parents]):
        if (note := place / FAILURE_NOTE).is_file():
            return (
                f"The last command with out={paths.shown(place)} failed, so this run is from an earlier one. "
                f"Repeat that command. {paths.shown(note)} has the cause; delete it to gate the earlier run."
            )
    if any(map(_replayed, [run, *evaluations(run)])):
        return (
            "It used replies that an earlier command had stored, and the model may have changed since. "
            "Repeat the run with resume=false, or name what answers with model.version=NAME."
        )
    return ""


def _replayed(run: Run) -> bool:
    model = run.models.get("model", {})
    if run.libraries.get("harness") == "0.1.0":  # such a run only counts the replies that came from the store
        return bool(model.get("from_store")) and "device" not in run.settings.model
    return REPLAYED in model


def uncovered(baseline: Entry, entry: Entry) -> str:
    """Whether the run leaves out any of the baseline's questions, or scores them in another way."""
    if {own.run.id for own in baseline.members} & {own.run.id for own in entry.members}:
        return "This is the baseline's own run, or a copy of it. Make a new run."
    for axis in ("judge", "penalty"):
        if (then := baseline.run.axes.get(axis)) != (now := entry.run.axes.get(axis)):
            return f"The baseline has {axis}={then} and this run {axis}={now}. Score both in the same way."
    if (then := _grader(baseline.run)) != (now := _grader(entry.run)):
        return f"The baseline's grader is {then} and this run's {now}. Score both in the same way."
    asked = set(map(question_key, entry.run.rows))
    if not (lacking := [row for row in baseline.run.rows if question_key(row) not in asked]):
        return ""
    names = list(dict.fromkeys(row.term or row.question[:60] for row in lacking))
    return (
        f"It lacks {count_questions(lacking):,} of the baseline's "
        f"{counted(count_questions(baseline.run.rows), 'question')}, which were removed, reworded or renamed: "
        f"{'; '.join(names[:_EXAMPLES])}{'; and more' * (len(names) > _EXAMPLES)}. "
        "If that is meant, run the baseline's model on the new questions, and make that the baseline."
    )


def _grader(run: Run) -> str | None:
    return (run.settings.grader or {}).get("name", run.axes.get("grader"))


def question_key(row: Row | Item) -> Hashable:
    """Equal for the same question with the same options and right answer, whatever the order of the options."""
    by_label = dict(zip(row.labels, row.options, strict=False))
    gold = by_label.get(row.gold, row.gold) if isinstance(row.gold, str) else row.gold
    return row.id, row.question, *sorted(row.options), repr(list(gold) if isinstance(gold, tuple) else gold)


def wrong_unit(gate: Gate, run: Run, metric: str) -> str:
    """A limit of 5 on a share would be 500 points, which no drop reaches."""
    name, value = metric.rpartition("/")[2], run.metrics.get(metric)
    if measure := next((own for own in run.measures if metric_name(own.name) == name), None):
        is_share = is_rate(measure)
    else:  # a count is a whole number, and a time or a cost has a name of its own
        is_share = isinstance(value, float) and not name.endswith(("seconds", "cost", "spent", "tokens", "meanings"))
    return _in_percent(gate) if is_share else ""


def _in_percent(gate: Gate) -> str:
    for name, value in gate.limits.items():
        if abs(value) >= 1 and (name, value) != ("at_least", 1):
            return f"gate.{name} is a share: write {value / 100:g} for {value:g}%."
    return ""
