"""Writing COST candidates: a sentence with a blank, which the term or a related word fills."""

import math
from collections.abc import Sequence
from functools import partial

from harness.build.asker import Ask, ItemWriter, demand
from harness.build.candidates import (
    BLANK,
    SHARES,
    Candidate,
    Related,
    capitalised,
    choice_filter,
    entered,
    folded,
    pruned,
    replaced,
    sentence_with,
    similarities,
    stand_in_sentences,
)
from harness.data.terms import find_term, spellings
from harness.records import Sense


async def cost_candidates(related: Related, writer: ItemWriter) -> list[Candidate]:
    counts = {kind: writer.settings.candidates(share) for kind, share in SHARES["cost"].items()}
    asks = []
    for (sense, words), cosines in zip(
        related.items(), await similarities(writer, list(related.values())), strict=True
    ):
        answers = [words[index] for index in pruned(cosines, counts["related"])]
        asks += [_for_the_term(sense, words, counts["term"]), _for_others(sense, words, answers, counts["related"])]
    written = [candidate for found in await writer.collect("COST writing", asks) for candidate in found]
    return await choice_filter("cost", entered(written, related, "cost", writer.ledger), writer)


def _for_the_term(sense: Sense, words: Sequence[str], count: int) -> Ask[Candidate]:
    def read(entry: str) -> Candidate:
        return _cost_candidate(sense, words, None, _blanked(sense.term, entry))

    return Ask(
        prompt="cost",
        key="sentences",
        sense=sense,
        variables={"count": count + 1, "related": words},
        read=read,
        stand_ins=[_cost_candidate(sense, words, None, text) for text in stand_in_sentences(sense, "term", count + 1)],
        enough=count,
        creative=True,
    )


def _for_others(sense: Sense, words: Sequence[str], answers: Sequence[str], count: int) -> Ask[Candidate]:
    each = math.ceil(count / len(answers))
    stand_ins = stand_in_sentences(sense, "related", each * len(answers))
    return Ask(
        prompt="cost_related",
        key="uses",
        sense=sense,
        variables={"count": each, "answers": answers, "related": words},
        read=partial(_related_use, sense, words),
        stand_ins=[_cost_candidate(sense, words, answers[0], text) for text in stand_ins],
        enough=count,
        creative=True,
    )


def _related_use(sense: Sense, words: Sequence[str], entry: dict[str, str]) -> Candidate:
    named = [word for word in words if folded(word) == folded(entry["word"])]
    demand(named, "is for a word that was not asked for")
    question = _blanked(named[0], entry["sentence"])
    demand(not find_term(sense.term, question), "uses the term that should not fit")
    return _cost_candidate(sense, words, named[0], question)


def _blanked(word: str, entry: str) -> str:
    question = replaced(sentence_with(word, entry), word, BLANK)
    demand(question.count(BLANK) == 1, "has an underscore, which would be taken for the blank")
    return question


def _cost_candidate(sense: Sense, words: Sequence[str], answer: str | None, question: str) -> Candidate:
    """`answer` is a related term, or None for the term, which is an option either way."""
    term = capitalised(spellings(sense.term)[0])
    return Candidate(
        task="cost",
        kind="related" if answer else "term",
        sense=sense,
        question=question,
        answer=capitalised(answer) if answer else term,
        required=(term,) if answer else (),
        wrong=tuple(capitalised(word) for word in words if word != answer),
    )
