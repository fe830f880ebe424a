"""Marks that a generator or a copy leaves behind in text."""

import re

_MARKS = {
    "asterisks": r"\*\*|^\s*\*",
    "backticks": r"`",
    "a leading label": r"^\W*(?i:sentence|question|answer|example|option|correct|incorrect|true|false)[\w ]{0,12}:",
    "a list or heading mark": r"^\s*(?:\d{1,2}[.)]|[-•]|#+)\s",
    "enclosing quotes": r"^\s*[\"“].*[\"”]\.?\s*$",
    "HTML": r"</?[a-zA-Z]\w{0,9}/?>|&[a-z]{2,6};",
}
_PATTERNS = {name: re.compile(pattern, re.S) for name, pattern in _MARKS.items()}
_ANY = re.compile("|".join(_MARKS.values()), re.S)


def marks(text: str) -> list[str]:
    return [name for name, pattern in _PATTERNS.items() if pattern.search(text)] if _ANY.search(text) else []
