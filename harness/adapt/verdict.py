"""A study's standings as tables, metrics and sentences."""

from collections.abc import Sequence
from dataclasses import asdict

from harness.adapt.standings import BASE, GOLD, Arm, Standings
from harness.money.prices import shown as money
from harness.records import Run, State
from harness.results.figures import RATE, figure, number, with_interval
from harness.results.metrics import estimate_metrics
from harness.results.present import present_comparison
from harness.results.tables import Table
from harness.stats.intervals import Estimate

SPLITS = {
    "coma": "coma",
    "cost_term": "cost: the term",
    "cost_other": "cost: another word",
    "csj_true": "csj: true",
    "csj_false": "csj: false",
}
_UNBOUNDED = "[unbounded]"
_SHARE = "Share of the gap from BASE to GOLD that is closed, in %"


def present_study(run: Run, standings: Standings, opening: Sequence[str] = (), tables: Sequence[Table] = ()) -> None:
    """`opening` and `tables` are a larger recipe's own."""
    arms = standings.arms
    for arm in arms:
        run.metrics |= _metrics(standings, arm)
        if arm.run.state is not State.COMPLETE:
            run.fall_short(f"{arm.name} is {arm.run.state}: {arm.run.problem}")
    printed = [*tables, _gains(standings), _costs(standings), _splits(standings)]
    of_remedies = run.extras.get("tables", [])
    run.extras["tables"] = [*map(asdict, printed), *of_remedies]
    if sum(arm.is_remedy for arm in arms) == 1:  # those of several are left to the report
        printed += map(Table.restored, of_remedies)
    shares = [
        [standings.label(arm), asdict(share), _share_cell(share)] for arm in arms if (share := standings.share(arm))
    ]
    run.extras["plots"] = [{"title": _SHARE, "lines": shares}] if shares else []
    run.extras["finding"] = [*opening, *finding(standings)]
    present_comparison(run, standings.comparison, printed)


def finding(standings: Standings) -> list[str]:
    remedies = [arm for arm in standings.arms if arm.is_remedy and standings.gain(arm.name)]
    helping = [arm for arm in remedies if standings.helps(arm.name)]
    harming = [arm for arm in remedies if standings.harms(arm.name)]
    gap = _gap(standings)
    harm = [f"{arm.name} does harm: {_points(standings, arm.name)}." for arm in harming]
    if not helping:
        names = ", ".join(arm.name for arm in remedies)
        none = f"{names} does not clearly help." if len(remedies) == 1 else f"No remedy clearly helps ({names})."
        none = none if remedies else "No remedy could be measured."
        if len(remedies) == 1 and harm:
            none = harm.pop()
        return [none, gap, *harm] if standings.helps(GOLD) else [gap, none, *harm]
    best = max(helping, key=lambda arm: arm.run.metrics["accuracy"])
    others = ", ".join(arm.name for arm in helping if arm is not best)
    return [
        f"{best.name} helps{' most' if len(remedies) > 1 else ''}: {_points(standings, best.name)}"
        f"{_share_in_words(standings.share(best))}.",
        f"It costs {_cost_in_words(standings, best)}.",
        *(
            f"It is not clearly above its control {control}, so naming the term may be what helps."
            for control in best.controls
            if not standings.helps(best.name, over=control)
        ),
        *([f"Also clearly above BASE, and not tested against {best.name}: {others}."] if others else []),
        gap,
        *harm,
    ]


def _gap(standings: Standings) -> str:
    before, after = (number(standings.run_of(name).metrics["accuracy"], RATE) for name in (BASE, GOLD))
    scores = f"the model scores {before}% without the meanings and {after}% with them, {_points(standings, GOLD)}"
    if standings.helps(GOLD):
        return f"There is a gap to close: {scores}."
    if standings.harms(GOLD):
        return f"The meanings do harm: {scores}."
    if standings.gap_is_slight:
        return f"The meanings add little: {scores}."
    return f"There are too few items to tell whether the meanings help: {scores}."


def _points(standings: Standings, name: str) -> str:
    return f"{with_interval(standings.gain(name), RATE, signed=True)} points"


def _share_in_words(share: Estimate | None) -> str:
    if not share or share.low is None:
        return ""
    return f", which closes {share.value:.0%} of the gap to GOLD (95% interval {share.low:.0%} to {share.high:.0%})"


def _cost_in_words(standings: Standings, arm: Arm) -> str:
    costs = [f"{_duration(arm.seconds)} to set up"]
    if tokens := standings.extra_tokens(arm):
        cost = standings.extra_cost(arm)
        costs.append(f"{tokens:,.0f} more tokens a question" + (f" ({money(cost)} for 1,000)" if cost else ""))
    if arm.forgotten.text:
        costs.append(f"a change of {arm.forgotten.text.value:+.1%} in the loss on unrelated text")
    return " and ".join(costs)


def _metrics(standings: Standings, arm: Arm) -> dict[str, float]:
    estimates = {
        "accuracy": figure(arm.run, RATE),
        "gain": standings.gain(arm.name),
        "gap_closed": standings.share(arm),
        "unrelated_text_loss": arm.forgotten.text,
        "unrelated_accuracy": arm.forgotten.questions,
    }
    metrics = {"seconds": arm.seconds, "extra_tokens": standings.extra_tokens(arm)}
    for name, found in estimates.items():
        metrics |= estimate_metrics(name, found) if found else {}
    return {f"{arm.name.lower()}/{name}": value for name, value in metrics.items() if value is not None}


def _gains(standings: Standings) -> Table:
    rows = []
    for arm in standings.arms:
        clear, share = standings.helps(arm.name) or standings.harms(arm.name), standings.share(arm)
        rows.append(
            [
                standings.label(arm),
                with_interval(figure(arm.run, RATE), RATE),
                with_interval(standings.gain(arm.name), RATE, signed=True) + (" *" if clear else ""),
                _share_cell(share),
            ]
        )
    note = "* is more than noise, allowing for the number of tests."
    if any(_UNBOUNDED in row[-1] for row in rows):
        note += f" {_UNBOUNDED}: the gap itself is so uncertain that no share can be ruled out."
    title = f"Remedies on {standings.run_of(BASE).metrics['n']:,} questions, in % [95% interval]"
    return Table(title, ["", "accuracy", "gain over BASE", "share of the gap closed"], rows, note)


def _share_cell(share: Estimate | None) -> str:
    return with_interval(share, RATE) + (f" {_UNBOUNDED}" if share and share.low is None else "")


def _costs(standings: Standings) -> Table:
    arms = [arm for arm in standings.arms if arm.is_remedy or arm.name == GOLD]
    columns = {
        "unrelated text: loss": [with_interval(a.forgotten.text, RATE, signed=True) for a in arms],
        "unrelated questions": [with_interval(a.forgotten.questions, RATE, signed=True) for a in arms],
        "time to adapt": [_duration(arm.seconds) for arm in arms],
        "extra tokens": ["" if (n := standings.extra_tokens(arm)) is None else f"{n:z,.0f}" for arm in arms],
        "extra cost of 1,000": ["" if (n := standings.extra_cost(arm)) is None else money(n) for arm in arms],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    rows = list(map(list, zip(map(standings.label, arms), *columns.values(), strict=True)))
    note = "Extra tokens are per question."
    if any(arm.forgotten.text or arm.forgotten.questions for arm in arms):
        note += " Loss changes in %, accuracy in points; a remedy that leaves the weights alone forgets nothing."
    return Table("Forgetting and cost", ["", *columns], rows, note)


def _splits(standings: Standings) -> Table:
    splits = [split for split in SPLITS if f"{split}/accuracy" in standings.run_of(BASE).metrics]
    rows = [
        [standings.label(arm), *(number(arm.run.metrics.get(f"{split}/accuracy"), RATE) for split in splits)]
        for arm in standings.arms
    ]
    rows.append(["questions", *(str(standings.run_of(BASE).metrics[f"{split}/n"]) for split in splits)])
    note = "A model that merely came to favour the term gains on 'the term' and 'true', and loses on the others."
    return Table("Accuracy by what the right answer is, in %", ["", *map(SPLITS.__getitem__, splits)], rows, note)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.0f} s" if seconds < 600 else f"{seconds / 60:,.0f} min"
