"""Does the model know these terms? The answer in sentences, and term by term."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.adapt.comparison import BASE, GOLD, SLIGHT_GAP, RemedyComparison
from harness.recipes.glossary.terms import FEWEST_ITEMS, Term, TermStatus, terms_of
from harness.results.figures import RATE, counted, number
from harness.results.metrics import estimate_metrics
from harness.stats.intervals import Estimate

MOST_NAMED = 10


@dataclass(frozen=True)
class TermsVerdict:
    terms: Sequence[Term]
    unknown: Estimate | None  # their number; None if these answers cannot show it
    sentences: Sequence[str]

    @property
    def metrics(self) -> dict[str, float]:
        others = (standing for standing in TermStatus if standing is not TermStatus.UNKNOWN)
        counts = {f"terms/{standing.name.lower()}": len(_named(self.terms, standing)) for standing in others}
        anything: dict[str, float] = {"terms/unknown_low": 0, "terms/unknown_high": len(self.terms)}
        return (estimate_metrics("terms/unknown", self.unknown) if self.unknown else anything) | counts


def verdict_on(model: str, compared: RemedyComparison) -> TermsVerdict:
    gold, gap = compared.run_of(GOLD), compared.difference(GOLD)
    second = gap and compared.comparison.in_probability(gap)
    likelier = bool(second and second.contrast.difference > 0)
    # A model that guesses even when it is told shows no gap on any term, known or not.
    chance = gold.metrics.get("chance", 0)
    near_chance = gold.metrics["accuracy_low"] <= chance and gold.metrics["accuracy"] < chance + SLIGHT_GAP
    guesses = near_chance and not (compared.helps(GOLD) or compared.harms(GOLD))
    judged = not (compared.doubts or guesses)
    terms, unknown = terms_of(compared.run_of(BASE), gold, judged)
    these = f"these {len(terms)} terms" if len(terms) != 1 else "this term"
    span = [f"Between {unknown.low} and {unknown.high} of them are unknown to it (95% interval)."] if unknown else []
    if compared.doubts:
        sentences = []
    elif compared.harms(GOLD):
        sentences = [f"{model} does worse with the meanings than without. Check the meanings and the questions."]
        span = []
    elif unknown and unknown.value and (compared.helps(GOLD) or (unknown.low and not (gap and gap.worst))):
        sentences, span = _counted(model, terms, unknown), []
    elif compared.helps(GOLD) or likelier:
        sentences = [f"{model} does better when it is told the meanings of {these}, but no term stands out clearly."]
    elif guesses and compared.gap_is_slight:
        score = number(gold.metrics["accuracy"], RATE)
        sentences = [
            f"These questions cannot show whether {model} knows {these}: "
            f"even with the meanings it scores {score}%, which is about chance.",
            "Try a more capable model or another prompt.answer, and check the questions.",
        ]
    elif compared.gap_is_slight:
        sentences = [f"{model} does about as well without the meanings of {these} as with them."]
    elif gap and gap.undone_by_missing_rows:
        sentences = [f"Too many rows are missing to tell whether {model} knows {these}."]
    else:
        sentences = [
            f"There are too few items to tell whether {model} knows {these}.",
            "Add terms, or raise build.items_per_term.",
        ]
    sentences[1:1] = span
    if missed := _named(terms, TermStatus.MISSED):
        sentences.append(f"It is at chance even with the meaning on {_listed(missed)}, so check their questions.")
    if judged and (untested := _named(terms, TermStatus.UNTESTED)):
        sentences.append(
            f"{len(untested)} of the terms {'has' if len(untested) == 1 else 'have'} fewer than {FEWEST_ITEMS} items, "
            "too few to judge singly."
        )
    return TermsVerdict(terms, unknown, sentences)


def _counted(model: str, terms: Sequence[Term], unknown: Estimate) -> list[str]:
    interval = f" (95% interval {unknown.low} to {unknown.high})" * (unknown.low != unknown.high)
    opening = f"{model} does not seem to know {unknown.value} of the {counted(len(terms), 'term')}{interval}"
    named = _named(terms, TermStatus.UNKNOWN)
    if len(named) == unknown.low == unknown.high:
        return [f"{opening}: {_listed(named)}."]
    return [f"{opening}.", f"The likeliest are {_listed(named)}." if named else "No single term stands out."]


def _named(terms: Sequence[Term], standing: TermStatus) -> list[str]:
    return [term.name for term in terms if term.standing is standing]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
