"""Choosing items, and each item's wrong options, so that no rule without a model does better than chance.

A cue is such a rule's credit on an item, less what chance would earn. A set is balanced if no cue's sum is large.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import median

import numpy as np
from numpy.typing import NDArray

from harness.audit.rules import Question, merit_credit
from harness.build.asker import ItemWriter, Ledger
from harness.build.candidates import BLANK, SHARES, WRONG_OPTIONS, Candidate
from harness.build.settings import Settings
from harness.data.terms import spellings
from harness.models.local import weights
from harness.models.local.model import LocalModel
from harness.models.local.weights import locate
from harness.models.stored import Models
from harness.records import Message, Request, Sense
from harness.serial import seeded
from harness.settings import instantiate
from harness.templating import render

SCORER = "scorer"
Ranked = dict[Sense, list[Candidate]]

Cues = NDArray[np.float64]
_CHANCE = 1 / (WRONG_OPTIONS + 1)
# What too much of each cue would mean, in the order of `_choice_cues` and `_truth_cues`.
_CHOICE_LEAKS = (
    *(f"the {rank} option" for rank in ("longest", "second longest", "second shortest", "shortest")),
    *("the option with most words from the question", "the odd one out", "the term", "a related term"),
)
_TRUTH_LEAKS = ("true", "false", "true if the sentence is long", "true if the sentence is short")


def add_scorer(models: Models, settings: Settings, resume: bool) -> None:
    node = {"_target_": "harness.models.local.model.LocalModel", "chat_template": "none", **settings.scorer}
    model = instantiate(node, "build.scorer", {})
    locate(model.name, model.revision, "config.json", "build.scorer.name")  # before anything is paid for
    models.add(SCORER, model, node, resume=resume)


async def ranked(task: str, candidates: Sequence[Candidate], writer: ItemWriter) -> Ranked:
    """Sort each sense's candidates, the hardest first. With no scorer they stay in the order written."""
    by_sense: Ranked = defaultdict(list)
    if SCORER in writer.models and candidates:
        surprise = await _surprises(task, candidates, writer)
        candidates = sorted(candidates, key=lambda candidate: -surprise[candidate])
    for candidate in candidates:
        by_sense[candidate.sense].append(candidate)
    if SCORER in writer.models and writer.settings.skip_hardest and task != "cost":
        k = writer.settings.items_per_term
        return {sense: [*reversed(hardest[: 2 * k]), *hardest[2 * k :]] for sense, hardest in by_sense.items()}
    return dict(by_sense)


async def _surprises(task: str, candidates: Sequence[Candidate], writer: ItemWriter) -> dict[Candidate, float]:
    """Get the logarithm of each candidate's perplexity."""
    requests = [_request(candidate, writer.settings.prompts["scoring"]) for candidate in candidates]
    replies = await writer.replies(f"{task.upper()} perplexity", [(SCORER, request) for request in requests])
    model = writer.models[SCORER].model
    assert isinstance(model, LocalModel)
    tokenizer = weights.pretrained("AutoTokenizer", model.weights)
    surprises = {}
    for candidate, request, reply in zip(candidates, requests, replies, strict=True):
        before = request.messages[0]["content"]
        tokens = len(tokenizer.tokenize(f"{before} {request.candidates[0]}")) - len(tokenizer.tokenize(before))
        surprises[candidate] = -reply.logprobs[0] / max(1, tokens)
    return surprises


def _request(candidate: Candidate, template: str) -> Request:
    """What is scored: a COMA answer after its premise, or a whole sentence."""
    answer, term = candidate.answer, spellings(candidate.sense.term)[0]
    # Options were capitalised, which inside a sentence would be the surprise.
    as_written = (
        term if candidate.kind == "term" else answer[:1].lower() + answer[1:] if answer[1:].islower() else answer
    )
    text = {"coma": as_written, "cost": candidate.question.replace(BLANK, as_written), "csj": candidate.question}
    before = render(template, task=candidate.task, question=candidate.question, split=candidate.kind)
    return Request(
        messages=(Message(role="user", content=before),),
        candidates=(text[candidate.task],),
        item_id=candidate.sense.term,
    )


@dataclass(frozen=True)
class _Pick:
    source: Candidate
    item: Candidate  # with just the wrong options that it offers
    cues: Cues


def balanced(
    task: str, ranked: Ranked, senses: Sequence[Sense], settings: Settings, seed: int, ledger: Ledger
) -> list[Candidate]:
    if not ranked:
        return []
    chooser, k = _Chooser(task, ranked, settings), settings.items_per_term
    turns = seeded(seed, task).sample(senses, len(senses))  # else an item's line would tell its kind
    for sense in turns * k:
        chooser.take(sense, k)
    if settings.top_up:
        missing = Counter(sense.type for sense in turns * k) - Counter(pick.item.sense.type for pick in chooser.picks)
        for sense in turns * k:
            if missing[sense.type] and chooser.take(sense, 2 * k):
                missing[sense.type] -= 1
    for spare in chooser.left.values():
        for candidate in spare:
            candidate.drop(ledger, "balance", "was not needed")
    return [pick.item for pick in _trimmed(task, chooser.picks, settings.tolerance, ledger)]


class _Chooser:
    def __init__(self, task: str, ranked: Ranked, settings: Settings) -> None:
        self.picks: list[_Pick] = []
        self.left = {sense: list(candidates) for sense, candidates in ranked.items()}
        # If only one split is asked for, either kind may fill all of a term's places.
        one_split = task == "coma" and len(settings.stages.coma_splits) == 1
        self._shares = dict.fromkeys(SHARES[task], 1.0) if one_split else SHARES[task]
        self._tolerance = settings.tolerance
        self._usual_length = median(
            len(candidate.question) for candidates in ranked.values() for candidate in candidates
        )
        self._sums = np.zeros(len(_leaks(task)))
        self._kinds: Counter[str] = Counter()
        self._of_sense: Counter[tuple[Sense, str]] = Counter()

    def take(self, sense: Sense, most: int) -> bool:
        """Add an item of the kind that the set lacks most, unless the sense has `most` already."""
        room = {kind: math.ceil(share * most) - self._of_sense[sense, kind] for kind, share in self._shares.items()}
        fitting = [candidate for candidate in self.left.get(sense, ()) if room[candidate.kind] > 0]
        if not fitting or sum(self._of_sense[sense, kind] for kind in room) >= most:
            return False
        lack = {c.kind: self._shares[c.kind] * (len(self.picks) + 1) - self._kinds[c.kind] for c in fitting}
        best = self._best([candidate for candidate in fitting if lack[candidate.kind] == max(lack.values())])
        self.picks.append(best)
        self.left[sense].remove(best.source)
        self._sums += best.cues
        self._kinds[best.item.kind] += 1
        self._of_sense[sense, best.item.kind] += 1
        return True

    def _best(self, candidates: Sequence[Candidate]) -> _Pick:
        """Pick the first candidate that keeps the set well within bounds, or else the least harmful."""
        bound = _bound(len(self.picks), self._tolerance / 2)

        def harm(pick: _Pick) -> tuple[float, float]:
            sums = self._sums + pick.cues
            return float(_excess(sums, bound)), round(float(sums @ sums), 6)

        picks = []
        for candidate in candidates:
            picks.append(min(self._ways(candidate), key=harm))
            if not harm(picks[-1])[0]:
                return picks[-1]
        return min(picks, key=harm)

    def _ways(self, candidate: Candidate) -> Iterator[_Pick]:
        if not candidate.options:
            yield _Pick(candidate, candidate, _truth_cues(candidate, self._usual_length))
            return
        for wrong in combinations(candidate.wrong, WRONG_OPTIONS - len(candidate.required)):
            yield _Pick(candidate, item := replace(candidate, wrong=wrong), _choice_cues(item))


def _trimmed(task: str, picks: Sequence[_Pick], tolerance: float, ledger: Ledger) -> list[_Pick]:
    """Drops the items that help most, the last chosen first, until every cue is within bounds."""
    picks, cues = list(reversed(picks)), np.array([pick.cues for pick in reversed(picks)])
    while _excess(sums := cues.sum(axis=0), bound := _bound(len(picks), tolerance)):
        worst = int(np.argmin(_excess(sums - cues, bound)))
        reason = f"would make the answer too often {_leaks(task)[int(np.argmax(sums))]}"
        picks.pop(worst).item.drop(ledger, "balance", reason)
        cues = np.delete(cues, worst, axis=0)
    return picks[::-1]


def _bound(items: int, tolerance: float) -> float:
    return max(1.0, tolerance * items)


def _excess(sums: Cues, bound: float) -> Cues:
    return (np.maximum(sums - bound, 0) ** 2).sum(axis=-1).round(6)


def _leaks(task: str) -> Sequence[str]:
    return _TRUTH_LEAKS if task == "csj" else _CHOICE_LEAKS


def _choice_cues(item: Candidate) -> Cues:
    lengths = sorted(map(len, item.options), reverse=True)
    ranks = [(length == len(item.answer)) / lengths.count(len(item.answer)) for length in lengths]
    rules = [merit_credit(name, Question(item.question, item.options, 0)) for name in ("overlap", "odd_one")]
    term = (item.kind == "term") - _CHANCE if item.task == "cost" else 0.0
    return np.array([*(credit - _CHANCE for credit in (*ranks, *rules)), term, -term])


def _truth_cues(item: Candidate, usual_length: float) -> Cues:
    """Labels count double: it takes only two more of one to make a small set look lopsided."""
    label = 1.0 if item.kind == "true" else -1.0
    by_length = label * float(np.sign(len(item.question) - usual_length)) / 2
    return np.array([label, -label, by_length, -by_length])
