"""Decides whether a model knows a glossary's terms, and words the answer.

The evidence is the gap between its accuracy without the meanings (BASE) and with them (GOLD).
"""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.adapt.comparison import GOLD, SLIGHT_GAP, RemedyComparison
from harness.recipes.glossary.terms import FEWEST_ITEMS, Term, TermStatus, terms_of
from harness.report import listed, next_step
from harness.results.figures import RATE, counted, number
from harness.results.metrics import estimate_metrics
from harness.stats.intervals import Estimate


@dataclass(frozen=True)
class TermsVerdict:
    terms: Sequence[Term]
    unknown: Estimate | None  # how many terms are unknown; None if the answers cannot show that
    sentences: Sequence[str]

    @property
    def metrics(self) -> dict[str, float]:
        others = (status for status in TermStatus if status is not TermStatus.UNKNOWN)
        counts = {f"terms/{status.name.lower()}": len(_names_with(self.terms, status)) for status in others}
        full_range: dict[str, float] = {"terms/unknown_low": 0, "terms/unknown_high": len(self.terms)}
        return (estimate_metrics("terms/unknown", self.unknown) if self.unknown else full_range) | counts


def verdict_on(model: str, *studies: RemedyComparison) -> TermsVerdict:
    """Each study asks other questions on the same terms. The answers of all that can show anything are pooled."""
    sound = [study for study in studies if not (study.warnings or _guesses_with_meanings(study))]
    can_judge, compared = bool(sound), (sound or studies)[0]
    terms, unknown = terms_of(sound or studies, can_judge)
    sentences = [] if compared.warnings else _answer(model, compared, terms, unknown)
    if missed := _names_with(terms, TermStatus.MISSED):
        sentences.append(f"It is at chance even with the meaning on {listed(missed)}, so check their questions.")
    if can_judge and (untested := _names_with(terms, TermStatus.UNTESTED)):
        sentences.append(f"The answers leave {len(untested)} of the terms undecided{_how_many_have_few_items(terms)}.")
    return TermsVerdict(terms, unknown, sentences)


def _how_many_have_few_items(terms: Sequence[Term]) -> str:
    """Counts over all terms, because a term with few items can still be decided by clear answers."""
    few = sum(term.items < FEWEST_ITEMS for term in terms)
    subject = "every term has" if few == len(terms) else f"{few} of the {len(terms)} {'has' if few == 1 else 'have'}"
    return f", and {subject} fewer than {FEWEST_ITEMS} questions that need the term" if few else ""


def _guesses_with_meanings(compared: RemedyComparison) -> bool:
    """Whether the model is at chance even under GOLD. It then shows no gap on any term, known or not."""
    metrics = compared.run_of(GOLD).metrics
    chance = metrics.get("chance", 0)
    near_chance = metrics["accuracy_low"] <= chance and metrics["accuracy"] < chance + SLIGHT_GAP
    return near_chance and not (compared.helps(GOLD) or compared.harms(GOLD))


def _answer(model: str, compared: RemedyComparison, terms: Sequence[Term], unknown: Estimate | None) -> list[str]:
    if compared.harms(GOLD):
        return [f"{model} does worse with the meanings than without. Check the meanings and the questions."]
    gap = compared.difference(GOLD)
    rows_are_missing = gap and gap.worst
    if unknown and unknown.value and (compared.helps(GOLD) or (unknown.low and not rows_are_missing)):
        return _how_many_are_unknown(model, terms, unknown)
    finding, *advice = _why_no_term_is_named(model, compared, len(terms))
    span = [f"Between {unknown.low} and {unknown.high} of them are unknown to it (95% interval)."] if unknown else []
    return [finding, *span, *advice]


def _why_no_term_is_named(model: str, compared: RemedyComparison, count: int) -> list[str]:
    these = f"these {count} terms" if count != 1 else "this term"
    gap = compared.difference(GOLD)
    probability_gap = gap and compared.comparison.in_probability(gap)  # in the probability of the right answer
    if compared.helps(GOLD) or (probability_gap and probability_gap.contrast.difference > 0):
        return [f"{model} does better when it is told the meanings of {these}, but no term stands out clearly."]
    if compared.gap_is_slight and _guesses_with_meanings(compared):
        score = number(compared.run_of(GOLD).metrics["accuracy"], RATE)
        return [
            f"These questions cannot show whether {model} knows {these}: "
            f"even with the meanings it scores {score}%, which is about chance.",
            next_step("Try a more capable model or another prompt.answer, and check the questions."),
        ]
    if compared.gap_is_slight:
        return [f"{model} does about as well without the meanings of {these} as with them."]
    if gap and gap.undone_by_missing_rows:
        return [
            f"Too many rows are missing to tell whether {model} knows {these}.",
            next_step("Repeat the command, which asks only for those rows."),
        ]
    return [
        f"There are too few items to tell whether {model} knows {these}.",
        next_step("Add terms, or raise build.items_per_term."),
    ]


def _how_many_are_unknown(model: str, terms: Sequence[Term], unknown: Estimate) -> list[str]:
    interval = f" (95% interval {unknown.low} to {unknown.high})" * (unknown.low != unknown.high)
    opening = f"{model} does not seem to know {unknown.value} of the {counted(len(terms), 'term')}{interval}"
    named = _names_with(terms, TermStatus.UNKNOWN)
    if len(named) == unknown.low == unknown.high:
        return [f"{opening}: {listed(named)}."]
    return [f"{opening}.", f"The likeliest are {listed(named)}." if named else "No single term stands out."]


def _names_with(terms: Sequence[Term], status: TermStatus) -> list[str]:
    return [term.name for term in terms if term.status is status]
