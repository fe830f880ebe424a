"""A study's metrics, tables and plots."""

from collections.abc import Sequence
from dataclasses import asdict

import yaml

from harness.adapt.advice import duration, finding, measured
from harness.adapt.choice import choice_of
from harness.adapt.comparison import BASE, Arm, RemedyComparison
from harness.adapt.remedy import deploy_folder
from harness.money import shown as money
from harness.records import Run
from harness.report import Gain, GainPlot, Report, Table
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
    run: Run, compared: RemedyComparison, opening: Sequence[str] = (), tables: Sequence[Table] = ()
) -> None:
    """`opening` and `tables` are a larger recipe's own."""
    arms = compared.arms
    for arm in arms:
        run.metrics |= _metrics(compared, arm)
        if arm.usage:
            card = f"---\n{yaml.safe_dump(arm.card)}---\n\n" if arm.card else ""
            readme = f"{card}# {arm.name}\n\n{markdown_text(' '.join(measured(compared, arm)))}\n\n{arm.usage}"
            write_whole(deploy_folder(run, arm.name) / "README.md", utf8(readme))
        run.fall_short_unless_complete(arm.name, arm.run)
    if choice := None if compared.doubts else choice_of(compared):
        run.metrics |= estimate_metrics("recommended/gain", choice.gain)
    printed = [_main_table(compared), *_net_tables(compared), *tables, *_splits(compared), *add_bill(run)]
    of_remedies = run.report
    run.report = (
        Report(finding=[*compared.doubts, *opening, *finding(compared, choice)], tables=printed, plots=_plots(compared))
        + of_remedies
    )
    if sum(arm.is_remedy for arm in arms) == 1:  # those of several are left to the report
        printed += of_remedies.tables
    record_best(run, compared.comparison)
    present_comparison(run, compared.comparison, printed)


def _metrics(compared: RemedyComparison, arm: Arm) -> dict[str, float]:
    estimates = {
        "accuracy": figure(arm.run, RATE),
        "gain": compared.gain(arm.name),
        "gap_closed": compared.share(arm),
        "untaught_gain": arm.untaught.gain if arm.untaught else None,
        "net_gain": compared.net_gain(arm),
        "net_gap_closed": compared.net_share(arm),
        "unrelated_text_loss": arm.forgotten.text,
        "unrelated_accuracy": arm.forgotten.questions,
    }
    metrics = {"seconds": arm.seconds, "extra_tokens": compared.extra_tokens(arm)}
    for name, found in estimates.items():
        metrics |= estimate_metrics(name, found) if found else {}
    return {f"{arm.name.lower()}/{name}": value for name, value in metrics.items() if value is not None}


def _main_table(compared: RemedyComparison) -> Table:
    arms, cells = compared.arms, [_cells(compared, arm) for arm in compared.arms]
    columns = [name for name in cells[0] if any(own[name] for own in cells)]
    notes = ["Gains are over BASE; * is more than noise, allowing for the number of tests."]
    if not compared.has_gold:
        notes.append("These questions name no term, so there is no GOLD.")
    elif "gap closed" not in columns:
        notes.append("GOLD is not above BASE, so there is no gap to take a share of.")
    if any(_UNBOUNDED in own["gap closed"] for own in cells):
        notes.append(f"{_UNBOUNDED}: the gap itself is so uncertain that no share can be ruled out.")
    if any(arm.forgotten.text or arm.forgotten.questions for arm in arms):
        notes.append("Forgetting is the change in the loss on unrelated text, and in accuracy on unrelated questions.")
    return Table(
        f"Remedies on {extent(compared.run_of(BASE))}, in % [95% interval]",
        ["", *columns],
        [[compared.label(arm), *map(own.__getitem__, columns)] for arm, own in zip(arms, cells, strict=True)],
        " ".join([*notes, "Extra tokens are per question."]),
    )


def _cells(compared: RemedyComparison, arm: Arm) -> dict[str, str]:
    clear = compared.helps(arm.name) or compared.harms(arm.name)
    tokens, cost = compared.extra_tokens(arm), compared.extra_cost(arm)
    return {
        "accuracy": with_interval(figure(arm.run, RATE), RATE),
        "gain": with_interval(compared.gain(arm.name), RATE, signed=True) + " *" * clear,
        "gap closed": _share_cell(compared.share(arm)),
        "forgetting: text": with_interval(arm.forgotten.text, RATE, signed=True),
        "forgetting: questions": with_interval(arm.forgotten.questions, RATE, signed=True),
        "time to adapt": duration(arm.seconds),
        "extra tokens": "" if tokens is None else f"{tokens:z,.0f}",
        "extra cost of 1,000": "" if cost is None else money(cost),
    }


def _net_tables(compared: RemedyComparison) -> list[Table]:
    rows = [
        [
            compared.label(arm),
            str(arm.untaught.terms),
            with_interval(arm.untaught.gain, RATE, signed=True),
            with_interval(compared.net_gain(arm), RATE, signed=True),
            *[_share_cell(compared.net_share(arm))] * compared.has_gold,
        ]
        for arm in compared.arms
        if arm.untaught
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
    labelled = [(compared.label(arm), arm) for arm in compared.arms]
    gains = [Gain(label, **asdict(gain)) for label, arm in labelled if (gain := compared.gain(arm.name))]
    shares = [
        Gain(label, **asdict(share), text=_share_cell(share))
        for label, arm in labelled
        if (share := compared.share(arm))
    ]
    plots = {"Gain over BASE, in points": gains, "Share of the gap from BASE to GOLD that is closed, in %": shares}
    return [GainPlot(title, lines) for title, lines in plots.items() if lines]


def _splits(compared: RemedyComparison) -> list[Table]:
    splits = [split for split in SPLITS if f"{split}/accuracy" in compared.run_of(BASE).metrics]
    rows = [
        [compared.label(arm), *(number(arm.run.metrics.get(f"{split}/accuracy"), RATE) for split in splits)]
        for arm in compared.arms
    ]
    rows.append(["answers", *(str(compared.run_of(BASE).metrics[f"{split}/n"]) for split in splits)])
    note = "A model that merely came to favour the term gains on 'the term' and 'true', and loses on the others."
    header = ["", *map(SPLITS.__getitem__, splits)]
    return [Table("Accuracy by what the right answer is, in %", header, rows, note)] if len(splits) > 1 else []
