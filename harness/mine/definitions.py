"""Sentences that say what a term means, and acronyms beside their long forms."""

import re
from collections.abc import Iterator

_TERM = r"[\"“'‘`]?((?:[^\W\d_][\w-]{0,30} ){0,3}?[^\W\d_][\w-]{0,30})[\"”'’`]?"
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.) (?=[A-Z\"“`])")
CALLED = re.compile(
    r"\b(?:(?:is|are|also|often|sometimes) (?:called|termed|known as|referred to as)"
    r"|[Ww]e call (?:this|that|it|these|them|such \w+))"
    rf" (?:an? |the )?{_TERM}(?=[.,;:)]| (?:and|or|in|of|because|which|that)\b|$)"
)
# The surest first. Each names the term in its one group.
_DEFINING = [
    re.compile(
        rf"^(?:An?|The(?: term| word)?|In [\w ]{{1,30}}, (?:an?|the))? ?{_TERM}(?: \([^()]{{1,60}}\))? "
        r"(?:is (?:an?|the|our \w+ for)|are the|means|refers? to|stands for|is short for|is defined as) \S+ \S"
    ),
    CALLED,
    re.compile(rf"^{_TERM}(?::| [–—-]) (?:[Aa]n?|[Tt]he) \S+ \S"),
]
_HINT = re.compile(r" (?:is|are|means|refers?|stands|call(?:ed)?|termed|known|referred|[–—-]) |: ")
_BRACKETED = re.compile(r"\(([A-Z][A-Za-z0-9]{1,7})\)|\b([A-Z][A-Z0-9]{1,7})s? \(([^\W\d][\w -]{5,70})\)")
_LINKING = ("of", "and", "for", "the", "to", "in", "on", "per")


def sentences_in(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


def defined_in(text: str) -> Iterator[tuple[str, str]]:
    """Each term, with the sentence that seems to define it."""
    for sentence in filter(_HINT.search, sentences_in(text)):
        for pattern in _DEFINING:
            if found := pattern.search(sentence):
                yield found[1], sentence
                break


def long_forms(text: str) -> Iterator[tuple[str, str]]:
    """For "time to live (TTL)" and "TTL (time to live)": the acronym, and the words whose initials it is."""
    for found in _BRACKETED.finditer(text) if "(" in text else ():
        short = (found[1] or found[2]).removesuffix("s")
        words = (found[3] or text[max(0, found.start() - 100) : found.start()]).split()
        for count in range(1, min(len(words), 2 * len(short)) + 1):
            parts = re.split(r"[ -]", long := " ".join(words if found[3] else words[-count:]).strip('"“”'))
            initials = {"".join(part[:1] for part in way) for way in (parts, [p for p in parts if p not in _LINKING])}
            if len(short) > 1 and short.lower() in map(str.lower, initials):
                yield short, long
                break
