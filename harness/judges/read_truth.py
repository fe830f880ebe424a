"""Reading a yes or a no, as a careful person would."""

import re
from collections.abc import Sequence
from itertools import pairwise

from harness.judges.reading import AFTER_MARKER, REACH, WORD_END, WORD_START, answer_text, last_word

_WORDS = {
    **dict.fromkeys(("yes", "true", "correct", "acceptable"), True),
    **dict.fromkeys(("no", "false", "incorrect", "unacceptable"), False),
}
_PHRASES = {"make sense": True, "makes sense": True, "makes no sense": False}
_NEGATED = re.compile(
    r"(?:\bnot|n't|\bcannot|\bnever|\bneither|\bnor)(?: (?:\w+ly|be|quite|considered|an?))* \"?$", re.I
)
_DOUBTED = re.compile(r"\b(?:if|whether|not sure|unsure|n't (?:think|know)|not (?:think|know))\b[^.,;:!\n]*$", re.I)
_EITHER = re.compile(r"[\"' ]*(?:or|/|and|nor)[\"' ]*", re.I)
# "no idea" and "the correct answer" use these words without giving a verdict.
_NO_AS_VERDICT = re.compile(r"(?! \w)| (?:it|this|that|the|because|since|as|i|or)\b", re.I)
_ATTRIBUTE = re.compile(r" (?:answer|option|choice|label|word|term|meaning|response|verdict|me)\b", re.I)


def read_truth(reply: str, labels: Sequence[str] = ()) -> bool | None:
    """The reply's verdict, or None. `labels` adds a prompt's own words for true and for false."""
    words = _WORDS | dict(zip((label.casefold() for label in labels), (True, False), strict=False))
    text = answer_text(reply)
    verdict = last_word(text, lambda part: _read(part, words))
    return verdict if verdict is not None else last_word(text, lambda part: _read(part, words | _PHRASES))


def _read(text: str, words: dict[str, bool]) -> bool | None:
    pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    matches = list(re.finditer(rf"{WORD_START}(?:{pattern}){WORD_END}", text, re.I))
    # "YES or NO" repeats the question.
    echoed = {
        match.start()
        for pair in pairwise(matches)
        if _EITHER.fullmatch(text, pair[0].end(), pair[1].start())
        and words.get(pair[0][0].casefold()) != words.get(pair[1][0].casefold())
        for match in pair
    }
    verdicts, marked, opening = [], [], []
    for match in matches:
        word, head = match[0].casefold(), text[max(0, match.start() - REACH) : match.start()]
        if (
            word not in words
            or match.start() in echoed
            or _DOUBTED.search(head)
            or _ATTRIBUTE.match(text, match.end())
            or text.startswith("?", match.end())
            or (word == "no" and not _NO_AS_VERDICT.match(text, match.end()))
        ):
            continue
        verdict = words[word] != bool(_NEGATED.search(head))
        verdicts.append(verdict)
        if AFTER_MARKER.search(head):
            marked.append(verdict)
        if re.fullmatch(r"(?i)\W*(?:not )?", head):
            opening.append(verdict)
    if marked or opening:
        return marked[-1] if marked else opening[0]
    return verdicts[0] if len(set(verdicts)) == 1 else None
