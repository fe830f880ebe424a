"""What the readers of options and of true/false verdicts share."""

import re
import unicodedata
from collections.abc import Callable
from typing import TypeVar

from harness.data.answers import sounds_unsure
from harness.thinking import final_answer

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
