"""What a run's own rows would have scored with no model: by chance, and by the best of the audit's rules."""

from collections import defaultdict
from statistics import fmean

from harness.audit.rules import Question, Rule, applied, question_of
from harness.records import Row, Run
from harness.results.figures import metric_key, part_prefixes
from harness.results.metrics import estimate_metrics
from harness.stats.paired import bounded_contrast
from harness.stats.rows import spread_of

BASELINES = {"chance": "chance", "best_rule": "best rule"}
_MOST_RULES_NAMED = 6


def add_baselines(run: Run) -> None:
    """For choice and true/false rows. Each part gets its own best rule, as each is a task of its own."""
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
        best = max(applied(questions), key=Rule.accuracy)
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
    if not run.stopped_early and (sample := spread_of(leads, run.measures[0])):
        lead = bounded_contrast(sample, 1.0)
        run.metrics["over_best_rule_p"] = lead.p
        run.metrics |= estimate_metrics("over_best_rule", lead.estimate)


def rules_note(run: Run) -> str:
    rules = run.best_rules
    if len(rules) > _MOST_RULES_NAMED:
        return "The best rule that needs no model is chosen for each part."
    named = "; ".join(f"{rule} ({part})" if len(rules) > 1 else rule for part, rule in rules.items())
    return f"Best rule that needs no model: {named}." if rules else ""
