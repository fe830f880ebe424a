"""Noticing that a team's glossary has changed since its questions were written."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from harness import paths
from harness.data.glossary import glossary_file, glossary_sha256, read_glossary
from harness.data.replies import tidy
from harness.data.terms import without_qualifier
from harness.errors import require
from harness.records import Decision, Sense
from harness.report import listed, warning
from harness.runs.context import Context
from harness.tasks.items import term_key


def check_glossary(ctx: Context) -> None:
    """For an evaluation. A study and task=usage read the glossary themselves."""
    if not ("remedy" in ctx.run.axes or "glossary" in ctx.settings.judge):
        note_drift(ctx, live_glossary(ctx))


def live_glossary(ctx: Context) -> list[Sense] | None:
    """The glossary that `glossary=` names, or else the one that the benchmark was built from, if it has changed."""
    if not ctx.settings.glossary:
        return ctx.parts.task.changed_glossary()
    path = glossary_file(paths.user_path(ctx.settings.glossary))
    require(path.exists(), f"glossary: there is no file {paths.shown(path)}.")
    ctx.run.data_hashes = ctx.run.data_hashes | {f"glossary/{path.name}": glossary_sha256(path)}
    return read_glossary(path)


def note_drift(ctx: Context, live: Sequence[Sense] | None) -> None:
    """Warns of the differences between the live glossary and the questions, and keeps them for a gate."""
    if live is None:
        return
    fields = (item.fields for item in ctx.dataset.examined if item.fields.get("term") and item.fields.get("meaning"))
    asked = _meanings(Sense(f["term"], meaning) for f in fields for meaning in f.get("senses", [f["meaning"]]))
    if not asked:
        return
    now, then = _meanings(live), _meanings(ctx.parts.task.glossary() or ())
    names = {_key(sense.term): sense.term for sense in live}
    is_whole = ctx.settings.limit is None and ctx.settings.task.get("terms") is None
    changed = {term: names[term] for term in asked if term in now and not asked[term] <= now[term]}
    removed = [term for term in asked if term not in now]
    # A build may find no sound question for a term. Only a sense that it never saw is new.
    unseen = (term for term in now if (then or is_whole) and now[term] - then[term] - asked.get(term, set()))
    new = {term: names[term] for term in unseen if term not in changed}
    bare = [names[term] for term in now if is_whole and term not in asked and term not in new]
    findings = {
        "These meanings changed": list(changed.values()),
        "These terms were removed": removed,
        "These new terms have no questions": list(new.values()),
        "These terms have no questions": bare,
    }
    said = " ".join(f"{opening}: {listed(terms, 25)}." for opening, terms in findings.items() if terms)
    if changed or removed or new:
        said += " Bring the questions up to date, as recipe=build does with build.extend=BENCHMARK."
        ctx.run.notes.append(warning(f"the glossary differs from the one behind these questions. {said}"))
    decision = Decision.INCOMPLETE if changed or removed else Decision.UNSURE if new else Decision.PASSED
    ctx.run.drift = (decision, said or "Every question has the glossary's meaning.")


def _key(term: str) -> str:
    return term_key(without_qualifier(tidy(term)))


def _meanings(senses: Iterable[Sense]) -> dict[str, set[str]]:
    meanings = defaultdict(set)
    for sense in senses:
        meanings[_key(sense.term)].add(tidy(sense.meaning).casefold().rstrip(".。"))
    return meanings
