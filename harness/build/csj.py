"""CSJ candidates: sentences that use the term rightly, and rewritten ones that misuse it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from harness.build.asker import Ask, ItemWriter
from harness.build.candidates import SHARES, Candidate, entered, sentence_with, stand_in_sentences
from harness.build.related import Related
from harness.records import Sense

# The plausibility, from 0 to 10, that a sentence of each kind must be given.
_RATINGS = {"true": range(8, 11), "false": range(4)}


async def csj_candidates(senses: Sequence[Sense], related: Related, writer: ItemWriter) -> list[Candidate]:
    count = writer.settings.candidates(SHARES["csj"]["true"])
    asks = [_true(sense, related.get(sense, ()), count) for sense in senses]
    true = dict(zip(senses, await writer.collect("CSJ writing", asks), strict=True))
    meanings = defaultdict(list)
    for sense in senses:
        meanings[sense.term.casefold()].append(sense.meaning)
    asks = [_false(sense, own, meanings[sense.term.casefold()]) for sense, own in true.items() if own]
    false = dict(zip((ask.sense for ask in asks), await writer.collect("CSJ misuses", asks), strict=True))
    written = (
        Candidate(task="csj", kind=kind, sense=sense, question=sentence)
        for sense in senses
        for kind, sentences in (("true", true), ("false", false))
        for sentence in sentences.get(sense, ())
    )
    return await _rated(entered(written, senses, "csj", writer.ledger), writer)


def _true(sense: Sense, related: Sequence[str], count: int) -> Ask[str]:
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


def _false(sense: Sense, sentences: Sequence[str], meanings: Sequence[str]) -> Ask[str]:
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


async def _rated(candidates: Sequence[Candidate], writer: ItemWriter) -> list[Candidate]:
    asks = [
        Ask(
            prompt="csj_filter",
            key="rating",
            sense=candidate.sense,
            variables={"question": candidate.question},
            read=int,
            stand_ins=[_RATINGS[candidate.kind][0]],
        )
        for candidate in candidates
    ]
    kept = []
    for candidate, ratings in zip(candidates, await writer.collect("CSJ filter", asks), strict=True):
        if not ratings:
            candidate.drop(writer.ledger, "filter", "got no usable verdict")
        elif ratings[0] not in _RATINGS[candidate.kind]:
            too = "implausible" if candidate.kind == "true" else "plausible"
            candidate.drop(writer.ledger, "filter", f"is too {too} for a {candidate.kind} sentence")
        else:
            kept.append(candidate)
    return kept
