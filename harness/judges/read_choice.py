"""Reading which option a reply picks, as a careful person would."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.data.answers import sounds_unsure
from harness.judges.reading import AFTER_MARKER, REACH, WORD_END, WORD_START, answer_text, last_word, plain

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
    return last_word(answer_text(reply), lambda text: _read(text, texts))


def _read(text: str, options: dict[str, str]) -> str | None:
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
