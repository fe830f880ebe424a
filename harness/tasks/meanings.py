"""task=meanings: which of four meanings is this term's? The questions come from a glossary alone.

Each term of a block is asked against the same four meanings in the same order. An answerer that ignores the term is
therefore right once in four at most, whichever options it likes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import regex
from annotated_types import Ge, Le

from harness.data.terms import replaced, spellings, word_count
from harness.errors import require
from harness.records import Dataset, Form, Item, Run, Sense
from harness.serial import digest
from harness.tasks.blocks import SIZE, Block, blocks_of, shown_name
from harness.tasks.from_glossary import GlossaryTask
from harness.tasks.items import chosen_terms, term_key, with_placebos

KIND = "meanings"
_RECOGNITION_ONLY = "task=meanings shows whether a model recognises a term's meaning, not whether it can use the term."
_GAP = "…"
_LABELS = ("A", "B", "C", "D", "E")
_NAMED = 5
_ACRONYM = regex.compile(r"(?=(?:\P{Lu}*\p{Lu}){2})[\p{L}\d&.]{2,8}")


@dataclass(kw_only=True)
class Meanings(GlossaryTask):
    shares_items = True

    rounds: Annotated[int, Ge(1), Le(25)]
    none_option: str | None

    def __post_init__(self) -> None:
        require(not self.recorded, "task=meanings makes its own questions, so model=recorded has no replies for them.")

    def forms(self) -> frozenset[Form]:
        return frozenset({Form.CHOICE})

    def load(self) -> Dataset:
        name, senses = self.source, self.glossary()
        masked = {sense: _masked(sense) for sense in senses}
        usable = [sense for sense in senses if word_count(masked[sense])]
        blocks = blocks_of(usable, self.rounds, self.seed)
        left_out = _left_out(senses, usable, blocks)
        require(
            blocks,
            f"task=meanings needs at least {SIZE} terms with different meanings, and {name} does not have them. "
            + (" ".join(left_out) if len(senses) >= SIZE else f"It has {len(senses)}."),
        )
        asked = chosen_terms({term_key(sense.term) for block in blocks for sense in block}, self.terms, self.seed)
        if self.limit:  # whole blocks, which keep the options balanced
            blocks = sorted(blocks, key=lambda block: digest(self.seed, [sense.meaning for sense in block]))
        wanted = (block for block in blocks if any(term_key(sense.term) in asked for sense in block))
        items: dict[str, Item] = {}
        for block in wanted:
            if self.limit and len(items) >= self.limit:
                break
            items |= {item.id: item for item in self._items(block, masked) if item.cluster in asked}
        chosen = with_placebos(list(items.values())[: self.limit], self.seed)
        return self.dataset(chosen, [_RECOGNITION_ONLY, *left_out])

    def conclude(self, run: Run) -> None:
        # A model that knows none of the terms rightly picks "None of these" every time.
        run.one_label_expected = run.settings.prompt.get("meaning") != "gold"

    def _items(self, block: Block, masked: dict[Sense, str]) -> Iterator[Item]:
        options = [masked[sense] for sense in block]
        for sense in block:  # a meaning that names a term of the block would point to it, or away from it
            options = [replaced(sense.term, option, _GAP) for option in options]
        options += [self.none_option] if self.none_option else []
        for label, sense in zip(_LABELS, block, strict=False):
            fields = {"term": sense.term, "meaning": sense.meaning}
            yield Item(
                id=f"{KIND}-{digest(fields, options, length=12)}",
                form=Form.CHOICE,
                kind=KIND,
                question=shown_name(sense.term),
                options=tuple(options),
                labels=_LABELS[: len(options)],
                gold=label,
                fields=fields,
                cluster=term_key(sense.term),
                groups={"type": sense.type} if sense.type else {},
            )


def _masked(sense: Sense) -> str:
    """The meaning without the term, the longer words of the term, and whatever its letters stand for."""
    text = replaced(sense.term, sense.meaning, _GAP)
    for name in spellings(sense.term):
        if _ACRONYM.fullmatch(name):
            text = _without_long_form(name, text)
        for word in regex.findall(r"\p{L}{4,}", name) if len(name.split()) > 1 or "-" in name else ():
            text = replaced(word, text, _GAP)
    return regex.sub(rf"{_GAP}(?:\W*{_GAP})+", _GAP, text)


def _without_long_form(acronym: str, text: str) -> str:
    """Each capital starts a word, or goes on inside one. A short word, such as "of", may stand between two."""
    first, *rest = map(regex.escape, regex.findall(r"\p{Lu}", acronym))
    for joint in (r"\w*[\W_]+(?:\p{L}{1,3}\W+){0,2}", r"\w*(?:[\W_]+(?:\p{L}{1,3}\W+)?)?"):
        found = regex.search(
            rf"(?i)\b(?:{first}|e(?=x){first}){''.join(joint + letter for letter in rest)}\w*", text[:1000]
        )
        if found and len(found[0].split()) + found[0].count("-") > 1:
            return text.replace(found[0], _GAP)
    return text


def _left_out(senses: Sequence[Sense], usable: Sequence[Sense], blocks: Sequence[Block]) -> list[str]:
    placed, kept = {sense for block in blocks for sense in block}, set(usable)
    reasons = {
        "their meanings only spell them out, which the letters give away. Say what each is": (
            [sense.term for sense in senses if sense not in kept]
        ),
        "too few other terms have a meaning that differs from theirs": [s.term for s in usable if s not in placed],
    }
    return [
        f"{len(terms):,} terms are not asked ({', '.join(terms[:_NAMED])}{', …' * (len(terms) > _NAMED)}): {reason}."
        for reason, terms in reasons.items()
        if terms
    ]
