"""The conclusions of a study of remedies, in sentences."""

from collections.abc import Sequence

from harness import paths
from harness.adapt.choice import Choice
from harness.adapt.comparison import BASE, GOLD, RemedyComparison, Variant
from harness.adapt.remedy import deploy_folder
from harness.money import shown as money
from harness.records import Run
from harness.report import Sentence, Topic, next_step
from harness.results.figures import RATE, counted, extent, number, with_interval
from harness.results.findings import by_probability, why_unclear
from harness.stats.intervals import Estimate

_IF_NOT_ABOVE = {"NAMED": ", so naming the term may be what helps", "GLOSSARY": ", which gives every meaning each time"}


def finding(compared: RemedyComparison, choice: Choice | None, verdict: Sequence[str] = ()) -> list[str]:
    """`verdict` is a wrapping recipe's own. The remedies then get a paragraph after it, and otherwise they lead."""
    if compared.warnings:
        return [*compared.warnings, *verdict, "Until that is fixed, neither the gap nor any remedy can be judged."]
    gap, (outcome, details) = _gap(compared), _on_remedies(compared, choice)
    if verdict:
        return [*verdict, *gap, *(Sentence(text, Topic.REMEDY) for text in [*outcome, *details])]
    return [*outcome, *gap, *details] if choice or compared.helps(GOLD) else [*gap, *outcome, *details]


def how_to_deploy(run: Run, compared: RemedyComparison, choice: Choice | None) -> list[str]:
    if choice and choice.variant.usage:
        name = choice.variant.name
        readme = paths.shown(deploy_folder(run, name) / "README.md")
        return [next_step(f"To use {name} in your application, follow {readme}.")]
    if choice or compared.warnings or not any(variant.usage for variant in compared.variants):
        return []
    folder = paths.shown(run.output("deploy"))
    return [next_step(f"These results are no reason to deploy a remedy. To try one yourself, see {folder}.")]


def _on_remedies(compared: RemedyComparison, choice: Choice | None) -> tuple[list[str], list[str]]:
    """Returns the sentences on whether a remedy helps, and those with further details."""
    if not any(variant.is_remedy for variant in compared.variants):
        return [], []
    remedies = [variant for variant in compared.variants if variant.is_remedy and compared.gain(variant.name)]
    harm = [
        f"{variant.name} does harm: {_points(compared, variant.name)}."
        for variant in remedies
        if compared.harms(variant.name)
    ]
    apart = [
        _in_groups(compared, variant) for variant in remedies if variant.groups > 1 and compared.helps(variant.name)
    ]
    net = [line for variant in remedies if compared.helps(variant.name) for line in _net(compared, variant)]
    rest = [*net, *apart, *harm, *compared.warnings_about_remedies]
    if lacking := [each.name for each in remedies if (found := compared.difference(each.name)) and found.lacks_rows]:
        rest.append(f"Missing rows prevent a verdict on {', '.join(lacking)}.")
    if choice:
        return _advice(compared, choice), rest
    names = ", ".join(variant.name for variant in remedies if variant.name not in lacking)
    none = [
        f"{names} does not clearly help."
        if len(remedies) - len(lacking) == 1
        else f"No remedy clearly helps ({names})."
    ]
    if not remedies or apart:
        none = ["No remedy that can be deployed clearly helps." if apart else "No remedy could be measured."]
    elif len(remedies) == 1 and harm:
        none = [rest.pop(0)]
    elif not names:
        none = [rest.pop()]
    for found in filter(None, (compared.difference(variant.name) for variant in remedies)):
        none += by_probability(compared.comparison, found)
        none += [] if compared.has_gold or len(remedies) > 1 or harm else why_unclear(found)
    return none, rest


def _advice(compared: RemedyComparison, choice: Choice) -> list[str]:
    best = choice.variant
    seen = f"{_points(compared, best.name)}{_share_in_words(compared.share(best))}"
    sentences = [f"{best.name} helps: {seen}."]
    if choice.rivals:
        gain = choice.gain
        expected = with_interval(gain, RATE, signed=True) if gain.value else f"anything up to {number(gain.high, RATE)}"
        sentences = [
            f"{best.name} {'is recommended' if choice.level else 'helps most'}: expect {expected} points, "
            f"allowing for the luck of being picked from {len(choice.rivals) + 1} remedies.",
            f"On these questions it gained {seen}.",
        ]
    if tied := [variant.name for variant in choice.level if compared.helps(variant.name)]:
        sentences.append(f"It cannot be told apart from {', '.join(tied)}, and is the safer or cheaper choice.")
    if unproven := [variant.name for variant in choice.level if not compared.helps(variant.name)]:
        sentences.append(
            f"It cannot be told apart from {', '.join(unproven)}, but only it is clearly above BASE."
            if not tied
            else f"Nor can it be told apart from {', '.join(unproven)}, whose gain is not clear."
        )
    return [
        *sentences,
        *_costs(compared, best),
        *["It clearly forgets, so weigh that before you deploy it."] * best.forgotten.is_clear,
        *(
            f"It is not clearly above its control {control}{_IF_NOT_ABOVE.get(control, '')}."
            for control in best.controls
            if not compared.helps(best.name, over=control)
        ),
    ]


def measured(compared: RemedyComparison, variant: Variant) -> list[str]:
    """The sentences for the README in a remedy's deploy folder."""
    base = compared.run_of(BASE)
    if compared.warnings or not compared.gain(variant.name):
        return [*compared.warnings, "Its gain could not be measured."]
    return [
        f"With {base.axes.get('model')} on {base.data} ({extent(base)}), it changed the accuracy by "
        f"{_points(compared, variant.name)}{_share_in_words(compared.share(variant))}.",
        "That is more than noise."
        if compared.helps(variant.name) or compared.harms(variant.name)
        else "That may be noise.",
        *_net(compared, variant),
        *_costs(compared, variant),
    ]


def _net(compared: RemedyComparison, variant: Variant) -> list[str]:
    if not (variant.untaught and (net := compared.net_gain(variant))):
        return []
    other = variant.untaught.gain
    sentence = (
        f"On {counted(variant.untaught.terms, 'term')} that it was not taught, {variant.name} changes the accuracy by "
        f"{with_interval(other, RATE, signed=True)} points{', so it harms other terms' * ((other.high or 0) < 0)}. "
        f"Its net gain is {with_interval(net, RATE, signed=True)}"
    )
    if (net.low or 0) > 0:
        return [f"{sentence}{_share_in_words(compared.net_share(variant))}."]
    return [f"{sentence}, so it is not shown to teach the terms, rather than the form of the questions."]


def _in_groups(compared: RemedyComparison, variant: Variant) -> str:
    fix = f" To try one model with all the edits, set {variant.name.lower()}.group_size=null."
    return (
        f"{variant.name} gains {_points(compared, variant.name)}, but with {variant.groups} models, "
        "each for its own terms, so it is no remedy that can be deployed." + fix * (variant.name in ("ROME", "MEMIT"))
    )


def _gap(compared: RemedyComparison) -> list[str]:
    if not compared.has_gold:
        return []
    before, after = (number(compared.run_of(name).metrics["accuracy"], RATE) for name in (BASE, GOLD))
    scores = f"the model scores {before}% without the meanings and {after}% with them, {_points(compared, GOLD)}"
    if compared.helps(GOLD):
        return [f"There is a gap to close: {scores}."]
    if compared.harms(GOLD):
        return [f"The meanings do harm: {scores}."]
    gap = compared.difference(GOLD)
    second = by_probability(compared.comparison, gap) if gap else []
    if compared.gap_is_slight:
        return [f"The meanings add little: {scores}.", *second]
    more = why_unclear(gap) if gap else []
    if gap and gap.lacks_rows:
        return [f"Missing rows prevent a verdict on the meanings. On the other rows {scores}.", *more]
    unclear = "There are too few items to tell whether the meanings raise the accuracy."
    return [unclear, f"On these items {scores}.", *second, *more]


def _points(compared: RemedyComparison, name: str) -> str:
    return f"{with_interval(compared.gain(name), RATE, signed=True)} points"


def _share_in_words(share: Estimate | None) -> str:
    if not share or share.low is None:
        return ""
    return f", which closes {share.value:.0%} of the gap to GOLD (95% interval {share.low:.0%} to {share.high:.0%})"


def _costs(compared: RemedyComparison, variant: Variant) -> list[str]:
    costs = [f"{duration(variant.seconds)} to set up"]
    if tokens := compared.extra_tokens(variant):
        cost = compared.extra_cost(variant)
        costs.append(f"{tokens:,.0f} more tokens a question" + (f" ({money(cost)} for 1,000)" if cost else ""))
    changes = []
    if text := variant.forgotten.text:
        changes.append(f"the loss on unrelated text by {text.value:+.1%}")
    if questions := variant.forgotten.questions:
        changes.append(f"the accuracy on unrelated questions by {number(questions.value, RATE, True)} points")
    return [f"It costs {' and '.join(costs)}.", *[f"It changes {', and '.join(changes)}."] * bool(changes)]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.0f} s" if seconds < 600 else f"{seconds / 60:,.0f} min"
