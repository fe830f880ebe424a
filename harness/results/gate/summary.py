"""A gate's verdict for CI: printed, as JUnit XML, and as Markdown that names what got worse."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import fmean
from xml.etree import ElementTree

from harness.config import Gate
from harness.records import Check, Decision, Row, Run, State
from harness.report import Table
from harness.results import folder
from harness.results.figures import as_markdown, markdown_text, prose
from harness.results.gate.checks import checks_of
from harness.results.metrics import identity
from harness.serial import utf8, write_whole
from harness.tasks.items import question_id

PASSED, FAILED = "passed", "failed"
MOST_NAMED = 25
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def apply_gate(gate: Gate, run: Run) -> None:
    """Called when the command's own run has done its work."""
    run.state = State.COMPLETE if run.state is State.RUNNING else run.state
    folder.save(run)
    if not (checks := checks_of(gate, run)):
        return
    gravest = min((check.decision for check in checks), key=list(Decision).index)
    run.gate = PASSED if _lets_through(gate, gravest) else FAILED
    run.metrics["gate/passed"] = int(run.gate == PASSED)
    title = f"The gate {run.gate}" + f": {gravest}" * (gravest is not Decision.PASSED)
    write_whole(run.output("gate.xml"), _junit(gate, checks, run))
    write_whole(run.output("gate.md"), utf8(_markdown(title, checks)))
    print("\n" + prose(f"{title}.", *(f"{check.name}: {_said(check)}" for check in checks)))


def _lets_through(gate: Gate, decision: Decision) -> bool:
    return decision is Decision.PASSED or (decision is Decision.UNSURE and gate.unsure == "pass")


def _said(check: Check) -> str:
    return f"{check.decision.capitalize()}. {check.text}"


def _junit(gate: Gate, checks: Sequence[Check], run: Run) -> bytes:
    """GitLab shows a failure's text and not its message, adds up the cases' times, and hides cases of one name."""
    seconds = (datetime.now(UTC) - datetime.fromisoformat(run.started)).total_seconds()
    suites = ElementTree.Element("testsuites", time=f"{seconds:.3f}")
    suite = ElementTree.SubElement(suites, "testsuite", suites.attrib, name="gate", tests=str(len(checks)), errors="0")
    seen: Counter[str] = Counter()
    for check in checks:
        seen[check.name] += 1
        name = check.name + f" ({seen[check.name]})" * (seen[check.name] > 1)
        case = ElementTree.SubElement(
            suite, "testcase", classname="gate", name=name, time=f"{seconds / len(checks):.3f}"
        )
        if check.decision is not Decision.PASSED:
            kind = "skipped" if _lets_through(gate, check.decision) else "failure"
            lines = (" | ".join(row) for table in _what_got_worse(check) for row in [table.header, *table.rows])
            said = ElementTree.SubElement(case, kind, type=check.decision, message=_said(check))
            said.text = "\n".join([_said(check), *lines])
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    return utf8(_NOT_XML.sub(" ", ElementTree.tostring(suites, encoding="unicode")) + "\n")


def _markdown(title: str, checks: Sequence[Check]) -> str:
    blocks = [f"# {title}"]
    for check in checks:
        blocks += [f"## {markdown_text(check.name)}", markdown_text(_said(check))]
        blocks += [f"#{as_markdown(table)}" for table in _what_got_worse(check)]
    return "\n\n".join(blocks) + "\n"


def _what_got_worse(check: Check) -> list[Table]:
    """Against a baseline, or else against full marks. By term where the items name one, and by question."""
    if not (check.run and check.run.rows) or (check.decision is Decision.PASSED and not check.baseline):
        return []
    measure, tables = check.run.measures[0], []
    earlier = {identity(row): measure.of(row) for row in check.baseline.rows} if check.baseline else None
    scored: list[tuple[Row, float, float]] = [
        (row, before, now)
        for row in check.run.rows
        if (now := measure.of(row)) is not None
        and (before := 1.0 if earlier is None else earlier.get(identity(row))) is not None
    ]
    for kind, name in (
        ("term", lambda row: row.term),
        ("question", lambda row: f"{row.question[:200]} ({question_id(row)})"),
    ):
        groups = defaultdict(list)
        for row, before, now in scored:
            groups[name(row)].append((before, now))
        means = {key: [fmean(side) for side in zip(*own, strict=True)] for key, own in groups.items() if key}
        loss = {key: (before - now) * len(groups[key]) for key, (before, now) in means.items() if now < before}
        rows = [
            [key, *(f"{mean:.2f}" for mean in means[key][earlier is None :]), str(len(groups[key]))]
            for key in sorted(loss, key=lambda key: -loss[key])[:MOST_NAMED]
        ]
        title = f"{kind.capitalize()}s that {'were missed' if earlier is None else 'got worse'}: {len(loss):,}"
        note = f"These are the first {MOST_NAMED}. " * (len(loss) > MOST_NAMED) + "Any one line may be noise."
        tables += [Table(title, [kind, *["baseline", "now"][earlier is None :], "answers"], rows, note)] * bool(rows)
    return tables
