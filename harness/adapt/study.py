"""recipe=lookup, lora, remedies and so on: adapt, evaluate before and after, and compare item by item."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from harness.adapt.comparison import BASE, GOLD, PLACEBO, Arm, RemedyComparison
from harness.adapt.forgetting import Forgetting
from harness.adapt.held_back import HeldBack
from harness.adapt.lesson import NEEDS_TERMS, lesson_of
from harness.adapt.lines import adapted, evaluated, told
from harness.adapt.presentation import present_study
from harness.adapt.remedy import Remedy, RemedyInput, Treatment
from harness.errors import UserError, require
from harness.models.versions import mixed_in
from harness.prompts.templated import TemplatedPrompt
from harness.records import Form, Run, State
from harness.runs.assembly import build_part
from harness.runs.bill import present_estimate
from harness.runs.context import Context
from harness.runs.evaluation import estimate_in
from harness.settings import instantiate

LEAST_SCORED = 0.95  # of a reference run's rows


def study(run: Run, ctx: Context, remedies: list[str]) -> None:
    if run.settings.dry_run:
        Study(ctx, remedies).plan(ctx)
        present_estimate(run)
    else:
        present_study(run, Study(ctx, remedies).conduct(ctx))


class Study:
    def __init__(self, ctx: Context, names: Sequence[str]) -> None:
        """Checks all that can be checked without the items. `names` are config groups."""
        run, parts = ctx.run, ctx.parts
        require(not parts.recorded and Form.DIALOGUE not in parts.task.forms(), NEEDS_TERMS)
        require(
            isinstance(parts.prompt, TemplatedPrompt) and parts.prompt.name in (BASE, "FEW_SHOT"),
            "This recipe runs BASE, PLACEBO and GOLD itself. Leave out prompt=, or use prompt=FEW_SHOT.",
        )
        require(run.settings.prompt["meaning"] == "none", "This recipe sets prompt.meaning itself. Leave it out.")
        self._remedies, obstacles = _usable(ctx, names)
        run.notes += obstacles
        self._forgetting: Forgetting = instantiate(run.config["forgetting"], "forgetting", {"run": run, "ctx": ctx})

    def conduct(self, ctx: Context) -> RemedyComparison:
        """The arms come as BASE, PLACEBO, each remedy after its controls, and GOLD."""
        lesson = self._checked(ctx)
        references = [_reference(ctx, name) for name in _references(lesson)]
        _require_one_version(references, ctx)
        arms, held_back = references[:2], HeldBack(lesson)
        for remedy in self._remedies:
            with _going_on_without(ctx.run, remedy.name):
                arms += self._tried(remedy, lesson, held_back)
        arms += references[2:]
        _require_one_version(arms, ctx)
        return RemedyComparison(arms)

    def plan(self, ctx: Context, items_are_real: bool = True) -> None:
        """A dry run of each step. The last reference also shows a prompt, and the smallest gap that can be found."""
        lesson = self._checked(ctx)
        *others, last = _references(lesson)
        for name in others:
            _estimated(ctx, name, told(ctx, name))
        if items_are_real:
            _require_planned(evaluated(ctx, last, [told(ctx, last)]))
        else:
            _estimated(ctx, last, told(ctx, last))
        for remedy in self._remedies:
            changes = Treatment().applied_to(ctx.config, remedy.name) | {"teacher": ctx.settings.teacher}
            _require_planned(ctx.child(remedy.name, changes, partial(self._plan_remedy, remedy, lesson)))

    def _checked(self, ctx: Context) -> RemedyInput:
        lesson = lesson_of(ctx)
        require(self._remedies or lesson.names_terms, "These questions name no term, so name a remedy to try.")
        for remedy in self._remedies:
            remedy.check(lesson)
        return lesson

    def _tried(self, remedy: Remedy, lesson: RemedyInput, held_back: HeldBack) -> list[Arm]:
        ctx, outcome = lesson.ctx, adapted(remedy, lesson)
        controls = [Arm(name, evaluated(ctx, name, [control])) for name, control in outcome.controls.items()]
        treated, first = evaluated(ctx, remedy.name, outcome.treatments, remedy.description), outcome.treatments[0]
        arm = Arm(
            remedy.name,
            treated,
            outcome.seconds,
            list(outcome.controls),
            changes_weights=bool(first.model),
            groups=len(outcome.treatments),
            usage=outcome.usage,
            card=outcome.card,
        )
        if first.model:
            with _going_on_without(ctx.run, f"Measuring what {remedy.name} forgets"):
                arm = replace(arm, forgotten=self._forgetting.after(remedy.name, first))
            if arm.groups > 1:
                ctx.run.notes.append(f"{remedy.name}: forgetting is that of the first of {arm.groups} groups.")
        if first.is_trained:
            with _going_on_without(ctx.run, f"Trying {remedy.name} on terms that it was not taught"):
                arm = replace(arm, untaught=held_back.after(remedy, outcome))
        return [*controls, arm]

    def _plan_remedy(self, remedy: Remedy, lesson: RemedyInput, step: Context) -> None:
        if (outcome := remedy.rehearse(replace(lesson, ctx=step))) is None:
            step.run.notes.append(f"{remedy.name} cannot say in advance what it will ask, and is not counted.")
            return
        first = outcome.treatments[0]
        for name, treatment in (outcome.controls | {remedy.name: first}).items():
            _estimated(step, name, treatment)
        if first.model:
            self._forgetting.plan(step, remedy.name, first)
            HeldBack(lesson).plan(step, remedy.name, outcome)


def _references(lesson: RemedyInput) -> tuple[str, ...]:
    """GOLD has to be told which meaning a question needs."""
    return (BASE, PLACEBO, GOLD) if lesson.names_terms else (BASE,)


def _estimated(ctx: Context, name: str, treatment: Treatment) -> None:
    _require_planned(ctx.child(name, treatment.applied_to(ctx.config, name), estimate_in))


def _require_planned(step: Run) -> None:
    require(step.state is State.COMPLETE, step.problem)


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


def _require_one_version(arms: Sequence[Arm], ctx: Context) -> None:
    """A remedy may swap the model on purpose."""
    problem = mixed_in((arm.run.models for arm in arms if not arm.changes_weights), ctx.config)
    require(not problem, problem)


def _reference(ctx: Context, name: str) -> Arm:
    arm = Arm(name, evaluated(ctx, name, [told(ctx, name)]))
    # Without these nothing can be judged, so no time is spent on adapting.
    scored = arm.run.metrics.get("n", 0)
    require(scored and scored >= LEAST_SCORED * len(arm.run.rows), f"{name} is not complete: {arm.run.problem}")
    return arm
