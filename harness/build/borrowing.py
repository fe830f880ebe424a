"""COMA under `build.joined`: one call writes a term's pairs, and the other terms lend it their endings.

Borrowed endings cost no call, and no style sets them apart from the right one.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from harness.build.asker import Ask, ItemWriter
from harness.build.candidates import (
    MOST,
    WRONG_OPTIONS,
    Candidate,
    choice_filter,
    entered,
    folded,
    stand_in_sentences,
)
from harness.build.writers import CONNECTIVE, coma_pair, distinct_endings
from harness.data.terms import find_term
from harness.records import Sense
from harness.serial import digest, seeded

_MOST_DRAWN = 100  # endings among which to borrow, so that the work stays linear


async def coma_with_borrowed_endings(
    senses: Sequence[Sense], earlier: Sequence[Candidate], writer: ItemWriter
) -> list[Candidate]:
    written = await writer.collect("COMA writing", [_effects(sense, writer.settings.candidates(1)) for sense in senses])
    candidates = entered(chain(*written), senses, "coma", writer.ledger)
    lenders, complete = [*earlier, *candidates], []
    for candidate in candidates:
        drawn = seeded(writer.ctx.settings.seed, candidate.question).sample(lenders, min(len(lenders), _MOST_DRAWN))
        term = candidate.sense.term
        others = [own for own in drawn if folded(own.sense.term) != folded(term) and not find_term(term, own.answer)]
        one_of_each = {own.sense.term: own.answer for own in others}
        if len(wrong := distinct_endings(candidate, list(one_of_each.values()))) >= WRONG_OPTIONS:
            complete.append(replace(candidate, wrong=wrong[:MOST]))
        else:
            candidate.drop(writer.ledger, "options", f"has fewer than {WRONG_OPTIONS} other terms to lend it endings")
    return await choice_filter("coma", complete, writer)


def _effects(sense: Sense, count: int) -> Ask[Candidate]:
    """No causes are asked for, since a small generator answers that with effects too."""
    return Ask(
        prompt="coma",
        key="items",
        sense=sense,
        variables={"split": "effect", "count": count},
        read=partial(_either_way, sense),
        stand_ins=[
            Candidate(task="coma", kind="effect", sense=sense, question=text, answer=f"It ends ({digest(text)[:8]}).")
            for text in stand_in_sentences(sense, "effect", count)
        ],
        enough=max(1, count // 2),
        creative=True,
    )


def _either_way(sense: Sense, entry: dict[str, str]) -> Candidate:
    """A small generator often puts the term in the effect. Turned round, that pair asks for a cause."""
    if find_term(sense.term, entry["ending"]) and not find_term(sense.term, entry["premise"]):
        effect, _, reason = CONNECTIVE.sub("", entry["ending"]).partition(" because ")
        return coma_pair(sense, "cause", {"premise": effect, "ending": reason or entry["premise"]})
    return coma_pair(sense, "effect", entry)
