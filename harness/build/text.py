"""Making a generator's text plain and uniform, so that its look says nothing of the answer."""

import regex

from harness.audit.markup import marks
from harness.build.ledger import demand
from harness.data.plain import plain
from harness.data.terms import find_term, spellings

LONGEST_SENTENCE = 600
_FULL_WIDTH = r"[\p{Han}\p{Hiragana}\p{Katakana}]"


def folded(text: str) -> str:
    """Equal for texts that differ only in case, spacing and punctuation."""
    return regex.sub(r"[\s\p{P}]+", "", text.casefold()) or text


def usable(text: str, term: str) -> str:
    """As plain text. Raises Unusable if it cannot be made so."""
    demand(len(text) <= LONGEST_SENTENCE, "is too long")
    text = plain(text, term)
    spelling = spellings(term)[0]
    demand(not marks(text.replace(spelling, "term")), "has markup that cannot be removed")
    demand(regex.search(r"[\p{L}\p{N}]", text), "is empty")
    demand(not regex.search(r"[\p{Cc}\p{Cs}\ufffd]", text), "has broken characters")
    return text


def capitalised(text: str) -> str:
    """`gRPC` stays as it is."""
    return text[0].upper() + text[1:] if text.split()[0].islower() else text


def closed(text: str) -> str:
    """Ends like a sentence."""
    if regex.search(r"\p{STerm}[\"”’')»」]?$", text):
        return text
    return text.rstrip(",;:，、 ") + ("。" if regex.search(_FULL_WIDTH, text) else ".")


def replaced(sentence: str, term: str, substitute: str) -> str:
    span = find_term(term, sentence)
    return sentence[: span[0]] + substitute + sentence[span[1] :] if span else sentence
