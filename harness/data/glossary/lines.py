"""A glossary as lines of text, each with a term, a gap and a meaning."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from harness.data.grids import has_quoting, unquoted
from harness.data.tables import Record, Table
from harness.errors import require

Line = tuple[int, str]

_TAB = r"(?<!\s)\s*\t\s*"
_SPACES = r"\s{2,}"
# The lookbehind keeps a long run of spaces from being tried at each of its places.
_GAPS = (r":\s+", r"(?<!\s)\s+(?:--?|[–—])\s+", r"(?<!\s)\s+=\s+", "：", "—", _SPACES)
_LISTED = re.compile(r"(?:[-*+•◦▪–]|\(?\d{1,6}[.)])\s+")


def entry(number: int, term: str, meaning: str) -> Record:
    return Record(number, {"term": term, "meaning": meaning})


def first_gap(line: str) -> str | None:
    starts = {gap: found.start() for gap in _GAPS if (found := re.search(gap, line))}
    return min(starts, key=lambda gap: starts[gap], default=None)


def split_entry(line: str) -> list[str]:
    """Split a line at its first gap. A line without one stays whole."""
    return re.split(gap, line, maxsplit=1) if (gap := first_gap(line)) else [line]


def read_lines(table: Table, lines: list[Line]) -> Iterator[Record]:
    """Quotes are text, unless a spreadsheet added them or they set off the term, as in `"blim": "a lid"`."""
    if len(lines) > 2 and "\t" not in lines[0][1] and not first_gap(lines[0][1]):
        table.notes.append(f"{table.name}: line {lines[0][0]}, {lines[0][1][:60]!r}, was skipped as a title.")
        lines = lines[1:]
    if 2 * sum(bool(_LISTED.match(line)) for _, line in lines) > len(lines):
        lines = [(number, line[mark.end() :] if (mark := _LISTED.match(line)) else line) for number, line in lines]
    gap = _SPACES if any("\t" in line for _, line in lines) else _common_gap([line for _, line in lines])
    if not gap and lines:
        table.notes.append(
            f"{table.name}: its lines part term and meaning in different ways. Each was split at its first."
        )
    quoting = has_quoting([re.split(_TAB, line) for _, line in lines])
    for number, line in lines:
        cells = re.split(_TAB, line) if "\t" in line else re.split(gap, line, maxsplit=1) if gap else split_entry(line)
        require(
            len(cells) == 2,
            f"{table.name}, line {number}: expected a term, then a tab, a colon, a dash or two spaces, "
            f"then its meaning, not {line[:60]!r}.\n"
            "Fix the line, or give the file a header that names the columns term and meaning.",
        )
        in_quotes = quoting if "\t" in line else unquoted(cells[0]) != cells[0]
        term, meaning = map(unquoted, cells) if in_quotes else cells
        yield entry(number, term.removesuffix(":") or term, meaning)


def _common_gap(lines: Sequence[str]) -> str | None:
    """The gap that comes first in most lines, if every line has it. A meaning may hold the others."""
    shared = [gap for gap in _GAPS if all(re.search(gap, line) for line in lines)]
    firsts = Counter(map(first_gap, lines))
    return next((gap for gap, _ in firsts.most_common(1) if gap in shared), None)
