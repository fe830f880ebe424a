"""Reading the final number of a reply or of a worked gold."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal

from harness.data.answers import braced
from harness.judges.cues import MARKER, REACH, last
from harness.judges.units import Unit, unit_at

DecimalMark = Literal[".", ","]
MAX_DIGITS = 100

_WORDS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen".split()  # noqa: SIM905
_WORDS += ["sixteen", "seventeen", "eighteen", "nineteen", "twenty"]
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_REWRITTEN = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"<<[^<>]{0,200}>>", ""),  # GSM8K's calculator notes
        (r"[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda raised: f"^{raised[0].translate(_RAISED)}"),
        (r"[¼-¾⅐-⅞]", lambda part: " " + unicodedata.normalize("NFKC", part[0])),
        (r"(?<=\d)(?:\\,|[\u00a0\u2009\u202f'’])(?=\d{3}(?!\d))", ""),
        (r"\{,\}|,\\!", ","),
        (r"\\(?:text\w*|math\w+)\{([^{}]*)\}", r" \1"),
        (r"\\[dt]?frac(?:\{(-?[\d.,]+)\}|(\d))(?:\{([\d.,]+)\}|(\d))", r" \1\2/\3\4"),
        (r"\^\{(-?\d+)\}", r"^\1"),
        (r"\^(?:\{\\circ\}|\\circ)", "°"),
        (r"\\\\|\\[,;! ()\[\]]|\\q?quad|\\displaystyle|\\(?:begin|end)\{(?:align|equation|gather)[a-z]*\*?\}", " "),
        (r"\\(?:times|cdot)", "×"),
        (r"\\approx", "≈"),
        (r"\\?[$€£¥₹]|`|\\(?=%)", ""),
        (r"−|(?<!\w)–(?=\d)", "-"),
        ("⁄", "/"),
        (r"[^\S\n]+", " "),
        (r"(?<![^\n={(])- (?=\d+/\d)", "-"),
    )
]
_DIGITS = r"(?:\d+(?:[.,]\d+)*+|\.\d+)"
_NUMBER = re.compile(
    rf"(?P<sign>(?<![\w)%])[-+])?(?<![\d.A-Za-z])(?:(?P<whole>\d+) (?=\d{{1,2}}/\d))?(?P<digits>{_DIGITS})"
    rf"(?: ?/ ?(?P<under>{_DIGITS}))?(?:(?:[eE]| ?[×x*] ?10\^)(?P<power>[-+]?\d+))?"
    rf"(?: (?P<scale>{'|'.join(_SCALES)})\b)?(?P<percent> ?(?:%|per ?cent\b))?"
)
# These make a number a part of something whose value is another: 2^10, 3\sqrt{2}, 2π, 10:30, 1/2/2020.
_BOUND_BEFORE = re.compile(r"(?:\\sqrt\{?|√|sqrt\(|\d[:/]|[\d)]\^-?|\}\{|\\[dt]?frac\{)$")
_BOUND_AFTER = re.compile(r"\^|[:/]\d| ?(?:\\sqrt|\\pi|[√π])")
_NOT_A_VALUE = re.compile(r"(?:[^\W\d]\^-?|[^\W\d]_\{?|[A-Z]{2}-)$")  # m^2, x_1, COVID-19
_ALTERNATIVE = re.compile(r"(?: ?(?:,? or|to|-|–) ?)")
_PARENTHESES = re.compile(r"\([^()\n]*\)")
_BOLD = re.compile(r"\*\*([^*\n]{1,80})\*\*")
OPENS_A_BOX = re.compile(r"\\(?:boxed|fbox)\{")
STATED = re.compile(
    r"(?:^|\s)#### ?(?=[-+.]?\d[^\sA-Za-z]*(?:(?<=\d) [a-z]+)?$)"  # GSM8K's mark, and not a numbered heading
    rf"|<answer>|{MARKER}(?: to (?:this|the) \w+)?[\"* ]*(?:(?:is|would be|must be)\b|[:=是为：])+",
    re.I | re.M,
)
_CLAUSE = re.compile(r"[\s:*]*+((?:(?![.!?;]\s|\n|</answer>|\b(?:because|since)\b|, (?:as|which|not)\b).)*)")
_PAIR = re.compile(r"\s*[(\[]-?\d+,(?!\d{3}[)\]])\d+[)\]]\.?\s*")
_PROSE = re.compile(r"(?<![\\A-Za-z{])(?!(?:sqrt|sin|cos|tan|log|ln|pi|and|or)\b)[^\W\d_]{2,}")
# Beside a number, these make it a part of a formula: 2x+5, x^2, 1 \pm 2, (3, \infty), x < 4, 52_8.
_ALGEBRA_BEFORE = re.compile(r"[\\^_<>≤≥∞π√±]|\b(?:[a-z]|sin|cos|tan|log|ln) ?[-+*/(,]? ?$")
_ALGEBRA_AFTER = re.compile(r"^[a-z]\b|[\\_<>≤≥∞π√±]|\+ ?\w|(?<!\^)- ?\w\b|^ ?[/,] ?[a-z]\b")
_SEVERAL_RESULTS = re.compile(r"^\s*\w ?= ?-?[\d./]+ ?(?:[,;]|and|or) ?\w ?=")  # x = 2, y = 3
_DENIED = re.compile(r"\bnot $")


@dataclass(frozen=True)
class Number:
    value: Fraction  # as it is written: 50 for 50%
    percent: bool = False
    unit: Unit | None = None
    digits: str = field(default="", compare=False)  # as they stand in the text

    def __str__(self) -> str:
        shown = str(self.value) if self.value.denominator == 1 else f"{float(self.value):.15g}"
        return shown + "%" * self.percent

    def equals(self, gold: "Number", relative: float = 0.0, absolute: float = 0.0) -> bool:
        """Where only one is a percentage, 50% is both 50 and 0.5."""
        scales = {1} if self.percent == gold.percent else {1, Fraction(1, 100) if self.percent else 100}
        # A gold that was once a float may be off in its last digit.
        rounding = 0 if gold.value.denominator == 1 else Fraction(1, 10**14)
        allowed = max((Fraction(str(relative)) + rounding) * abs(gold.value), Fraction(str(absolute)))
        return any(abs(self.value * scale - gold.value) <= allowed for scale in scales)


def final_number(text: str, decimal_mark: DecimalMark = ".") -> Number | None:
    """Reads the number that is boxed or called the answer, whichever comes later, or else the last number."""
    number = _final_number(text, decimal_mark)
    if not number or number.unit or not number.digits:
        return number
    # A dollar sign that another one closes is LaTeX's.
    digits = rf"{re.escape(number.digits)}(?![.,]?\d)"
    sign = rf"([€£¥₹]|(?<=\\)\$|\$(?![^$\n]{{0,200}}\$(?!-?\d))|USD|EUR|GBP) ?-?{digits}|(?<![\d.,]){digits} ?([€£¥₹])"
    money = last(re.compile(sign), text)
    return replace(number, unit=unit_at(money[1] or money[2])) if money else number


def _final_number(text: str, decimal_mark: DecimalMark) -> Number | None:
    for pattern, replacement in _REWRITTEN:
        text = pattern.sub(replacement, text)
    text = unicodedata.normalize("NFKC", text).strip()
    box, stated = last(OPENS_A_BOX, text), last(STATED, text)
    if box and not (stated and stated.start() > box.end() and _clause(text, stated.end())):
        boxed = braced(text, box.end())
        return _with_unit(_stated(boxed, decimal_mark), text[box.end() + len(boxed) + 1 :])
    if stated and (clause := _clause(text, stated.end())):
        return _stated(clause, decimal_mark)
    rest = text[stated.end() if stated else 0 :]
    final_line = next((line for line in reversed(rest.split("\n")) if re.search(r"\d", line)), rest)
    if (
        len(bold := [part for part in _BOLD.findall(final_line) if re.search(r"\d", part)]) == 1
        and "=" not in final_line
    ):
        return _with_unit(_stated(bold[0], decimal_mark), final_line.partition(f"**{bold[0]}**")[2])
    if _is_a_formula(final_line):
        return None
    outside = _PARENTHESES.sub("", final_line)
    return _chosen(outside if re.search(r"\d", outside) else final_line, -1, decimal_mark)


def _with_unit(number: Number | None, rest: str) -> Number | None:
    """Adds the unit that follows a number's box or its bold type."""
    return replace(number, unit=unit_at(rest)) if number and not number.unit else number


def _clause(text: str, start: int) -> str:
    """What is called the answer, if it holds a number."""
    found = _CLAUSE.match(text, start, start + 4 * REACH)
    return found[1] if found and (re.search(r"\d", found[1]) or _in_words(found[1])) else ""


def _stated(text: str, decimal_mark: DecimalMark) -> Number | None:
    if _SEVERAL_RESULTS.search(text) or _is_a_formula(text):
        return None
    outside = _PARENTHESES.sub("", text)
    result = re.split("[=≈]", outside if re.search(r"\d", outside) else text)[-1]
    return None if re.search(r"\d ?[+×] ?(?!10\^)\d|\d [-*x] (?!10\^)\d", result) else _chosen(result, 0, decimal_mark)


def _chosen(text: str, place: int, decimal_mark: DecimalMark) -> Number | None:
    """The first or the last number. There is none if the text wavers between it and its neighbour."""
    text = text.replace("**", "")
    if re.fullmatch(r"\W*\d{1,3}(?: \d{3})+(?:[.,]\d+)?\W*", text):  # among words, spaces may part two numbers
        text = text.replace(" ", "")
    found = [
        number
        for number in _NUMBER.finditer(text)
        if not any(
            pattern.search(text, max(0, number.start() - 6), number.start()) for pattern in (_NOT_A_VALUE, _DENIED)
        )
    ]
    if not found:
        return _in_words(text)
    if _is_not_one_number(text, found, decimal_mark):
        return None
    pair, number = found[:2] if place == 0 else found[-2:], found[place]
    if len(pair) == 2 and _ALTERNATIVE.fullmatch(text, pair[0].end(), pair[1].start()):
        changes = place and text[: pair[0].start()].endswith("from ")  # "it rose from 3 to 5"
        if not changes and _value(pair[0], decimal_mark) != _value(pair[1], decimal_mark):
            return None
    if _BOUND_BEFORE.search(text, max(0, number.start() - 8), number.start()) or _BOUND_AFTER.match(text, number.end()):
        return None
    return _value(number, decimal_mark)


def _is_not_one_number(text: str, found: list[re.Match[str]], decimal_mark: DecimalMark) -> bool:
    """Whether the text is only a list, a pair or an expression: 12 and 30, (2,7), 2x+5, 2 hours 30 minutes."""
    if _PAIR.fullmatch(text) or _SEVERAL_RESULTS.search(text):
        return True
    if "=" in text or "≈" in text:
        return False
    words = re.findall(r"[^\W\d_]{2,}", _NUMBER.sub(" ", text))
    several = len({_value(number, decimal_mark) for number in found}) > 1
    return several and all(word == "and" or unit_at(word) for word in words)


def _is_a_formula(text: str) -> bool:
    """Whether a text without words ends in more than a number and its unit."""
    result = re.split("[=≈]", text)[-1].strip()
    number = _NUMBER.search(result)
    if _PROSE.search(text) or not re.search(r"\d", text):
        return False
    if not number:
        return True
    rest = result[number.end() :]
    has_a_unit = re.fullmatch(r"[a-z]\.?|[a-z]/[a-z].*", rest) and unit_at(rest)
    return bool(_ALGEBRA_BEFORE.search(result[: number.start()]) or (_ALGEBRA_AFTER.search(rest) and not has_a_unit))


def _in_words(text: str) -> Number | None:
    word = text.strip(" .!*").lower()
    return Number(Fraction(_WORDS.index(word))) if word in _WORDS else None


def _value(number: re.Match[str], decimal_mark: DecimalMark) -> Number | None:
    if len(number[0]) > MAX_DIGITS or abs(power := int(number["power"] or 0)) > MAX_DIGITS:
        return None
    over, under = (_decimal(digits, decimal_mark) for digits in (number["digits"], number["under"] or "1"))
    if over is None or not under:
        return None
    size = (int(number["whole"] or 0) + over / under) * Fraction(10) ** power * _SCALES.get(number["scale"], 1)
    unit = unit_at("%") if number["percent"] else unit_at(number.string, number.end())
    return Number(-size if number["sign"] == "-" else size, bool(number["percent"]), unit, number["digits"])


def _decimal(digits: str, decimal_mark: DecimalMark) -> Fraction | None:
    """Parses digits with separators. `decimal_mark` decides the one ambiguous case, as in 1,500."""
    for point in (decimal_mark, "," if decimal_mark == "." else "."):
        group = re.escape("," if point == "." else ".")
        grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"  # 1,500 or 1,50,000
        if parts := re.fullmatch(rf"({grouped}|\d*)(?:{re.escape(point)}(\d+))?", digits):
            decimals = parts[2] or ""
            return Fraction(int(re.sub(r"\D", "", parts[1]) + decimals), 10 ** len(decimals))
    return None
