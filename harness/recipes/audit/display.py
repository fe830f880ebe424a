"""An audit's printed table and its page."""

from collections.abc import Sequence

from harness.audit.checks import ACCURACY, Check
from harness.audit.flaws import KINDS, SERIOUS, Flaw
from harness.records import Run
from harness.report import Table
from harness.results.figures import count, figure, metric_key, number, p_value, with_interval
from harness.results.metrics import metric_name
from harness.results.present import present
from harness.results.report.page import INTERVALS, Page, Section, record
from harness.results.report.plots import Line, Plot
from harness.results.tables import prose
from harness.stats.intervals import Estimate

MOST_FLAWS_SHOWN = 200
_TESTS = "A rule is tested on the questions that it decides. Holm p allows for the number of rules."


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
    sentences = []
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
        for part, own in parts.items()
        for check, found in own
    ]
    header = ["rule", "", "decides", "accuracy", "chance", "Holm p", ""]
    return Table("Accuracy in % [95% interval]", header, rows, _TESTS, text_columns=2)


def _counts_table(run: Run) -> Table:
    rows = [
        [meaning, count(run.metrics[kind]), "fails" if run.metrics[kind] and kind in SERIOUS else ""]
        for kind, meaning in KINDS.items()
    ]
    return Table("Checks of single rows", ["a row that", "rows", ""], rows)


def _plot(part: str, own: Sequence[tuple[Check, Estimate]]) -> Plot:
    lines = [Line(c.rule.description, found, 0 if c.flagged else None, {"chance": c.chance}) for c, found in own]
    return Plot(part or "accuracy", ACCURACY, lines)
