"""Choosing the senses to write items for: by shape, by frequency, and by how well a model guesses them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

import regex

from harness.build.asker import Ask, ItemWriter, demand
from harness.build.candidates import similarities
from harness.build.frequency import counts_of
from harness.build.settings import Category
from harness.data.replies import tidy
from harness.data.spreadsheet import write_csv
from harness.data.terms import has_abbreviation, without_qualifier
from harness.records import Sense
from harness.serial import digest

SELECTION = "selection"
_POOL = 5  # the rare and frequent bands hold at most so many times the terms that a category takes


@dataclass(eq=False)
class Entry:
    sense: Sense
    count: int | None = None
    band: str | None = None
    guess: str = ""
    deducibility: float | None = None
    category: str = ""

    @property
    def shape(self) -> str:
        return "phrase" if " " in self.sense.term.partition(" | ")[0] else "word"

    def fits(self, category: Category) -> bool:
        return category.shape in (None, self.shape) and category.band in (None, self.band)


async def selected(senses: Sequence[Sense], writer: ItemWriter) -> list[Sense]:
    """Select the senses. Each one's `type` becomes its category, or else the glossary's type, or else its shape."""
    settings, ledger = writer.settings, writer.ledger
    entries = [Entry(sense) for sense in _usable(senses, writer)]
    if not settings.wanted:
        ledger.notes.append("Selection was skipped: no term was left out for its frequency or deducibility.")
        return [replace(entry.sense, type=entry.sense.type or f"{entry.shape}s") for entry in entries]
    if any(category.band for category in settings.wanted):
        for entry, count in zip(entries, await counts_of([entry.sense for entry in entries], writer), strict=True):
            entry.count = count
        for shape in ("word", "phrase"):
            shaped = [entry for entry in entries if entry.shape == shape]
            set_bands(shaped, settings.frequency.new_up_to, settings.terms_per_category)
    levelled = [category for category in settings.wanted if category.level]
    await _guess([e for e in entries if any(writer.simulating or e.fits(c) for c in levelled)], writer)
    if writer.simulating:
        return [entry.sense for entry in entries[: settings.terms_per_category * len(settings.wanted)]]
    chosen = _by_category(entries, writer.ctx.settings.seed, writer)
    for entry in entries:
        if not entry.category:
            ledger.drop(SELECTION, "terms", _why_not(entry, settings.wanted), entry.sense.term, entry.sense.meaning)
    if not writer.ctx.settings.dry_run:
        header = ["term", "meaning", "count", "band", "guess", "deducibility", "category"]
        rows = [[e.sense.term, e.sense.meaning, e.count, e.band, e.guess, e.deducibility, e.category] for e in entries]
        write_csv(writer.ctx.run.output("selection.csv"), [header, *rows])
    return chosen


def set_bands(entries: Sequence[Entry], new_up_to: int, per_category: int) -> None:
    """Rare is below the median of the counts that are not new, and frequent is from the median up."""
    used = sorted(entry.count for entry in entries if entry.count is not None and entry.count > new_up_to)
    reach = min(_POOL * per_category, len(used))
    middle = median(used) if used else 0
    for entry in entries:
        if entry.count is None:
            continue
        if entry.count <= new_up_to:
            entry.band = "new"
        elif entry.count < middle:
            entry.band = "rare" if entry.count <= used[reach - 1] else None
        else:
            entry.band = "frequent" if entry.count >= used[-reach] else None


def _usable(senses: Sequence[Sense], writer: ItemWriter) -> list[Sense]:
    ledger = writer.ledger
    usable: dict[tuple[str, str], Sense] = {}
    for given in senses:
        sense = replace(given, term=without_qualifier(tidy(given.term)), meaning=tidy(given.meaning))
        if has_abbreviation(given.term):
            sense = replace(sense, with_abbreviation=tidy(given.term))
        if not all(regex.search(r"[\p{L}\p{N}]", text) for text in (sense.term.partition(" | ")[0], sense.meaning)):
            ledger.drop(SELECTION, "terms", "has no letter or digit in its term or meaning", given.term, given.meaning)
        elif writer.settings.wanted and regex.search(r"\s\(|^\(", sense.term):
            ledger.drop(SELECTION, "terms", "has brackets before its end", given.term, given.meaning)
        elif usable.setdefault((sense.term, sense.meaning), sense) is not sense:
            ledger.drop(SELECTION, "terms", "repeats another", given.term, given.meaning)
    within = set(_drawn(list(usable.values()), writer.ctx.settings.seed)[: writer.ctx.settings.limit])
    for sense in usable.values():
        if sense not in within:
            ledger.drop(SELECTION, "terms", "is beyond limit=", sense.term, sense.meaning)
    return [sense for sense in usable.values() if sense in within]


def _drawn(senses: Sequence[Sense], seed: int) -> list[Sense]:
    return sorted(senses, key=lambda sense: digest(seed, sense.term, sense.meaning))


async def _guess(entries: Sequence[Entry], writer: ItemWriter) -> None:
    def read(guess: str) -> str:
        demand(regex.search(r"\w", guess), "is empty")
        return tidy(guess)

    asks = [
        Ask(prompt="guess", key="meaning", sense=entry.sense, read=read, stand_ins=["a guess"], role="guesser")
        for entry in entries
    ]
    for entry, guesses in zip(entries, await writer.collect("guessing meanings", asks), strict=True):
        entry.guess = "".join(guesses)
    guessed = [entry for entry in entries if entry.guess]
    pairs = [(entry.guess, entry.sense.meaning) for entry in guessed]
    for entry, cosines in zip(guessed, await similarities(writer, pairs), strict=True):
        entry.deducibility = float(cosines[0, 1])


def _by_category(entries: Sequence[Entry], seed: int, writer: ItemWriter) -> list[Sense]:
    """A band that is too small for all the levels asked of it is shared among them."""
    wanted, most, chosen = writer.settings.wanted, writer.settings.terms_per_category, []
    levels = Counter((category.band, category.shape) for category in wanted if category.level)
    by_sense = {entry.sense: entry for entry in entries}
    for category in wanted:
        band = [by_sense[sense] for sense in _drawn(list(by_sense), seed) if by_sense[sense].fits(category)]
        size = most
        if category.level:
            band = sorted((e for e in band if e.deducibility is not None), key=lambda e: e.deducibility or 0.0)
            size = min(most, math.ceil(len(band) / levels[category.band, category.shape]))
            start = {"not": 0, "partially": (len(band) - 1) / 2, "fully": len(band)}[category.level]
            band = [entry for _, entry in sorted(enumerate(band), key=lambda ranked: abs(ranked[0] - start))]
        taken = [entry for entry in band if not entry.category][:size]
        for entry in taken:
            entry.category = category.name
        chosen += [replace(entry.sense, type=category.name) for entry in taken]
        if category.level and 0 < len(taken) == len(band):
            writer.ledger.notes.append(f"'{category.name}' took all {len(band)} terms of its band, guessed or not.")
        elif len(taken) < most:
            writer.ledger.notes.append(f"'{category.name}' has {len(taken)} terms, of {most} asked for.")
    return chosen


def _why_not(entry: Entry, wanted: Sequence[Category]) -> str:
    if fitting := [category for category in wanted if entry.fits(category)]:
        unguessed = entry.deducibility is None and all(category.level for category in fitting)
        return "got no usable guess" if unguessed else "is beyond build.terms_per_category"
    if entry.count is None and any(category.shape in (None, entry.shape) for category in wanted):
        return "has an unknown count"
    return "is in no category asked for"
