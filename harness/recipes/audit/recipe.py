"""recipe=audit: run the rules and the checks of single rows over a task's items.

If the command names a model, that also answers with the terms masked.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from statistics import fmean

from harness.audit.checks import ACCURACY, KINDS, SERIOUS, Asked, Check, Flaw, by_part, checked, flaws
from harness.audit.rules import cross_fitted
from harness.data.spreadsheet import write_csv
from harness.errors import require
from harness.records import Dataset, Decision, Form, Run, State
from harness.report import Table
from harness.results.figures import count, figure, metric_key, metric_name, number, p_value, prose, with_interval
from harness.results.metrics import estimate_metrics
from harness.results.present import present
from harness.results.report.page import INTERVALS, Page, Section, record
from harness.results.report.plots import Line, Plot
from harness.runs.context import Context
from harness.runs.overrides import key_of
from harness.stats.intervals import Estimate, bounded_estimate, spread_of

MOST_FLAWS_SHOWN = 200
_TESTS = "A rule is tested on the questions that it decides. Holm p allows for the number of rules."


def audit(run: Run, ctx: Context, typed: list[str], strict: bool = False) -> None:
    dataset = _dataset(ctx)
    parts = by_part(dataset.items)
    require(parts, f"There is nothing to audit in {dataset.description}.")
    checks, found = checked(parts), list(flaws(dataset.items))
    _add_scores(run, parts, [check for check in checks if check.answers])
    counts = Counter(flaw.kind for flaw in found)
    run.metrics |= {kind: counts[kind] for kind in KINDS}
    run.metrics["malformed"] = dataset.counts.get("skipped_rows", 0)
    run.metrics["flagged"] = sum(check.flagged for check in checks)
    run.metrics["passed"] = int(not any(run.metrics[name] for name in ("flagged", *SERIOUS)))
    if "model" in map(key_of, typed):
        _try_masked(ctx)
    _write_flaws(run, found)
    display(run, checks, found)
    if strict:
        decision = Decision.PASSED if run.metrics["passed"] else Decision.WORSE
        run.add_check("the audit", decision, " ".join(_finding(run, checks)))


def giveaway(masked: Run) -> str:
    """A sentence if a model clearly beats chance with the terms masked, and else an empty string."""
    found, chance = figure(masked, ACCURACY), masked.metrics.get("best_rule", 1)
    if not found or (found.low or 0) <= chance:
        return ""
    return (
        f"With the terms masked, {masked.axes['model']} still scores {with_interval(found, ACCURACY)}%, "
        f"where the best rule that needs no model scores {number(chance, ACCURACY)}%."
    )


def _try_masked(ctx: Context) -> None:
    run, axes = ctx.run, ctx.settings.axes | {"prompt": "MASKED"}
    if not all(item.fields.get("term") for item in ctx.load().items):
        run.notes.append("These questions name no term to mask, so the model is not asked.")
        return
    masked = ctx.child("MASKED", {"prompt.masked": True, "axes": axes})
    found = require(figure(masked, ACCURACY) if masked.state is State.COMPLETE else None, masked.problem)
    run.metrics |= estimate_metrics("masked/accuracy", found) | {"masked/flagged": int(bool(giveaway(masked)))}
    run.metrics["passed"] *= not giveaway(masked)
    run.notes.append(giveaway(masked) or f"With the terms masked, {axes['model']} does no better than a simple rule.")


def _dataset(ctx: Context) -> Dataset:
    # An audit takes each item once, and names broken rows instead of stopping. Items that are loaded have none.
    run, settings = (
        ctx.run,
        {"rotations": False, "none_option": None} | ({} if ctx.is_loaded else {"skip_broken": True}),
    )
    ctx = ctx.changed({f"task.{name}": value for name, value in settings.items() if name in ctx.settings.task})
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
    best = {
        part: cross_fitted([question for _, question in asked], [item.cluster or item.id for item, _ in asked])
        for part, asked in parts.items()
    }
    for prefix, chosen in {"": list(parts), **{metric_name(part): [part] for part in parts if part}}.items():
        grouped = [[check for check in checks if check.part == part] for part in chosen]
        metrics = {
            "n": sum(len(parts[part]) for part in chosen),
            "chance": fmean(part_checks[0].chance for part_checks in grouped),
            "best_rule": fmean(best[part].accuracy() for part in chosen),
        }
        by_rule = defaultdict(list)
        for check in chain(*grouped):
            by_rule[check.rule.name].append(check)
        for name, alike in by_rule.items():
            if sample := spread_of([credit for check in alike for credit in check.credits], ACCURACY):
                metrics |= estimate_metrics(f"{name}/accuracy", bounded_estimate(sample, 0, 1))
            metrics[f"{name}/p"] = min(check.p_adjusted for check in alike)
            metrics[f"{name}/flagged"] = int(any(check.flagged for check in alike))
        run.metrics |= {metric_key(name, prefix): value for name, value in metrics.items()}


def _write_flaws(run: Run, found: Sequence[Flaw]) -> None:
    rows = [[f.kind, f.detail, f.item.part, f.item.id, f.item.question, " | ".join(f.item.options)] for f in found]
    write_csv(run.output("flaws.csv"), [["kind", "detail", "part", "id", "question", "options"], *rows])


def display(run: Run, checks: Sequence[Check], flaws: Sequence[Flaw]) -> None:
    parts: dict[str, list[tuple[Check, Estimate]]] = {check.part: [] for check in checks}
    for check in sorted((check for check in checks if check.answers), key=lambda check: -check.rule.accuracy()):
        prefix = metric_key(check.rule.name, check.part and metric_name(check.part))
        if found := figure(run, ACCURACY, prefix):
            parts[check.part].append((check, found))
    subject = f"Audit of {run.axes['task']} on {run.data}"
    notes = [_hint(check) for check in checks if check.flagged and not check.answers] + run.notes
    finding, rules, counts = _finding(run, checks), _rules_table(parts), _counts_table(run)
    examples = [[KINDS[f.kind], f.detail, f.item.id, f.item.question[:300]] for f in flaws[:MOST_FLAWS_SHOWN]]
    listed = Table(f"The first {len(examples)} (all are in flaws.csv)", ["", "", "id", "question"], examples, "", 4)
    lead = f"{INTERVALS} Blue beats chance by more than noise on the questions that it decides; grey does not."
    page = Page(
        subject=subject,
        finding=finding,
        notes=notes,
        sections=[
            Section("Rules that need no model", lead, [_plot(*part) for part in parts.items()], folded=[rules]),
            Section("Rows", tables=[counts], folded=[listed]),
            record(run),
        ],
    )
    present(run, printout=[prose(subject), rules, counts, prose(*notes, *finding)], page=page, in_sweeps=True)


def _finding(run: Run, checks: Sequence[Check]) -> list[str]:
    if run.metrics["passed"]:
        return [
            f"Passes: none of {len(checks)} rules beats chance by more than noise, and no row is broken or repeated."
        ]
    sentences = ["A model answers the questions without their terms."] if run.metrics.get("masked/flagged") else []
    if flagged := [check for check in checks if check.flagged and check.answers]:
        worst = max(flagged, key=lambda check: check.rule.accuracy() - check.chance)
        where = f" on {worst.part}" if worst.part else ""
        sentences.append(
            f'With no model, "{worst.rule.description}" scores {number(worst.rule.accuracy(), ACCURACY)}%{where}, '
            f"where chance is {number(worst.chance, ACCURACY)}%."
        )
    sentences.append(f"{run.metrics['flagged']} of {len(checks)} rules beat chance by more than noise.")
    if broken := sum(run.metrics[name] for name in SERIOUS):
        sentences.insert(len(sentences) if flagged else 0, f"Broken or repeated rows: {count(broken)}.")
    return [f"Does not pass. {sentences[0]}", *sentences[1:]]


def _hint(check: Check) -> str:
    marked = check.decided
    return (
        f"Markup gives answers away{f' in {check.part}' if check.part else ''}: {check.rule.description}. "
        f"That holds in {sum(marked):.0f} of the {len(marked)} marked questions (Holm p {p_value(check.p_adjusted)})."
    )


def _rules_table(parts: dict[str, list[tuple[Check, Estimate]]]) -> Table:
    rows = [
        [
            check.rule.description,
            part,
            f"{len(check.decided)}/{len(check.items)}",
            with_interval(found, ACCURACY),
            number(check.chance, ACCURACY),
            p_value(check.p_adjusted),
            "flagged" if check.flagged else "",
        ]
        for part, scored in parts.items()
        for check, found in scored
    ]
    header = ["rule", "", "decides", "accuracy", "chance", "Holm p", ""]
    return Table("Accuracy in % [95% interval]", header, rows, _TESTS, text_columns=2)


def _counts_table(run: Run) -> Table:
    rows = [
        [meaning, count(run.metrics[kind]), "fails" if run.metrics[kind] and kind in SERIOUS else ""]
        for kind, meaning in KINDS.items()
    ]
    return Table("Checks of single rows", ["a row that", "rows", ""], rows)


def _plot(part: str, scored: Sequence[tuple[Check, Estimate]]) -> Plot:
    lines = [Line(c.rule.description, found, 0 if c.flagged else None, {"chance": c.chance}) for c, found in scored]
    return Plot(part or "accuracy", ACCURACY, lines)
