"""Writing COMA and CSJ items in counterbalanced sets, on which an answerer that ignores the term scores chance.

The generator writes for a block's four meanings, with a made-up word where the term will stand. It is not told the
terms, so what it writes cannot hint at their spelling or their everyday senses.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import regex

from harness.build.asker import Ask, ItemWriter, demand
from harness.build.candidates import Candidate, capitalised, choice_filter, folded, sentence_with
from harness.build.card import Row
from harness.build.coma import clause
from harness.build.csj import confirmed_sentences
from harness.data.terms import mentions, replaced
from harness.records import Sense
from harness.serial import digest
from harness.tasks.blocks import SIZE, Block, blocks_of, shown_name

ItemSet = tuple[Candidate, ...]
TOO_FEW_TERMS = f"has fewer than {SIZE - 1} other terms with different meanings"
_ITEMS_PER_BLOCK = {"coma": 1, "csj": 2}  # for each of its senses


async def items_in_sets(
    task: str, senses: Sequence[Sense], wanted: Mapping[Sense, int], old: Iterable[Row], writer: ItemWriter
) -> list[Candidate]:
    """Write sets until each sense has the items that it wants, or has had all its tries.

    `old` holds the rows that an extended benchmark keeps, which no new item may repeat.
    """
    settings, lacking = writer.settings, Counter(wanted)
    rounds = settings.candidates_per_item * math.ceil(settings.items_per_term / SIZE)
    unused = blocks_of(senses, rounds, writer.ctx.settings.seed)
    placed = set(chain(*unused))
    for sense in wanted:
        if sense not in placed:
            writer.ledger.drop(f"{task.upper()} writing", "terms", TOO_FEW_TERMS, sense.term, sense.meaning)
    seen = {_content(row["question"], row.get("choices", ())) for row in old}
    kept: list[Candidate] = []
    for _ in range(settings.candidates_per_item):
        blocks, unused = _covering(unused, lacking, _ITEMS_PER_BLOCK[task])
        asks = [_ask(task, block, settings.prompts["mask"]) for block in blocks]
        written = [items for found in await writer.collect(f"{task.upper()} writing", asks) for items in chain(*found)]
        needed = [items for items in written if any(lacking[item.sense] > 0 for item in items)]
        for items in await _confirmed(task, _distinct(needed, seen, writer), writer):
            kept += items
            lacking.subtract(item.sense for item in items)
    return kept


def _covering(blocks: Sequence[Block], lacking: Counter[Sense], each: int) -> tuple[list[Block], list[Block]]:
    """Choose blocks that give each sense what it lacks, and others little more. Returns them, and the rest."""
    left, chosen = lacking.copy(), dict[Block, None]()
    for served in range(SIZE, 0, -1):
        for block in blocks:
            if block not in chosen and sum(left[sense] > 0 for sense in block) >= served:
                chosen[block] = None
                left.subtract(block * each)
    return list(chosen), [block for block in blocks if block not in chosen]


def _ask(task: str, block: Block, mask: str) -> Ask[list[ItemSet]]:
    tags = [digest(sense.meaning, [other.term for other in block], length=8) for sense in block]
    read: Callable[[Any], list[ItemSet]]
    if task == "coma":
        key, read = "set", partial(_coma_set, block, mask)
        stand_in = _with_endings(
            block, mask, f"This stands for a premise on {mask}.", [f"This stands for an ending ({t})." for t in tags]
        )
    else:
        key, read = "sentences", partial(_csj_sets, block, mask)
        stand_in = _swapped(block, mask, [f"This sentence on {mask} is yet to be written ({t})." for t in tags])
    return Ask(
        prompt=f"{task}_set",
        key=key,
        sense=block[0],
        variables={"meanings": [replaced(sense.term, sense.meaning, mask) for sense in block]},
        entries=lambda whole: [whole],
        read=read,
        stand_ins=[stand_in],
        creative=True,
    )


def _coma_set(block: Block, mask: str, reply: Mapping[str, Any]) -> list[ItemSet]:
    endings = [clause(mask, ending) for ending in reply["endings"]]
    _check_texts(block, endings)
    return _with_endings(block, mask, _frame(block, mask, reply["premise"]), endings)


def _csj_sets(block: Block, mask: str, reply: Sequence[str]) -> list[ItemSet]:
    sentences = [_frame(block, mask, sentence) for sentence in reply]
    _check_texts(block, sentences)
    return _swapped(block, mask, sentences)


def _check_texts(block: Block, texts: Sequence[str]) -> None:
    demand(len(texts) == len(set(map(folded, texts))) == SIZE, "does not have one different text for each meaning")
    for number, (sense, text) in enumerate(zip(block, texts, strict=True), 1):
        demand(not mentions(sense.term, text), f"names meaning {number} where it should only show it")


def _frame(block: Block, mask: str, entry: str) -> str:
    """Read a sentence in which any of the block's terms can take the place of the made-up word."""
    frame = sentence_with(mask, entry)
    demand(not regex.search(rf"(?i){mask}\p{{Latin}}", frame), "changes the form of the made-up word")
    if article := regex.search(rf"(?i)\b(an?) {mask}", frame):
        suited = {"an" if regex.match("(?i)[aeiou]", shown_name(sense.term)) else "a" for sense in block}
        demand(suited == {article[1].lower()}, 'has "a" or "an" right before the made-up word')
    return frame


def _filled(frame: str, mask: str, sense: Sense) -> str:
    before, after = regex.split(f"(?i){mask}", frame, maxsplit=1)
    name = shown_name(sense.term)
    return before + (name if before else capitalised(name)) + after


def _with_endings(block: Block, mask: str, premise: str, endings: Sequence[str]) -> list[ItemSet]:
    """Make one COMA set: the same premise and endings for each term, each ending right for one."""
    items = (
        Candidate(
            task="coma",
            kind="effect",
            sense=sense,
            question=_filled(premise, mask, sense),
            answer=answer,
            wrong=tuple(ending for ending in endings if ending != answer),
            choices=tuple(endings),
        )
        for sense, answer in zip(block, endings, strict=True)
    )
    return [_as_set(items)]


def _swapped(block: Block, mask: str, sentences: Sequence[str]) -> list[ItemSet]:
    """Make two CSJ sets. In each, two terms swap sentences, so every term and sentence is once true and once false."""
    return [
        _as_set(
            Candidate(
                task="csj",
                kind="true" if i == j else "false",
                sense=block[i],
                question=_filled(sentences[j], mask, block[i]),
            )
            for i in pair
            for j in pair
        )
        for pair in ((0, 1), (2, 3))
    ]


def _as_set(candidates: Iterable[Candidate]) -> ItemSet:
    items = list(candidates)
    set_id = digest([(item.sense.meaning, item.question, item.choices) for item in items], length=12)
    return tuple(replace(item, set_id=set_id) for item in items)


def _content(question: str, choices: Iterable[str]) -> tuple[str, ...]:
    return folded(question), *sorted(map(folded, choices))


def _distinct(sets: Iterable[ItemSet], seen: set[tuple[str, ...]], writer: ItemWriter) -> list[ItemSet]:
    """Count what was written, and leave out the sets that repeat a question. Adds the others to `seen`."""
    distinct = []
    for items in sets:
        writer.ledger.written.update(item.task for item in items)
        contents = {_content(item.question, item.choices) for item in items}
        if seen.isdisjoint(contents):
            seen |= contents
            distinct.append(items)
        else:
            for item in items:
                item.drop(writer.ledger, "writing", "is in a set that repeats another question")
    return distinct


async def _confirmed(task: str, sets: Sequence[ItemSet], writer: ItemWriter) -> list[ItemSet]:
    """Keep the sets whose items all pass the filter."""
    items = list(chain(*sets))
    passed = await (choice_filter(task, items, writer) if task == "coma" else confirmed_sentences(items, writer))
    counts = Counter(item.set_id for item in passed)
    for item in passed:
        if counts[item.set_id] < SIZE:
            item.drop(writer.ledger, "balance", "is in a set that lost another item")
    return [items for items in sets if counts[items[0].set_id] == SIZE]
