"""How often terms were used up to the cut-off date. None is an unknown count, which is not zero.

A search service stands where a model would, so that its answers are stored, resumed and budgeted like replies.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import regex

from harness import config, paths
from harness.build.asker import ItemWriter, Ledger
from harness.build.settings import Frequency
from harness.data.columns import Columns
from harness.data.documents import corpus_files, texts_in
from harness.data.terms import count_term, spellings
from harness.errors import Halt, UserError, require
from harness.models.hosted.retry import parsed
from harness.models.stored import Models
from harness.money import Amount, Charge, Meter, Prices
from harness.parts import Model
from harness.progress import progress
from harness.records import Message, Reply, Request, Sense, Status
from harness.web.client import Client, FetchError
from harness.web.search import search_key

SEARCH = "search"
KEY, _SERPAPI = "SERPAPI_API_KEY", "https://serpapi.com"
_TIMEOUT, _ANSWER_BYTES = 90, 8 * 2**20

Counts = dict[str, int | None]  # by term
_LINES_AT_ONCE = 200
_BILLION = 10**9


class _Service(Model):
    """A request's one message is the query string. The reply is the count, or empty if that is unknown."""

    def __init__(self, base_url: str, key_env: str | None) -> None:
        self._base_url = base_url.rstrip("/")
        self._variable = key_env or (KEY if self._base_url == _SERPAPI else None)
        self._open = AsyncExitStack()
        self._client: Client | None = None

    def fingerprint(self) -> dict[str, Any]:
        return {}

    async def reply(self, request: Request) -> Reply:
        key = search_key(self._variable, "build.frequency")
        if self._client is None:  # the user named this address, so it may be a private one
            client = Client(timeout=_TIMEOUT, max_bytes=_ANSWER_BYTES, permits=lambda _: True)
            self._client = await self._open.enter_async_context(client)
        url = f"{self._base_url}/search.json?{request.messages[0]['content']}&{urlencode({'api_key': key})}"
        # The service's own words may hold the key, and stay out of every message.
        try:
            response = await self._client.get(url, {"Accept": "application/json"})
            if response.status in (401, 403, 429):
                raise Halt(f"The search service answered HTTP {response.status}. Check the key, and its plan's limits.")
            if response.status != 200:
                raise FetchError(f"HTTP {response.status}")
            count = _count(parsed(response.content))
        except FetchError as error:
            return Reply(status=Status.ERROR, error=f"the search failed: {error}")
        today = datetime.now(UTC).date().isoformat()
        return Reply(text="" if count is None else str(count), input_tokens=0, details={"date": today})

    async def close(self) -> None:
        await self._open.aclose()


class _PerSearch(Meter):
    def __init__(self, price: float) -> None:
        super().__init__(Prices(), 0)
        self._price = Amount(cost=price)

    def most(self, request: Request) -> Amount:
        return self._price

    def settle(self, most: Amount, charge: Charge) -> None:
        self.budget.settle(most, Amount() if charge.free else most)


def add_search_service(models: Models, frequency: Frequency, settings: config.Settings) -> None:
    require(
        settings.budget.cost is None or frequency.price is not None,
        "budget.cost needs build.frequency.price, the price of one search.",
    )
    identity = {"name": "dated counts", "base_url": frequency.base_url}
    service = models.add(SEARCH, _Service(frequency.base_url, frequency.key_env), identity, resume=settings.resume)
    service.meter = _PerSearch(frequency.price or 0.0)


async def searched_counts(terms: Sequence[str], writer: ItemWriter) -> Counts:
    until = f"cdr:1,cd_min:01/01/1900,cd_max:{writer.settings.frequency.last_day:%m/%d/%Y}"

    def request(term: str, **options: str) -> Request:
        phrase = spellings(term)[0].replace('"', " ")
        # nfpr stops the engine from searching for a known word in place of the new one.
        query = urlencode(
            {"engine": "google", "q": f'"{phrase}"', "tbs": until, "nfpr": 1, **options}, errors="replace"
        )
        return Request(messages=(Message(role="user", content=query),), item_id=term)

    replies = await writer.replies("searching", [(SEARCH, request(term)) for term in terms])
    # A valid search at times comes back empty, and the service then repeats that from its cache.
    zeros = [place for place, reply in enumerate(replies) if reply.text == "0"]
    again = await writer.replies(
        "confirming zeros", [(SEARCH, request(terms[place], no_cache="true")) for place in zeros]
    )
    for place, reply in zip(zeros, again, strict=True):
        replies[place] = reply
    if dates := sorted(reply.details["date"] for reply in replies if reply.details):
        writer.ledger.notes.append(f"Counts are a search engine's, asked for from {dates[0]} to {dates[-1]}.")
    return {term: int(reply.text) if reply.text else None for term, reply in zip(terms, replies, strict=True)}


def _count(answer: Any) -> int | None:
    """The total is at times missing, or 0 or one page's worth by mistake. Only an empty result means zero."""
    if not isinstance(answer, dict) or not isinstance(about := answer.get("search_information"), dict):
        raise FetchError("an answer that holds no search results")
    if "empty" in str(about.get("organic_results_state")).lower():
        return 0
    total = about.get("total_results")
    if type(total) is not int or total <= 0:
        return None
    more_pages = isinstance(pages := answer.get("serpapi_pagination"), dict) and "next" in pages
    return None if more_pages and total <= 10 else total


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
