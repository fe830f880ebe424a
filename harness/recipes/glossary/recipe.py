"""Does this model understand our jargon, and what should we do about it?

Two kinds of question give the verdict. Those on meanings come from the glossary alone. Those on use are a benchmark,
are written by a teacher, or are the team's own, and only they can show whether a remedy helps.
"""

import io
from collections.abc import Sequence
from contextlib import redirect_stderr

from harness.adapt.comparison import BASE, MASKED, RemedyComparison
from harness.adapt.presentation import present_study
from harness.adapt.study import Study
from harness.data.spreadsheet import write_csv
from harness.errors import UserError, require
from harness.recipes.glossary import benchmark
from harness.recipes.glossary.terms import csv_rows, terms_table
from harness.recipes.glossary.verdict import verdict_on
from harness.records import Run
from harness.report import Report, Table
from harness.results.figures import RATE, extent, figure, with_interval
from harness.results.metrics import estimate_metrics
from harness.review.tally import Rule
from harness.runs.bill import present_estimate
from harness.runs.config import compose
from harness.runs.context import Context
from harness.tasks.explain import BLUFF_RATE, INVENTED, OURS, Explain, explained_terms
from harness.tasks.meanings import KIND, Meanings

_TRAINED = ("lora", "distill", "rome", "memit")
_NO_REMEDY = (
    "Recognising a meaning is less than using a term. Add task=explain to find bluffs and to try lookup. To test "
    "use, have questions written with model@teacher=NAME, or bring your own with task=choice data=FILE glossary=FILE."
)


def glossary(run: Run, ctx: Context, remedies: list[str], review: bool, rule: Rule, unreviewed: bool) -> None:
    settings = ctx.settings
    data = require(
        settings.data or settings.glossary, "Name your terms and their meanings with data=FILE, or try data=sample."
    )
    ctx = ctx.changed({"claim": "these_terms"} if settings.claim == "auto" else {})
    is_benchmark = "subtasks" in settings.task  # and not the team's own questions
    must_build = is_benchmark and not benchmark.has_items(data)
    if isinstance(ctx.parts.task, Meanings) or (must_build and not settings.teacher):
        require(not review, "Only questions that a teacher writes are reviewed. Add model@teacher=NAME.")
        return _on_meanings_alone(_for_meanings(ctx, data))
    require(is_benchmark or not review, "recipe.review is for a benchmark's questions, and not for your own.")
    study = Study(ctx, remedies)  # a mistake shows before anything is paid for
    meanings = _usable(ctx, data if must_build or isinstance(ctx.parts.task, Explain) else settings.glossary)
    if must_build:
        built = benchmark.build(ctx := ctx.changed({"data": data}))
        data = benchmark.stand_in(ctx, built) if settings.dry_run else benchmark.kept(built)
        run.notes.append(
            "The questions are not written yet, so the sample's stand in for them."
            if settings.dry_run
            else f"The questions are model-written. They are kept, with their card, in {data}."
        )
    if settings.dry_run:
        if meanings:
            Study(meanings, []).plan(meanings)
        study.plan(ctx.changed({"data": data}), items_are_real=not must_build)
        return present_estimate(run)
    if review and not (data := benchmark.reviewed(run, data, rule, unreviewed) or ""):
        return None
    ctx = ctx.changed({"data": data})
    run.config = ctx.config
    audited = benchmark.audit(ctx) if is_benchmark else None
    if remedies and not set(remedies) & set(_TRAINED):
        every = ",".join([*remedies, *_TRAINED])
        run.notes.append(f"To try the remedies that train a local model too, add recipe.remedies=[{every}].")
    recognised = Study(meanings, []).conduct(meanings) if meanings else None
    used = study.conduct(ctx)
    if audited:
        benchmark.note_audit(run, audited, used)
    return _conclude(run, used, [own for own in (recognised, used) if own and own.has_gold])


def _for_meanings(ctx: Context, terms: str) -> Context:
    """The context that asks this command's model task=meanings on a glossary."""
    changes = {"data": terms, "glossary": None, "controls": [MASKED] * (MASKED in ctx.settings.controls)}
    if isinstance(ctx.parts.task, Meanings):
        return ctx.changed(changes)
    usual = compose([f"task={KIND}"])
    reading = ctx.settings.task if isinstance(ctx.parts.task, Explain) else ctx.config["build"]
    task = usual["task"] | {"terms": ctx.settings.task.get("terms"), "sheet": reading["sheet"]}
    task["columns"] = {role: reading["columns"].get(role) for role in task["columns"]}
    prompt = ctx.settings.prompt | {"name": "BASE", "shots": 0}
    axes = {axis: name for axis, name in ctx.settings.axes.items() if axis not in ("wording", "grader")}
    axes |= {axis: usual["axes"][axis] for axis in ("task", "prompt", "judge")}
    changes |= {"wording": usual["wording"], "judge": usual["judge"], "grader": None}
    return ctx.changed(changes | {"task": task, "prompt": prompt, "axes": axes})


def _usable(ctx: Context, terms: str | None) -> Context | None:
    """Beside questions on use, a glossary that is too small for questions on meanings is no mistake."""
    if not terms:
        return None
    meanings = _for_meanings(ctx, terms)
    with redirect_stderr(io.StringIO()):  # a later step prints the glossary's notes
        meanings.parts.task.glossary()  # a file that cannot be read is a mistake
    try:
        meanings.load()
    except UserError as error:
        ctx.run.notes.append(f"No questions on meanings are asked. {error}")
        return None
    return meanings


def _on_meanings_alone(ctx: Context) -> None:
    run, study = ctx.run, Study(ctx, [])
    run.config, run.axes = ctx.config, dict(ctx.settings.axes)
    if ctx.settings.dry_run:
        study.plan(ctx)
        present_estimate(run)
    else:
        recognised = study.conduct(ctx)
        _conclude(run, recognised, [recognised], [_NO_REMEDY])


def _conclude(
    run: Run, main: RemedyComparison, evidence: Sequence[RemedyComparison], closing: Sequence[str] = ()
) -> None:
    """`main` gets the report's first table. `evidence` are the studies whose questions name their terms."""
    base = main.run_of(BASE)
    explained = explained_terms(base.rows) if BLUFF_RATE in base.measures else []
    bluffs = _add_bluffs(run, main) if BLUFF_RATE in base.measures else Report()
    if not evidence:
        return present_study(run, main, bluffs.finding, bluffs.tables)
    verdict = verdict_on(run.axes["model"], *evidence)
    run.metrics = verdict.metrics | run.metrics  # MLflow plots the first
    write_csv(run.output("terms.csv"), csv_rows(verdict.terms, explained))
    tables = [
        terms_table(verdict.terms, explained),
        *(_meanings_table(run, own) for own in evidence if own is not main),
    ]
    return present_study(run, main, [*verdict.sentences, *bluffs.finding], [*bluffs.tables, *tables], closing)


def _add_bluffs(run: Run, explained: RemedyComparison) -> Report:
    """Adds each line's bluff rate to the run's metrics. Returns them as a table, with the finding of BASE."""
    rows = []
    for variant in explained.variants:
        if rate := figure(variant.run, BLUFF_RATE):
            run.metrics |= estimate_metrics(f"{variant.name.lower()}/{BLUFF_RATE.name}", rate)
        rates = (figure(variant.run, BLUFF_RATE, prefix) for prefix in ("", OURS, INVENTED))
        rows.append([explained.label(variant), *(with_interval(rate, BLUFF_RATE) for rate in rates)])
    table = Table("Bluff rate, in % [95% interval]", ["", "all replies", "on your terms", "on invented terms"], rows)
    return Report(finding=explained.run_of(BASE).report.finding, tables=[table])


def _meanings_table(run: Run, recognised: RemedyComparison) -> Table:
    """Also adds the table's figures to the run's metrics."""
    rows = []
    for variant in recognised.variants:
        run.fall_short_unless_complete(f"{variant.name} on meanings", variant.run)
        if accuracy := figure(variant.run, RATE):
            run.metrics |= estimate_metrics(f"{KIND}/{variant.name.lower()}/accuracy", accuracy)
        rows.append([recognised.label(variant), with_interval(accuracy, RATE)])
    title = f"Recognising the meanings, on {extent(recognised.variants[0].run)}, in % [95% interval]"
    return Table(title, ["", "accuracy"], rows)
