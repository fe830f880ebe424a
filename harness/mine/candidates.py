"""Counting words and phrases, and ranking them by how much they look like a team's own terms."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from harness.mine.definitions import CALLED, defined_in, long_forms
from harness.mine.passages import CODE, Paragraph
from harness.progress import progress

LONGEST = 3  # words, and one more if it links them
# Rounded from a logistic regression on five manuals with glossaries. Those list few coined words and many everyday
# ones, unlike a team's own, so `coined`, `everyday`, `stressed` and `linking` were set by judgement.
WEIGHTS = {
    **{"keyness": 0.3, "coined": 1.2, "everyday": -3.0, "uses": 0.9, "ubiquity": -0.7, "spread": 0.1},
    **{"as_a_noun": 0.2, "as_code": -1.3, "cohesion": 0.9, "cohesion_as_a_noun": 0.5, "linking": -0.2},
    **{"stressed": 0.2, "quoted": 0.7, "linked": 0.2, "headed": 0.8, "defined": 0.4, "called": 1.0, "spelt_out": 0.7},
}
_COINED = 1e-6  # a word that is rarer than this in English at large
_FEW_USES = 5  # of a coined word that is neither used as a noun nor set apart. Below that, it may be a surname
_MOST_MARKS = {"stressed": 5, "quoted": 5, "linked": 10, "headed": 3, "defined": 5, "called": 3}  # that count
_MOST_KEPT = 3_000_000  # phrases. Beyond that, those that were seen once are forgotten
_ARTICLES = frozenset("a an the each every any another its their your our this these those no one same".split())  # noqa: SIM905
_LINKING = frozenset(("of", "to", "by", "in", "on", "per", "for", "and"))
# Common in every manual, and a term in few.
_EVERYDAY = frozenset(
    """way first second last next case example section chapter page time thing number part order end set list form kind
    reason result problem information documentation note detail purpose point place rest name file line value user
    option default version change use need work issue support feature behavior behaviour content description""".split()  # noqa: SIM905
)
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
_PLAIN_CODE = re.compile(r"`[a-z]+`")
_QUOTED = re.compile(r'["“]([^\W\d][\w -]{1,40})[,.]?["”]')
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


def _key(token: str) -> str:
    """Code counts only if it is one plain word, as a tool's name is."""
    return _singular(token[1:-1]) if _PLAIN_CODE.fullmatch(token) else _singular(token)


def key_of(phrase: str) -> str:
    tokens = _TOKEN.findall(phrase)
    inner = range(1, len(tokens) - 1)
    words = [
        token.lower() if at in inner and token.lower() in _LINKING else _key(token) for at, token in enumerate(tokens)
    ]
    return " ".join(words) if all(words) else ""


def phrases_in(text: str) -> Iterator[tuple[str, list[str], bool, bool]]:
    """Yield each phrase's key and words, whether an article leads it, and whether its noun phrase ends with it."""
    tokens = _TOKEN.findall(text)
    keys = [*map(_key, tokens), "", ""]
    for start, key in enumerate(keys[:-2]):
        led, is_linked, end = start > 0 and tokens[start - 1].lower() in _ARTICLES, False, start + 1
        while key:
            yield key, tokens[start:end], led, not keys[end]
            if end - start - is_linked >= LONGEST:
                break
            if keys[end]:
                key, end = f"{key} {keys[end]}", end + 1
            elif keys[end + 1] and not is_linked and tokens[end] in _LINKING:
                key, is_linked, end = f"{key} {tokens[end]} {keys[end + 1]}", True, end + 2
            else:
                break


@dataclass(frozen=True)
class Candidate:
    key: str
    uses: int
    documents: int
    score: float


class Counts:
    def __init__(self, paragraphs: Sequence[Paragraph]) -> None:
        self.uses, self.documents, self.as_nouns, self.as_code = (Counter[str]() for _ in range(4))
        self.marks: dict[str, Counter[str]] = defaultdict(Counter)  # how the text sets a phrase apart → how often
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
        for key, words, led, whole in phrases_in(text):
            self.uses[key] += 1
            seen.add(key)
            if led and whole:
                self.as_nouns[key] += 1
            if CODE in (words[0][0], words[-1][0]):
                self.as_code[key] += 1
        marked = {
            "stressed": paragraph.stressed,
            "linked": paragraph.linked,
            "quoted": _QUOTED.findall(text),
            "headed": [re.sub(r"(?i)^[\d. ]*(?:the )?", "", text)] * paragraph.is_heading,
            "defined": [term for term, _ in defined_in(text)],
            "called": CALLED.findall(text),
        }
        for mark, phrases in marked.items():
            if phrases:
                self.marks[mark].update(set(map(key_of, phrases)))
        for short, long in long_forms(text):
            self.long_forms[key_of(short)][long] += 1
        if len(self.uses) > _MOST_KEPT:
            self._forget_rare(seen)

    def _forget_rare(self, seen: set[str]) -> None:
        for key, _ in self.uses.most_common()[_MOST_KEPT // 2 :]:
            del self.uses[key], self.as_nouns[key], self.documents[key], self.as_code[key]
            seen.discard(key)

    def ranked(self) -> list[Candidate]:
        found = (self.candidate(key) for key, uses in self.uses.items() if uses > 1 and self._may_be_a_term(key))
        return sorted(found, key=lambda candidate: (-candidate.score, candidate.key))

    def candidate(self, key: str) -> Candidate:
        score = sum(WEIGHTS[name] * value for name, value in self.signs(key).items()) if self.uses[key] else 0
        return Candidate(key, self.uses[key], self.documents[key], score)

    def _may_be_a_term(self, key: str) -> bool:
        """A person's name is none: it takes no article, and nothing sets it apart."""
        is_marked = key in self.long_forms or any(key in counts for counts in self.marks.values())
        return bool(self.as_nouns[key] or is_marked or (_is_coined(key) and self.uses[key] >= _FEW_USES))

    def signs(self, key: str) -> dict[str, float]:
        words, uses = [word for word in key.split() if word not in _LINKING] or [key], self.uses[key]
        # How much commoner its last word is here than in English at large. This finds ordinary words in a new sense.
        keyness = math.log(max(self.uses[words[-1]], uses) / self.words / general_rate(words[-1]))
        # Near 1 for a phrase whose rarest word hardly occurs outside it.
        cohesion = math.sqrt(uses / max(uses, min(self.uses[word] for word in words))) if len(words) > 1 else 0
        return {
            "keyness": min(max(keyness, 0), 6),
            "coined": float(_is_coined(key)),
            "everyday": float(key in _EVERYDAY),
            "uses": math.log(uses),
            "ubiquity": max(0, math.log(uses / self.words * 10_000)),
            "spread": math.log(self.documents[key] or 1),
            "as_a_noun": math.log1p(self.as_nouns[key]),
            "as_code": self.as_code[key] / uses,
            "cohesion": cohesion,
            "cohesion_as_a_noun": cohesion * math.log1p(self.as_nouns[key]),
            "linking": float(len(words) < len(key.split())),
            "spelt_out": float(key in self.long_forms),
            **{mark: math.log1p(min(self.marks[mark][key], most)) for mark, most in _MOST_MARKS.items()},
        }


def _is_coined(key: str) -> bool:
    return " " not in key and general_rate(key) < _COINED
