"""What all readers of replies share: the reply as plain text, and the words that say which part of it counts."""

import re
import unicodedata
from collections.abc import Callable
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
    r"(?:answer|verdict|judge?ment|label|(?:final|correct|right|best|my) (?:option|choice)"
    r"|antwort|antwoord|réponse|respuesta|risposta|resposta|ответ)\b|答案|回答)"
)
_IS = r"(?:is|was|would be|should be|must be|will be|remains|ist|lautet|est|es|è|é|[:=-]|是|为)"
AFTER_MARKER = re.compile(
    rf"{MARKER}(?: here| to (?:this|the) \w+)?[\"'\s]*(?:{_IS}\s*)+"
    r"(?:(?:clearly|probably|definitely|likely|therefore|thus|option|choice|letter|number)\s+)*[\s\"'(\[<{]*$",
    re.I,
)
MARKERS = re.compile(rf"(?=[avjlfcrbmо答回]){MARKER}", re.I)  # its first letter rules out most places quickly
_MARKED = re.compile(rf"{MARKERS.pattern}\s*:", re.I)
_RETRACTION = re.compile(
    r"(?=[waoc])\b(?:wait(?=[,.!:])|actually(?=,.{0,25}$)|on second thoughts?|correction(?=:))", re.I
)
_NEXT_TURN = re.compile(
    r"(?:^|\n|[.?!] +)[#* ]{0,8}(?:(?:(?:Next|New) [Qq]uestion|Question|Q|Exercise|Problem|User|Human)"
    r"(?: ?\d+)?\*{0,2} ?:|(?=The following (?:are|is a) multiple.choice))(?=\s*([^\n]{0,300}))"
)
_ECHOED, _ECHOED_AT_THE_START = 0.9, 0.5  # of a heading's words are the real question's

_TYPOGRAPHY = (("’", "'"), ("“", '"'), ("”", '"'), ("−", "-"))
_LATEX_TEXT = re.compile(r"\\(?:text\w*|math\w+)\{([^{}]*)\}")
_BOXED = re.compile(r"\\boxed\{([^{}]*)\}|<answer>([^<]*)</answer>")
_MARKUP = re.compile(r"[*`$\u200b-\u200d\u2060\ufeff]|\\[()\[\]]|_(?:(?<!\w_)_*+(?=[^\W_])|(?<=[^\W_]_)_*+(?![\w{]))")


def plain(text: str) -> str:
    """Text without markup, invisible characters or typographic variants."""
    text = unicodedata.normalize("NFKC", text)
    for fancy, simple in _TYPOGRAPHY:
        text = text.replace(fancy, simple)
    text = _MARKUP.sub("", _BOXED.sub(r" Answer: \1\2.", _LATEX_TEXT.sub(r"\1", text)))
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))


def trimmed_reply(reply: str, question: str = "") -> str:
    """The reply without its thoughts, and without any further question that the model went on to invent."""
    text = final_answer(reply)
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]}…\n…{text[-MAX_CHARACTERS // 2 :]}"
    asked, marked = set(re.findall(r"\w+", question.lower())), None
    for turn in _NEXT_TURN.finditer(text):
        words = re.findall(r"\w+", turn[1].lower())
        known = sum(word in asked for word in words) / max(len(words), 1)
        marked = marked or re.search(rf"{MARKER} ?{_IS}|$", text, re.I)
        if turn.start() == 0:
            repeats = not asked or known >= _ECHOED_AT_THE_START
        else:
            repeats = known == 1 or (known >= _ECHOED and bool(marked and marked.start() > turn.start()))
        if not repeats:
            return text[: turn.start() + 1 if turn.start() else 0].strip()
    return text


def answer_text(reply: str, question: str = "") -> str:
    return plain(trimmed_reply(reply, question))


def last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return next(reversed(list(pattern.finditer(text))), None)


def read_final(
    text: str, read: Callable[[str], T | None], refuses: Callable[[str], object] = sounds_unsure
) -> T | None:
    """Reads a reply's final answer: a change of mind, or a later `Answer:`, overrules what came before."""
    if (retraction := last(_RETRACTION, text)) and (answer := read(text[retraction.end() :])) is not None:
        return answer
    if marker := last(_MARKED, text):
        rest = text[marker.end() :].strip()
        if (answer := read(rest)) is not None or refuses(rest):
            return answer
    return read(text)
