"""The answers set against the gold: which items each rule keeps, and how far reviewers agree."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from harness.results.metrics import estimate_metrics
from harness.review.benchmark import Benchmark, Entry
from harness.review.store import Answer, Given, Reviewer, Store
from harness.stats.agreement import rater_agreement
from harness.stats.intervals import bounded_estimate, spread

Rule = Literal["published", "majority"]


@dataclass(frozen=True)
class Reviewed:
    entry: Entry
    answers: Mapping[str, Answer]  # by the reviewer's name

    def outcome(self, answer: Answer) -> str:
        if answer.kind != "option":
            return answer.kind
        return "gold" if answer.options == (self.entry.gold,) else "wrong"

    @property
    def outcomes(self) -> list[str]:
        return list(map(self.outcome, self.answers.values()))

    @property
    def disputed(self) -> bool:
        return any(outcome != "gold" for outcome in self.outcomes)

    def passes(self, rule: Rule) -> bool:
        agreeing = self.outcomes.count("gold")
        return agreeing > len(self.answers) / 2 and not (rule == "published" and self.disputed)

    def categories(self) -> list[int | str]:
        """The published six: the options by their place in the file, None and Other."""
        return [
            self.entry.options.index(answer.options[0]) if answer.kind == "option" else answer.kind
            for answer in self.answers.values()
        ]


@dataclass(frozen=True)
class Tally:
    items: list[Reviewed]  # one for each row, with the answers that count
    reviewers: list[Reviewer]
    given: list[Given]  # to all reviewers, of the items that the files now hold
    outdated: int  # answers to items that were since changed or removed

    def by_task(self) -> dict[str, list[Reviewed]]:
        tasks = defaultdict(list)
        for item in self.items:
            tasks[item.entry.question.task].append(item)
        return tasks


def tally(benchmark: Benchmark) -> Tally:
    everything, reviewers = [], []
    if benchmark.answers_file.exists():
        with closing(Store(benchmark.answers_file)) as store:
            everything, reviewers = store.given(), store.reviewers()
    counted = {reviewer.id: reviewer.name for reviewer in reviewers if reviewer.counted}
    answers: dict[str, dict[str, Answer]] = {entry.question.key: {} for entry in benchmark.entries}
    given = [one for one in everything if one.item in answers]
    for one in given:
        if one.answer and one.reviewer in counted:
            answers[one.item][counted[one.reviewer]] = one.answer
    return Tally(
        items=[Reviewed(entry, answers[entry.question.key]) for entry in benchmark.entries],
        reviewers=reviewers,
        given=given,
        outdated=sum(1 for one in everything if one.answer and one.item not in answers),
    )


def figures(items: Sequence[Reviewed], seed: int) -> dict[str, float]:
    """A statistic that the answers do not define is left out."""
    # A row that is repeated was asked once, and its answers are no further evidence.
    asked = list({item.entry.question.key: item for item in items}.values())
    outcomes = [(outcome, item.entry.item.cluster) for item in asked for outcome in item.outcomes]
    counts = Counter(outcome for outcome, _ in outcomes)
    found: dict[str, float] = {
        "items": len(items),
        "reviewed": sum(bool(item.answers) for item in items),
        "unreviewed": sum(not item.answers for item in items),
        "reviewed_twice": sum(len(item.answers) > 1 for item in items),
        "disputed": sum(item.disputed for item in items),
        "passing_published": sum(item.passes("published") for item in items),
        "passing_majority": sum(item.passes("majority") for item in items),
        "answers": len(outcomes),
        **{f"answers_{outcome}": counts[outcome] for outcome in ("gold", "wrong", "none", "other")},
    }
    if outcomes:
        hits, terms = [float(outcome == "gold") for outcome, _ in outcomes], [term for _, term in outcomes]
        found |= estimate_metrics("gold_share", bounded_estimate(spread(hits, terms, [("", "")] * len(hits)), 0, 1))
    agreement = rater_agreement(
        [item.categories() for item in asked], [item.entry.item.cluster for item in asked], seed
    )
    for name, estimate in agreement.items():
        found |= estimate_metrics(name, estimate)
    return found
