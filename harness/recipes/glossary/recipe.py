"""Does this model understand our jargon, and what should we do about it?"""

from harness.adapt.comparison import RemedyComparison
from harness.adapt.presentation import present_study
from harness.adapt.study import Study
from harness.data.spreadsheet import write_csv
from harness.errors import require
from harness.recipes.glossary import benchmark
from harness.recipes.glossary.terms import csv_rows, terms_table
from harness.recipes.glossary.verdict import verdict_on
from harness.records import Run
from harness.review.tally import Rule
from harness.runs.bill import present_estimate
from harness.runs.context import Context

_TRAINED = ("lora", "distill", "rome", "memit")


def glossary(run: Run, ctx: Context, remedies: list[str], review: bool, rule: Rule, unreviewed: bool) -> None:
    data = require(run.settings.data, "Name your terms and their meanings with data=FILE, or try data=sample.")
    require("subtasks" in run.settings.task, "recipe=glossary asks questions in NewTerm's form. Leave out task=.")
    study = Study(ctx, remedies)  # a mistake shows before anything is paid for
    if not benchmark.has_items(data):
        built = benchmark.build(ctx)
        if run.settings.dry_run:
            study.plan(ctx.changed({"data": benchmark.stand_in(ctx, built)}), items_are_real=False)
            run.notes.append("The questions are not written yet, so the sample's stand in for them.")
            return present_estimate(run)
        data = benchmark.kept(built)
        run.notes.append(f"The questions are model-written. They are kept, with their card, in {data}.")
    claim = {"claim": "these_terms"} if run.settings.claim == "auto" else {}
    if run.settings.dry_run:
        study.plan(ctx.changed(claim))
        return present_estimate(run)
    if review and not (data := benchmark.reviewed(run, data, rule, unreviewed) or ""):
        return None
    ctx = ctx.changed({"data": data} | claim)
    run.config = ctx.config
    benchmark.audit(ctx)
    if remedies and not set(remedies) & set(_TRAINED):
        every = ",".join([*remedies, *_TRAINED])
        run.notes.append(f"To try the remedies that train a local model too, add recipe.remedies=[{every}].")
    return _conclude(run, study.conduct(ctx))


def _conclude(run: Run, compared: RemedyComparison) -> None:
    verdict = verdict_on(run.axes["model"], compared)
    run.metrics = verdict.metrics | run.metrics  # MLflow plots the first
    write_csv(run.output("terms.csv"), csv_rows(verdict.terms))
    present_study(run, compared, verdict.sentences, [terms_table(verdict.terms)])
