"""COMA candidates: a premise that uses the term, its cause or effect, and endings that suit related terms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import regex

from harness.build.asker import Ask, ItemWriter
from harness.build.candidates import (
    SHARES,
    WRONG_OPTIONS,
    Candidate,
    choice_filter,
    entered,
    sentence_with,
    stand_in_sentences,
)
from harness.build.ledger import demand
from harness.build.related import Related
from harness.build.similarity import pruned, similarities
from harness.build.text import closed, folded, replaced, usable
from harness.data.terms import find_term, word_count
from harness.records import Sense
from harness.serial import digest, seeded

_CONNECTIVE = regex.compile(r"(?i)^(?:\.\.\.|…)?\s*(?:(?:because|so,?|therefore,?|as a result,?)\s+)?")
_LENGTH_OFFSETS = (-1, 1, 0, -2, 2)  # in words, from the answer's length
_REWRITE_BY = 3  # words


async def coma_candidates(related: Related, writer: ItemWriter) -> list[Candidate]:
    candidates = await _with_wrong_endings(await _premises(related, writer), related, writer)
    return await choice_filter("coma", await _with_lengths_mended(candidates, writer), writer)


async def _premises(related: Related, writer: ItemWriter) -> list[Candidate]:
    asks = [
        Ask(
            prompt="coma",
            key="items",
            sense=sense,
            variables={"split": split, "count": count + 1, "related": related[sense]},
            read=partial(_premise, sense, split),
            stand_ins=[
                Candidate(task="coma", kind=split, sense=sense, question=premise, answer="The right ending is here.")
                for premise in stand_in_sentences(sense, split, count + 1)
            ],
            enough=count,
            creative=True,
        )
        for sense in related
        for split, share in SHARES["coma"].items()
        for count in [writer.settings.candidates(share)]
    ]
    written = await writer.collect("COMA writing", asks)
    texts = [[f"{candidate.question} {candidate.answer}" for candidate in own] for own in written]
    varied: set[Candidate] = set()
    for ask, own, cosines in zip(asks, written, await similarities(writer, texts, coma=True), strict=True):
        varied.update(own[index] for index in pruned(cosines, ask.enough))
    candidates = entered(chain(*written), related, "coma", writer.ledger)
    for candidate in candidates:
        if candidate not in varied:
            candidate.drop(writer.ledger, "writing", "is a spare, and the most like another")
    return [candidate for candidate in candidates if candidate in varied]


def _premise(sense: Sense, split: str, entry: dict[str, str]) -> Candidate:
    question, answer = sentence_with(sense.term, entry["premise"]), _ending(sense, entry["ending"])
    return Candidate(task="coma", kind=split, sense=sense, question=question, answer=answer)


def _ending(sense: Sense, entry: str) -> str:
    """Right and wrong endings all open with a capital and close with a full stop."""
    text = _CONNECTIVE.sub("", usable(entry, sense.term)).rstrip(".!。！… ")
    demand(word_count(text) > 1 and not text.lower().startswith("of "), "is not a clause")
    demand(not find_term(sense.term, text), "has the term in its ending")
    demand(not regex.search('["“”]', text), "has quotes in its ending")
    return closed(text[0].upper() + text[1:])


async def _with_wrong_endings(candidates: Sequence[Candidate], related: Related, writer: ItemWriter) -> list[Candidate]:
    """The generator sees neither the term nor its meaning here: only the premise, with each related term in it."""

    def read(candidate: Candidate, entry: tuple[str, str]) -> str:
        ending = _ending(candidate.sense, entry[1])
        demand(not find_term(entry[0], ending), "repeats the word that it should only follow from")
        return ending

    asks = [
        Ask(
            prompt="coma_endings",
            key="endings",
            sense=candidate.sense,
            variables={
                "split": candidate.kind,
                "premises": [
                    (replaced(candidate.question, candidate.sense.term, word), _words(candidate, offset))
                    for word, offset in zip(words, _LENGTH_OFFSETS, strict=False)
                ],
            },
            entries=partial(zip, words),
            read=partial(read, candidate),
            stand_ins=[f"This is a wrong ending ({digest(candidate.question, word, length=8)})." for word in words],
            enough=WRONG_OPTIONS,
            creative=True,
        )
        for candidate in candidates
        for words in [related[candidate.sense]]
    ]
    complete = []
    for candidate, endings in zip(candidates, await writer.collect("COMA options", asks), strict=True):
        if len(wrong := _distinct(candidate, endings)) >= WRONG_OPTIONS:
            complete.append(replace(candidate, wrong=wrong))
        else:
            candidate.drop(writer.ledger, "options", f"has fewer than {WRONG_OPTIONS} wrong endings")
    return complete


async def _with_lengths_mended(candidates: Sequence[Candidate], writer: ItemWriter) -> list[Candidate]:
    """Where the answer is the longest or the shortest of all, some wrong endings are rewritten to pass it.

    The item can then be made with the answer at several ranks of length, and the balance picks one.
    """
    asks = {}
    for candidate in candidates:
        gaps = [len(ending) - len(candidate.answer) for ending in candidate.wrong]
        if max(gaps) < 0 or min(gaps) > 0:
            asks[candidate] = _rewriting(candidate, 1 if max(gaps) < 0 else -1, writer.ctx.config["seed"])
    mended = {}
    for candidate, pairs in zip(asks, await writer.collect("COMA lengths", list(asks.values())), strict=True):
        rewritten = dict(pairs)
        wrong = _distinct(candidate, [rewritten.get(ending, ending) for ending in candidate.wrong])
        if len(wrong) >= WRONG_OPTIONS:
            mended[candidate] = replace(candidate, wrong=wrong)
    return [mended.get(candidate, candidate) for candidate in candidates]


def _rewriting(candidate: Candidate, direction: int, seed: int) -> Ask[tuple[str, str]]:
    def read(entry: tuple[str, str]) -> tuple[str, str]:
        ending = _ending(candidate.sense, entry[1])
        passes = (len(ending) - len(candidate.answer)) * direction > 0
        demand(passes, f"is still too {'short' if direction > 0 else 'long'}")
        return entry[0], ending

    rng = seeded(seed, "lengths", candidate.question)
    endings = rng.sample(candidate.wrong, rng.choice((2, 3)))
    return Ask(
        prompt="coma_lengths",
        key="endings",
        sense=candidate.sense,
        variables={"endings": endings, "longer": direction > 0, "words": _words(candidate, direction * _REWRITE_BY)},
        entries=partial(zip, endings),
        read=read,
        stand_ins=[(ending, ending) for ending in endings],
        creative=True,
    )


def _words(candidate: Candidate, offset: int) -> int:
    return max(2, word_count(candidate.answer) + offset)


def _distinct(candidate: Candidate, endings: Sequence[str]) -> tuple[str, ...]:
    return tuple({folded(ending): ending for ending in endings if folded(ending) != folded(candidate.answer)}.values())
