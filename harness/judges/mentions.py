"""The places where a reply names an option, by its label or by its text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from harness.judges.cues import AFTER_MARKER, REACH, WORD_END, WORD_START

LABEL_TO_TEXT = re.compile(r"[ \"'()\[\].:,-]*")
_JOINED = re.compile(r"[\s\"'()\[\]]*(?:,? ?(?:and|or|nor)|[,/&、或和])(?: option)?[\s\"'()\[\]]*", re.I)
# At the start of a sentence, "A" or "I" before a word is a label only if that word can follow a label.
_ORDINARY_WORD = {
    "A": re.compile(
        r" \"?(?!(?:is|was|seems|looks|fits|would|could|should|does|\w+n't|makes|because|since|and|or|as|but)\b)"
        r"[^\W_]"
    ),
    "I": re.compile(r" (?!(?:is|seems|looks|fits|because|since|and|or)\b)[^\W_]"),
}
_SENTENCE_START = re.compile(r"(?:^|[.!?:;,\n])[ \"']*$")
# The outer guards keep out the parts of "3.14", "1,000", "D.C." and "e.g.".
_STARTS = re.compile(rf"{WORD_START}(?<!\b\w\.(?=\w\b))(?<!\d[.,])")
_ENDS = re.compile(rf"{WORD_END}(?!\.\w\b|\.\d|,\d{{3}})")
# In worked answers a letter is mostly a unit, a symbol or a name: 20°C, 5 A, F = ma, point B.
_SYMBOL_BEFORE = re.compile(
    r"(?:° ?|\d ?|[+×·^_\\] ?|[a-z]/|\b(?i:degrees?|point|vitamin|hepatitis|type|plan|class|grade|group|set|matrix"
    r"|vector|event|company|firm|country|project|product|person|player|team|figure|table|step|phase|gene) )$"
)
_SYMBOL_AFTER = re.compile(r"[_^]|\([^\s()]{1,6}\)| ?(?:[+×·≈<>≤≥^]|= ?[\w(\\-]|/ ?[\d(a-z])")
_OPERATOR = re.compile(r" ?[=+×·/^]| [x-] \d")


@dataclass
class Mention:
    """A stretch of the reply that names one option, or several together as in "A or B"."""

    start: int
    end: int
    labels: set[str]
    by_label: bool
    by_text: bool


def mentions_in(text: str, options: Mapping[str, str]) -> list[Mention]:
    lowered = _lowered(text)
    quoted = list(_by_text(lowered, options))
    covered = {place for each in quoted if each.end - each.start > 1 for place in range(each.start, each.end)}
    labelled = [mention for mention in _by_label(text, lowered, options) if mention.start not in covered]
    merged: list[Mention] = []
    by_start = {mention.start: mention for mention in quoted + labelled}
    for _, mention in sorted(by_start.items()):
        last = merged[-1] if merged else None
        if last and _belong_together(last, mention, text[last.end : mention.start]):
            last.end, last.labels = mention.end, last.labels | mention.labels
            last.by_text |= mention.by_text
        else:
            merged.append(mention)
    return merged


def _lowered(text: str) -> str:
    return text.replace("İ", "I").lower()  # the one letter that would grow, and so move all later places


def _belong_together(first: Mention, second: Mention, between: str) -> bool:
    if first.by_label and not second.by_label and LABEL_TO_TEXT.fullmatch(between):
        return True  # "C. Fog"; if the text is another option's, the reply names two
    return bool(_JOINED.fullmatch(between))


def _by_text(lowered: str, options: Mapping[str, str]) -> Iterator[Mention]:
    """Finds the options' texts by plain search, since compiling a pattern for each item would be slow."""
    labels: dict[str, set[str]] = {}
    for label, option in options.items():
        labels.setdefault(_lowered(option), set()).add(label)
    found = []
    for option in filter(None, labels):
        start = -1
        while (start := lowered.find(option, start + 1)) >= 0:
            if _STARTS.match(lowered, start) and _ENDS.match(lowered, start + len(option)):
                found.append((start, -len(option), option))
    end = 0
    for start, _, option in sorted(found):  # the longest first, so that "sea lion" is not also "sea"
        if start >= end:
            end = start + len(option)
            if not (option[0].isdigit() and _is_operand(lowered, start, end)):
                yield Mention(start, end, labels[option], by_label=False, by_text=True)


def _is_operand(text: str, start: int, end: int) -> bool:
    return bool(
        _OPERATOR.match(text, end) or re.search(r"(?:[+×·/^] ?|(?<![^ =(])-)$", text[max(0, start - 2) : start])
    )


@cache
def _pattern(labels: tuple[str, ...]) -> re.Pattern[str]:
    spelt = sorted({form for label in labels for form in (label, label.lower(), label.upper())}, key=len, reverse=True)
    return re.compile(rf"(?<![A-Za-z])(?:{'|'.join(map(re.escape, spelt))})(?![A-Za-z])")


def _by_label(text: str, lowered: str, options: Mapping[str, str]) -> Iterator[Mention]:
    labels = {label.casefold(): label for label in options}
    for match in _pattern(tuple(options)).finditer(text):
        (start, end), written, label = match.span(), match[0], labels.get(match[0].casefold())
        if label is None or not (_STARTS.match(text, start) and _ENDS.match(text, end)):
            continue
        head, tail = text[max(0, start - REACH) : start], text[end : end + REACH]
        text_follows = bool(options[label]) and lowered.startswith(_lowered(options[label]), end + 1)
        if written != label:  # lower case counts only where it is set apart
            if not (re.match(r"[.,:;!)\]\"'\n]|$| because", tail) and _introduces(head)):
                continue
        elif not text_follows and _is_no_label(label, head, tail):
            continue
        yield Mention(start, end, {label}, by_label=True, by_text=False)


def _introduces(head: str) -> bool:
    return bool(not head or re.search(r"(?i)(?:^|\W)(?:\(|option |choice )$", head[-9:]) or AFTER_MARKER.search(head))


def _is_no_label(label: str, head: str, tail: str) -> bool:
    if label.isalpha() and (_SYMBOL_AFTER.match(tail) or _SYMBOL_BEFORE.search(head, max(0, len(head) - 12))):
        return True
    ordinary = label in _ORDINARY_WORD and _ORDINARY_WORD[label].match(tail)
    return bool(ordinary and (label == "I" or _SENTENCE_START.search(head)))
