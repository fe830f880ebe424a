"""Writing CSJ candidates one term at a time, and confirming that each sentence is a use or a misuse."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from harness.build.asker import Ask, ItemWriter
from harness.build.candidates import (
    SHARES,
    Candidate,
    Related,
    entered,
    sentence_with,
    stand_in_sentences,
)
from harness.records import Sense

# The plausibility, from 0 to 10, that a sentence of each kind must be given.
_RATINGS = {"true": range(8, 11), "false": range(4)}


async def csj_candidates(senses: Sequence[Sense], related: Related, writer: ItemWriter) -> list[Candidate]:
    count = writer.settings.candidates(SHARES["csj"]["true"])
    asks = [_ask_for_uses(sense, related.get(sense, ()), count) for sense in senses]
    true = dict(zip(senses, await writer.collect("CSJ writing", asks), strict=True))
    meanings = defaultdict(list)
    for sense in senses:
        meanings[sense.term.casefold()].append(sense.meaning)
    asks = [
        _ask_for_misuses(sense, sentences, meanings[sense.term.casefold()])
        for sense, sentences in true.items()
        if sentences
    ]
    false = dict(zip((ask.sense for ask in asks), await writer.collect("CSJ misuses", asks), strict=True))
    written = (
        Candidate(task="csj", kind=kind, sense=sense, question=sentence)
        for sense in senses
        for kind, sentences in (("true", true), ("false", false))
        for sentence in sentences.get(sense, ())
    )
    return await confirmed_sentences(entered(written, senses, "csj", writer.ledger), writer)


async def confirmed_sentences(candidates: Sequence[Candidate], writer: ItemWriter) -> list[Candidate]:
    kept = await _plausible_as_labelled(candidates, writer)
    return await _without_everyday_senses(kept, writer) if writer.settings.stages.csj_everyday else kept


def _ask_for_uses(sense: Sense, related: Sequence[str], count: int) -> Ask[str]:
    return Ask(
        prompt="csj",
        key="sentences",
        sense=sense,
        variables={"count": count + 1, "related": related},
        read=partial(sentence_with, sense.term),
        stand_ins=stand_in_sentences(sense, "true", count + 1),
        enough=count,
        creative=True,
    )


def _ask_for_misuses(sense: Sense, sentences: Sequence[str], meanings: Sequence[str]) -> Ask[str]:
    """A misuse must not be a right use of the term's other senses."""
    return Ask(
        prompt="csj_misuse",
        key="misuses",
        sense=sense,
        variables={"sentences": sentences, "other_meanings": [other for other in meanings if other != sense.meaning]},
        read=lambda entry: sentence_with(sense.term, entry["sentence"]),
        stand_ins=stand_in_sentences(sense, "false", len(sentences)),
        enough=max(1, len(sentences) - 1),
        creative=True,
    )


async def _ratings(
    stage: str, prompt: str, candidates: Sequence[Candidate], writer: ItemWriter
) -> dict[Candidate, int | None]:
    """Have the generator rate each sentence from 0 to 10. None means that it gave no usable rating."""
    asks = [
        Ask(
            prompt=prompt,
            key="rating",
            sense=candidate.sense,
            variables={"question": candidate.question},
            read=int,
            stand_ins=[_RATINGS[candidate.kind][0]],
            joinable=True,
        )
        for candidate in candidates
    ]
    results = await writer.collect(stage, asks)
    return {candidate: next(iter(found), None) for candidate, found in zip(candidates, results, strict=True)}


async def _plausible_as_labelled(candidates: Sequence[Candidate], writer: ItemWriter) -> list[Candidate]:
    kept = []
    for candidate, rating in (await _ratings("CSJ filter", "csj_filter", candidates, writer)).items():
        if rating is None:
            candidate.drop(writer.ledger, "filter", "got no usable verdict")
        elif rating not in _RATINGS[candidate.kind]:
            too = "implausible" if candidate.kind == "true" else "plausible"
            candidate.drop(writer.ledger, "filter", f"is too {too} for a {candidate.kind} sentence")
        else:
            kept.append(candidate)
    return kept


async def _without_everyday_senses(candidates: Sequence[Candidate], writer: ItemWriter) -> list[Candidate]:
    """A tree's branch is no misuse of Git's. A model that knows both senses would seem to lack the term."""
    misuses, dropped = [candidate for candidate in candidates if candidate.kind == "false"], set()
    for candidate, rating in (await _ratings("CSJ everyday senses", "csj_everyday", misuses, writer)).items():
        if rating is None or rating in _RATINGS["true"]:
            reason = "got no usable verdict" if rating is None else "makes sense in an everyday meaning of the term"
            candidate.drop(writer.ledger, "everyday senses", reason)
            dropped.add(candidate)
    return [candidate for candidate in candidates if candidate not in dropped]
