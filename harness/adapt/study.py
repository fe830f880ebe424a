"""recipe=lora, rome, memit, rag and remedies: adapt, evaluate before and after, and compare item by item."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

from harness.adapt.comparison import BASE, GOLD, PLACEBO, Arm, RemedyComparison
from harness.adapt.forgetting import Forgetting, Forgotten
from harness.adapt.presentation import present_study
from harness.adapt.remedy import Outcome, Question, Remedy, RemedyInput, Treatment
from harness.errors import UserError, require
from harness.models.versions import mixed_in
from harness.prompts.templated import TemplatedPrompt
from harness.records import Form, Run, Sense, State
from harness.runs.assembly import build_part
from harness.runs.context import Context
from harness.runs.evaluation import describe, evaluate_in
from harness.runs.shards import merge
from harness.settings import instantiate
from harness.tasks.items import term_key

LEAST_SCORED = 0.95  # of a reference run's rows
_NEEDS_TERMS = (
    "A remedy needs a model to ask, and terms to teach it: task=newterm, coma, cost or csj, "
    "or any task whose items all have a term and a meaning."
)


def study(run: Run, remedies: list[str]) -> None:
    ctx = Context(run)
    present_study(run, Study(ctx, remedies).conduct(ctx))


class Study:
    def __init__(self, ctx: Context, names: Sequence[str]) -> None:
        """Checks all that can be checked without the items. `names` are config groups."""
        run, parts = ctx.run, ctx.parts
        require(not parts.recorded and Form.DIALOGUE not in parts.task.forms(), _NEEDS_TERMS)
        require(
            isinstance(parts.prompt, TemplatedPrompt) and parts.prompt.name in (BASE, "FEW_SHOT"),
            "This recipe runs BASE, PLACEBO and GOLD itself. Leave out prompt=, or use prompt=FEW_SHOT.",
        )
        require(run.config["prompt"]["meaning"] == "none", "This recipe sets prompt.meaning itself. Leave it out.")
        self._remedies, obstacles = _usable(ctx, names)
        run.notes += obstacles
        self._forgetting: Forgetting = instantiate(run.config["forgetting"], "forgetting", {"run": run, "ctx": ctx})

    def conduct(self, ctx: Context) -> RemedyComparison:
        """The arms come as BASE, PLACEBO, each remedy after its controls, and GOLD."""
        lesson = _lesson(ctx)
        for remedy in self._remedies:
            remedy.check(lesson)
        base, placebo, gold = (_reference(ctx, name) for name in (BASE, PLACEBO, GOLD))
        arms = [base, placebo]
        _require_one_version([*arms, gold], ctx)
        for remedy in self._remedies:
            with _going_on_without(ctx.run, remedy.name):
                arms += self._tried(remedy, lesson)
        _require_one_version([*arms, gold], ctx)
        return RemedyComparison([*arms, gold])

    @staticmethod
    def plan(ctx: Context) -> None:
        """Dry runs of BASE, PLACEBO and GOLD."""
        for name in (BASE, PLACEBO, GOLD):
            planned = _evaluated(ctx, name, [_told(ctx, name)])
            require(planned.state is State.COMPLETE, planned.problem)

    def _tried(self, remedy: Remedy, lesson: RemedyInput) -> list[Arm]:
        ctx, outcome, forgotten = lesson.ctx, _adapted(remedy, lesson), Forgotten()
        controls = [Arm(name, _evaluated(ctx, name, [control])) for name, control in outcome.controls.items()]
        treated = _evaluated(ctx, remedy.name, outcome.treatments, remedy.description)
        if (first := outcome.treatments[0]).model:
            with _going_on_without(ctx.run, f"Measuring what {remedy.name} forgets"):
                forgotten = self._forgetting.after(remedy.name, first)
            if len(outcome.treatments) > 1:
                ctx.run.notes.append(
                    f"{remedy.name}: forgetting is that of the first of {len(outcome.treatments)} groups."
                )
        kind = (bool(first.model), len(outcome.treatments), outcome.usage)
        return [*controls, Arm(remedy.name, treated, outcome.seconds, list(outcome.controls), forgotten, *kind)]


@contextmanager
def _going_on_without(run: Run, step: str) -> Iterator[None]:
    """The hours that the other steps took are not lost with this one."""
    try:
        yield
    except UserError as error:
        run.fall_short(f"{step} failed: {error}")


def _usable(ctx: Context, names: Sequence[str]) -> tuple[list[Remedy], list[str]]:
    """Those that the model can take, and why it cannot take the others."""
    usable: list[Remedy] = []
    config, obstacles = ctx.config, []
    for name in dict.fromkeys(names):
        require(isinstance(config.get(name), dict), f"recipe.remedies: this recipe has no remedy named {name}.")
        remedy: Remedy = build_part(config, name, Remedy, {"seed": config["seed"], "ctx": ctx})
        taken = {BASE, PLACEBO, GOLD, *(other.name.upper() for other in usable)}
        require(
            re.fullmatch(r"\w[\w .-]*", own := str(getattr(remedy, "name", ""))) and own.upper() not in taken,
            f'{type(remedy).__name__}.name is {own!r}. Give it a plain name of its own, as in name = "Primer".',
        )
        if obstacle := remedy.obstacle(ctx.parts.models["model"].model):
            obstacles.append(f"{remedy.name} is left out. {obstacle}")
        else:
            usable.append(remedy)
    require(usable or not names, "\n".join(obstacles))
    return usable, obstacles


def _lesson(ctx: Context) -> RemedyInput:
    run, task, items = ctx.run, ctx.parts.task, describe(ctx).items
    require(all(item.fields.get("term") and item.fields.get("meaning") for item in items), _NEEDS_TERMS)
    require(run.measures[0].name == "accuracy", "Remedies are compared by accuracy, which is not this task's headline.")
    run.measures = []  # it has no rows of its own
    del run.axes["prompt"]
    questions = list(
        dict.fromkeys(Question(item.fields["term"], item.question, item.kind, item.fields["meaning"]) for item in items)
    )
    glossary = list(task.glossary() or ())
    listed = {(sense.term, sense.meaning) for sense in glossary}
    glossary += [
        Sense(*sense) for sense in dict.fromkeys((q.term, q.meaning) for q in questions) if sense not in listed
    ]
    asked = {term_key(question.term) for question in questions}
    everything = ctx.config["task"].get("terms") is None and ctx.config["limit"] is None
    senses = [sense for sense in glossary if everything or term_key(sense.term) in asked]
    run.metrics["terms"] = len(asked)
    return RemedyInput(ctx=ctx, senses=senses, glossary=glossary, questions=questions)


def _require_one_version(arms: Sequence[Arm], ctx: Context) -> None:
    """A remedy may swap the model on purpose."""
    problem = mixed_in((arm.run.models for arm in arms if not arm.changes_weights), ctx.config)
    require(not problem, problem)


def _told(ctx: Context, name: str) -> Treatment:
    own = ctx.config["prompt"]["name"]
    prompt = {} if name == BASE else {"meaning": name.lower(), "name": name if own == BASE else f"{own}_{name}"}
    return Treatment(prompt=prompt)


def _reference(ctx: Context, name: str) -> Arm:
    arm = Arm(name, _evaluated(ctx, name, [_told(ctx, name)]))
    # Without these three nothing can be judged, so no time is spent on adapting.
    scored = arm.run.metrics.get("n", 0)
    require(scored and scored >= LEAST_SCORED * len(arm.run.rows), f"{name} is {arm.run.state}: {arm.run.problem}")
    return arm


def _adapted(remedy: Remedy, lesson: RemedyInput) -> Outcome:
    """What a user's remedy returns is checked here."""
    started, where = monotonic(), f"{type(remedy).__name__}.adapt"
    outcome: Any = remedy.adapt(lesson)
    if isinstance(outcome, Treatment):
        outcome = Outcome(treatments=[outcome], seconds=monotonic() - started)
    require(isinstance(outcome, Outcome), f"{where}: it returned {outcome!r:.60}. Return a Treatment or an Outcome.")
    treatments = [outcome.treatments] if isinstance(outcome.treatments, Treatment) else outcome.treatments
    require(
        isinstance(treatments, list | tuple) and treatments and all(isinstance(own, Treatment) for own in treatments),
        f"{where}: Outcome.treatments is {treatments!r:.60}. Give a list of one or more Treatments.",
    )
    require(isinstance(outcome.seconds, int | float), f"{where}: Outcome.seconds is no number. Give the time it took.")
    for own in (*treatments, *outcome.controls.values()):
        for name in ("model", "prompt"):
            try:
                json.dumps({**getattr(own, name)})
            except TypeError as error:
                raise UserError(
                    f"{where}: Treatment.{name} must be a dict of settings, as in YAML ({error})."
                ) from None
    grouped = all(isinstance(own.terms, list | tuple | set) for own in treatments)
    require(grouped or len(treatments) == 1, f"{where}: each of several Treatments needs its list of `terms`.")
    return replace(outcome, treatments=treatments)


def _evaluated(ctx: Context, name: str, treatments: Sequence[Treatment], description: str = "") -> Run:
    whole = len(treatments) == 1

    def evaluate(arm: Context) -> None:
        if description:
            arm.run.vocabulary = {name: description}
        if whole:
            evaluate_in(arm)
        else:
            _in_groups(name, treatments, arm)

    return ctx.child(name, (treatments[0] if whole else Treatment()).applied_to(ctx.config, name), evaluate)


def _in_groups(name: str, treatments: Sequence[Treatment], ctx: Context) -> None:
    """Each group of terms is a shard, with a model of its own."""
    shards = []
    for number, treatment in enumerate(treatments):
        changes = treatment.applied_to(ctx.config, name) | {"shard": number, "shards": len(treatments)}
        recipe = partial(_about, set(map(term_key, treatment.terms or ())))
        shards.append(shard := ctx.child(f"group{number}", changes, recipe, position=number))
        require(shard.state is not State.FAILED, f"Group {number} failed: {shard.problem}")
    merge(shards, ctx)


def _about(terms: set[str], shard: Context) -> None:
    evaluate_in(shard, selection=lambda _, item: term_key(item.fields["term"]) in terms)
