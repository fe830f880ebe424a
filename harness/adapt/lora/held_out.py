"""The loss on sentences that were not trained on, before and after, for taught and for untaught terms.

An adapter also learns the style of the sentences, which lowers the loss for any term. So only the fall
beyond that of the untaught terms shows that it learnt these terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.adapt.lora.rows import TrainingRow
from harness.models.local.model import LocalModel
from harness.records import Config, Measure, Request, Run
from harness.report import Report, Table
from harness.results.figures import with_interval
from harness.results.metrics import estimate_metrics
from harness.runs.context import Context
from harness.stats.intervals import Estimate, Spread, spread, unbounded_estimate

_LOSS = Measure("loss", None)


@dataclass(frozen=True)
class Measured:
    term: str
    sentence: str
    taught: bool
    before: float  # nats per token
    after: float


def losses(ctx: Context, model: LocalModel, changes: Config, rows: Sequence[TrainingRow], label: str) -> list[float]:
    """Asked as evaluations ask, so an adapter that is not in force there shows here."""
    if not rows:
        return []
    asking = ctx.changed({"model": ctx.settings.model | changes})
    requests = [Request(messages=row.messages, candidates=(row.completion,), item_id=row.term) for row in rows]
    return [
        -reply.logprobs[0] / len(model.chat.encode(request.messages, request.candidates).candidates[0])
        for request, reply in zip(requests, asking.ask("model", requests, label), strict=True)
    ]


def report_losses(run: Run, measured: Sequence[Measured]) -> None:
    lines, changes = [], []
    for group in ("taught", "untaught"):
        entries = [entry for entry in measured if entry.taught == (group == "taught")]
        if not entries:
            continue
        terms = [entry.term for entry in entries]
        before, after = [entry.before for entry in entries], [entry.after for entry in entries]
        values = {"before": before, "after": after, "change": [entry.after - entry.before for entry in entries]}
        spreads = {name: spread(column, terms, [("", "")] * len(entries)) for name, column in values.items()}
        cells = [_recorded(run, f"{group}_{name}", unbounded_estimate(sample)) for name, sample in spreads.items()]
        lines.append([group, str(len(set(terms))), str(len(entries)), *cells])
        changes.append(spreads["change"])
    if len(changes) == 2:
        lines.append(["taught - untaught", "", "", "", "", _recorded(run, "difference", difference(*changes))])
    table = Table(
        title="LoRA: loss on held-out sentences",
        header=["terms", "number", "sentences", "before", "after", "change"],
        rows=lines,
        note="Nats per token, with 95% intervals over terms. Learning the sentences' style lowers the loss too"
        + (
            ", so the last row is what was learnt of the terms."
            if len(changes) == 2
            else "; no control shows by how much."
        ),
    )
    run.report += Report(tables=[table])


def difference(a: Spread, b: Spread) -> Estimate:
    """a - b for independent samples, with the degrees of freedom of the smaller, which errs on the wide side."""
    smaller = min(a, b, key=lambda sample: sample.effective_clusters)
    return unbounded_estimate(replace(smaller, mean=a.mean - b.mean, variance=a.variance + b.variance))


def _recorded(run: Run, name: str, found: Estimate) -> str:
    run.metrics |= estimate_metrics(f"lora/held_out/{name}", found)
    return with_interval(found, _LOSS, signed=name.endswith(("change", "difference")))
