"""Reading which option a reply picks, or its yes or no, as a careful person would."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from harness.data.judgments import sounds_unsure
from harness.data.replies import final_answer

T = TypeVar("T")

# An answer stands at the start or the end; this bounds the work on a runaway reply.
MAX_CHARACTERS = 20_000
# How far from a label the words that govern it may stand.
REACH = 80

# Scripts written without spaces may touch a label: 答案是C.
LETTER = r"[^\W_\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
WORD_START = rf"(?<!{LETTER})(?<!{LETTER}['-])"
WORD_END = rf"(?!{LETTER})(?!['-]{LETTER})"

MARKER = (
    r"(?:\b(?<!wrong )(?<!incorrect )"
    r"(?:answer|verdict|judge?ment|label|(?:final|correct|right|best|my) (?:option|choice))\b|答案|回答)"
)
_IS = r"(?:is|was|would be|should be|must be|will be|remains|[:=-]|是|为)"
AFTER_MARKER = re.compile(
    rf"{MARKER}(?: here| to (?:this|the) \w+)?[\"'\s]*(?:{_IS}\s*)+"
    r"(?:(?:clearly|probably|definitely|likely|therefore|thus|option|choice|letter|number)\s+)*[\s\"'(\[<{]*$",
    re.I,
)
_LAST_MARKER = re.compile(rf"(?s).*{MARKER}\s*:", re.I)
_RETRACTION = re.compile(r"(?s).*\b(?:wait(?=[,.!:])|actually(?=,.{0,25}$)|on second thoughts?|correction(?=:))", re.I)
_RUNNING_ON = re.compile(r"\n(?:Question|Q|Exercise|User|Human) ?:")

_OPEN = r"(?:(?:the|an?|option|choice|letter|answer) )*[\s\"'(\[]*$"
_CLOSE = r"[\"')\].]* ?"
_REJECTED_BEFORE = re.compile(
    r"(?:(?:\bnot|n't|\bcannot|\bnever)(?: (?:be|pick|choose|select|say|think(?: it's| it is)?))?"
    r"|\b(?:neither|nor|than|instead of|except|unlike|rules? out|ruling out|eliminat\w+"
    rf"|(?:wrong|incorrect) \w+(?::| is))|不是|不选|排除) ?{_OPEN}",
    re.I,
)
_REJECTED_AFTER = re.compile(
    rf"{_CLOSE}(?:(?:is|are|was|seems?|looks?|would be) (?:\w+ly |also |both |all )?"
    r"(?:not|wrong|incorrect|false|too|unlikely|less|irrelevant|unrelated|implausible|out)\b"
    r"|\w+n't\b|(?:does|do|would|can) ?not\b|makes? no\b|不对|错)",
    re.I,
)
_CHOSEN_BEFORE = re.compile(
    r"(?:\b(?:pick|choose|chose|select|say|go(?:ing)? (?:with|for)|so|probably|therefore,?|thus,?|hence,?|it's|it is"
    r"|(?:must|would|should|has to) be|(?:likely|plausible|best|correct|right|appropriate) \w+ is):?|选择?)"
    rf" ?{_OPEN}",
    re.I,
)
_CHOSEN_AFTER = re.compile(
    rf"{_CLOSE}(?:(?:is|seems|would be) (?:the )?(?:correct|right|best|(?:my )?answer|most)\b|fits\b)", re.I
)
_SUPPOSED = re.compile(r"\b(?:if|otherwise|unless)\b[^.!?\n]*$", re.I)
_JOINED = re.compile(r"[\s\"'()\[\]]*(?:,? ?(?:and|or|nor)|[,/&、或和])(?: option)?[\s\"'()\[\]]*", re.I)
_LABEL_TO_TEXT = re.compile(r"[ \"'()\[\].:,-]*")
# At the start of a sentence, "A" or "I" before a word is a label only if that word can follow a label.
_ORDINARY_WORD = {
    "A": re.compile(
        r" \"?(?!(?:is|was|seems|looks|fits|would|could|should|does|\w+n't|makes|because|since|and|or|as|but)\b)"
        r"[^\W_]"
    ),
    "I": re.compile(r" (?!(?:is|seems|looks|fits|because|since|and|or)\b)[^\W_]"),
}
_SENTENCE_START = re.compile(r"(?:^|[.!?:;,\n])[ \"']*$")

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
_CLOUDED = re.compile(r"(?:\bnot|n't|\bcannot|\bnever)\b(?:(?!\b(?:but|so|and)\b)[^.,;:!\n])*$", re.I)
_FIELD = re.compile(r"\"? ?[:=] ?\"?(?:yes|no|true|false)\b", re.I)
_DOUBTED = re.compile(r"\b(?:if|whether|not sure|unsure|n't (?:think|know)|not (?:think|know))\b[^.,;:!\n]*$", re.I)
_EITHER = re.compile(r"[\"' ]*(?:or|/|and|nor)[\"' ]*", re.I)
# "no idea" and "the correct answer" use these words without giving a verdict.
_NO_AS_VERDICT = re.compile(r"(?! \w)| (?:it|this|that|the|because|since|as|i|or)\b", re.I)
_ATTRIBUTE = re.compile(r" (?:answer|option|choice|label|word|term|meaning|response|verdict|me)\b", re.I)


def plain(text: str) -> str:
    """Text without markup, invisible characters or typographic variants."""
    text = unicodedata.normalize("NFKC", text).replace("’", "'").replace("“", '"').replace("”", '"')
    text = re.sub(r"\\(?:text\w*|math\w+)\{([^{}]*)\}", r"\1", text)
    text = re.sub(r"\\boxed\{([^{}]*)\}|<answer>([^<]*)</answer>", r" Answer: \1\2.", text)
    text = re.sub(r"[*`$\u200b-\u200d\u2060\ufeff]|\\[()\[\]]|(?<!\w)_+(?=[^\W_])|(?<=[^\W_])_+(?!\w)", "", text)
    return re.sub(r"\s*\n\s*", "\n", re.sub(r"[^\S\n]+", " ", text)).strip()


def answer_text(reply: str) -> str:
    text = final_answer(reply)
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]}…\n…{text[-MAX_CHARACTERS // 2 :]}"
    return plain(text)


def last_word(text: str, read: Callable[[str], T | None]) -> T | None:
    """Read a reply so that a change of mind, or a later `Answer:`, overrules what came before."""
    # A base model may go on to make up the next question, and answer that too.
    own_turn = _RUNNING_ON.split(text, maxsplit=1)[0]
    if own_turn != text and (answer := last_word(own_turn, read)) is not None:
        return answer
    if (retraction := _RETRACTION.match(text)) and (answer := read(text[retraction.end() :])) is not None:
        return answer
    if marker := _LAST_MARKER.match(text):
        rest = text[marker.end() :].strip()
        if (answer := read(rest)) is not None or sounds_unsure(rest):
            return answer
    return read(text)


@dataclass
class _Mention:
    """A stretch of the reply that names one option, or several together as in "A or B"."""

    start: int
    end: int
    labels: set[str]
    by_label: bool


def read_choice(reply: str, labels: Sequence[str], options: Sequence[str]) -> str | None:
    """The label of the option that the reply picks, by label or by text; None if it picks none or several."""
    texts = {label: plain(option).rstrip(".") for label, option in zip(labels, options, strict=True)}
    return last_word(answer_text(reply), lambda text: _read_option(text, texts))


def _read_option(text: str, options: dict[str, str]) -> str | None:
    bare = text.strip(" \n.,:;!\"'()[]<>{}。").casefold()
    if named := [label for label in options if label.casefold() == bare]:
        return named[0]
    if len(named := [label for label, option in options.items() if option.casefold() == bare]) == 1:
        return named[0]

    for label, option in options.items():
        if re.fullmatch(rf"\(?{re.escape(label)}[.):] ?{re.escape(option)}\.?", text):
            return label

    def before(mention: _Mention, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(text, max(0, mention.start - REACH), mention.start))

    mentions = [
        mention
        for mention in _mentions(text, options)
        if not (before(mention, _REJECTED_BEFORE) or _REJECTED_AFTER.match(text, mention.end))
    ]
    mentions = [mention for mention in mentions if not before(mention, _SUPPOSED)] or mentions
    if marked := [mention for mention in mentions if before(mention, AFTER_MARKER)]:
        return _only(marked[-1:])
    labelled = [mention for mention in mentions if mention.by_label]
    chosen = [m for m in mentions if before(m, _CHOSEN_BEFORE) or _CHOSEN_AFTER.match(text, m.end)]
    if labelled and _opens_the_reply(labelled, text):
        return _only(labelled[:1])
    if chosen:
        return _only([mention for mention in chosen if mention.by_label] or chosen)
    return None if sounds_unsure(text) else _only(labelled or mentions)


def _only(mentions: Sequence[_Mention]) -> str | None:
    labels = {label for mention in mentions for label in mention.labels}
    return labels.pop() if len(labels) == 1 else None


def _opens_the_reply(labelled: Sequence[_Mention], text: str) -> bool:
    """Whether the reply starts with its pick, as opposed to going through the options."""
    first = labelled[0]
    if text[: first.start].strip(" \"'([") or not re.match(
        r"[\"')\]]*(?:[.:,\n]| ?-| because| since|$)", text[first.end :]
    ):
        return False
    if len(labelled) == 1:
        return True
    between = text[first.end : labelled[1].start]
    next_line = between.count("\n") == 1 and between.rstrip(" (").endswith("\n")
    explains = re.match(r"\)? [a-z]", text[labelled[1].end :]) and text[labelled[1].start - 1] != "("
    return bool(explains) or not (next_line or _LABEL_TO_TEXT.fullmatch(between))


def _mentions(text: str, options: dict[str, str]) -> list[_Mention]:
    quoted = list(_by_text(text, options))
    labelled = [
        mention
        for mention in _by_label(text, options)
        if not any(q.start <= mention.start < q.end and q.end - q.start > 1 for q in quoted)
    ]
    quoted = [q for q in quoted if not any(m.start == q.start for m in labelled)]
    merged: list[_Mention] = []
    for mention in sorted(labelled + quoted, key=lambda mention: mention.start):
        last = merged[-1] if merged else None
        if last and _belong_together(last, mention, text[last.end : mention.start]):
            merged[-1] = _Mention(last.start, mention.end, last.labels | mention.labels, last.by_label)
        else:
            merged.append(mention)
    return merged


def _belong_together(first: _Mention, second: _Mention, between: str) -> bool:
    if first.by_label and not second.by_label and _LABEL_TO_TEXT.fullmatch(between):
        return True  # "C. Fog"; if the text is another option's, the reply names two
    return bool(_JOINED.fullmatch(between))


def _standing_alone(pattern: str) -> str:
    # The outer guards keep out the parts of "3.14", "1,000", "D.C." and "e.g.".
    return rf"{WORD_START}(?<!\b\w\.(?=\w\b))(?<!\d[.,])(?:{pattern}){WORD_END}(?!\.\w\b|\.\d|,\d{{3}})"


def _by_text(text: str, options: dict[str, str]) -> Iterator[_Mention]:
    # Longest first, so that "sea lion" is not also "sea".
    by_length = sorted(filter(None, options.values()), key=len, reverse=True)
    pattern = "|".join(f"({re.escape(option)})" for option in by_length)
    for match in re.finditer(_standing_alone(pattern), text, re.I) if by_length else ():
        found = by_length[(match.lastindex or 1) - 1].casefold()
        labels = {label for label, option in options.items() if option.casefold() == found}
        yield _Mention(match.start(), match.end(), labels, by_label=False)


def _by_label(text: str, options: dict[str, str]) -> Iterator[_Mention]:
    pattern = "|".join(map(re.escape, options))
    for match in re.finditer(_standing_alone(pattern), text, re.I):
        written = match[0]
        label = next((label for label in options if label.casefold() == written.casefold()), None)
        head, tail = text[max(0, match.start() - REACH) : match.start()], text[match.end() :]
        if label is None:
            continue
        if written != label:  # lower case counts only where it is set apart
            introduced = (
                not head or AFTER_MARKER.search(head) or re.search(r"(?i)(?:^|\W)(?:\(|option |choice )$", head)
            )
            if not (introduced and re.match(r"[.,:;!)\]\"'\n]|$| because", tail)):
                continue
        elif label in _ORDINARY_WORD and _ORDINARY_WORD[label].match(tail):
            own_text = tail.strip().casefold().startswith(options[label].casefold())
            if not own_text and (label == "I" or _SENTENCE_START.search(head)):
                continue
        yield _Mention(match.start(), match.end(), {label}, by_label=True)


def read_truth(reply: str, labels: Sequence[str] = ()) -> bool | None:
    """The reply's verdict, or None. `labels` adds a prompt's own words for true and for false."""
    words = _WORDS | dict(zip((label.casefold() for label in labels), (True, False), strict=False))
    text = _QUOTED.sub(" ", answer_text(reply))
    return last_word(text, lambda part: _read_label(part, words))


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
            or _DOUBTED.search(head)
            or _PARTLY.search(head)
            or _ATTRIBUTE.match(text, match.end())
            or _FIELD.match(text, match.end())
            or (head.lower().endswith("the ") and re.match(r" \w", text[match.end() :]))
            or (_CLOUDED.search(head) and not _NEGATED.search(head))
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
    # A later "Answer:" has been given its say by last_word().
    if opening or marked:
        return opening[0] if opening else marked[-1]
    # "Grammatically correct, but it makes no sense" ends on its verdict.
    turn = contrast.end() if (contrast := _CONTRAST.match(text)) else 0
    found = {verdict for start, verdict in verdicts.items() if start >= turn} or set(verdicts.values())
    return found.pop() if len(found) == 1 else None
