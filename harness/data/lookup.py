"""Adding to a chat the meanings of the glossary's terms that it holds.

This file is deployed as it is, so it imports nothing of the harness but terms.py, which is deployed with it.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import regex
import Stemmer
import wordfreq
from jinja2.sandbox import SandboxedEnvironment

from harness.data.terms import Entry, Lookup, Use

RECENT_MESSAGES = 20
MOST_UNSURE = 3  # senses that only may apply, in one request
# Frequencies are on the Zipf scale, where 3 is once in a million words and each step is ten times as often.
_TOO_COMMON_TO_LOWER = 4.0  # "nmu" is NMU, but "it" is not IT
_TOO_COMMON_TO_TELL = 5.0  # such a word in both a request and a meaning is no sign that they belong together
_INSTRUCTIONS = ("system", "developer")
_ENVIRONMENT = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
_STEMMER = Stemmer.Stemmer("english", maxCacheSize=0)
_template = cache(_ENVIRONMENT.from_string)


class Meaning(NamedTuple):
    term: str
    meaning: str
    sure: bool  # false for an everyday word, and for one of several senses


@dataclass(kw_only=True)
class Chooser:
    """Chooses the meanings that a chat needs, and words them."""

    entries: Iterable[Entry]
    wording: str
    unsure_wording: str | None  # None gives every match in the usual wording
    language: str | None  # None takes no word for an everyday one
    max_tokens: int | None

    def __post_init__(self) -> None:
        self._frequencies = wordfreq.get_frequency_dict(self.language, "small") if self.language else {}
        self._lookup = Lookup(self.entries, any_case=bool(self.language and self.unsure_wording))

    def sentence(self, meaning: Meaning) -> str:
        source = self.wording if meaning.sure else self.unsure_wording or self.wording
        return _template(source).render(term=meaning.term, meaning=meaning.meaning).strip()

    def choose(self, messages: Sequence[Mapping[str, Any]]) -> list[Meaning]:
        """The meanings for a chat, the most needed first: the user's last words, what followed, then earlier turns."""
        turns = [message for message in messages if message["role"] not in _INSTRUCTIONS][-RECENT_MESSAGES:]
        asked = _last_question(turns)
        turns = turns[::-1] if asked is None else [*turns[asked:], *turns[:asked][::-1]]
        ranked = dict.fromkeys(found for turn in turns for found in self._ranked(turn))
        chosen: list[Meaning] = []
        unsure = tokens = 0
        for meaning in ranked:
            unsure += not meaning.sure
            if meaning.sure or unsure <= MOST_UNSURE:
                tokens += _tokens(self.sentence(meaning))
                if chosen and self.max_tokens is not None and tokens > self.max_tokens:
                    break
                chosen.append(meaning)
        return chosen

    def _ranked(self, message: Mapping[str, Any]) -> list[Meaning]:
        text = self._without_meanings(_text(message.get("content")))
        if not self.unsure_wording:
            return [Meaning(*entry, sure=True) for entry in self._lookup.find(text)]
        uses: dict[str, list[Use]] = {}
        for use in self._lookup.uses(text):
            if not (use.lowered and self._zipf(use.text) >= _TOO_COMMON_TO_LOWER):
                uses.setdefault(use.term, []).append(use)
        commonness = {term: min(map(self._commonness, found)) for term, found in uses.items()}
        words = self._telling_words(text)

        def shared(term: str, meaning: str) -> int:
            return len(words & self._telling_words(meaning) - self._telling_words(term))

        def senses(term: str) -> list[Meaning]:
            entries = sorted(self._lookup.senses(term), key=lambda entry: -shared(*entry))
            return [Meaning(*entry, sure=len(entries) == 1 and not commonness[term]) for entry in entries]

        def merit(term: str) -> float:
            overlap = max(shared(*entry) for entry in self._lookup.senses(term))
            return overlap + len(uses[term]) - commonness[term] - list(uses).index(term)

        jargon = [meaning for term in uses if not commonness[term] for meaning in senses(term)]
        everyday = sorted((term for term in uses if commonness[term]), key=merit, reverse=True)
        if not _is_question(message):  # a reply or a tool's result is long, and full of everyday words
            return jargon
        # An everyday word is explained if it is the only clue, or if the request shares a word with its meaning.
        likeliest = senses(everyday[0]) if everyday and not jargon else []
        fitting = [meaning for term in everyday for meaning in senses(term) if shared(term, meaning.meaning)]
        return [*jargon, *likeliest, *fitting]

    def _without_meanings(self, text: str) -> str:
        """The text without the sentences that an earlier call added, whose words would bring in further terms."""
        for entry in self._lookup.find(text):
            for sure in (True, False) if entry[1] in text else ():
                text = text.replace(self.sentence(Meaning(*entry, sure=sure)), "")
        return text

    def _commonness(self, use: Use) -> float:
        """0 unless the term is used as an everyday word. A name in capitals is none."""
        in_capitals = len(use.text) > 1 and use.text[:2].isupper() and use.term[:2].isupper()
        return 0 if in_capitals else self._zipf(use.text) or self._zipf(use.term)

    def _zipf(self, word: str) -> float:
        """0 for a word that is rarer than once in a million."""
        return math.log10(share) + 9 if (share := self._frequencies.get(word.casefold())) else 0

    def _telling_words(self, text: str) -> set[str]:
        return {_stem(word) for word in regex.findall(r"\p{L}{3,}", text) if self._zipf(word) < _TOO_COMMON_TO_TELL}


def with_meanings(messages: Sequence[Mapping[str, Any]], at: str = "system") -> list[dict[str, Any]]:
    """The chat, with the meanings that it needs and does not hold yet. `at` is system or question."""
    if at not in ("system", "question"):
        raise ValueError(f"at must be system or question, not {at!r}.")
    chooser, chat = _deployed(Path(__file__).parent), list(map(dict, messages))
    present = "\n".join(_text(message.get("content")) for message in chat)
    added = " ".join(new for new in map(chooser.sentence, chooser.choose(chat)) if new not in present)
    if added and at == "question" and (asked := _last_question(chat)) is not None:
        chat[asked]["content"] = _prefixed(chat[asked]["content"], added, "\n\n")
    elif added and chat[0]["role"] in _INSTRUCTIONS:
        chat[0]["content"] = _prefixed(chat[0].get("content") or "", added, " ")
    elif added:
        chat.insert(0, {"role": "system", "content": added})
    return chat


@cache
def _deployed(folder: Path) -> Chooser:
    glossary, wording, unsure, settings = (
        (folder / name).read_text("utf-8-sig")
        for name in ("glossary.jsonl", "meaning.jinja", "unsure.jinja", "settings.json")
    )
    rows = (json.loads(line) for line in glossary.split("\n") if line.strip())
    entries = [(row["term"], row["meaning"]) for row in rows]
    return Chooser(entries=entries, wording=wording, unsure_wording=unsure.strip() or None, **json.loads(settings))


def _text(content: Any) -> str:
    """The text of a message's content, which may be a list of parts. A tool's result has content of its own."""
    if isinstance(content, Mapping):
        return _text(content.get("text") or content.get("content"))
    if isinstance(content, list | tuple):
        return "\n".join(map(_text, content))
    return content if isinstance(content, str) else ""


def _is_text_part(part: Any) -> bool:
    return isinstance(part, Mapping) and isinstance(part.get("text"), str)


def _is_question(message: Mapping[str, Any]) -> bool:
    """Some providers send a tool's result under the user's role, in a part that has no text of its own."""
    content = message.get("content")
    return message["role"] == "user" and (isinstance(content, str) or any(map(_is_text_part, content or ())))


def _last_question(messages: Sequence[Mapping[str, Any]]) -> int | None:
    return max((place for place, message in enumerate(messages) if _is_question(message)), default=None)


def _prefixed(content: Any, added: str, gap: str) -> Any:
    if isinstance(content, str):
        return f"{added}{gap}{content}"
    parts = list(content)
    place = next((place for place, part in enumerate(parts) if _is_text_part(part)), None)
    kind = "text" if place is None else parts[place].get("type", "text")
    parts.insert(place or 0, {"type": kind, "text": added})
    return parts


def _tokens(text: str) -> int:
    """An estimate: four ASCII characters make a token, and so does any other character."""
    plain = len(text.encode("ascii", "ignore"))
    return plain // 4 + len(text) - plain


@lru_cache(maxsize=2**16)
def _stem(word: str) -> str:
    return _STEMMER.stemWord(word.casefold())
