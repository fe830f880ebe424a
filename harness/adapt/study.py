"""The recipe behind every remedy: apply each one, evaluate the model with it, and compare item by item.

The remedies are measured against reference prompts. BASE gives the question alone, GOLD adds the term's
meaning, and the controls add a wrong meaning (PLACEBO) or hide the term (MASKED).
Each evaluation is a `Variant`, and a line in the report's table.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from harness.adapt.applying import apply_remedy, evaluate_treatments, reference_treatment
from harness.adapt.comparison import BASE, GOLD, MASKED, PLACEBO, RemedyComparison, Variant
from harness.adapt.forgetting import Forgetting
from harness.adapt.held_back import HeldBack
from harness.adapt.inputs import NEEDS_TERMS, remedy_input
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
from harness.tasks import meanings

LEAST_SCORED = 0.95  # the share of a reference run's rows that must have a score


def study(run: Run, ctx: Context, remedies: list[str]) -> None:
    if run.settings.dry_run:
        Study(ctx, remedies).plan(ctx)
        present_estimate(run)
    else:
        present_study(run, Study(ctx, remedies).conduct(ctx))


class Study:
    def __init__(self, ctx: Context, names: Sequence[str]) -> None:
        """Builds the remedies with these config keys, and makes every check that needs no items."""
        run, parts = ctx.run, ctx.parts
        require(not parts.recorded and Form.DIALOGUE not in parts.task.forms(), NEEDS_TERMS)
        require(
            isinstance(parts.prompt, TemplatedPrompt) and parts.prompt.name in (BASE, "FEW_SHOT"),
            "This recipe runs BASE, PLACEBO and GOLD itself. Leave out prompt=, or use prompt=FEW_SHOT.",
        )
        require(run.settings.prompt["meaning"] == "none", "This recipe sets prompt.meaning itself. Leave it out.")
        self._remedies, obstacles = _usable_remedies(ctx, names)
        run.notes += obstacles
        self._forgetting: Forgetting = instantiate(run.config["forgetting"], "forgetting", {"run": run, "ctx": ctx})

    def conduct(self, ctx: Context) -> RemedyComparison:
        """Runs the study. The variants are ordered as BASE, its controls, each remedy after its controls, and GOLD."""
        lesson = self._checked_input(ctx)
        references = [_evaluate_reference(ctx, name) for name in _reference_names(lesson)]
        _require_one_version(references, ctx)
        variants, held_back = [own for own in references if own.name != GOLD], HeldBack(lesson)
        for remedy in self._remedies:
            with _going_on_without(ctx.run, remedy.name):
                variants += self._try_remedy(remedy, lesson, held_back)
        variants += [own for own in references if own.name == GOLD]
        _require_one_version(variants, ctx)
        return RemedyComparison(variants)

    def plan(self, ctx: Context, items_are_real: bool = True) -> None:
        """Estimates each step for a dry run. With real items it also shows a prompt and the smallest detectable gap."""
        lesson = self._checked_input(ctx)
        *others, last = _reference_names(lesson)
        for name in others:
            _estimate(ctx, name, reference_treatment(ctx, name))
        if items_are_real:
            _require_planned(evaluate_treatments(ctx, last, [reference_treatment(ctx, last)]))
        else:
            _estimate(ctx, last, reference_treatment(ctx, last))
        for remedy in self._remedies:
            changes = Treatment().applied_to(ctx.config, remedy.name) | {"teacher": ctx.settings.teacher}
            _require_planned(ctx.child(remedy.name, changes, partial(self._plan_remedy, remedy, lesson)))

    def _checked_input(self, ctx: Context) -> RemedyInput:
        lesson = remedy_input(ctx)
        require(self._remedies or lesson.names_terms, "These questions name no term, so name a remedy to try.")
        for remedy in self._remedies:
            require(
                not (remedy.shows_meanings and lesson.questions[0].kind == meanings.KIND),
                f"{remedy.name} would show the model the right option, so task=meanings cannot tell whether it helps. "
                "Use questions on use: a built benchmark, or your own with task=choice data=FILE glossary=FILE.",
            )
            remedy.check(lesson)
        return lesson

    def _try_remedy(self, remedy: Remedy, lesson: RemedyInput, held_back: HeldBack) -> list[Variant]:
        """Evaluates the remedy and its controls, and measures the side effects of any change to the model."""
        ctx, outcome = lesson.ctx, apply_remedy(remedy, lesson)
        controls = [
            Variant(name, evaluate_treatments(ctx, name, [control])) for name, control in outcome.controls.items()
        ]
        treated, first = (
            evaluate_treatments(ctx, remedy.name, outcome.treatments, remedy.description),
            outcome.treatments[0],
        )
        variant = Variant(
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
                variant = replace(variant, forgotten=self._forgetting.after(remedy.name, first))
            if variant.groups > 1:
                ctx.run.notes.append(f"{remedy.name}: forgetting is that of the first of {variant.groups} groups.")
        if first.is_trained:
            with _going_on_without(ctx.run, f"Trying {remedy.name} on terms that it was not taught"):
                variant = replace(variant, untaught=held_back.after(remedy, outcome))
        return [*controls, variant]

    def _plan_remedy(self, remedy: Remedy, lesson: RemedyInput, step: Context) -> None:
        if (outcome := remedy.rehearse(replace(lesson, ctx=step))) is None:
            step.run.notes.append(f"{remedy.name} cannot say in advance what it will ask, and is not counted.")
            return
        first = outcome.treatments[0]
        for name, treatment in (outcome.controls | {remedy.name: first}).items():
            _estimate(step, name, treatment)
        if first.model:
            self._forgetting.plan(step, remedy.name, first)
            HeldBack(lesson).plan(step, remedy.name, outcome)


def _reference_names(lesson: RemedyInput) -> tuple[str, ...]:
    """GOLD and the controls are possible only if each question names its term."""
    return (BASE, *dict.fromkeys(lesson.ctx.settings.controls), GOLD) if lesson.names_terms else (BASE,)


def _estimate(ctx: Context, name: str, treatment: Treatment) -> None:
    _require_planned(ctx.child(name, treatment.applied_to(ctx.config, name), estimate_in))


def _require_planned(step: Run) -> None:
    require(step.state is State.COMPLETE, step.problem)


@contextmanager
def _going_on_without(run: Run, step: str) -> Iterator[None]:
    """Marks the run as incomplete if this step fails, so that the other steps' results are still reported."""
    try:
        yield
    except UserError as error:
        run.fall_short(f"{step} failed: {error}")


def _usable_remedies(ctx: Context, names: Sequence[str]) -> tuple[list[Remedy], list[str]]:
    """Returns the remedies that suit the model, and a note on each that does not."""
    usable: list[Remedy] = []
    config, obstacles = ctx.config, []
    for name in dict.fromkeys(names):
        require(isinstance(config.get(name), dict), f"recipe.remedies: this recipe has no remedy named {name}.")
        remedy: Remedy = build_part(config, name, Remedy, {"seed": ctx.settings.seed, "ctx": ctx})
        taken = {BASE, PLACEBO, MASKED, GOLD, *(other.name.upper() for other in usable)}
        require(
            re.fullmatch(r"\w[\w .-]*", title := str(getattr(remedy, "name", ""))) and title.upper() not in taken,
            f'{type(remedy).__name__}.name is {title!r}. Give it a plain name of its own, as in name = "Primer".',
        )
        if obstacle := remedy.obstacle(ctx.parts.models["model"].model):
            obstacles.append(f"{remedy.name} is left out. {obstacle}")
        else:
            usable.append(remedy)
    require(usable or not names, "\n".join(obstacles))
    return usable, obstacles


def _require_one_version(variants: Sequence[Variant], ctx: Context) -> None:
    """Refuses replies from different versions of the model, except where a remedy changed it on purpose."""
    problem = mixed_in((variant.run.models for variant in variants if not variant.changes_weights), ctx.config)
    require(not problem, problem)


def _evaluate_reference(ctx: Context, name: str) -> Variant:
    variant = Variant(name, evaluate_treatments(ctx, name, [reference_treatment(ctx, name)]))
    # No remedy can be judged without the references, so the study stops before it spends time on one.
    scored = variant.run.metrics.get("n", 0)
    require(scored and scored >= LEAST_SCORED * len(variant.run.rows), f"{name} is not complete: {variant.run.problem}")
    return variant
