"""Finding a glossary's terms in a request, and adding their meanings to it.

This file imports nothing of the harness, because it is also what gets deployed.
It needs: pip install ahocorasick-rs jinja2 pystemmer regex
"""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import regex
import Stemmer
from ahocorasick_rs import AhoCorasick
from jinja2.sandbox import SandboxedEnvironment

Entry = tuple[str, str]  # a term and one of its meanings

# These scripts put no spaces between words, so each character counts as one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Hangul}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+(?:\+\+|#)?|[^\s_\p{{Pd}}]", regex.V1)
_HYPHEN = regex.compile(r"(?<=\w)[-‐‑](?=\w)")
_IGNORED = regex.compile(r"['’]s\b|['’\u00ad\u0300-\u036f]")  # possessives, apostrophes, soft hyphens and accents
_ALTERNATIVES = regex.compile(r"\s+[/|]\s+|\s*;\s*|\s+\(|\)$")
_BRITISH = ((regex.compile(r"(?<=\w{3})is(?=(e[sd]?|ing|ations?)$)"), "iz"), (regex.compile(r"(?<=\w{3})our"), "or"))
_PLURAL_OF_LETTERS = regex.compile(r"(?<=\b[^\Waeiouy]+[aeiouy]?)s\b")  # as in NPCs and PRs, which the stemmer leaves
_LONGEST_ACRONYM = 4  # a longer word in capitals is unlikely to be an ordinary one too


class Lookup:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._entries[entry[0]].append(entry)
        self._stemmer = Stemmer.Stemmer("english", maxCacheSize=0)
        spellings: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        for term in self._entries:
            for words in _spellings(term):
                spellings[self._stems(words)].append((term, words))
        self._spellings = list(spellings.values())
        self._matcher = AhoCorasick(list(spellings))

    def find(self, text: str) -> list[Entry]:
        """Every sense of each term in the text, in the text's order. A term inside a longer one does not count."""
        readings = dict.fromkeys([text, _HYPHEN.sub("", text)])
        found = [term for reading in readings for term in self._terms(_words(reading))]
        return [entry for term in dict.fromkeys(found) for entry in self._entries[term]]

    def _terms(self, words: Sequence[str]) -> Iterator[str]:
        stems, spans = self._stems(words), []
        word_at = {match.start(): place for place, match in enumerate(regex.finditer(" ", stems))}
        for pattern, start, end in self._matcher.find_matches_as_indexes(stems, overlapping=True):
            first, last = word_at[start], word_at[end - 1]
            # Stems only find the candidates: "universe" and "university" share one.
            spans += [
                (first, last, term)
                for term, own in self._spellings[pattern]
                if all(map(_is_form_of, words[first:last], own))
            ]
        kept = (0, 0)
        for first, last, term in sorted(spans, key=lambda span: (span[0], -span[1])):
            if last > kept[1] or (first, last) == kept:
                kept = first, last
                yield term

    def _stems(self, words: Sequence[str]) -> str:
        stems = " ".join(self._stemmer.stemWords(list(map(_folded, words))))
        return f" {_PLURAL_OF_LETTERS.sub('', stems)} "


def with_meanings(messages: Sequence[Mapping[str, str]], at: str = "system") -> list[dict[str, str]]:
    """The chat, with the meanings of the terms in its last message. `at` is system or question."""
    lookup, template = _deployed(Path(__file__).parent)
    chat = list(map(dict, messages))
    render = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(template).render
    told = " ".join(render(term=term, meaning=meaning).strip() for term, meaning in lookup.find(chat[-1]["content"]))
    if told and at == "question":
        chat[-1]["content"] = f"{told}\n\n{chat[-1]['content']}"
    elif told and chat[0]["role"] == "system":
        chat[0]["content"] = f"{told} {chat[0]['content']}"
    elif told:
        chat.insert(0, {"role": "system", "content": told})
    return chat


@cache
def _deployed(folder: Path) -> tuple[Lookup, str]:
    glossary, template = ((folder / name).read_text("utf-8-sig") for name in ("glossary.jsonl", "meaning.jinja"))
    rows = (json.loads(line) for line in glossary.split("\n") if line.strip())
    return Lookup((row["term"], row["meaning"]) for row in rows), template


def _spellings(term: str) -> list[list[str]]:
    """Each name in "colo / colocation" or "service level agreement (SLA)", also written as one word."""
    names = [_words(name.strip(' .,!?"“”')) for name in _ALTERNATIVES.split(term)]
    names = [words for words in names if any(word[0].isalnum() for word in words)]
    names += [words[1:] for words in names if words[0] == "to" and len(words) > 2]  # "to fold the river"
    return names + [["".join(words)] for words in names if len(words) == 2 and "".join(words).isalnum()]


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFC", _IGNORED.sub("", unicodedata.normalize("NFKD", text))))


def _folded(word: str) -> str:
    word = word.casefold()
    if "is" in word or "our" in word:
        for british, american in _BRITISH:
            word = british.sub(american, word)
    return word


def _is_form_of(word: str, listed: str) -> bool:
    if listed.isupper() and 1 < len(listed) <= _LONGEST_ACRONYM:
        return word in (listed, f"{listed}s")
    return not _roots(_folded(word)).isdisjoint(_roots(_folded(listed)))


def _roots(word: str) -> set[str]:
    """What the word may be a plural, a past or an -ing form of."""
    roots = {word}
    for ending in ("s", "es", "ed", "ing"):
        if word.endswith(ending) and len(root := word.removesuffix(ending)) > 1:
            roots |= {root} if ending == "s" else {root, f"{root}e", regex.sub(r"i$", "y", root)}
            roots |= {root[:-1]} if root[-1] == root[-2] and ending in ("ed", "ing") else set()
    return roots
