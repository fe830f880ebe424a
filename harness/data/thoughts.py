"""Telling a reasoning model's thoughts from its answer, however its family marks them."""

import re

OPEN = "<think>"

# What opens a thought, and what ends it.
_MARKS = (
    (r"<(?:think|thinking|thought|reasoning|seed:think)>", r"</(?:think|thinking|thought|reasoning|seed:think)>"),
    (r"\[THINK\]", r"\[/THINK\]"),  # Magistral
    (r"◁think▷", r"◁/think▷"),  # Kimi
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|channel>", r"<channel\|>"),  # Gemma
    (r"<unused94>", r"<unused95>"),  # MedGemma
    # gpt-oss, as it writes it and as it reads once the special tokens are dropped
    (
        r"<\|channel\|>(?:analysis|commentary)",
        r"<\|channel\|>final ?(?:<\|constrain\|>\w{1,20})?<\|message\|>|assistantfinal",
    ),
    (r"Here is my thought process:", r"Here is my response:"),  # Granite
    (r"Here are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
)
# Where the marks are ordinary words, a model that does not think may write the first and go on to its answer.
_OPENING = re.compile("|".join(opening for opening, _ in _MARKS if not opening.startswith("Here")), re.I)
_CLOSING = re.compile("|".join(closing for _, closing in _MARKS), re.I)
_FIRST = re.compile(r"[<\[◁]|assistantfinal|Here is my response:")  # every mark has one, and this finds it fast
_BARE_ANALYSIS = re.compile(r"\s*analysis[A-Z]")
_AROUND_THE_ANSWER = re.compile(
    r"<\|(?:return|end|(?:begin|end)_of_solution|(?:START|END)_RESPONSE)\|>|</?response>|\[END FINAL RESPONSE\]"
)
_CHANNEL_TOKENS = ("<|channel|>", "<|message|>")


def answer_span(text: str) -> tuple[int, int, bool]:
    """Where the answer starts and ends, and whether a thought is still open. The prompt may have opened one."""
    if not _FIRST.search(text):
        return (0, 0, True) if _BARE_ANALYSIS.match(text) else (0, len(text), False)
    start = max((closing.end() for closing in _CLOSING.finditer(text)), default=0)
    if opening := _OPENING.search(text, start):
        return start, opening.start(), True
    if start and not text[start:].strip() and (opening := _OPENING.search(text)):  # the answer came first
        return 0, opening.start(), False
    return (0, 0, True) if not start and _BARE_ANALYSIS.match(text) else (start, len(text), False)


def without_thoughts(text: str) -> str:
    start, end, _ = answer_span(text)
    return (_AROUND_THE_ANSWER.sub("", text[start:end]) if start else text[:end]).strip()


def has_closed(text: str) -> bool:
    return bool(_FIRST.search(text) and _CLOSING.search(text))


def ends_in_opening(prompt: str) -> bool:
    return any(not prompt[opening.end() :].strip() for opening in _OPENING.finditer(prompt, max(0, len(prompt) - 64)))


def is_mark(token: str) -> bool:
    """A special token that has to stay in a decoded reply, or the thoughts could not be found in it."""
    return token in _CHANNEL_TOKENS or bool(_OPENING.fullmatch(token) or _CLOSING.fullmatch(token))
