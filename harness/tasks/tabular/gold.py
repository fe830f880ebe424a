"""Which option a gold cell names. The column is read in one way throughout, and never by a guess."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from harness.errors import UserError

_MARKED_LETTER = re.compile(r"(?is)(?:option |choice )?[(\[]?([a-z])(?:[.):\]]\s*(.*))?")


@dataclass(frozen=True)
class Posed:
    options: tuple[str, ...]
    names: tuple[str, ...]  # what the file calls them: column names, keys or labels; perhaps nothing
    gold: str


def _by_letter(cell: str, posed: Posed) -> int | None:
    names = [name.casefold() for name in posed.names]
    if cell.casefold() in names:
        return names.index(cell.casefold())
    if not (marked := _MARKED_LETTER.fullmatch(cell)):
        return None
    position = ascii_uppercase.find(marked[1].upper())
    fits = 0 <= position < len(posed.options) and marked[2] in (None, "", ".", posed.options[position])
    return position if fits else None


def _by_index(first: int) -> Callable[[str, Posed], int | None]:
    def position(cell: str, posed: Posed) -> int | None:
        number = re.fullmatch(r"([0-9]{1,2})(?:[.,]0+)?", cell)
        return int(number[1]) - first if number and 0 <= int(number[1]) - first < len(posed.options) else None

    return position


def _by_text(cell: str, posed: Posed) -> int | None:
    for form in (str, lambda text: " ".join(text.casefold().split())):
        if found := [position for position, option in enumerate(posed.options) if form(option) == form(cell)]:
            return found[0] if len(found) == 1 else None
    return None


READINGS = {"letter": _by_letter, "index0": _by_index(0), "index1": _by_index(1), "text": _by_text}
IN_WORDS = {
    "letter": "an option's letter",
    "index0": "an option's number, counted from 0",
    "index1": "an option's number, counted from 1",
    "text": "the text of one option",
}


def reading_of(rows: Sequence[Posed], where: str) -> str:
    """The reading that fits the most rows. Refuses if another fits about as well and names other options."""
    positions = {name: [read(row.gold, row) for row in rows] for name, read in READINGS.items()}
    misfits = {name: found.count(None) for name, found in positions.items()}
    best = min(misfits, key=lambda name: misfits[name])
    # Once the best has broken rows, one slip more or less is no evidence.
    rivals = [
        name
        for name, found in positions.items()
        if misfits[name] <= 2 * misfits[best]
        and any(None not in pair and pair[0] != pair[1] for pair in zip(found, positions[best], strict=True))
    ]
    if rivals:
        ways = "".join(f"\n  task.gold={name} if it is {IN_WORDS[name]}" for name in (best, *rivals))
        raise UserError(f"{where} can be read in more than one way. Add:{ways}")
    return best
