"""What a change of weights gains on terms that it was not taught, which is no knowledge of the terms.

Where the run leaves other terms of the benchmark out, those serve. Otherwise the remedy is applied a second
time without some terms, so that the model which is reported and deployed still holds them all.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial

from harness.adapt.applying import apply_remedy
from harness.adapt.comparison import BASE, RemedyComparison, Untaught, Variant
from harness.adapt.inputs import term_finder
from harness.adapt.remedy import Outcome, Remedy, RemedyInput, Treatment
from harness.errors import require
from harness.records import Run, State
from harness.results import folder
from harness.runs.context import Context
from harness.runs.evaluation import estimate_in, evaluate
from harness.serial import digest
from harness.tasks.items import term_key

_ONE_IN = 3  # a second training holds back one in so many of the asked terms


@dataclass(frozen=True)
class _Control:
    terms: set[str]
    items: set[str]  # their ids
    is_taught: bool  # so the remedy has to be applied again without them


class HeldBack:
    def __init__(self, lesson: RemedyInput) -> None:
        self._lesson, self._ctx = lesson, lesson.ctx
        self._most: int = lesson.ctx.settings.held_back
        self._widened = {"limit": None} | ({"task.terms": None} if "terms" in lesson.ctx.settings.task else {})

    def after(self, remedy: Remedy, outcome: Outcome) -> Untaught | None:
        if not (control := self._control(outcome)):
            self._ctx.run.notes += [f"{remedy.name}: there are too few terms to hold any back."] * bool(self._most)
            return None
        changes = {"axes": self._ctx.settings.axes | {"remedy": remedy.name}}
        group = self._ctx.child(f"held_back_{remedy.name}", changes, partial(self._try, remedy, outcome, control))
        require(group.state is State.COMPLETE, group.problem)
        if control.is_taught:
            self._ctx.run.notes.append(
                f"{remedy.name} was applied a second time without {len(control.terms)} of the terms, to see what it "
                "gains on untaught ones. held_back=0 skips that."
            )
        variants = [Variant(run.axes["remedy"], run) for run in folder.children(group)]
        compared = RemedyComparison(sorted(variants, key=lambda variant: variant.name != BASE))
        gain, spread = compared.gain(remedy.name), compared.spreads(remedy.name)([1])
        return Untaught(len(control.terms), gain, spread) if gain and spread else None

    def plan(self, step: Context, name: str, outcome: Outcome) -> None:
        if control := self._control(outcome):
            first = outcome.treatments[0]
            # A second training is another model, which shares no reply with the first.
            other = {"chat_options": first.model.get("chat_options", {}) | {"held_back": True}}
            self._ask(step, BASE, Treatment(), control)
            self._ask(step, name, Treatment(model=first.model | other), control)
            again = (
                f"{name} would be applied a second time, without {len(control.terms)} terms; held_back=0 skips that."
            )
            step.run.notes += [again] * control.is_taught

    def _try(self, remedy: Remedy, outcome: Outcome, control: _Control, ctx: Context) -> None:
        ctx.run.is_control = True
        if control.is_taught:
            rest = [sense for sense in self._lesson.senses if term_key(sense.term) not in control.terms]
            outcome = apply_remedy(remedy, replace(self._lesson, ctx=ctx, senses=rest))
        for name, treatment in ((BASE, Treatment()), (remedy.name, outcome.treatments[0])):
            asked = self._ask(ctx, name, treatment, control)
            require(asked.state is State.COMPLETE, asked.problem)

    def _ask(self, ctx: Context, name: str, treatment: Treatment, control: _Control) -> Run:
        def ask(line: Context) -> None:
            line.dataset.items = [item for item in line.dataset.items if item.id in control.items]
            (estimate_in if line.settings.dry_run else evaluate)(line)

        return ctx.child(name, self._widened, ask, base=treatment.applied_to(ctx.config, name))

    def _control(self, outcome: Outcome) -> _Control | None:
        """With several groups of edits, the first group's model is tried on the other terms."""
        if not self._most:
            return None
        group = outcome.treatments[0].terms if len(outcome.treatments) > 1 else None
        taught = set(map(term_key, group or (sense.term for sense in self._lesson.senses)))
        about, asked = self._terms_by_item, {item.id for item in self._ctx.dataset.items}
        asked_terms = set().union(*(terms for id, terms in about.items() if id in asked))
        others = set().union(*about.values()) - taught
        fewest = min(self._most, len(asked_terms) // _ONE_IN)
        enough = len(others) >= max(fewest, 1)
        terms = self._first(others, min(self._most, len(asked_terms))) if enough else self._first(asked_terms, fewest)
        items = {id for id, held in about.items() if held and held <= terms and (enough or id in asked)}
        return _Control(terms, items, not enough) if items else None

    def _first(self, terms: Collection[str], count: int) -> set[str]:
        return set(sorted(terms, key=lambda term: digest(self._ctx.settings.seed, term))[:count])

    @cached_property
    def _terms_by_item(self) -> dict[str, set[str]]:
        """The terms of every item in the benchmark, including the items that the run leaves out."""
        terms_of = term_finder(self._ctx.dataset.items, self._lesson.glossary)
        return {item.id: terms_of(item) for item in self._ctx.changed(self._widened).dataset.items}
