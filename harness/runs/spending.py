"""A run's share of the budget, and its record of tokens and cost."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import paths
from harness.config import BudgetSettings
from harness.errors import require
from harness.invocation import Invocation
from harness.models.stored import StoredModel
from harness.money import Amount, Budget, Usage, shown
from harness.records import Run
from harness.redaction import hidden_in
from harness.report import Report, Table
from harness.runs import used_replies
from harness.serial import digest, versioned, write_json

LEDGER_VERSION = 1
_KEY_COLUMNS = {
    "requests": "requests",
    "input_tokens": "tokens in",
    "output_tokens": "tokens out",
    "failures": "failures",
    "rate_limited": "rate limits",
    "waited": "waited (s)",
}


def check_prices(budget: BudgetSettings, models: Mapping[str, StoredModel]) -> None:
    for role, stored in models.items():
        require(
            budget.cost is None or stored.meter.prices.known or not stored.meters_itself,
            f"budget.cost needs {role}.prices.input and {role}.prices.output, per million tokens. "
            "Take them from your provider's price list, or use budget.tokens.",
        )


@contextmanager
def accounted(invocation: Invocation, run: Run, models: Mapping[str, StoredModel]) -> Iterator[None]:
    """Charges these models' calls to the command's budget, and then adds them to the run's record."""
    check_prices(caps := run.settings.budget, models)
    if caps not in invocation.budgets:
        invocation.budgets[caps] = _new_budget(caps, invocation.runs)
    budget = invocation.budgets[caps]
    for stored in models.values():
        stored.meter.budget = budget
    try:
        yield
    finally:
        for role, stored in models.items():
            meter, priced = stored.meter, stored.meter.prices.known
            if meter.used != Usage():
                for name, value in (
                    meter.used.figures(priced) | ({"spent": meter.paid.cost} if priced else {})
                ).items():
                    run.metrics[f"{role}/{name}"] = run.metrics.get(f"{role}/{name}", 0) + value
            if stored.meters_itself:
                _report(run, role, stored)
            if (warning := stored.version_note()) and warning not in run.notes:
                run.notes.append(warning)
        if cap := budget.broken_by(budget.spent):
            run.notes.append(f"The run went beyond {cap}: a model counted more tokens than it was sent and allowed.")
        used_replies.add(run, models.values())


def key_table(role: str, keys: Mapping[str, Mapping[str, Any]]) -> Table:
    rows = [
        [label, *(key[column] for column in _KEY_COLUMNS), "retired" if key["retired"] else "in order"]
        for label, key in keys.items()
    ]
    return Table(f"Keys of the {role}", ["", *_KEY_COLUMNS.values(), "state"], rows)


def _new_budget(caps: BudgetSettings, open_runs: Sequence[Run]) -> Budget:
    command = open_runs[0]
    owner = open_runs[1] if command.jobs and open_runs[1:] else command  # a job has a process of its own, and a share
    budget = Budget(tokens=caps.tokens, cost=caps.cost, share=caps.share / (1 if owner is command else command.jobs))
    if budget.capped and (owner is not command or "SLURM_JOB_ID" in os.environ):
        _keep_ledger(budget, command, owner)
    return budget


def _keep_ledger(budget: Budget, command: Run, owner: Run) -> None:
    """A job may be killed and started again, so its budget goes on from what its earlier starts have written down.

    `owner` is a sweep's job, or else the command itself, in a Slurm script of the user's own.
    """
    work = [hidden_in(command.config) | {"out": None}, "" if owner is command else owner.folder.name]
    job = [os.getenv("SLURM_CLUSTER_NAME"), os.getenv("SLURM_JOB_ID")]
    place = paths.home() / "spent" / digest(job, work, budget.tokens, budget.cost)
    place.mkdir(parents=True, exist_ok=True)
    # A requeued script runs its command anew. Otherwise only a job of this very command is an earlier start.
    for path in place.glob("*.json" if os.getenv("SLURM_RESTART_COUNT", "0") != "0" else f"{command.id}-*.json"):
        budget.spent = budget.spent.plus(_read_ledger(path))
    earlier, own = budget.spent, place / f"{command.id}-{owner.id}.json"
    budget.ledger = lambda total: write_json(
        own, {"format_version": LEDGER_VERSION, **total.plus(earlier, -1)._asdict()}
    )


def _read_ledger(path: Path) -> Amount:
    damaged = f"{path} is damaged, so what this job has spent is unknown. Submit it anew."
    with versioned(path.read_bytes(), path, LEDGER_VERSION, damaged) as record:
        return Amount(int(record["tokens"]), float(record["cost"]))


def _report(run: Run, role: str, stored: StoredModel) -> None:
    paid = stored.usage
    if paid.calls or paid.from_store:
        cached = f" ({paid.cache_read_tokens:,} from the provider's cache)" if paid.cache_read_tokens else ""
        cost = f", cost {shown(paid.cost)}" if stored.meter.prices.known else ""
        uncounted = f" {paid.uncounted:,} replies came with no token counts." if paid.uncounted else ""
        run.notes.append(
            f"{role}: {paid.from_store:,} stored replies and {paid.calls:,} calls, with {paid.input_tokens:,} "
            f"tokens in{cached} and {paid.output_tokens:,} out{cost}.{uncounted}"
        )
    if len(keys := stored.model.describe().get("keys", {})) > 1:
        run.report += Report(tables=[key_table(role, keys)])
