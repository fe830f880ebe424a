"""A study's metrics, tables and plots."""

from collections.abc import Sequence
from dataclasses import asdict

import yaml

from harness.adapt.advice import duration, finding, how_to_deploy, measured
from harness.adapt.choice import choice_of
from harness.adapt.comparison import BASE, GOLD, RemedyComparison, Variant
from harness.adapt.remedy import deploy_folder
from harness.money import shown as money
from harness.records import Run
from harness.report import Gain, GainPlot, Report, Table, next_step, paragraphs
from harness.results.figures import RATE, extent, figure, markdown_text, number, with_interval
from harness.results.measure import record_best
from harness.results.metrics import estimate_metrics
from harness.results.present import present_comparison
from harness.runs.bill import add_bill
from harness.serial import utf8, write_whole
from harness.stats.intervals import Estimate

SPLITS = {
    "coma": "coma",
    "cost_term": "cost: the term",
    "cost_other": "cost: another word",
    "csj_true": "csj: true",
    "csj_false": "csj: false",
}
_UNBOUNDED = "[unbounded]"


def present_study(
    run: Run,
    compared: RemedyComparison,
    opening: Sequence[str] = (),
    tables: Sequence[Table] = (),
    closing: Sequence[str] = (),
) -> None:
    """Writes the study's metrics and report.

    A recipe that wraps the study adds its verdict as `opening`, its tables, and its next steps as `closing`.
    """
    variants = compared.variants
    for variant in variants:
        run.metrics |= _metrics(compared, variant)
        if variant.usage:
            card = f"---\n{yaml.safe_dump(variant.card)}---\n\n" if variant.card else ""
            readme = (
                f"{card}# {variant.name}\n\n{markdown_text(' '.join(measured(compared, variant)))}\n\n{variant.usage}"
            )
            write_whole(deploy_folder(run, variant.name) / "README.md", utf8(readme))
        run.fall_short_unless_complete(variant.name, variant.run)
    if choice := None if compared.warnings else choice_of(compared):
        run.metrics |= estimate_metrics("recommended/gain", choice.gain)
    printed = [_main_table(compared), *_net_tables(compared), *tables, *_splits(compared), *add_bill(run)]
    of_remedies = run.report
    said = [*finding(compared, choice, opening), *how_to_deploy(run, compared, choice), *map(next_step, closing)]
    in_order = [sentence for paragraph in paragraphs(said).values() for sentence in paragraph]
    run.report = Report(finding=in_order, tables=printed, plots=_plots(compared)) + of_remedies
    if sum(variant.is_remedy for variant in variants) == 1:  # those of several are left to the report
        printed += of_remedies.tables
    record_best(run, compared.comparison)
    present_comparison(run, compared.comparison, printed)


def _metrics(compared: RemedyComparison, variant: Variant) -> dict[str, float]:
    estimates = {
        "accuracy": figure(variant.run, RATE),
        "gain": compared.gain(variant.name),
        "gap_closed": compared.share(variant),
        "untaught_gain": variant.untaught.gain if variant.untaught else None,
        "net_gain": compared.net_gain(variant),
        "net_gap_closed": compared.net_share(variant),
        "unrelated_text_loss": variant.forgotten.text,
        "unrelated_accuracy": variant.forgotten.questions,
    }
    metrics = {"seconds": variant.seconds, "extra_tokens": compared.extra_tokens(variant)}
    for name, found in estimates.items():
        metrics |= estimate_metrics(name, found) if found else {}
    return {f"{variant.name.lower()}/{name}": value for name, value in metrics.items() if value is not None}


def _main_table(compared: RemedyComparison) -> Table:
    variants, cells = compared.variants, [_cells(compared, variant) for variant in compared.variants]
    columns = [name for name in cells[0] if any(row[name] for row in cells)]
    notes = ["Gains are over BASE; * is more than noise, allowing for the number of tests."]
    if not compared.has_gold:
        notes.append("Not every question has a term and a meaning, so there is no GOLD.")
    elif (gap := compared.gain(GOLD)) and gap.value <= 0:
        notes.append("GOLD is not above BASE, so there is no gap to take a share of.")
    if any(_UNBOUNDED in row["gap closed"] for row in cells):
        notes.append(f"{_UNBOUNDED}: the gap itself is so uncertain that no share can be ruled out.")
    if any(variant.forgotten.text or variant.forgotten.questions for variant in variants):
        notes.append("Forgetting is the change in the loss on unrelated text, and in accuracy on unrelated questions.")
    subject = "Remedies" if any(variant.is_remedy for variant in variants) else "Scores"
    return Table(
        f"{subject} on {extent(compared.run_of(BASE))}, in % [95% interval]",
        ["", *columns],
        [
            [compared.label(variant), *map(row.__getitem__, columns)]
            for variant, row in zip(variants, cells, strict=True)
        ],
        " ".join([*notes, "Extra tokens are per question."]),
    )


def _cells(compared: RemedyComparison, variant: Variant) -> dict[str, str]:
    clear = compared.helps(variant.name) or compared.harms(variant.name)
    tokens, cost = compared.extra_tokens(variant), compared.extra_cost(variant)
    return {
        "accuracy": with_interval(figure(variant.run, RATE), RATE),
        "gain": with_interval(compared.gain(variant.name), RATE, signed=True) + " *" * clear,
        "gap closed": _share_cell(compared.share(variant)),
        "forgetting: text": with_interval(variant.forgotten.text, RATE, signed=True),
        "forgetting: questions": with_interval(variant.forgotten.questions, RATE, signed=True),
        "time to adapt": duration(variant.seconds),
        "extra tokens": "" if tokens is None else f"{tokens:z,.0f}",
        "extra cost of 1,000": "" if cost is None else money(cost),
    }


def _net_tables(compared: RemedyComparison) -> list[Table]:
    rows = [
        [
            compared.label(variant),
            str(variant.untaught.terms),
            with_interval(variant.untaught.gain, RATE, signed=True),
            with_interval(compared.net_gain(variant), RATE, signed=True),
            *[_share_cell(compared.net_share(variant))] * compared.has_gold,
        ]
        for variant in compared.variants
        if variant.untaught
    ]
    header = ["", "untaught terms", "gain on them", "net gain", *["net gap closed"] * compared.has_gold]
    note = (
        "Training can teach the form of the questions, which helps on any term. The net gain leaves that out. "
        "A loss on untaught terms does not raise it."
    )
    return [Table("Net of terms that were held back, in % [95% interval]", header, rows, note)] if rows else []


def _share_cell(share: Estimate | None) -> str:
    return with_interval(share, RATE) + (f" {_UNBOUNDED}" if share and share.low is None else "")


def _plots(compared: RemedyComparison) -> list[GainPlot]:
    labelled = [(compared.label(variant), variant) for variant in compared.variants]
    gains = [Gain(label, **asdict(gain)) for label, variant in labelled if (gain := compared.gain(variant.name))]
    shares = [
        Gain(label, **asdict(share))
        for label, variant in labelled
        if (share := compared.share(variant)) and share.low is not None  # a dot without a bar would look exact
    ]
    plots = {"Gain over BASE, in points": gains, "Share of the gap from BASE to GOLD that is closed, in %": shares}
    return [GainPlot(title, lines) for title, lines in plots.items() if lines]


def _splits(compared: RemedyComparison) -> list[Table]:
    splits = [split for split in SPLITS if f"{split}/accuracy" in compared.run_of(BASE).metrics]
    rows = [
        [compared.label(variant), *(number(variant.run.metrics.get(f"{split}/accuracy"), RATE) for split in splits)]
        for variant in compared.variants
    ]
    rows.append(["answers", *(str(compared.run_of(BASE).metrics[f"{split}/n"]) for split in splits)])
    note = "A model that merely came to favour the term gains on 'the term' and 'true', and loses on the others."
    header = ["", *map(SPLITS.__getitem__, splits)]
    return [Table("Accuracy by what the right answer is, in %", header, rows, note)] if len(splits) > 1 else []
