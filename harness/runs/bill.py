"""The calls and cost of a recipe with all the runs inside it, role by role: afterwards, or in a dry run."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from harness.money import shown
from harness.records import Run
from harness.report import Table
from harness.results import folder
from harness.results.figures import prose
from harness.runs.first_pass import Plan, plan_table, summed

_COUNTS = {"calls": "calls", "from_store": "stored replies", "input_tokens": "tokens in", "output_tokens": "tokens out"}
_MONEY = {"cost": "cost", "spent": "spent now"}
_METERED = ("input_tokens", "output_tokens", *_MONEY)


def add_bill(run: Run) -> list[Table]:
    """Adds `bill/ROLE/NAME`, `bill/cost` and `bill/spent` to the metrics."""
    bill: dict[str, Counter[str]] = defaultdict(Counter)
    for step in _with_inner(run):
        # Only a role has a count of input tokens at the first level of its metrics.
        for role in (name.partition("/")[0] for name in step.metrics if name.partition("/")[2] == "input_tokens"):
            own = {name: step.metrics[key] for name in _METERED if (key := f"{role}/{name}") in step.metrics}
            calls = {name: step.models.get(role, {}).get(name, 0) for name in ("calls", "from_store")}
            bill[_role(step, role)].update(own | calls)
    priced = [role for role, own in bill.items() if "cost" in own]
    run.metrics |= {f"bill/{role}/{name}": value for role, own in bill.items() for name, value in own.items()}
    total = {name: sum(own[name] for own in bill.values()) for name in (*_COUNTS, *_MONEY)}
    money = _MONEY if priced else {}
    run.metrics |= {f"bill/{name}": total[name] for name in money}
    rows = [
        [role, *(f"{own.get(n, 0):,}" for n in _COUNTS), *(shown(own[n]) if n in own else "no prices" for n in money)]
        for role, own in [*bill.items(), *[("all", total)] * (len(bill) > 1)]
    ]
    note = "Tokens cover stored replies too, once for each step that used them."
    if priced:
        note += " So does the cost, at the config's prices."
    return [Table("Calls and cost of all steps", ["", *_COUNTS.values(), *money.values()], rows, note)] if rows else []


def present_estimate(run: Run) -> None:
    """Prints the plans of the dry runs inside a recipe's folder, step by step and in all."""
    steps = [
        (step.axes.get("remedy", step.recipe), summed(map(_plan, inner)), [n for own in inner for n in own.notes])
        for step in folder.children(run, rows=False)
        for inner in [list(_with_inner(step))]
    ]
    run.plan = total = summed(plan for _, plan, _ in steps)
    lines = [(f"{name}: {role}", own) for name, plan, _ in steps for role, own in plan.items()]
    lines = [(label, own) for label, own in lines if own["calls"] or own["stored"]]
    lines += [(f"all: {role}", own) for role, own in total.items()]
    notes = list(dict.fromkeys([*run.notes, *(note for _, _, own in steps for note in own)]))
    if len(priced := [own for own in total.values() if "cost_low" in own]) > 1:
        low, high = (shown(sum(own[end] for own in priced)) for end in ("cost_low", "cost_high"))
        notes.append(f"In all it would cost {low} to {high}.")
    print(f"\nAll steps, with a call that several share counted once:\n\n{plan_table(lines)}\n")
    print(prose(*notes, "Nothing was called."))


def _with_inner(run: Run) -> Iterator[Run]:
    """A shard is left out once it is merged, since the whole holds its figures."""
    yield run
    for child in folder.children(run, rows=False):
        if child.id not in run.merged_from:
            yield from _with_inner(child)


def _plan(step: Run) -> Plan:
    return {_role(step, role): figures for role, figures in step.plan.items()}


def _role(step: Run, role: str) -> str:
    """The model of a build is the command's teacher."""
    return "teacher" if step.recipe == "build" and role == "model" else role
