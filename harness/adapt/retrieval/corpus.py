"""All the passages of a source, with what the source knows about them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.adapt.remedy import Question
from harness.adapt.retrieval.saved import query_key
from harness.data.replies import tidy
from harness.data.terms import find_term
from harness.errors import require
from harness.money import likely_tokens
from harness.prompts.retrieved import Passage
from harness.records import Message, Sense
from harness.tasks.items import term_key
from harness.web.recorded import Search

SMALLEST_CHUNK = 16
# Each cuts after its match: sentences and lines first, then words.
_CUTS = (re.compile(r"(?<=[.!?…؟।] )|(?<=[。！？\n])(?![”」』）])"), re.compile(r"(?<= )"))

MAX_PASSAGES = 500_000


def chunks(text: str, most_tokens: int) -> list[str]:
    """Whole sentences, packed in order and without overlap. A longer sentence is cut between words."""
    lines = (" ".join(line.split()) for line in re.split(r"\n\s*\n", text))  # a lone line break may be a wrap
    packed = [""]
    for piece in _pieces("\n".join(filter(None, lines)), most_tokens, _CUTS):
        if tokens(packed[-1] + piece) > most_tokens:
            packed.append("")
        packed[-1] += piece
    return [" ".join(chunk.split()) for chunk in packed if chunk.strip()]


def tokens(text: str) -> int:
    return likely_tokens([Message(role="user", content=text)])


def _pieces(text: str, most_tokens: int, cuts: tuple[re.Pattern[str], ...]) -> Iterator[str]:
    if tokens(text) <= most_tokens:
        yield text
    elif cuts:
        for part in cuts[0].split(text):
            yield from _pieces(part, most_tokens, cuts[1:])
    else:
        length = most_tokens - tokens("")  # no character counts for more than a token
        yield from (text[start : start + length] for start in range(0, len(text), length))


@dataclass(frozen=True)
class Corpus:
    passages: Sequence[Passage]
    found_by: dict[str, list[int]] | None = None  # for search results: each query's passages
    is_glossary: bool = False  # then a passage's title is a term and its text a meaning

    def __post_init__(self) -> None:
        require(
            len(self.passages) <= MAX_PASSAGES,
            f"The source has more than the limit of {MAX_PASSAGES:,} passages. Use fewer documents or hits.",
        )

    def has_right_sense(self, question: Question, passages: Iterable[Passage]) -> bool | None:
        """None where that cannot be told: in free text, or if the glossary defines the term in other words."""
        term, meaning = _plain(question.term), _plain(question.meaning)
        if not self.is_glossary or meaning not in self._meanings.get(term, {meaning}):
            return None
        return any((_plain(passage.title), _plain(passage.text)) == (term, meaning) for passage in passages)

    @cached_property
    def _meanings(self) -> dict[str, set[str]]:
        meanings: dict[str, set[str]] = {}
        for passage in self.passages:
            meanings.setdefault(_plain(passage.title), set()).add(_plain(passage.text))
        return meanings


def names_term(term: str, passage: Passage) -> bool:
    return _plain(passage.title) == _plain(term) or find_term(term, passage.titled) is not None


def of_glossaries(glossaries: Iterable[tuple[str, Sequence[Sense]]]) -> Corpus:
    """Each glossary comes with its name."""
    entries = (
        Passage(title=sense.term, text=" ".join(sense.meaning.split()), source=name)
        for name, senses in glossaries
        for sense in senses
    )
    return Corpus(_distinct(entries), is_glossary=True)


def of_documents(documents: Iterable[Passage], chunk_tokens: int) -> Corpus:
    return Corpus(_distinct(passage for document in documents for passage in _chunked(document, chunk_tokens)))


def of_searches(searches: Iterable[Search], chunk_tokens: int) -> Corpus:
    """A page that could not be fetched is stood in for by its snippet."""
    numbers: dict[Passage, int] = {}
    found_by = {}
    for search in searches:
        pages = (
            Passage(text=hit.text.strip() or hit.snippet, title=" ".join(hit.title.split())[:100], source=hit.url)
            for hit in search.hits
        )
        passages = of_documents(pages, chunk_tokens).passages
        found_by[query_key(search.query)] = [numbers.setdefault(passage, len(numbers)) for passage in passages]
    return Corpus(list(numbers), found_by)


def _chunked(document: Passage, chunk_tokens: int) -> list[Passage]:
    return [replace(document, text=chunk) for chunk in chunks(document.text, chunk_tokens)]


def _distinct(passages: Iterable[Passage]) -> list[Passage]:
    """Drops repeated passages, which would crowd others out of the top."""
    first: dict[str, Passage] = {}
    for passage in passages:
        first.setdefault(passage.titled, passage)
    return list(first.values())


def _plain(text: str) -> str:
    return term_key(tidy(text))
