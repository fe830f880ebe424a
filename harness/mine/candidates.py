"""Counting words and phrases, and ranking them by how much they look like a team's own terms."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from harness.mine.definitions import defined_in, long_forms
from harness.mine.passages import Paragraph
from harness.progress import progress

LONGEST = 3  # words
# Rounded from a logistic regression on the manuals of PostgreSQL and Sphinx. Those define little in their prose, so
# `defined` and `spelt_out` were raised by judgement.
WEIGHTS = {
    **{"keyness": 0.15, "keyness_of_the_rest": 0.15, "as_a_noun": 0.4, "uses": 0.6, "spread": 0.1},
    **{"stressed": 0.6, "headed": 0.5, "defined": 0.4, "spelt_out": 0.6, "phrase": 0.4},
}
_MOST_KEPT = 3_000_000  # phrases. Beyond that, those that were seen once are forgotten
_ARTICLES = frozenset("a an the each every any another its their your our this these those no one same".split())  # noqa: SIM905
_GRAMMAR = _ARTICLES | frozenset(
    """about above after again against all already also although always am among and are as at be because been before
    being below between both but by can cannot could did do does doing done during either else even ever except few
    following for from further given had has have having he her here him his how however i if in instead into is it
    itself just least less like many may me might more most much must my neither never new nor not now of off often on
    once only onto or other others otherwise out over own per please rather see several shall she should since so some
    specified still such than that them then there therefore they three through thus to too two under unless until up
    upon us use used uses using various very via was we well were what when where whether which while who whose why
    will with within without would yet you e.g i.e etc""".split()  # noqa: SIM905
)
# Code, a word with its hyphens and whatever would make it an identifier, or a sign that ends a phrase.
_TOKEN = re.compile(r"`[^`]{0,200}`|[\w][\w'’./-]*(?<![./'’-])(?:\(\))?|[^\s\"'“”‘’]")
_WORD = re.compile(r"[^\W\d_]+[0-9]?(?:-[^\W\d_]+)*")


@lru_cache(maxsize=2**19)
def general_rate(word: str) -> float:
    import wordfreq

    return wordfreq.word_frequency(word, "en", minimum=1e-8)


@lru_cache(maxsize=2**19)
def _singular(word: str) -> str:
    """The lower-case form that a word's spellings share; empty if it is no word of prose."""
    word = re.sub(r"['’]s$", "", word)
    if not _WORD.fullmatch(word) or not 1 < len(word) <= 30 or word.lower() in _GRAMMAR:
        return ""
    if re.fullmatch(r"[A-Z]{2,}s?", word):
        return word.removesuffix("s").lower()
    word = word.lower().replace("-", " ")
    if not word.endswith("s") or word.endswith(("ss", "us", "is", "ias")) or len(word) < 4:
        return word
    forms = [word[:-1], *([word[:-2]] if re.search("(?:[sxz]|[cs]h)es$", word) else []), re.sub("ies$", "y", word)]
    best = max(forms, key=lambda form: (form != word, general_rate(form)))
    return best if general_rate(best) > general_rate(word) / 10 else word


def key_of(phrase: str) -> str:
    words = [_singular(word) for word in _TOKEN.findall(phrase)]
    return " ".join(words) if all(words) else ""


def phrases_in(text: str) -> Iterator[tuple[str, list[str], bool, bool]]:
    """Yield each phrase's key and words, whether an article leads it, and whether its noun phrase ends with it."""
    tokens = _TOKEN.findall(text)
    keys = [*map(_singular, tokens), ""]
    for start, key in enumerate(keys):
        led = start > 0 and tokens[start - 1].lower() in _ARTICLES
        for end in range(start + 1, start + LONGEST + 1):
            if not keys[end - 1]:
                break
            yield (key if end == start + 1 else " ".join(keys[start:end])), tokens[start:end], led, not keys[end]


@dataclass(frozen=True)
class Candidate:
    key: str
    uses: int
    documents: int
    score: float


class Counts:
    def __init__(self, paragraphs: Sequence[Paragraph]) -> None:
        self.uses, self.as_nouns, self.stressed, self.headed, self.defined = (Counter[str]() for _ in range(5))
        self.documents: Counter[str] = Counter()
        self.long_forms: dict[str, Counter[str]] = defaultdict(Counter)
        self.words, self.sources = 0, 0
        source, seen = "", set[str]()
        for paragraph in progress("counting", len(paragraphs), iterable=paragraphs, unit="paragraph"):
            if paragraph.source != source:
                source, self.sources = paragraph.source, self.sources + 1
                self._end_document(seen)
            self._count(paragraph, seen)
        self._end_document(seen)

    def _end_document(self, seen: set[str]) -> None:
        self.documents.update(seen)
        seen.clear()

    def _count(self, paragraph: Paragraph, seen: set[str]) -> None:
        text = paragraph.text
        self.words += text.count(" ") + 1
        for key, _, led, whole in phrases_in(text):
            self.uses[key] += 1
            seen.add(key)
            if led and whole:
                self.as_nouns[key] += 1
        self.stressed.update(set(map(key_of, paragraph.stressed)))
        if paragraph.is_heading:
            self.headed[key_of(re.sub(r"(?i)^[\d. ]*(?:the )?", "", text))] += 1
        self.defined.update({key_of(term) for term, _ in defined_in(text)})
        for short, long in long_forms(text):
            self.long_forms[key_of(short)][long] += 1
        if len(self.uses) > _MOST_KEPT:
            self._forget_rare(seen)

    def _forget_rare(self, seen: set[str]) -> None:
        for key, _ in self.uses.most_common()[_MOST_KEPT // 2 :]:
            del self.uses[key], self.as_nouns[key], self.documents[key]
            seen.discard(key)

    def ranked(self) -> list[Candidate]:
        """Rank the phrases, but not those used once, nor names and identifiers, which take no article."""
        found = (
            Candidate(key, uses, self.documents[key], self._score(key))
            for key, uses in self.uses.items()
            if uses > 1 and (self.as_nouns[key] or self.defined[key] or key in self.long_forms)
        )
        return sorted(found, key=lambda candidate: (-candidate.score, candidate.key))

    def _score(self, key: str) -> float:
        return sum(WEIGHTS[name] * value for name, value in self.signs(key).items())

    def signs(self, key: str) -> dict[str, float]:
        words, uses = key.split(), self.uses[key]
        # How much commoner its words are here than in English at large. This finds ordinary words in a new sense.
        keyness = [math.log(max(self.uses[word], uses) / self.words / general_rate(word)) for word in words]
        return {
            "keyness": min(max(keyness[-1], 0), 6),
            "keyness_of_the_rest": min(max([*keyness[:-1], 0] if len(words) > 1 else [*keyness, 0]), 6),
            "as_a_noun": math.log1p(self.as_nouns[key]),
            "uses": math.log(uses),
            "spread": math.log(self.documents[key] or 1),
            "stressed": math.log1p(min(self.stressed[key], 3)),
            "headed": math.log1p(min(self.headed[key], 3)),
            "defined": math.log1p(self.defined[key]),
            "spelt_out": float(key in self.long_forms),
            "phrase": float(len(words) > 1),
        }
