"""Playing the items with stand-ins for the models, to learn which calls a run needs: for a batch or a dry run."""

import asyncio
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from tabulate import tabulate

from harness.invocation import current
from harness.models.stored import NOT_ASKED, StoredModel
from harness.money import likely_tokens, shown
from harness.parts import Task
from harness.records import Config, Dataset, Form, Reply, Request, Run
from harness.results import folder
from harness.results.figures import is_rate, prose
from harness.runs.assembly import Parts, build_models
from harness.stats.paired import POWER, USUALLY_CHANGED, detectable
from harness.tasks.items import count_questions, unit_of


async def first_pass(parts: Parts, dataset: Dataset, stand_ins: Mapping[str, Callable[[str, Request], Reply]]) -> None:
    """What is stored is replayed. Any other request of these roles goes to its stand-in."""
    before = {role: model.stand_in for role, model in parts.models.items()}
    for role, stand_in in stand_ins.items():
        parts.models[role].stand_in = stand_in
    try:
        async with aclosing(parts.runner().rows(dataset.items)) as rows:
            async for _ in rows:
                pass
    finally:
        for role, model in parts.models.items():
            model.stand_in = before[role]


async def fetch_batches(parts: Parts, dataset: Dataset) -> None:
    """Fills the store through the batch APIs. A grader's requests follow from replies, so it can take rounds."""
    # A batch is metered by its model. Any other class may use the name `batches` for its own ends.
    metered = {role: stored for role, stored in parts.models.items() if stored.meters_itself}
    batches = {role: api for role, stored in metered.items() if (api := stored.model.batches(stored, role))}
    wanted: dict[str, dict[str, Request]] = {role: {} for role in batches}
    while batches and not parts.models.stop.reason:
        await first_pass(parts, dataset, {role: _collector(requests) for role, requests in wanted.items()})
        for stored in parts.models.values():
            stored.usage.from_store = 0
        role = next((role for role, requests in wanted.items() if requests), "")
        if not role:
            return
        await parts.models.stop.attend(batches[role].fetch(wanted[role]))
        for requests in wanted.values():
            requests.clear()


STAND_IN = "(the model's reply)"
Plan = Mapping[str, Mapping[str, float]]  # role → figures


def _collector(requests: dict[str, Request]) -> Callable[[str, Request], Reply]:
    def collect(key: str, request: Request) -> Reply:
        requests[key] = request
        return NOT_ASKED

    return collect


@dataclass
class Estimate:
    stored: StoredModel
    planned: set[tuple[str, str]]
    plays_on: bool = False  # answers with a stand-in, so that the grader is asked
    figures: Counter[str] = field(default_factory=Counter)
    first: Request | None = None
    last: Request | None = None

    def count(self, key: str, request: Request) -> Reply:
        if (call := (self.stored.store.folder.name, key)) not in self.planned:
            self.planned.add(call)
            self.first, self.last = self.first or request, request
            prompt, reply = likely_tokens(request.messages), self.stored.meter.longest_reply(request)
            self.figures.update(calls=1, input_tokens=prompt, most_output_tokens=reply)
        if not self.plays_on:
            return NOT_ASKED
        return Reply(text=STAND_IN, logprobs=(0.0,) * len(request.candidates), output_tokens=0)

    def totals(self) -> dict[str, float]:
        meter = self.stored.meter
        totals: dict[str, float] = {
            name: self.figures[name] for name in ("calls", "input_tokens", "most_output_tokens")
        }
        totals["stored"] = self.stored.usage.from_store
        if meter.prices.known:
            totals["cost_low"] = meter.prices.cost(totals["input_tokens"], 0, meter.batch)
            totals["cost_high"] = meter.prices.cost(totals["input_tokens"], totals["most_output_tokens"], meter.batch)
        return totals


def estimate_calls(parts: Parts, dataset: Dataset) -> dict[str, Estimate]:
    estimates = estimating(parts.models)
    estimates["model"].plays_on = Form.DIALOGUE not in parts.task.forms()
    asyncio.run(first_pass(parts, dataset, {}))
    return estimates


def estimate_requests(run: Run, config: Config, role: str, requests: Sequence[Request]) -> None:
    """Adds to the run's plan what asking these would take."""
    model = build_models(config)[role]
    estimates = estimating({role: model})

    async def ask() -> None:
        for request in requests:
            await model.reply(request)
        await model.close()

    asyncio.run(ask())
    note_plan(run, estimates)


def note_plan(run: Run, estimates: Mapping[str, Estimate]) -> None:
    run.plan = summed([run.plan, {role: estimate.totals() for role, estimate in estimates.items()}])


def summed(plans: Iterable[Plan]) -> dict[str, dict[str, float]]:
    total: dict[str, dict[str, float]] = {}
    for role, figures in (entry for plan in plans for entry in plan.items()):
        for name, value in figures.items():
            total.setdefault(role, {})[name] = total.get(role, {}).get(name, 0) + value
    return total


def dry_run(run: Run, parts: Parts, dataset: Dataset) -> None:
    dialogue, estimates = Form.DIALOGUE in parts.task.forms(), estimate_calls(parts, dataset)
    caveats = []
    if dialogue:
        caveats.append("Each dialogue counts only up to its first call that is not stored. Measure a few with limit=.")
    elif type(parts.task).conduct is not Task.conduct:
        caveats.append("If the task stops early, it makes fewer calls.")
    if not dialogue and all(role in estimates and estimates[role].figures["calls"] for role in ("model", "grader")):
        caveats.append(
            "The grader's figures assume short replies, each of which needs grading and gets a readable verdict."
        )
    if isinstance(dataset.items, list) and is_rate(run.measures[0]):
        units = {unit_of(item, run.fixed_terms) for item in dataset.items}
        caveats.append(reach_of_plan(count_questions(dataset.items), len(units)))
    present_plan(run, estimates, caveats)


def reach_of_plan(questions: int, clusters: int) -> str:
    """The smallest gap that a comparison on these questions can be expected to find."""
    least, most = (detectable(USUALLY_CHANGED, size) for size in (questions, clusters))
    if least is None:
        return f"{questions:,} questions are too few to show any gap between two settings."
    together = f"{most * 100:.0f} points" if most else "no gap"
    return prose(
        f"With {questions:,} questions, the smallest gap between two settings that this plan can detect is about "
        f"{least * 100:.0f} points. That is the gap that it finds {POWER:.0%} of the time, if the settings differ on "
        f"{USUALLY_CHANGED:.0%} of the answers."
        + f" If the questions in each of the {clusters:,} clusters move together, it detects {together}."
        * (clusters < questions)
    )


def estimating(models: Mapping[str, StoredModel]) -> dict[str, Estimate]:
    """From now on, a request whose reply is not stored is counted, and is answered with NOT_ASKED."""
    planned = current().planned  # a sweep's later cell will find in the store what an earlier one asks
    estimates = {role: Estimate(stored, planned) for role, stored in models.items()}
    for estimate in estimates.values():
        estimate.stored.stand_in = estimate.count
    return estimates


def present_plan(run: Run, estimates: Mapping[str, Estimate], caveats: Sequence[str] = ()) -> None:
    note_plan(run, estimates)
    print(f"Dry run of {' '.join(f'{axis}={value}' for axis, value in run.axes.items())}\nData: {run.data}")
    for role, estimate in estimates.items():
        samples = [estimate.first] if run.parent or estimate.first is estimate.last else [estimate.first, estimate.last]
        for request in filter(None, samples):
            print(f"\nA prompt for the {role}:\n{_shown_request(request)}")
    print(
        "\n".join([f"\n{plan_table(run.plan.items())}\n", *caveats, *([] if run.parent else ["Nothing was called."])])
    )


def present_total(group: Run) -> None:
    """The sum over the dry runs inside a sweep's folder."""
    plans = [run.plan for run in folder.children(group, rows=False)]
    unpriced = {role for plan in plans for role, own in plan.items() if own["calls"] and "cost_low" not in own}
    group.plan = total = summed(plans)
    print(f"All cells, with a call that several share counted once:\n\n{plan_table(total.items())}\n")
    if any("cost_low" in total[role] for role in unpriced):
        print("The cost leaves out the models that have no prices.")
    print("Nothing was called.")


def _shown_request(request: Request) -> str:
    lines = [f"[{message['role']}] {message['content']}" for message in request.messages]
    lines += [f"[scored] {' | '.join(request.candidates)}"] if request.candidates else []
    return textwrap.indent("".join(c for c in "\n".join(lines) if c.isprintable() or c.isspace()), "    ")


def plan_table(lines: Iterable[tuple[str, Mapping[str, float]]]) -> str:
    counts = ("stored", "calls", "input_tokens", "most_output_tokens")
    rows: list[list[Any]] = [
        [
            role,
            *(f"{figures[name]:,}" for name in counts),
            f"{shown(figures['cost_low'])} to {shown(figures['cost_high'])}" if "cost_low" in figures else "no prices",
        ]
        for role, figures in lines
    ]
    header = ["", "stored", "calls to make", "tokens in, about", "tokens out, at most", "cost"]
    return tabulate(rows, header, disable_numparse=True)
