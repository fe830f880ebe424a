"""Reading which option a reply picks, as a careful person would. Where it picks none, nothing is guessed."""

import re
from collections.abc import Sequence

from harness.data.judgments import sounds_unsure
from harness.judges.cues import AFTER_MARKER, MARKERS, REACH, answer_text, last, plain, read_final
from harness.judges.languages import affirms, is_english, is_plainly_english
from harness.judges.mentions import LABEL_TO_TEXT, Mention, mentions_in

_OPEN = r"(?:(?:the|an?|option|choice|letter|answer) )*[\s\"'(\[]*$"
_CLOSE = r"[\"')\].]* ?"
_REJECTED_BEFORE = re.compile(
    r"(?:(?:\bnot|n't|\bcannot|\bnever)(?: \w+ly)?"
    r"(?: (?:(?:going to )?be|pick|choose|select|say|go (?:with|for)|agree with))?"
    r"|(?:(?:\bnot|n't) (?:think|believe|say)|\bdoubt|\bno way)(?: that)?(?: it's| it is| the (?:\w+ )?answer is)?"
    r"|\b(?:anything but|reject|exclude|disagree with)"
    r"|\b(?:neither|nor|than|instead of|except|unlike|rules? out|ruling out|eliminat\w+"
    rf"|(?:wrong|incorrect) \w+(?::| is)|nicht|niet|pas(?: la)?|no es(?: la)?|non è(?: la)?|não é(?: a)?|не)"
    rf"|(?:不是|不选|不能选|并非|排除)(?:选项)?) ?{_OPEN}",
    re.I,
)
_REJECTED_AFTER = re.compile(
    rf"{_CLOSE}(?:(?:is|are|was|seems?|looks?|would be) (?:\w+ly |also |both |all )?"
    r"(?:not|wrong|incorrect|false|too|unlikely|less|irrelevant|unrelated|implausible|out)\b"
    r"|\w+n't\b|(?:does|do|would|can) ?not\b|makes? no\b"
    r"|(?:can|must|should) be (?:ruled out|eliminated|excluded|rejected)"
    r"|(?:ist (?:nicht|falsch)|is (?:niet|fout)|n'est pas|est (?:fau|incorrect)\w+|no es|es (?:fals|incorrect)\w|non è"
    r"|è (?:sbagliat|errat)\w|não é|está errad\w|не ?(?:верн|правильн)\w*)\b"
    r"|(?:选?项)?[也都是]{0,2}(?:不对|不正确|错))",
    re.I,
)
_CHOSEN_BEFORE = re.compile(
    r"(?:\b(?:pick|choose|chose|select|say|go(?:ing)? (?:with|for)|so|probably|therefore,?|thus,?|hence,?|it's|it is"
    r"|(?:must|would|should|has to) be|(?:likely|plausible|best|correct|right|appropriate|closest) \w+ is"
    r"|corresponds? to|matches|closest to|(?:closest|nearest) is|leaves):?|选择?|[→⇒]|[-=]>)"
    rf" ?{_OPEN}",
    re.I,
)
_CHOSEN_AFTER = re.compile(
    rf"{_CLOSE}(?:(?:is|seems|would be) (?:the )?(?:correct|right|best|(?:my )?answer|most)\b|fits\b"
    r"|(?:选?项)?是?(?:对的|正确))",
    re.I,
)
_HYPOTHETICAL = re.compile(r"\b(?:if|otherwise|unless)\b[^.!?\n]*$", re.I)
_CALLED_AN_OPTION = re.compile(
    r"(?:\b(?:option|choice|letter|answer) [\"'(\[]*|(?:^|\n|\b(?:is|be|to|:) )[(\[])$", re.I
)
_ENDS_A_CLAUSE = re.compile(r"[\"')\]]*(?:[.,:;!\n。]|$| ?[(-]| (?:because|since|as|rather|instead|here)\b)")
_SENTENCE_END = re.compile(r"[.!?](?<!\b[A-Z].)(?= [A-Z])|[\n。]")
_REASON = re.compile(r"[^\d\n.]{0,20}\b(?:because|since|as)\b")
_DIGIT, _LAST_DIGIT = re.compile(r"\d"), re.compile(r"(?s).*\d")
_STRAY = re.compile(
    r"[\"'(\[]*(?:[B-HJ-Z](?![\w'])|[AI](?![\w' ])|(?:about |approximately )?-?\d|(?i:none\b|not \w+ed\b))"
)
_NOT_OFFERED = re.compile(
    r"(?=[nid])\b(?:none of (?:the|these)(?: \w+)?(?<!other)(?<!remaining) (?:options|choices|answers)"
    r"|none of the above"
    r"|(?:not|isn't|doesn't) (?:among|in|one of|listed|match)(?: [\w']+){0,4} (?:options|choices))\b",
    re.I,
)
_SHORT_REPLY = 2  # sentences. A longer one is working, in which naming an option is not yet picking it


def read_choice(reply: str, labels: Sequence[str], options: Sequence[str], question: str = "") -> str | None:
    """The label of the option that the reply picks, by label or by text; None if it picks none or several."""
    texts = {label: plain(option).rstrip(".") for label, option in zip(labels, options, strict=True)}
    text = answer_text(reply, question)
    label = read_final(
        text, lambda part: _read_option(part, texts), lambda rest: sounds_unsure(rest) or _STRAY.match(rest)
    )
    return label if label is None or _is_affirmed(label, text, texts, plain(question)) else None


def _is_affirmed(label: str, text: str, options: dict[str, str], question: str) -> bool:
    """The patterns above find denials in English. In another language, some clause has to plainly affirm the option."""
    if text.rstrip(".") == label or is_plainly_english(text):
        return True
    mentions = mentions_in(text, options)
    edges = [0, *(edge for mention in mentions for edge in (mention.start, mention.end)), len(text)]
    own_words = " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    named = [mention for mention in mentions if label in mention.labels]
    given = f"{question} {options[label]}"  # a reply may shorten its option, as in "B. Refraction"
    return not named or any(affirms(text, m.start, m.end, given) for m in named) or is_english(own_words)


def _read_option(text: str, options: dict[str, str]) -> str | None:
    bare = text.strip(" \n.,:;!\"'()[]<>{}。").casefold()
    if named := [label for label in options if label.casefold() == bare]:
        return named[0]
    if len(named := [label for label, option in options.items() if option.casefold() == bare]) == 1:
        return named[0]
    if (whole := re.fullmatch(r"\(?(\w+)[.):] ?(.+?)\.?", text[:1000])) and options.get(whole[1]) == whole[2]:
        return whole[1]
    reading = _Reading(text, mentions_in(text, options), any(map(_DIGIT.search, options.values())))
    if marked := reading.marked():
        if reading.last_non_option() <= marked.end:
            return _only([marked])
    elif picked := reading.unmarked():
        return picked
    return _without_its_unit(text, options)


def _without_its_unit(text: str, options: dict[str, str]) -> str | None:
    """Matches a final bare number to an option with a unit: "the answer is 15" picks "15 kg"."""
    number = re.search(r"(?<![\w.,/-])-?\d[\d,]*(?:\.\d+)?(?=\.?$)", tail := text[-REACH:])
    if not number or not (number.start() == 0 or AFTER_MARKER.search(tail, 0, number.start())):
        return None
    named = [label for label, option in options.items() if option.startswith(f"{number[0]} ")]
    return named[0] if len(named) == 1 else None


class _Reading:
    def __init__(self, text: str, mentions: list[Mention], numeric: bool) -> None:
        self._text, self._mentions, self._numeric = text, mentions, numeric
        self._markers = [marker.start() for marker in MARKERS.finditer(text)]

    def marked(self) -> Mention | None:
        """The last option that is called the answer, unless that is only hypothetical and another is plainly named."""
        near = {place for start in self._markers for place in range(start, start + REACH)}
        marked = (m for m in reversed(self._mentions) if m.start in near and self._before(m, AFTER_MARKER))
        hypothetical = None
        for mention in filter(self._not_rejected, marked):
            if not self._before(mention, _HYPOTHETICAL):
                return mention
            hypothetical = hypothetical or mention
        if hypothetical and all(self._before(m, _HYPOTHETICAL) for m in self._mentions if self._not_rejected(m)):
            return hypothetical
        return None

    def last_non_option(self) -> int:
        """The place of the last thing that is called the answer and is no option, or 0."""
        text, starts = self._text, {mention.start for mention in self._mentions}
        for marker in reversed(self._markers):
            for stray in _STRAY.finditer(text, marker, marker + REACH):
                is_other = starts.isdisjoint(range(*stray.span())) and (self._numeric or not stray[0][-1].isdigit())
                if is_other and AFTER_MARKER.match(text, marker, stray.start()):
                    if not _HYPOTHETICAL.search(text, max(0, marker - REACH), marker):
                        return stray.start()
                    break
        return 0

    def unmarked(self) -> str | None:
        text, since = self._text, self.last_non_option()
        labelled = [mention for mention in self._mentions if mention.by_label]
        if not since and labelled and _opens_the_reply(labelled, text) and self._not_rejected(labelled[0]):
            return _only(labelled[:1])
        if (lacking := last(_NOT_OFFERED, text)) and not any(
            m.start <= lacking.start() < m.end for m in self._mentions
        ):
            since = max(since, lacking.end())
        digit = _LAST_DIGIT.match(text)
        mentions = [m for m in self._mentions if m.start >= since and not self._is_a_step(m, digit)]
        mentions = list(filter(self._not_rejected, mentions))
        mentions = [mention for mention in mentions if not self._before(mention, _HYPOTHETICAL)] or mentions
        labelled = [mention for mention in mentions if mention.by_label]
        if labelled and _opens_the_reply(labelled, text):
            return _only(labelled[:1])
        ends = [end.end() for end in _SENTENCE_END.finditer(text)]
        ends_in_a_result = bool(self._numeric and digit and mentions and digit.end() > mentions[-1].end and ends)
        working = bool(since) or len(ends) >= _SHORT_REPLY or ends_in_a_result
        if chosen := [mention for mention in mentions if self._is_chosen(mention, working)]:
            return _only([mention for mention in chosen if mention.by_label] or chosen)
        if sounds_unsure(text) or not (picked := _only(labelled or mentions)):
            return None
        if not working:
            return picked
        # An answer stands in the last sentence, or closes a clause of the first.
        first, final = (ends[0], ends[-1]) if ends else (0, 0)
        placed = (m for m in labelled or mentions if m.start >= final or (m.end <= first and self._ends_a_clause(m)))
        opening = (m for m in labelled if m.start == 0 or (m.by_text and text[m.start - 1] == "\n"))
        return picked if any(opening) or any(m.by_text or self._is_set_apart(m) for m in placed) else None

    def _not_rejected(self, mention: Mention) -> bool:
        return not (_REJECTED_AFTER.match(self._text, mention.end) or self._before(mention, _REJECTED_BEFORE))

    def _is_a_step(self, mention: Mention, last_digit: re.Match[str] | None) -> bool:
        """Whether an option's number is only a step in the working, with another number after it."""
        if mention.by_label or not last_digit or last_digit.end() <= mention.end:
            return False
        return bool(
            _DIGIT.search(self._text, mention.start, mention.end) and not _REASON.match(self._text, mention.end)
        )

    def _is_chosen(self, mention: Mention, working: bool) -> bool:
        if _CHOSEN_AFTER.match(self._text, mention.end):
            return True
        # "So C is the capacity" picks nothing.
        firm = not working or self._ends_a_clause(mention) or self._before(mention, _CALLED_AN_OPTION)
        return (firm or (mention.by_label and mention.by_text)) and self._before(mention, _CHOSEN_BEFORE)

    def _is_set_apart(self, mention: Mention) -> bool:
        alone = self._text[mention.start - 1 : mention.start] in "\n" or self._text[: mention.start].endswith(
            (". ", ": ")
        )
        return self._before(mention, _CALLED_AN_OPTION) or (alone and self._ends_a_clause(mention))

    def _ends_a_clause(self, mention: Mention) -> bool:
        return bool(_ENDS_A_CLAUSE.match(self._text, mention.end))

    def _before(self, mention: Mention, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self._text, max(0, mention.start - REACH), mention.start))


def _only(mentions: Sequence[Mention]) -> str | None:
    labels = {label for mention in mentions for label in mention.labels}
    return labels.pop() if len(labels) == 1 else None


def _opens_the_reply(labelled: Sequence[Mention], text: str) -> bool:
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
    return bool(explains) or not (next_line or LABEL_TO_TEXT.fullmatch(between))
