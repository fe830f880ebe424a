"""What is edited in: for each term, one question and one target."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.errors import require
from harness.models.embeddings import encodable
from harness.records import Sense
from harness.tasks.items import term_key
from harness.templating import render

_MARK = "\U000f0000"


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
    by_term: dict[str, list[Sense]] = {}
    for sense in senses:
        by_term.setdefault(sense.term, []).append(sense)
    # Found through the template, since a search would also find "at" in "What".
    before = render(question, term=_MARK).partition(_MARK)[0]
    facts = []
    for term, own in by_term.items():
        written = encodable(term).strip()
        meanings = list(dict.fromkeys(" ".join(encodable(sense.meaning).split()) for sense in own))
        types = {sense.type for sense in own}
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


def in_groups(facts: Sequence[Fact], size: int | None) -> list[list[Fact]]:
    """The last group may be smaller. Spellings that a benchmark takes for one term stay together, and count once."""
    by_key: dict[str, list[Fact]] = {}
    for fact in facts:
        by_key.setdefault(term_key(fact.term), []).append(fact)
    terms, size = list(by_key.values()), size or len(by_key)
    return [[fact for own in terms[start : start + size] for fact in own] for start in range(0, len(terms), size)]
