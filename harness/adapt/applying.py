"""Applying one remedy, and evaluating the settings that it returns."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

from harness.adapt.comparison import BASE, MASKED
from harness.adapt.remedy import Outcome, Remedy, RemedyInput, Treatment
from harness.errors import UserError, require
from harness.records import Run, State
from harness.runs.context import Context
from harness.runs.evaluation import evaluate
from harness.runs.shards import merge
from harness.tasks.items import term_key


def reference_treatment(ctx: Context, name: str) -> Treatment:
    """The prompt settings for BASE, PLACEBO, MASKED or GOLD."""
    if name == BASE:
        return Treatment()
    typed = ctx.settings.prompt["name"]
    change: dict[str, Any] = {"masked": True} if name == MASKED else {"meaning": name.lower()}
    return Treatment(prompt=change | {"name": name if typed == BASE else f"{typed}_{name}"})


def apply_remedy(remedy: Remedy, lesson: RemedyInput) -> Outcome:
    """Calls `remedy.adapt`, and checks what it returns, since it may be a user's class."""
    started, where = monotonic(), f"{type(remedy).__name__}.adapt"
    outcome: Any = remedy.adapt(lesson)
    if isinstance(outcome, Treatment):
        outcome = Outcome(treatments=[outcome], seconds=monotonic() - started)
    require(isinstance(outcome, Outcome), f"{where}: it returned {outcome!r:.60}. Return a Treatment or an Outcome.")
    treatments = [outcome.treatments] if isinstance(outcome.treatments, Treatment) else outcome.treatments
    require(
        isinstance(treatments, list | tuple) and treatments and all(isinstance(each, Treatment) for each in treatments),
        f"{where}: Outcome.treatments is {treatments!r:.60}. Give a list of one or more Treatments.",
    )
    require(isinstance(outcome.seconds, int | float), f"{where}: Outcome.seconds is no number. Give the time it took.")
    for each in (*treatments, *outcome.controls.values()):
        for name in ("model", "prompt"):
            try:
                json.dumps({**getattr(each, name)})
            except TypeError as error:
                raise UserError(
                    f"{where}: Treatment.{name} must be a dict of settings, as in YAML ({error})."
                ) from None
    grouped = all(isinstance(each.terms, list | tuple | set) for each in treatments)
    require(grouped or len(treatments) == 1, f"{where}: each of several Treatments needs its list of `terms`.")
    return replace(outcome, treatments=treatments)


def evaluate_treatments(ctx: Context, name: str, treatments: Sequence[Treatment], description: str = "") -> Run:
    whole = len(treatments) == 1

    def evaluate_variant(variant: Context) -> None:
        if description:
            variant.run.vocabulary = {name: description}
        if whole:
            evaluate(variant)
        else:
            _in_groups(name, treatments, variant)

    return ctx.child(name, (treatments[0] if whole else Treatment()).applied_to(ctx.config, name), evaluate_variant)


def _in_groups(name: str, treatments: Sequence[Treatment], ctx: Context) -> None:
    """Each group of terms is a shard, with a model of its own."""
    shards = []
    for number, treatment in enumerate(treatments):
        changes = treatment.applied_to(ctx.config, name) | {"shard": number, "shards": len(treatments)}
        recipe = partial(_evaluate_terms, set(map(term_key, treatment.terms or ())))
        shards.append(shard := ctx.child(f"group{number}", changes, recipe, position=number))
        require(shard.state is not State.FAILED, f"Group {number} failed: {shard.problem}")
    merge(shards, ctx)


def _evaluate_terms(terms: set[str], shard: Context) -> None:
    evaluate(shard, selection=lambda _, item: term_key(item.fields["term"]) in terms)
