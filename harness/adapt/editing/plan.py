"""What is edited in, and how: the facts, the published settings, and one run's settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from harness.adapt.editing.layout import Layout
from harness.data.terms import spellings
from harness.errors import require
from harness.models.embeddings import encodable
from harness.records import Sense
from harness.tasks.items import group_by, term_key
from harness.templating import render

Method = Literal["rome", "memit"]

_MARK = "\U000f0000"


@dataclass(frozen=True)
class Published:
    first_layer: int
    last_layer: int
    steps: int
    weight_decay: float
    clamp: float
    preservation: float = 0.0  # MEMIT's λ


@dataclass(frozen=True)
class Family:
    depth: int  # of the model that the settings were published for
    key_width: int
    rome: Published
    memit: Published


# EasyEdit's values for Llama-2-7B, Qwen-7B and GPT-2-XL.
_LLAMA = Family(32, 11008, Published(5, 5, 25, 0.001, 4), Published(4, 8, 25, 0.001, 4, 15000))
_QWEN = Family(32, 11008, Published(5, 5, 20, 0.5, 4), Published(4, 8, 25, 0.5, 0.75, 15000))
_GPT2 = Family(48, 6400, Published(17, 17, 20, 0.5, 4), Published(13, 17, 20, 0.5, 0.75, 20000))
_FAMILIES = {"qwen": _QWEN, "gpt2": _GPT2}  # by the start of the architecture's name; any other takes Llama's


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that decides an edit, besides the model, the corpus and the term. conf/editing/shared.yaml explains each."""

    method: Method
    layers: list[int]
    steps: int
    learning_rate: float
    weight_decay: float
    clamp: float
    kl_factor: float
    stop_loss: float
    prefixes: int
    prefix_lengths: list[int]
    openers: list[str]
    statistics: bool
    corpus_tokens: int
    preservation: float
    joint: bool = False
    seed: int


def published_for(kind: str, layout: Layout, method: Method) -> dict[str, Any]:
    """The family's settings, carried over to a model of this depth and width."""
    family = next((own for name, own in _FAMILIES.items() if kind.startswith(name)), _LLAMA)
    published: Published = getattr(family, method)
    depth = len(layout.blocks)
    first, last = (
        min(round(layer * depth / family.depth), layout.highest)
        for layer in (published.first_layer, published.last_layer)
    )
    return {
        "layers": list(range(first, last + 1)),
        "steps": published.steps,
        "weight_decay": published.weight_decay,
        "clamp": published.clamp,
        # An edit is weighed against λ by kᵀC⁻¹k, which grows with the width. A narrow model would hardly move.
        "preservation": round(published.preservation * min(1, layout.key_width / family.key_width)),
    }


@dataclass(frozen=True, kw_only=True)
class Fact:
    term: str
    subject: str  # the term as the question writes it
    question: str
    subject_end: int  # the offset in the question at which the term ends
    target: str
    paraphrase: str
    type: str


def facts_of(senses: Sequence[Sense], *, question: str, paraphrase: str, target: str) -> list[Fact]:
    """The senses of a term share a key, and would overwrite each other. So they become one target."""
    by_term = group_by(senses, lambda sense: sense.term)
    by_subject = group_by(senses, lambda sense: _subject(sense.term))
    # Found through the template, since a search would also find "at" in "What".
    before = render(question, term=_MARK).partition(_MARK)[0]
    facts = []
    for term, term_senses in by_term.items():
        written = _subject(term)
        meanings = list(dict.fromkeys(" ".join(encodable(sense.meaning).split()) for sense in by_subject[written]))
        types = {sense.type for sense in term_senses}
        fact = Fact(
            term=term,
            subject=written,
            question=render(question, term=written),
            subject_end=len(before + written),
            target=render(target, term=written, meanings=meanings),
            paraphrase=render(paraphrase, term=written),
            type=types.pop() if len(types) == 1 else "several types",
        )
        require(
            written and fact.question.startswith(before + written),
            f"The edit's question {fact.question!r} does not hold the term {term!r}. Put {{{{ term }}}} in it.",
        )
        require(fact.target, f"There is nothing to edit in for {term!r}. Give it a meaning.")
        facts.append(fact)
    return facts


def _subject(term: str) -> str:
    """An edit acts at the term's last token, and no text ends a term as the heading `ghost (slang)` does."""
    return encodable(next(iter(spellings(term)), term)).strip()


def in_groups(facts: Sequence[Fact], size: int | None) -> list[list[Fact]]:
    """The last group may be smaller. Spellings that a benchmark takes for one term stay together, and count once."""
    by_key = group_by(facts, lambda fact: term_key(fact.term))
    terms, size = list(by_key.values()), size or len(by_key)
    return [
        [fact for term_facts in terms[start : start + size] for fact in term_facts]
        for start in range(0, len(terms), size)
    ]
