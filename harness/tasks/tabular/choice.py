"""task=choice: questions with 2 to 26 options."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from string import ascii_lowercase, ascii_uppercase
from typing import Literal

from harness.data.columns import BadCell, Columns, as_text
from harness.data.tables import Record, column_key
from harness.errors import UserError, require
from harness.records import Dataset, Form, Item
from harness.tasks.arranging import arranged, movable
from harness.tasks.tabular.options import options_in, without_letters
from harness.tasks.tabular.task import TabularTask

_MARKED_LETTER = re.compile(r"(?is)(?:option |choice )?[(\[]?([a-z])(?:[.):\]]\s*(.*))?")

_STEMS = ("", "option", "choice", "answer", "ending")
_WRONG_OPTION = re.compile(r"(?:(?:incorrect|wrong)(?:answer|option|choice)?|distractor)\d*")
_GIVEN_AWAY = "order_gives_the_gold_away"
_UNLIKELY = 0.01  # that golds which were placed at random all have one letter


@dataclass(frozen=True)
class Posed:
    options: tuple[str, ...]
    names: tuple[str, ...]  # what the file calls them: column names, keys or labels; perhaps nothing
    gold: str


Asked = tuple[Record, tuple[Item, Posed]]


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


@dataclass(kw_only=True)
class Choice(TabularTask):
    form = Form.CHOICE
    kind = "choice"
    shares_items = True

    gold: Literal["auto", "letter", "index0", "index1", "text"] = "auto"
    separator: str | None = None
    strip_letters: bool | Literal["auto"] = "auto"
    shuffle: bool | None = None
    rotations: bool = False

    def __post_init__(self) -> None:
        require(
            not (self.recorded and (self.shuffle or self.rotations)),
            "Recorded replies answer the options in the file's order. Drop task.shuffle and task.rotations.",
        )

    def arranged(self, items: list[Item], examples: bool) -> list[Item]:
        gives_away = not (self.recorded or self.rotations) and any(item.fields.get(_GIVEN_AWAY) for item in items)
        shuffle = gives_away if self.shuffle is None else self.shuffle
        return list(arranged(items, shuffle=shuffle, rotations=self.rotations and not examples, seed=self.seed))

    def with_answers(self, columns: Columns, rows: list[tuple[Record, Item]], dataset: Dataset) -> list[Item]:
        table, sources, column = columns.table, self._option_columns(columns), columns.required("answer")

        def posed(record: Record, item: Item) -> tuple[Item, Posed]:
            options, names = options_in(record, sources, self.separator)
            names = names if table.has_header else ()  # a column's number is no option's
            gold = record.fields.get(column)
            only = gold[0] if isinstance(gold, list) and len(gold) == 1 else gold
            return item, Posed(options, names, as_text(only, column).strip())

        asked = self._without_letters(self.read_each(table, rows, posed, dataset), dataset)
        reading: str = "text" if self.gold == "auto" and column in sources else self.gold
        if reading == "auto":
            reading = reading_of([row for _, (_, row) in asked], f"{table.name}: the column '{column}'")

        def solved(_: Record, both: tuple[Item, Posed]) -> Item:
            item, row = both
            position = READINGS[reading](row.gold, row)
            if position is None:
                raise BadCell(
                    f"'{column}' is {row.gold[:60]!r}, which is not {IN_WORDS[reading]} (task.gold={reading}); "
                    f"there are {len(row.options)} options"
                )
            labels = tuple(ascii_uppercase[: len(row.options)])
            reply = item.recorded
            if reply and reply.text.strip()[:1].isdigit() and reading != "text":
                numbered = READINGS[reading](reply.text.strip(), row)  # a number counts as the gold does
                reply = reply if numbered is None else replace(reply, text=labels[numbered])
            return replace(item, options=row.options, labels=labels, gold=labels[position], recorded=reply)

        items = [item for _, item in self.read_each(table, asked, solved, dataset)]
        by_chance = math.prod(1 / len(item.options) for item in items[1:])
        if column in sources or (len({item.gold for item in items}) == 1 and by_chance < _UNLIKELY):
            items = [replace(item, fields={**item.fields, _GIVEN_AWAY: True}) for item in items]
            if self.shuffle is None and not (self.recorded or self.rotations):
                dataset.notes.append(
                    f"Every gold in {table.name} has the same place, so the options were shuffled by the seed. "
                    "task.shuffle=false keeps their order."
                )
        if self.gold == "auto" and reading.startswith("index"):
            dataset.notes.append(f"'{column}' was read as {IN_WORDS[reading]} (task.gold={reading}).")
        if twins := sum(len(set(item.options)) < len(item.options) for item in items):
            dataset.notes.append(f"{twins} questions have the same option twice.")
        if (self.shuffle or self.rotations) and (
            tied := sum(len(movable(item.options, item.labels)) < len(item.options) for item in items)
        ):
            dataset.notes.append(
                f"{tied} questions have an option that refers to others, such as 'Both A and B'. "
                "It keeps its place, and so do those that it names."
            )
        return items

    def _without_letters(self, asked: list[Asked], dataset: Dataset) -> list[Asked]:
        """Strips letters that were typed into the options, which would be shown twice and move with a shuffle."""
        bare = {
            place: options for place, (_, (_, row)) in enumerate(asked) if (options := without_letters(row.options))
        }
        if not bare or self.strip_letters is False:
            return asked
        first = {place: asked[place][1][1].options[0] for place in bare}
        if self.strip_letters == "auto" and 2 * len(bare) < len(asked):
            # Where most rows have no letters, these are initials, as in "A. baumannii" and "B. cereus".
            kept = {place for place, option in first.items() if re.match(r"A\. ?[^\W\d]", option)}
            bare = {place: options for place, options in bare.items() if place not in kept}
            dataset.notes += [
                f"In {len(kept)} of the questions, the options open with what may be their letters, as "
                f"{first[place][:60]!r}. They were kept whole; task.strip_letters=true drops the letters."
                for place in sorted(kept)[:1]
            ]
        dataset.notes += [
            f"In {len(bare)} of the questions, the options lost their opening letters: {first[place][:60]!r} became "
            f"{bare[place][0][:60]!r}. task.strip_letters=false keeps them."
            for place in list(bare)[:1]
            if self.strip_letters == "auto"
        ]
        return [
            (record, (item, replace(row, options=bare.get(place, row.options))))
            for place, (record, (item, row)) in enumerate(asked)
        ]

    def _option_columns(self, columns: Columns) -> list[str]:
        """One column that holds all the options, or one column for each."""
        if isinstance(names := columns.mapped.get("choices"), list):
            require(names, "task.columns.choices names no column.")
            return [columns.named(name, "task.columns.choices") for name in names]
        if column := columns.optional("choices"):
            return [column]
        by_key = {column_key(column): column for column in columns.table.columns}
        for stem in _STEMS:
            for marks in (ascii_lowercase, range(100), range(1, 100)):
                keys = [f"{stem}{mark}" for mark in marks]
                run = list(takewhile(by_key.__contains__, keys))
                if len(run) > 1:
                    gap, after = [*keys[len(run) :], "", ""][:2]
                    require(after not in by_key, f"{columns.table.name} has an option column {after} but no {gap}.")
                    return [by_key[key] for key in run]
        if wrong := [column for key, column in by_key.items() if _WRONG_OPTION.fullmatch(key)]:  # as GPQA has them
            return [columns.required("answer"), *wrong]
        raise UserError(
            f"{columns.table.name} has no column named choices or options, and no columns A, B, ... "
            f"{columns.listing()} Name them with task.columns.choices=NAME or task.columns.choices=[NAME,NAME]."
        )
