"""Related terms: near enough to a term to be mistaken for it, and the stuff of the wrong options."""

from collections.abc import Mapping, Sequence
from functools import partial

import regex

from harness.build.asker import Ask, ItemWriter
from harness.build.ledger import demand
from harness.build.similarity import pruned, similarities
from harness.build.text import folded, usable
from harness.data.terms import find_term, spellings, word_count
from harness.records import Sense
from harness.serial import digest

Related = Mapping[Sense, Sequence[str]]
STAGE = "related terms"
MOST, FEWEST = 5, 3
_MOST_WORDS = 5
# By prompt: who is asked, and for how many.
_SOURCES = {"aspects": ("model", 6), "synonyms": ("model", 3), "antonyms": ("model", 3), "lookalikes": ("guesser", 3)}


async def related_terms(senses: Sequence[Sense], writer: ItemWriter) -> Related:
    """For the senses that have enough of them to make options."""
    asks = [
        Ask(
            prompt=prompt,
            key="terms",
            sense=sense,
            read=partial(_read, sense),
            stand_ins=[digest(sense.meaning, prompt, number, length=8) for number in range(count)],
            role=role,
        )
        for sense in senses
        for prompt, (role, count) in _SOURCES.items()
    ]
    offered: dict[Sense, dict[str, str]] = {sense: {} for sense in senses}
    for ask, terms in zip(asks, await writer.collect(STAGE, asks), strict=True):
        offered[ask.sense] |= {folded(term): term for term in terms}
    groups = [[sense.meaning, *offered[sense].values()] for sense in senses]
    related = {}
    for sense, texts, cosines in zip(senses, groups, await similarities(writer, groups), strict=True):
        terms = [texts[index] for index in pruned(cosines, MOST + 1, protected=[0])[1:]]
        if len(terms) >= FEWEST:
            related[sense] = terms
        else:
            reason = f"has fewer than {FEWEST} related terms, so no COMA or COST item"
            writer.ledger.drop(STAGE, "terms", reason, sense.term, ", ".join(terms))
    return related


def _read(sense: Sense, entry: str) -> str:
    text = usable(entry, sense.term).rstrip(".。")
    demand(folded(text) not in ("none", "na") and not regex.search(r"[:：.。(|_]", text), "is not a term")
    demand(word_count(text) <= _MOST_WORDS, f"has more than {_MOST_WORDS} words")
    demand(not find_term(sense.term, text) and folded(text) != folded(sense.term), "holds the term itself")
    return spellings(text)[0]
