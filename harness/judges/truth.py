"""Reading a reply's yes or no, as a careful person would."""

import re
from collections.abc import Sequence
from itertools import pairwise

from harness.judges.cues import AFTER_MARKER, REACH, WORD_END, WORD_START, answer_text, read_final

_WORDS = {
    **dict.fromkeys(("yes", "true", "correct", "acceptable", "sensible", "make sense", "makes sense"), True),
    **dict.fromkeys(("no", "false", "incorrect", "unacceptable", "wrong", "nonsensical", "makes no sense"), False),
}
# A grader may cite the answers that it compares, and a verdict that one of them holds.
_QUOTED = re.compile(
    r"""(?<=\w )(["'])(?:verdict|answer) ?:[^"'\n]{0,40}\1"""
    r"|\b(?:reference|gold|candidate|expected) answer(?::| is(?= \W?(?:yes|no|true|false)\b)) \S+",
    re.I,
)
_PARTLY = re.compile(r"\b(?:partially|partly|half|somewhat)[ -]$", re.I)
_CONTRAST = re.compile(r"(?s).*\b(?:but|however|therefore|so)\b", re.I)
_NEGATED = re.compile(
    r"(?:\bnot|n't|\bcannot|\bnever|\bneither|\bnor|\bnothing|\bhardly)"
    r"(?: (?:\w+ly|be|is|quite|very|at all|considered|an?|seem|appear|sound|look|to|say|call|it|it's|this|that))* \"?$",
    re.I,
)
# A negation that is too far from the word to be sure of.
_DISTANT_NEGATION = re.compile(r"(?:\bnot|n't|\bcannot|\bnever)\b(?:(?!\b(?:but|so|and)\b)[^.,;:!\n])*$", re.I)
_FIELD = re.compile(r"\"? ?[:=] ?\"?(?:yes|no|true|false)\b", re.I)
_HEDGED = re.compile(r"\b(?:if|whether|not sure|unsure|n't (?:think|know)|not (?:think|know))\b[^.,;:!\n]*$", re.I)
_EITHER = re.compile(r"[\"' ]*(?:or|/|and|nor)[\"' ]*", re.I)
# "no idea" and "the correct answer" use these words without giving a verdict.
_NO_AS_VERDICT = re.compile(r"(?! \w)| (?:it|this|that|the|because|since|as|i|or)\b", re.I)
_ATTRIBUTE = re.compile(r" (?:answer|option|choice|label|word|term|meaning|response|verdict|me)\b", re.I)


def read_truth(reply: str, labels: Sequence[str] = (), question: str = "") -> bool | None:
    """The reply's verdict, or None. `labels` adds a prompt's own words for true and for false."""
    words = _WORDS | dict(zip((label.casefold() for label in labels), (True, False), strict=False))
    text = _QUOTED.sub(" ", answer_text(reply, question))
    return read_final(text, lambda part: _read_label(part, words))


def _read_label(text: str, words: dict[str, bool]) -> bool | None:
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
    verdicts: dict[int, bool] = {}
    marked, opening = [], []
    for match in matches:
        word, head = match[0].casefold(), text[max(0, match.start() - REACH) : match.start()]
        if (
            word not in words
            or match.start() in echoed
            or _HEDGED.search(head)
            or _PARTLY.search(head)
            or _ATTRIBUTE.match(text, match.end())
            or _FIELD.match(text, match.end())
            or (head.lower().endswith("the ") and re.match(r" \w", text[match.end() :]))
            or (_DISTANT_NEGATION.search(head) and not _NEGATED.search(head))
            or text.startswith("?", match.end())
            or (word == "no" and not _NO_AS_VERDICT.match(text, match.end()))
        ):
            continue
        field = re.search(rf"\b({pattern})\"? ?[:=] ?\"?$", head, re.I)  # "Incorrect: no" means correct
        inverted = (
            field is not None and word in ("yes", "no", "true", "false") and not words.get(field[1].casefold(), True)
        )
        verdict = words[word] != (inverted or bool(_NEGATED.search(head)))
        verdicts[match.start()] = verdict
        if AFTER_MARKER.search(head):
            marked.append(verdict)
        if re.fullmatch(r"(?i)\W*(?:not )?", head):
            opening.append(verdict)
    # read_final() has already dealt with any later "Answer:".
    if opening or marked:
        return opening[0] if opening else marked[-1]
    # "Grammatically correct, but it makes no sense" ends on its verdict.
    turn = contrast.end() if (contrast := _CONTRAST.match(text)) else 0
    found = {verdict for start, verdict in verdicts.items() if start >= turn} or set(verdicts.values())
    return found.pop() if len(found) == 1 else None
