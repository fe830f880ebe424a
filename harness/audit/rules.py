"""Rules that answer without a model. A rule that cannot decide between options shares its credit among them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain, product
from statistics import fmean
from typing import NamedTuple

import numpy as np

from harness.records import Item, Row
from harness.serial import digest

_MARKS = {
    "asterisks": r"\*\*|^\s*\*",
    "backticks": r"`",
    "a leading label": r"^\W*(?i:sentence|question|answer|example|option|correct|incorrect|true|false)[\w ]{0,12}:",
    "a list or heading mark": r"^\s*(?:\d{1,2}[.)]|[-•]|#+)\s",
    "enclosing quotes": r"^\s*[\"“].*[\"”]\.?\s*$",
    "HTML": r"</?[a-zA-Z]\w{0,9}/?>|&[a-z]{2,6};",
}
_PATTERNS = {name: re.compile(pattern, re.S) for name, pattern in _MARKS.items()}
_ANY = re.compile("|".join(_MARKS.values()), re.S)

_FOLDS = 5
_RECURRING = 0.1  # an option is a label of sorts if this share of the questions offer it


def marks(text: str) -> list[str]:
    return [name for name, pattern in _PATTERNS.items() if pattern.search(text)] if _ANY.search(text) else []


class Question(NamedTuple):
    text: str
    options: tuple[str, ...]  # none for true/false
    gold: int  # the right option's index, or the truth
    term: str = ""
    labels: tuple[str, ...] = ()

    @property
    def chance(self) -> float:
        return 1 / (len(self.options) or 2)


@dataclass(frozen=True)
class Rule:
    name: str
    description: str
    credits: Sequence[float]  # one per question
    tried: int = 1  # it is the best of so many variants, which its test must allow for
    # If set, it is tested on these questions alone, against this rate, so that it cannot win by the majority label.
    tested: tuple[Sequence[bool], float] | None = None

    def accuracy(self) -> float:
        return fmean(self.credits)


Merits = Callable[[Question], Sequence[float]]  # one per option; the rule picks the highest


def question_of(source: Item | Row, term: str) -> Question | None:
    """Make a Question of a choice or true/false item. Any other gives None."""
    if isinstance(source.gold, bool):
        return Question(source.question, (), source.gold, term)
    if not (source.options and source.gold in source.labels):
        return None
    return Question(
        source.question, tuple(source.options), source.labels.index(source.gold), term, tuple(source.labels)
    )


def applied(questions: Sequence[Question]) -> Iterator[Rule]:
    """Every rule that applies to these questions, in its best variant."""
    return (max(variants, key=Rule.accuracy) for variants in _variants(questions))


def cross_fitted(questions: Sequence[Question], clusters: Sequence[str]) -> Rule:
    """The best rule, credited fairly: each fold of the clusters is answered by the rule that is best on the others."""
    guess = Rule("guess", "a guess", [question.chance for question in questions])
    rules = [guess, *chain.from_iterable(_variants(questions))]
    credits = np.array([rule.credits for rule in rules])
    fold_of = {cluster: place % _FOLDS for place, cluster in enumerate(sorted(set(clusters), key=digest))}
    folds = np.array([fold_of[cluster] for cluster in clusters])
    chosen = np.array([credits[:, folds != fold].sum(1).round(6).argmax() for fold in range(_FOLDS)])
    best = replace(max(rules, key=Rule.accuracy), credits=credits[chosen[folds], np.arange(len(folds))].tolist())
    return max(guess, best, key=Rule.accuracy)


def _variants(questions: Sequence[Question]) -> Iterator[list[Rule]]:
    """Yield the variants of each rule. A rule for choices guesses on true/false questions, and the reverse."""
    distinct = Counter(questions)

    def choosing(name: str, description: str, merits: Merits, tried: int = 1) -> Rule:
        credit = {q: _credit(merits(q), q.gold) if q.options else q.chance for q in distinct}
        return Rule(name, description, [credit[question] for question in questions], tried)

    if choices := [question for question in questions if question.options]:
        labels = max((question.labels for question in choices), key=len)
        yield [
            choosing("position", f"always {labels[place]}", partial(_is_at, place), len(labels))
            for place, _ in Counter(question.gold for question in choices).most_common()
        ]
        for name, (description, merits) in _BY_MERIT.items():
            if name != "term" or any(question.term for question in choices):
                yield [choosing(name, description, merits)]
        offered = Counter(option for question in choices for option in question.options)
        recurring = [option for option, times in offered.items() if times >= max(5, _RECURRING * len(choices))]
        if recurring:
            yield [
                choosing("majority", f'always "{text[:40]}"', partial(_reads, text), len(recurring))
                for text in recurring
            ]
        yield _option_markup(choosing, choices)
    if len(choices) < len(questions):
        yield from _truth_rules(questions)


def has_term(question: Question) -> list[int]:
    """Rank the options: 2 for one that is the term, 1 for one that contains it."""
    term = folded_term(question.term)
    return [
        2 if option == term else int(bool(term) and term in option) for option in map(folded_term, question.options)
    ]


def merit_credit(rule: str, question: Question) -> float:
    """What one of the rules that rank options, such as `overlap`, earns on this question."""
    return _credit(_BY_MERIT[rule][1](question), question.gold)


def _option_markup(choosing: Callable[[str, str, Merits, int], Rule], choices: Sequence[Question]) -> list[Rule]:
    marked = {option for option in {o for question in choices for o in question.options} if marks(option)}
    return [
        choosing("markup", "the option with markup", lambda q: [option in marked for option in q.options], 2),
        choosing("markup", "an option without markup", lambda q: [option not in marked for option in q.options], 2),
    ]


def _is_at(place: int, question: Question) -> list[bool]:
    return [index == place for index in range(len(question.options))]


def _reads(text: str, question: Question) -> list[bool]:
    return [option == text for option in question.options]


def _truth_rules(questions: Sequence[Question]) -> Iterator[list[Rule]]:
    for label in (True, False):
        credits = [question.chance if question.options else float(question.gold == label) for question in questions]
        yield [Rule(f"always_{str(label).lower()}", f"always {str(label).lower()}", credits)]
    if not any(question.options for question in questions):
        guess = Rule("markup", "no markup to go by", [0.5] * len(questions))
        yield list(by_markup(questions, ("false", "true"))) or [guess]


def by_markup(questions: Sequence[Question], answers: tuple[str, str]) -> Iterator[Rule]:
    """For yes/no golds, worded by `answers`: each way of answering by one kind of mark in the question."""
    found = [marks(question.text) for question in questions]
    kinds = sorted({kind for marks_found in found for kind in marks_found})
    for kind, label in product(kinds, (True, False)):
        marked = [kind in marks_found for marks_found in found]
        yield Rule(
            "markup",
            f"{answers[label]} if it has {kind}, else {answers[not label]}",
            [float((mark == label) == question.gold) for mark, question in zip(marked, questions, strict=True)],
            tried=2 * len(kinds),
            tested=(marked, fmean(question.gold == label for question in questions)),
        )


def _credit(merits: Sequence[float], gold: int) -> float:
    best = max(merits)
    return 1 / merits.count(best) if merits[gold] == best else 0.0


def _overlap(question: Question) -> list[int]:
    return [len(_words(option) & _words(question.text)) for option in question.options]


def _oddness(question: Question) -> list[float]:
    words = [_words(option) for option in question.options]
    return [
        -round(
            sum(
                len(option & other) / len(option | other) for j, other in enumerate(words) if j != i and option & other
            ),
            9,
        )
        for i, option in enumerate(words)
    ]


@lru_cache(maxsize=2**14)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower()))


def folded_term(text: str) -> str:
    return text.strip().casefold().replace("’", "'").replace("‘", "'")


_BY_MERIT: dict[str, tuple[str, Merits]] = {
    "longest": ("the longest option", lambda question: [len(option) for option in question.options]),
    "shortest": ("the shortest option", lambda question: [-len(option) for option in question.options]),
    "overlap": ("most words from the question", _overlap),
    "odd_one": ("the odd one out", _oddness),
    "term": ("pick the term", has_term),
}
