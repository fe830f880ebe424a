"""The benchmark's rules about text: prefixes, matching, farewells and length."""

import re
from typing import Literal

from harness.tasks.clarq.quest import Language

FarewellRule = Literal["any_case", "published"]

PREFIX = "Jax: "
END_MARKS = "，。？！,.?!"

_PUBLISHED_ZH = r"\A再见\Z|再见([！。，!., \n]|Jax)|[，。., \n]再见"
_FAREWELLS = {
    ("published", "en"): re.compile(r"\AGoodbye\Z|Goodbye[!., \n]|[., \n]Goodbye"),
    ("published", "zh"): re.compile(_PUBLISHED_ZH),
    ("any_case", "en"): re.compile(r"(?<![a-z])goodbye(?![a-z])", re.IGNORECASE),
    ("any_case", "zh"): re.compile(rf"{_PUBLISHED_ZH}|再见\W*\Z", re.IGNORECASE),
}


def bare(line: str) -> str:
    return (line[4:] if line[:4].lower() == "jax:" else line).strip()


def normalised(line: str, language: Language) -> str:
    return (bare(line).lower() if language == "en" else bare(line)).rstrip(END_MARKS)


def states(turn: str, fact: str, language: Language) -> bool:
    return normalised(fact, language) in normalised(turn, language)


def is_farewell(turn: str, language: Language, rule: FarewellRule) -> bool:
    return bool(_FAREWELLS[rule, language].search(turn))


def length(turn: str, language: Language) -> int:
    """As published: spaces in English, code points in Chinese."""
    return turn.strip().count(" ") if language == "en" else len(turn.strip())


def chinese_share(text: str) -> float:
    """Han characters, as a share of those and ASCII letters."""
    han, letters = (sum(map(len, re.findall(run, text))) for run in ("[\u4e00-\u9fa5]+", "[A-Za-z]+"))
    return han / max(han + letters, 1)
