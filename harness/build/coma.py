"""Writing COMA candidates one term at a time: a premise, with endings that are its cause or effect."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import regex

from harness.build.asker import Ask, ItemWriter, demand
from harness.build.candidates import (
    MOST,
    WRONG_OPTIONS,
    Candidate,
    Related,
    choice_filter,
    closed,
    entered,
    folded,
    pruned,
    replaced,
    sentence_with,
    similarities,
    stand_in_sentences,
    usable,
)
from harness.data.terms import find_term, word_count
from harness.records import Sense
from harness.serial import digest, seeded

_CONNECTIVE = regex.compile(r"(?i)^(?:\.\.\.|…)?\s*(?:(?:because|so,?|therefore,?|as a result,?)\s+)?")
_LENGTH_OFFSETS = (-1, 1, 0, -2, 2)  # in words, from the answer's length
_REWRITE_BY = 3  # words
_MOST_DRAWN = 100  # endings among which to borrow, so that the work stays linear


async def coma_candidates(
    senses: Sequence[Sense], related: Related, earlier: Sequence[Candidate], writer: ItemWriter
) -> list[Candidate]:
    """`earlier` holds the items of an extended benchmark, whose endings can be borrowed too."""
    if writer.settings.stages.coma_endings == "borrowed":
        pairs = await _coma_pairs(senses, related, writer)
        candidates = _with_borrowed_endings(pairs, [*earlier, *pairs], writer)
    else:
        pairs = await _coma_pairs(list(related), related, writer)
        candidates = await _with_lengths_fixed(await _with_written_endings(pairs, related, writer), writer)
    return await choice_filter("coma", candidates, writer)


async def _coma_pairs(senses: Sequence[Sense], related: Related, writer: ItemWriter) -> list[Candidate]:
    """Write premises with their right endings."""
    splits, spares = writer.settings.stages.coma_splits, writer.settings.stages.coma_spares
    count = writer.settings.candidates(1 / len(splits))
    asks = [
        Ask(
            prompt="coma",
            key="items",
            sense=sense,
            variables={"split": split, "count": count + spares, "related": related.get(sense, ())},
            read=partial(_pair, sense, split) if "cause" in splits else partial(_effect_or_cause, sense),
            stand_ins=[
                Candidate(task="coma", kind=split, sense=sense, question=text, answer=f"It ends ({digest(text)[:8]}).")
                for text in stand_in_sentences(sense, split, count + spares)
            ],
            enough=count if spares else max(1, count // 2),
            creative=True,
        )
        for sense in senses
        for split in splits
    ]
    written = await writer.collect("COMA writing", asks)
    candidates = entered(chain(*written), senses, "coma", writer.ledger)
    if not spares:
        return candidates
    texts = [[f"{pair.question} {pair.answer}" for pair in pairs] for pairs in written]
    matrices = await similarities(writer, texts, coma=True)
    varied = {pairs[i] for pairs, cosines in zip(written, matrices, strict=True) for i in pruned(cosines, count)}
    for candidate in candidates:
        if candidate not in varied:
            candidate.drop(writer.ledger, "writing", "is a spare, and the most like another")
    return [candidate for candidate in candidates if candidate in varied]


def _pair(sense: Sense, split: str, entry: dict[str, str]) -> Candidate:
    question, answer = sentence_with(sense.term, entry["premise"]), clause(sense.term, entry["ending"])
    return Candidate(task="coma", kind=split, sense=sense, question=question, answer=answer)


def _effect_or_cause(sense: Sense, entry: dict[str, str]) -> Candidate:
    """A small generator often puts the term in the effect. Turned round, that pair asks for a cause."""
    if find_term(sense.term, entry["ending"]) and not find_term(sense.term, entry["premise"]):
        effect, _, reason = _CONNECTIVE.sub("", entry["ending"]).partition(" because ")
        return _pair(sense, "cause", {"premise": effect, "ending": reason or entry["premise"]})
    return _pair(sense, "effect", entry)


def clause(term: str, entry: str) -> str:
    """Give a right or wrong ending the same form: a capital, a clause and a full stop."""
    text = _CONNECTIVE.sub("", usable(entry, term)).rstrip(".!。！… ")
    demand(word_count(text) > 1 and not text.lower().startswith("of "), "is not a clause")
    demand(not find_term(term, text), "has the term in its ending")
    demand(not regex.search('["“”]', text), "has quotes in its ending")
    return closed(text[0].upper() + text[1:])


def _with_borrowed_endings(
    candidates: Sequence[Candidate], lenders: Sequence[Candidate], writer: ItemWriter
) -> list[Candidate]:
    """Take the wrong endings from the right ones of other terms, one from each."""
    complete = []
    for candidate in candidates:
        drawn = seeded(writer.ctx.settings.seed, candidate.question).sample(lenders, min(len(lenders), _MOST_DRAWN))
        term = candidate.sense.term
        endings = {
            lender.sense.term: lender.answer
            for lender in drawn
            if folded(lender.sense.term) != folded(term) and not find_term(term, lender.answer)
        }
        if len(wrong := _distinct_endings(candidate, list(endings.values()))) >= WRONG_OPTIONS:
            complete.append(replace(candidate, wrong=wrong[:MOST]))
        else:
            candidate.drop(writer.ledger, "options", f"has fewer than {WRONG_OPTIONS} other terms to lend it endings")
    return complete


async def _with_written_endings(
    candidates: Sequence[Candidate], related: Related, writer: ItemWriter
) -> list[Candidate]:
    """The generator sees neither the term nor its meaning here: only the premise, with each related term in it."""

    def read(candidate: Candidate, entry: tuple[str, str]) -> str:
        ending = clause(candidate.sense.term, entry[1])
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
        if len(wrong := _distinct_endings(candidate, endings)) >= WRONG_OPTIONS:
            complete.append(replace(candidate, wrong=wrong))
        else:
            candidate.drop(writer.ledger, "options", f"has fewer than {WRONG_OPTIONS} wrong endings")
    return complete


async def _with_lengths_fixed(candidates: Sequence[Candidate], writer: ItemWriter) -> list[Candidate]:
    """Where the answer is the longest or the shortest of all, some wrong endings are rewritten to pass it.

    The item can then be made with the answer at several ranks of length, and the balance picks one.
    """
    asks = {}
    for candidate in candidates:
        gaps = [len(ending) - len(candidate.answer) for ending in candidate.wrong]
        if max(gaps) < 0 or min(gaps) > 0:
            asks[candidate] = _rewriting(candidate, 1 if max(gaps) < 0 else -1, writer.ctx.settings.seed)
    fixed = {}
    for candidate, pairs in zip(asks, await writer.collect("COMA lengths", list(asks.values())), strict=True):
        rewritten = dict(pairs)
        wrong = _distinct_endings(candidate, [rewritten.get(ending, ending) for ending in candidate.wrong])
        if len(wrong) >= WRONG_OPTIONS:
            fixed[candidate] = replace(candidate, wrong=wrong)
    return [fixed.get(candidate, candidate) for candidate in candidates]


def _rewriting(candidate: Candidate, direction: int, seed: int) -> Ask[tuple[str, str]]:
    def read(entry: tuple[str, str]) -> tuple[str, str]:
        ending = clause(candidate.sense.term, entry[1])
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


def _distinct_endings(candidate: Candidate, endings: Sequence[str]) -> tuple[str, ...]:
    return tuple({folded(ending): ending for ending in endings if folded(ending) != folded(candidate.answer)}.values())
