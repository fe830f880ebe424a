"""Comparing open answers by their words: by our rule, which keeps what changes a value or a name, or by SQuAD's."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable

from harness.data.replies import tidy

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_ENCLOSED = re.compile(r"""(\*\*?|`+|["'])(.+)\1|“(.+)”""")
_BOX = re.compile(r"\\(?:boxed|fbox)\{")
_FINAL_MARK = re.compile(r"(?:^|\s)#### ?(\S[^\n]*)\s*\Z")  # GSM8K's
_LETTER = r"[^\W\d_]"
# All that a match overlooks, in this order. Any other sign counts.
_OVERLOOKED = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[‐‑–—]", "-"),
        (r"(?<=[$(]) | (?=[%)])", ""),
        (r"[‘“”„«»]", lambda quote: "'" if quote[0] == "‘" else '"'),
        (r"""(?<!\S)(\*\*?|`+|["'])(?=\S)(.{1,300}?)(?<=\S)\1(?![\w*])""", r"\2"),  # quotes and emphasis
        (rf"(?<!\S)\(({_LETTER}[\w ,.'-]{{0,300}}|\d{{4}})\)(?![^\s.,;:])", r"\1"),  # Paris (France), Up (2009)
        (r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)", lambda number: number[0].replace(",", "")),  # 1,200
        (r"(?<=[^\s.,;:!?])(?:[.,;:?]|(?<!\d)!){1,3}(?!\S)", " "),
        (rf"(?<={_LETTER})[,;](?=\w)|[，。、；！？](?!(?<=\d.)\d)", " "),
        (r"(?<= )[.,;:](?= |$)", ""),
        (rf"(?<={_LETTER})[.'](?={_LETTER})|(?<=\ws)'(?!\w)|(?<=\d)'(?=s\b)", ""),  # U.S., John's, the 1990's
        (rf"(?<={_LETTER}{{2}})-(?=\w)|(?<=\w)-(?={_LETTER}{{2}})", ""),  # Jean-Luc and COVID-19, but not x-y
        (r"^an? +(?=\w\w)|(?<!\S)the +(?=\w)", ""),  # but not the A of vitamin A
    )
]


class SquadGolds(list[str]):
    """Accepted answers that are compared by SQuAD's rule, as those of the published data sets are."""


def squad_normalised(text: str) -> str:
    """Lower the case, and drop ASCII punctuation and articles. So 1.5 equals 15, and "A" equals nothing."""
    return " ".join(_ARTICLE.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


def normalised(text: str) -> str:
    """Drop case, articles and the punctuation of prose. Of a worked answer, keep only the boxed or marked result."""
    text = whole = verbatim(result_of(text)).casefold()
    for pattern, replacement in _OVERLOOKED:
        text = pattern.sub(replacement, text)
    return " ".join(text.split()) or whole


def result_of(text: str) -> str:
    """What a worked answer boxes or marks as its result; otherwise the whole."""
    if boxes := list(_BOX.finditer(text)):
        result = re.sub(r"\\(?:text\w*|math\w+)\{([^{}]*)\}", r"\1", braced(text, boxes[-1].end()))
        return result or text
    return marked[1] if (marked := _FINAL_MARK.search(text)) else text


def braced(text: str, start: int) -> str:
    """The text from `start` to the closing brace that matches the one before it."""
    depth = 1
    for brace in re.finditer("[{}]", text[start:]):
        if not (depth := depth + (1 if brace[0] == "{" else -1)):
            return text[start : start + brace.start()]
    return ""


def verbatim(text: str) -> str:
    """Drop enclosing quotes or emphasis, a final full stop, and the `.0` that a table adds to a whole number."""
    text = tidy(text).replace("−", "-").replace("’", "'")
    for _ in range(3):
        text = text[:-1] if len(text) > 1 and text[-1] in ".。" else text
        text = (enclosed[2] or enclosed[3]).strip() if (enclosed := _ENCLOSED.fullmatch(text)) else text
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def exact_match(answer: str, golds: Iterable[str], squad: bool = False) -> bool:
    form = squad_normalised if squad else normalised
    return bool(squad or answer.strip()) and form(answer) in map(form, golds)


def token_f1(answer: str, golds: Iterable[str], squad: bool = False) -> float:
    form = squad_normalised if squad else normalised
    words = Counter(form(answer).split())
    best = 0.0
    for gold in golds:
        wanted = Counter(form(gold).split())
        if shared := (words & wanted).total():
            best = max(best, 2 * shared / (words.total() + wanted.total()))
    return best


def word_overlap(answer: str, golds: Iterable[str], squad: bool = False) -> float:
    """The share of the shorter side's words that the other has too, so that a full sentence loses nothing."""
    words, best = _words(answer, squad), 0.0
    for wanted in (_words(gold, squad) for gold in golds):
        if squad or not (words - wanted) & {"not", "never", "isnt", "wasnt"}:  # "not Paris" holds the gold's words too
            best = max(best, len(words & wanted) / max(1, min(len(words), len(wanted))))
    return best


def _words(text: str, squad: bool) -> set[str]:
    letters = (letter for letter in unicodedata.normalize("NFKD", text.lower()) if not unicodedata.combining(letter))
    if squad:
        return set(re.findall(r"[^\W_]+", "".join(letters))) - {"a", "an", "the"}
    return set(normalised(re.sub(rf"(?<={_LETTER}{{2}})-(?=\w)", " ", "".join(letters))).split())


def by_squad(gold: object) -> bool:
    return isinstance(gold, SquadGolds)
