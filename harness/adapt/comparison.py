"""What each remedy is worth: its gain, share of the gap, forgetting and cost, as figures, sentences and tables."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from statistics import fmean

from harness.adapt.forgetting import Forgotten
from harness.money import shown as money
from harness.records import Row, Run, State
from harness.report import Gain, GainPlot, Report, Table
from harness.results.compare.differences import Comparison, Difference, Entry, compare
from harness.results.figures import RATE, figure, number, with_interval
from harness.results.metrics import estimate_metrics, identity
from harness.results.present import present_comparison
from harness.stats.intervals import Estimate, spread_of
from harness.stats.paired import fieller

BASE, PLACEBO, GOLD = "BASE", "PLACEBO", "GOLD"
SLIGHT_GAP = 0.1

SPLITS = {
    "coma": "coma",
    "cost_term": "cost: the term",
    "cost_other": "cost: another word",
    "csj_true": "csj: true",
    "csj_false": "csj: false",
}
_UNBOUNDED = "[unbounded]"


@dataclass(frozen=True, eq=False)
class Arm:
    name: str
    run: Run
    seconds: float | None = None  # to adapt; None for a reference or a control
    controls: Sequence[str] = ()
    forgotten: Forgotten = field(default_factory=Forgotten)

    @property
    def is_remedy(self) -> bool:
        return self.seconds is not None


@dataclass
class RemedyComparison:
    arms: Sequence[Arm]
    _entries: dict[str, Entry] = field(init=False)

    def __post_init__(self) -> None:
        self._entries = {arm.name: Entry(arm.run, {"remedy": arm.name}) for arm in self.arms}

    @cached_property
    def comparison(self) -> Comparison:
        """Everything against BASE; and a prompt that names the term against the control that names it too."""
        pairs = [(BASE, arm.name) for arm in self.arms[1:]] + [(PLACEBO, GOLD)]
        pairs += [(control, arm.name) for arm in self.arms for control in arm.controls]
        return compare(list(self._entries.values()), [(self._entries[a], self._entries[b]) for a, b in pairs])

    def run_of(self, name: str) -> Run:
        return self._entries[name].run

    def label(self, arm: Arm) -> str:
        return self._entries[arm.name].label

    def gain(self, name: str) -> Estimate | None:
        return found.contrast.estimate if (found := self._difference(name)) else None

    def helps(self, name: str, over: str = BASE) -> bool:
        return bool((found := self._difference(name, over)) and found.clear and found.contrast.difference > 0)

    def harms(self, name: str) -> bool:
        return bool((found := self._difference(name)) and found.clear and found.contrast.difference < 0)

    @property
    def gap_is_slight(self) -> bool:
        """Shown to be so, rather than merely not shown to be large."""
        gap = self._difference(GOLD)
        return bool(gap and gap.contrast.high is not None and gap.contrast.high < SLIGHT_GAP and not gap.clear)

    def share(self, arm: Arm) -> Estimate | None:
        if arm.name in (BASE, GOLD) or not self.gain(arm.name):
            return None
        measure = arm.run.measures[0]
        gains = [
            (base, own.correct - base.correct, gold.correct - base.correct)
            for base, own, gold in self._shared(BASE, arm.name, GOLD)
            if base.correct is not None and own.correct is not None and gold.correct is not None
        ]
        top, bottom, total = (
            spread_of([(row, of_own * own + of_gold * gold) for row, own, gold in gains], measure)
            for of_own, of_gold in ((1, 0), (0, 1), (1, 1))
        )
        return fieller(top, bottom, total) if top and bottom and total else None

    def extra_tokens(self, arm: Arm) -> float | None:
        """In the prompt, for each question."""
        extra = [
            own.input_tokens - base.input_tokens
            for base, own in self._shared(BASE, arm.name)
            if own.input_tokens is not None and base.input_tokens is not None
        ]
        return fmean(extra) if extra else None

    def extra_cost(self, arm: Arm) -> float | None:
        """For 1,000 questions, if the model has prices."""
        runs = self.run_of(BASE), arm.run
        if not all(run.metrics.get("n") and "model/cost" in run.metrics for run in runs):
            return None
        before, after = (run.metrics["model/cost"] / run.metrics["n"] for run in runs)
        return 1000 * (after - before)

    def _difference(self, name: str, over: str = BASE) -> Difference | None:
        pair = self._entries[over], self._entries[name]
        return next((found for found in self.comparison.main if (found.a, found.b) == pair), None)

    def _shared(self, *names: str) -> list[list[Row]]:
        runs = [{identity(row): row for row in self.run_of(name).rows} for name in names]
        return [[run[item] for run in runs] for item in runs[0] if all(item in run for run in runs)]


def finding(compared: RemedyComparison) -> list[str]:
    remedies = [arm for arm in compared.arms if arm.is_remedy and compared.gain(arm.name)]
    helping = [arm for arm in remedies if compared.helps(arm.name)]
    harming = [arm for arm in remedies if compared.harms(arm.name)]
    gap = _gap(compared)
    harm = [f"{arm.name} does harm: {_points(compared, arm.name)}." for arm in harming]
    if not helping:
        names = ", ".join(arm.name for arm in remedies)
        none = f"{names} does not clearly help." if len(remedies) == 1 else f"No remedy clearly helps ({names})."
        none = none if remedies else "No remedy could be measured."
        if len(remedies) == 1 and harm:
            none = harm.pop()
        return [none, gap, *harm] if compared.helps(GOLD) else [gap, none, *harm]
    best = max(helping, key=lambda arm: arm.run.metrics["accuracy"])
    others = ", ".join(arm.name for arm in helping if arm is not best)
    return [
        f"{best.name} helps{' most' if len(remedies) > 1 else ''}: {_points(compared, best.name)}"
        f"{_share_in_words(compared.share(best))}.",
        f"It costs {_cost_in_words(compared, best)}.",
        *(
            f"It is not clearly above its control {control}, so naming the term may be what helps."
            for control in best.controls
            if not compared.helps(best.name, over=control)
        ),
        *([f"Also clearly above BASE, and not tested against {best.name}: {others}."] if others else []),
        gap,
        *harm,
    ]


def _gap(compared: RemedyComparison) -> str:
    before, after = (number(compared.run_of(name).metrics["accuracy"], RATE) for name in (BASE, GOLD))
    scores = f"the model scores {before}% without the meanings and {after}% with them, {_points(compared, GOLD)}"
    if compared.helps(GOLD):
        return f"There is a gap to close: {scores}."
    if compared.harms(GOLD):
        return f"The meanings do harm: {scores}."
    if compared.gap_is_slight:
        return f"The meanings add little: {scores}."
    return f"There are too few items to tell whether the meanings help: {scores}."


def _points(compared: RemedyComparison, name: str) -> str:
    return f"{with_interval(compared.gain(name), RATE, signed=True)} points"


def _share_in_words(share: Estimate | None) -> str:
    if not share or share.low is None:
        return ""
    return f", which closes {share.value:.0%} of the gap to GOLD (95% interval {share.low:.0%} to {share.high:.0%})"


def _cost_in_words(compared: RemedyComparison, arm: Arm) -> str:
    costs = [f"{duration(arm.seconds)} to set up"]
    if tokens := compared.extra_tokens(arm):
        cost = compared.extra_cost(arm)
        costs.append(f"{tokens:,.0f} more tokens a question" + (f" ({money(cost)} for 1,000)" if cost else ""))
    if arm.forgotten.text:
        costs.append(f"a change of {arm.forgotten.text.value:+.1%} in the loss on unrelated text")
    return " and ".join(costs)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.0f} s" if seconds < 600 else f"{seconds / 60:,.0f} min"


def present_study(
    run: Run, compared: RemedyComparison, opening: Sequence[str] = (), tables: Sequence[Table] = ()
) -> None:
    """`opening` and `tables` are a larger recipe's own."""
    arms = compared.arms
    for arm in arms:
        run.metrics |= _metrics(compared, arm)
        if arm.run.state is not State.COMPLETE:
            run.fall_short(f"{arm.name} is {arm.run.state}: {arm.run.problem}")
    printed = [_main_table(compared), *tables, *_splits(compared)]
    of_remedies = run.report
    run.report = Report(finding=[*opening, *finding(compared)], tables=printed, plots=_plots(compared)) + of_remedies
    if sum(arm.is_remedy for arm in arms) == 1:  # those of several are left to the report
        printed += of_remedies.tables
    present_comparison(run, compared.comparison, printed)


def _metrics(compared: RemedyComparison, arm: Arm) -> dict[str, float]:
    estimates = {
        "accuracy": figure(arm.run, RATE),
        "gain": compared.gain(arm.name),
        "gap_closed": compared.share(arm),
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
    if "gap closed" not in columns:
        notes.append("GOLD is not above BASE, so there is no gap to take a share of.")
    if any(_UNBOUNDED in own["gap closed"] for own in cells):
        notes.append(f"{_UNBOUNDED}: the gap itself is so uncertain that no share can be ruled out.")
    if any(arm.forgotten.text or arm.forgotten.questions for arm in arms):
        notes.append("Forgetting is the change in the loss on unrelated text, and in accuracy on unrelated questions.")
    return Table(
        f"Remedies on {compared.run_of(BASE).metrics['n']:,} questions, in % [95% interval]",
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
    rows.append(["questions", *(str(compared.run_of(BASE).metrics[f"{split}/n"]) for split in splits)])
    note = "A model that merely came to favour the term gains on 'the term' and 'true', and loses on the others."
    header = ["", *map(SPLITS.__getitem__, splits)]
    return [Table("Accuracy by what the right answer is, in %", header, rows, note)] if splits else []
