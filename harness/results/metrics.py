"""From a run's rows to its metrics: the scores, their breakdowns, and the baselines that need no model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from statistics import fmean
from typing import Any

from harness.audit.rules import Question, cross_fitted, question_of
from harness.entry import part_prefixes
from harness.records import STATUS_COUNTS, Measure, Row, Run
from harness.results.figures import metric_key, metric_name
from harness.stats.intervals import Estimate, estimate, spread_of
from harness.stats.paired import bounded_contrast
from harness.tasks.items import count_questions, unit_of

BASELINES = {"chance": "chance", "best_rule": "best rule"}
_MOST_RULES_NAMED = 6


def add_metrics(run: Run) -> None:
    statuses = Counter(row.status for row in run.rows)
    run.metrics |= _estimates(run.rows, run.measures, "")
    if (questions := count_questions(row for row in run.rows if row.score is not None)) != run.metrics["n"]:
        run.metrics["questions"] = questions
    run.metrics |= {name: statuses[status] for status, name in STATUS_COUNTS.items()}
    run.metrics |= Counter(metric_name(flag) for row in run.rows for flag in row.flags)
    taken: set[str] = set()
    for breakdown, groups in _grouped(run.rows).items():
        for group, rows in groups.items():
            prefix = metric_name(group)
            while prefix in taken:
                prefix = f"{metric_name(breakdown)}_{prefix}"
            taken.add(prefix)
            run.breakdowns.setdefault(breakdown, {})[group] = prefix
            run.metrics |= _estimates(rows, run.measures, f"{prefix}/")


def estimate_metrics(name: str, found: Estimate) -> dict[str, float]:
    if found.low is None or found.high is None:
        return {name: found.value}
    return {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}


def _estimates(rows: Sequence[Row], measures: Sequence[Measure], prefix: str) -> dict[str, float]:
    metrics: dict[str, float] = {}  # the headline comes first, since MLflow plots the first metric
    for measure in measures:
        if found := estimate(rows, measure):
            metrics |= estimate_metrics(prefix + metric_name(measure.name), found)
    return metrics | {f"{prefix}n": sum(row.score is not None for row in rows)}


def _grouped(rows: Iterable[Row]) -> dict[str, dict[str, list[Row]]]:
    grouped: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for breakdown, group in row.groups.items():
            grouped[breakdown][group].append(row)
    return grouped


def position(row: Row, label: Any) -> int | None:
    """The index of the option with this label; None if the row has no such option."""
    return row.labels.index(label) if row.options and label in row.labels else None


def identity(row: Row) -> tuple[str, str, str | bool | None]:
    """The key that pairs rows across runs. An id alone is not enough, since two files may both count from 1."""
    index = position(row, row.gold)
    gold = row.options[index] if index is not None else row.gold if isinstance(row.gold, bool) else None
    return row.id, row.question, gold


def add_baselines(run: Run) -> None:
    """Adds chance and the best rule that needs no model, for choice and true/false rows. Each part has its rule."""
    if "accuracy" not in run.metrics or run.measures[0].name != "accuracy":
        return
    parts: dict[str, list[tuple[Row, Question]]] = defaultdict(list)
    for row in run.rows:
        if "accuracy" in row.values:
            if not (question := question_of(row, row.term)):
                return
            parts[row.part].append((row, question))
    prefixes = part_prefixes(run)
    chances, scores, leads = [], [], []
    for part, asked in parts.items():
        questions = [question for _, question in asked]
        best = cross_fitted(questions, [row.cluster for row, _ in asked])
        chances.append(fmean(question.chance for question in questions))
        scores.append(best.accuracy())
        leads += [(row, row.values["accuracy"] - credit) for (row, _), credit in zip(asked, best.credits, strict=True)]
        run.best_rules = {**run.best_rules, part: best.description}
        if part in prefixes:
            run.metrics[metric_key("chance", prefixes[part])] = chances[-1]
            run.metrics[metric_key("best_rule", prefixes[part])] = scores[-1]
    if not parts:
        return
    run.metrics |= {"chance": fmean(chances), "best_rule": fmean(scores)}
    unit = partial(unit_of, fixed_terms=run.fixed_terms)
    if not run.stopped_early and (sample := spread_of(leads, run.measures[0], unit)):
        lead = bounded_contrast(sample, 1.0)
        run.metrics["over_best_rule_p"] = lead.p
        run.metrics |= estimate_metrics("over_best_rule", lead.estimate)


def rules_note(run: Run) -> str:
    rules = run.best_rules
    if len(rules) > _MOST_RULES_NAMED:
        return "The best rule that needs no model is chosen for each part."
    named = "; ".join(f"{rule} ({part})" if len(rules) > 1 else rule for part, rule in rules.items())
    return f"Best rule that needs no model: {named}." if rules else ""
