"""Answers that are not one number: a pair, an interval, a formula, a matrix."""

import re

from harness.data.answers import braced, result_of, verbatim
from harness.judges.algebra import same_value
from harness.judges.cues import last
from harness.judges.numbers import OPENS_A_BOX, STATED
from harness.judges.units import unit_at

_FORMULA = re.compile(r"\$\$?([^$]+)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]", re.S)
_UNIT = re.compile(r"\\(?:text|mbox|mathrm)\{([^{}]*)\}(?:\^\{?\d\}?)?\s*$")
_WORD = re.compile(r"(?<![\\A-Za-z])(?<!begin\{)(?<!end\{)(?!(?:and|sqrt|sin|cos|tan|log|exp)\b)[A-Za-z]{3,}")
# Algebra would take a time or a date for a quotient, a range for a difference, and drop the base of 52_8.
_NO_ALGEBRA = re.compile(r"\d:\d|\d/\d+/\d|^\d+ ?[-–] ?\d+$|\d_")


def is_mathematics(gold: str) -> bool:
    return bool(re.search(r"[\d\\+*/^=√π∞]|\b[a-z] ?- ?[a-z]\b|^[a-z]$", _expression(gold)) or OPENS_A_BOX.search(gold))


def same_expression(gold: str, reply: str) -> bool | None:
    """None if the two could not be compared."""
    gold, answer = _expression(gold), _expression(reply)
    if _unspaced(gold) == _unspaced(answer):
        return True
    (gold, wanted), (answer, unit) = _without_unit(gold), _without_unit(answer)
    if not answer or _WORD.search(gold) or _NO_ALGEBRA.search(gold) or (wanted and unit and wanted != unit):
        return False
    return not _WORD.search(answer) and same_value(gold, answer)


def _expression(text: str) -> str:
    """What is boxed. Or else the last formula of what is called the answer, or of the last line."""
    if box := last(OPENS_A_BOX, text):
        return braced(text, box.end()).strip()
    stated = last(STATED, text)
    line = (
        text[stated.end() :].strip(" :*\n").partition("\n")[0]
        if stated
        else result_of(text).strip().rpartition("\n")[2]
    )
    formulas = [next(filter(None, found)) for found in _FORMULA.findall(line)]
    # Several formulas may be one answer, as in "$2$ and $3$".
    is_in_prose = formulas and _WORD.search(_FORMULA.sub(" ", line))
    return verbatim(formulas[-1] if is_in_prose else re.sub(r"(?<!\\)\$|\\[()\[\]]", "", line))


def _without_unit(text: str) -> tuple[str, frozenset[str] | None]:
    found = _UNIT.search(text)
    unit = found and unit_at(found[1].strip())
    return (text[: found.start()], unit.readings) if found and unit else (text, None)


def _unspaced(text: str) -> str:
    return re.sub(r"(?<!\d) | (?!\d)", "", verbatim(result_of(rf"\boxed{{{text}}}")).casefold())
