"""How often terms were used up to the cut-off date. None is an unknown count, which is not zero."""

import unicodedata
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

import regex

from harness import paths
from harness.build.asker import ItemWriter
from harness.build.dated_counts import searched_counts
from harness.build.ledger import Ledger
from harness.build.settings import Frequency
from harness.data.columns import Columns
from harness.data.corpus import corpus_files, texts_in
from harness.data.terms import count_term, spellings
from harness.errors import UserError, require
from harness.extras import require_extra
from harness.progress import progress
from harness.records import Sense

Counts = dict[str, int | None]  # by term
_LINES_AT_ONCE = 200
_BILLION = 10**9


async def counts_of(senses: Sequence[Sense], writer: ItemWriter) -> list[int | None]:
    frequency, terms = writer.settings.frequency, list(dict.fromkeys(sense.term for sense in senses))
    if frequency.source == "column":
        return [sense.count for sense in senses]
    if frequency.source == "search":
        counts = await searched_counts(terms, writer)
    else:
        counts = (_in_corpus if frequency.source == "corpus" else _in_wordfreq)(terms, frequency, writer.ledger)
    return [counts[sense.term] for sense in senses]


def _in_wordfreq(terms: Sequence[str], frequency: Frequency, ledger: Ledger) -> Counts:
    require_extra("frequency", "build.frequency.source=wordfreq")
    import wordfreq

    language, languages = frequency.language, wordfreq.available_languages()
    require(language in languages, f"build.frequency.language must be one of {', '.join(sorted(languages))}.")
    # Only the large lists reach down far enough for a word's absence to say that it is new.
    unlisted = 0 if language in wordfreq.available_languages("large") else None

    def count(word: str) -> int | None:
        if len(wordfreq.tokenize(word, language)) != 1:  # it would make up a figure from the parts
            return None
        return round(wordfreq.word_frequency(word, language) * _BILLION) or unlisted

    ledger.notes.append(
        "Counts are wordfreq's, per billion words of text up to 2021, whatever the cut-off. It has none for phrases."
    )
    try:
        return {term: count(spellings(term)[0]) for term in terms}
    except ImportError as error:
        raise UserError(f"For the language {language}, wordfreq needs the module {error.name}. Install it.") from error


def _in_corpus(terms: Sequence[str], frequency: Frequency, ledger: Ledger) -> Counts:
    root = paths.user_path(frequency.path or "")
    files = corpus_files(root, ledger.notes)
    # A plain search for one of its words is far quicker than the term's pattern, and rules out most text.
    clues = {
        term: [max(regex.findall(r"\w+", spelling) or [""], key=len).casefold() for spelling in spellings(term)]
        for term in terms
    }
    counts, characters, undated = dict.fromkeys(terms, 0), 0, list[str]()
    for path in progress("counting in the corpus", len(files), iterable=files, unit="file"):
        lines = [line for line in _texts(path, frequency.last_day, undated, ledger.notes) if line.strip()]
        for start in range(0, len(lines), _LINES_AT_ONCE):
            text = unicodedata.normalize("NFC", "\n".join(lines[start : start + _LINES_AT_ONCE]))
            characters, lower = characters + len(text), text.casefold()
            for term in terms:
                if any(clue in lower for clue in clues[term]):
                    counts[term] += count_term(term, text)
    require(characters, f"{paths.shown(root)} holds no text to count in, or none up to the cut-off date.")
    ledger.notes.append(f"Counts are from {characters:,} characters of text in {root.name}.")
    if undated:
        ledger.notes.append(f"Files with no dates were taken to be from before the cut-off: {len(undated)}.")
    return dict(counts)


def _texts(path: Path, last_day: date | None, undated: list[str], notes: list[str]) -> Iterator[str]:
    texts, table = texts_in(path, "text", "build.frequency.path", notes)
    if table is None:
        undated += [path.name] if last_day else []
        yield from texts[0].split("\n")
        return
    dated = Columns(table, {}).named("date", "build.frequency.cutoff") if last_day else ""
    for text, record in zip(texts, table.records, strict=True):
        written = str(record.fields.get(dated) or "").strip()
        try:
            if not last_day or date.fromisoformat(written[:10]) <= last_day:
                yield f"{text}."  # a phrase cannot run on into the next row
        except ValueError:
            raise UserError(f"{table.where(record)}: write the date like 2023-03-31, not {written[:40]!r}.") from None
