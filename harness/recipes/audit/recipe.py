"""recipe=audit: run the rules and the checks of single rows over a task's items. No model is loaded."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from statistics import fmean

from harness.audit.checks import ACCURACY, Asked, Check, by_part, checked
from harness.audit.flaws import KINDS, SERIOUS, Flaw, flaws
from harness.data.spreadsheet import write_csv
from harness.errors import require
from harness.recipes.audit.display import display
from harness.records import Dataset, Form, Run
from harness.results.figures import metric_key
from harness.results.metrics import estimate_metrics, metric_name
from harness.runs.context import Context
from harness.stats.intervals import bounded_estimate
from harness.stats.rows import spread_of


def audit(run: Run, strict: bool = False, ctx: Context | None = None) -> None:
    dataset = _dataset(ctx or Context(run))
    parts = by_part(dataset.items)
    require(parts, f"There is nothing to audit in {dataset.description}.")
    checks, found = checked(parts), list(flaws(dataset.items))
    _add_scores(run, parts, [check for check in checks if check.answers])
    counts = Counter(flaw.kind for flaw in found)
    run.metrics |= {kind: counts[kind] for kind in KINDS}
    run.metrics["malformed"] = dataset.counts.get("skipped_rows", 0)
    run.metrics["flagged"] = sum(check.flagged for check in checks)
    run.metrics["passed"] = int(not any(run.metrics[name] for name in ("flagged", *SERIOUS)))
    _write_flaws(run, found)
    display(run, checks, found)
    if strict and not run.metrics["passed"]:
        run.fall_short("The data did not pass the audit (recipe.strict).")


def _dataset(ctx: Context) -> Dataset:
    # An audit takes each item once, and names broken rows instead of stopping. Items that are loaded have none.
    run, settings = ctx.run, {"rotations": False} | ({} if ctx.is_loaded else {"skip_broken": True})
    ctx = ctx.changed({f"task.{name}": value for name, value in settings.items() if name in ctx.config["task"]})
    require(
        ctx.parts.task.forms() <= {Form.CHOICE, Form.TRUTH},
        f"recipe=audit takes multiple-choice or true/false data, and task={run.axes['task']} has neither. "
        "For a file of your own, use task=choice data=FILE.",
    )
    dataset = ctx.load()
    items = list(dataset.items)
    dataset.items = [item for item in items if item.template == items[0].template]
    run.axes |= dataset.axes
    run.data, run.data_hashes = dataset.description, dataset.files
    run.notes += dataset.notes
    return dataset


def _add_scores(run: Run, parts: Mapping[str, Asked], checks: Sequence[Check]) -> None:
    """Without a part in its name, a figure is the unweighted mean over the parts that it applies to."""
    for prefix, chosen in {"": list(parts), **{metric_name(part): [part] for part in parts if part}}.items():
        grouped = [[check for check in checks if check.part == part] for part in chosen]
        metrics = {
            "n": sum(len(parts[part]) for part in chosen),
            "chance": fmean(own[0].chance for own in grouped),
            "best_rule": fmean(max(check.rule.accuracy() for check in own) for own in grouped),
        }
        by_rule = defaultdict(list)
        for check in chain(*grouped):
            by_rule[check.rule.name].append(check)
        for name, own in by_rule.items():
            if sample := spread_of([credit for check in own for credit in check.credits], ACCURACY):
                metrics |= estimate_metrics(f"{name}/accuracy", bounded_estimate(sample, 0, 1))
            metrics[f"{name}/p"] = min(check.p_adjusted for check in own)
            metrics[f"{name}/flagged"] = int(any(check.flagged for check in own))
        run.metrics |= {metric_key(name, prefix): value for name, value in metrics.items()}


def _write_flaws(run: Run, found: Sequence[Flaw]) -> None:
    rows = [[f.kind, f.detail, f.item.part, f.item.id, f.item.question, " | ".join(f.item.options)] for f in found]
    write_csv(run.output("flaws.csv"), [["kind", "detail", "part", "id", "question", "options"], *rows])
