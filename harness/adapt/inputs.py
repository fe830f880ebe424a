"""What the remedies of a study are given: the terms to teach, and the questions without their answers."""

from collections.abc import Callable, Sequence

from harness.adapt.remedy import Question, RemedyInput
from harness.data.terms import Lookup
from harness.errors import require
from harness.records import Item, Sense
from harness.report import warning
from harness.runs.context import Context
from harness.runs.drift import live_glossary, note_drift
from harness.runs.evaluation import describe
from harness.tasks.items import term_key

NEEDS_TERMS = (
    "A remedy needs a model to ask, and terms to teach it. Add glossary=FILE, or use task=newterm, coma, cost or csj, "
    "or any task whose items all have a term and a meaning."
)


def remedy_input(ctx: Context) -> RemedyInput:
    run, items = ctx.run, describe(ctx).items
    require(run.measures[0].name == "accuracy", "Remedies are compared by accuracy, which is not this task's headline.")
    run.measures = []  # a study's run has no rows
    run.axes.pop("prompt", None)
    named = names_terms(items)
    about = [(item.fields["term"], item.fields["meaning"]) if named else ("", "") for item in items]
    questions = [Question(term, i.question, i.kind, meaning) for i, (term, meaning) in zip(items, about, strict=True)]
    note_drift(ctx, live := live_glossary(ctx))
    if ctx.settings.glossary and live:
        glossary = live
    else:
        glossary = list(ctx.parts.task.glossary() or ())
        require(named or glossary, NEEDS_TERMS)
        # A benchmark's glossary is taken as it is, since its items may hold terms that were later deleted or changed.
        if named and not (glossary and "subtasks" in ctx.settings.task):
            listed = {(sense.term, sense.meaning) for sense in glossary}
            glossary += [Sense(*sense) for sense in dict.fromkeys(about) if sense not in listed]
    asked = set().union(*map(term_finder(items, glossary), items))
    everything = ctx.settings.task.get("terms") is None and ctx.settings.limit is None
    occurring = [sense for sense in glossary if term_key(sense.term) in asked]
    if not occurring:
        run.notes.append(warning("no term of the glossary occurs in these questions. Is it the right file?"))
    run.metrics["terms"] = len(asked)
    senses = glossary if everything or not occurring else occurring
    return RemedyInput(ctx=ctx, senses=senses, glossary=glossary, questions=list(dict.fromkeys(questions)))


def names_terms(items: Sequence[Item]) -> bool:
    return all(item.fields.get("term") and item.fields.get("meaning") for item in items)


def term_finder(items: Sequence[Item], glossary: Sequence[Sense]) -> Callable[[Item], set[str]]:
    """The terms that an item is about: the one that it names, or else those that its text holds."""
    if names_terms(items):
        return lambda item: {term_key(item.fields.get("term", ""))} - {""}
    lookup = Lookup((sense.term, sense.meaning) for sense in glossary)

    def found(item: Item) -> set[str]:
        text = "\n".join([item.fields.get("context", ""), item.question, *item.options])
        return {term_key(term) for term, _ in lookup.find(text)}

    return found
