"""Deciding each sentence's fate: dropped, held out or trained on."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import regex

from harness.adapt.lora.sentences import MAX_CHARACTERS, Sentence
from harness.adapt.remedy import Question
from harness.data.terms import UNSPACED, find_term
from harness.serial import digest

TRAINED, HELD_OUT, UNTAUGHT, SPARE = "trained", "held_out", "untaught", "spare"
USED = {TRAINED: "trained on", HELD_OUT: "held out", UNTAUGHT: "held out, of untaught terms", SPARE: "not needed"}
DROPPED = {
    "no_term": "without the term",
    "length": "too short or too long",
    "duplicate": "duplicates",
    "overlap": "too close to a benchmark question",
    "cut_off": "cut off",
    "no_list": "replies without a numbered list",
    "refused": "refusals",
}
DUPLICATE_OVERLAP = 0.8
_TELLING_PAIRS = 3  # fewer shared pairs, such as those of "it was a", happen by chance
_SHORTEST = 2  # words besides the term
# In a script without spaces, each character counts as a word.
_WORD = regex.compile(rf"(?V1)[{UNSPACED}]|[\w--[_{UNSPACED}]]+")

Words = tuple[str, ...]


class Texts:
    """Finds whether any of many texts is close to a given one."""

    def __init__(self, texts: Iterable[Words] = ()) -> None:
        self._sizes: dict[Words, int] = {}
        self._holders: dict[tuple[str, str], list[Words]] = defaultdict(list)
        for words in texts:
            self.add(words)

    def add(self, words: Words) -> None:
        if words not in self._sizes:
            pairs = set(pairwise(words))
            self._sizes[words] = len(pairs)
            for pair in pairs:
                self._holders[pair].append(words)

    def has_close(self, words: Words, overlap: float) -> bool:
        """Close: at least this share of the shorter text's pairs of adjacent words is in both."""
        pairs = set(pairwise(words))
        shared = Counter(holder for pair in pairs for holder in self._holders.get(pair, ()))
        return words in self._sizes or any(
            count >= max(_TELLING_PAIRS, overlap * min(len(pairs), self._sizes[holder]))
            for holder, count in shared.items()
        )


def context(term: str, text: str) -> Words:
    """The words around the term, so that a question with a blank equals its filled-in sentence."""
    start, end = find_term(term, text) or (0, 0)
    return tuple(_WORD.findall(unicodedata.normalize("NFKC", f"{text[:start]} {text[end:]}").casefold()))


def sift(sentences: Iterable[Sentence], questions: Iterable[Question], max_overlap: float) -> list[Sentence]:
    """The same sentences, with a fate on those that are dropped."""
    asked = Texts(context(question.term, question.text) for question in questions)
    kept: dict[str, Texts] = defaultdict(Texts)

    def flaw(sentence: Sentence) -> str:
        if find_term(sentence.term, sentence.text) is None:
            return "no_term"
        words = context(sentence.term, sentence.text)
        if len(words) < _SHORTEST or len(sentence.text) > MAX_CHARACTERS:
            return "length"
        if asked.has_close(words, max_overlap):
            return "overlap"
        if kept[sentence.term].has_close(words, DUPLICATE_OVERLAP):
            return "duplicate"
        kept[sentence.term].add(words)
        return ""

    return [replace(sentence, fate=sentence.fate or flaw(sentence)) for sentence in sentences]


def divide(sentences: Sequence[Sentence], taught: Collection[str], held_out: int, seed: int) -> list[Sentence]:
    """Gives the remaining sentences their use. A taught sense keeps at least half of its own to train on."""
    by_sense = defaultdict(list)
    for sentence in sentences:
        if not sentence.fate:
            by_sense[sentence.term, sentence.meaning].append(sentence)
    fates = {}
    for (term, _), own in by_sense.items():
        measured, rest = (HELD_OUT, TRAINED) if term in taught else (UNTAUGHT, SPARE)
        for position, sentence in enumerate(sorted(own, key=lambda sentence: digest(seed, sentence.text))):
            fates[id(sentence)] = measured if position < min(held_out, len(own) // 2) else rest
    return [replace(sentence, fate=sentence.fate or fates[id(sentence)]) for sentence in sentences]


def tally(sentences: Iterable[Sentence]) -> str:
    counts = Counter(sentence.fate for sentence in sentences)
    used, dropped = (
        [f"{counts[fate]:,} {said}" for fate, said in kind.items() if counts[fate]] for kind in (USED, DROPPED)
    )
    return f"Kept: {'; '.join(used) or 'none'}. Dropped: {'; '.join(dropped) or 'none'}."
