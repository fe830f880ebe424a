"""What a study's standings come to, in sentences."""

from harness.adapt.standings import BASE, GOLD, Arm, Standings
from harness.money.prices import shown as money
from harness.results.figures import RATE, number, with_interval
from harness.stats.intervals import Estimate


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
    costs = [f"{duration(arm.seconds)} to set up"]
    if tokens := standings.extra_tokens(arm):
        cost = standings.extra_cost(arm)
        costs.append(f"{tokens:,.0f} more tokens a question" + (f" ({money(cost)} for 1,000)" if cost else ""))
    if arm.forgotten.text:
        costs.append(f"a change of {arm.forgotten.text.value:+.1%} in the loss on unrelated text")
    return " and ".join(costs)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.0f} s" if seconds < 600 else f"{seconds / 60:,.0f} min"
