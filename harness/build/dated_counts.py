"""A search engine's count of pages up to a date, through SerpApi.

The service stands where a model would, so that its answers are stored, resumed and budgeted like replies.
"""

import os
from collections.abc import Sequence
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from harness.build.asker import ItemWriter
from harness.build.settings import Frequency
from harness.data.terms import spellings
from harness.errors import Halt, require
from harness.models.hosted.faults import parsed
from harness.models.stored import Models
from harness.money.budget import Amount
from harness.money.meter import Charge, Meter
from harness.money.prices import Prices
from harness.parts import Model
from harness.records import Config, Message, Reply, Request, Status
from harness.web.client import Client, FetchError

SEARCH = "search"
KEY = "SERPAPI_API_KEY"
_TIMEOUT, _ANSWER_BYTES = 90, 8 * 2**20


class _Service(Model):
    """A request's one message is the query string. The reply is the count, or empty if that is unknown."""

    def __init__(self, base_url: str) -> None:
        self._base_url = base_url.rstrip("/")
        self._open = AsyncExitStack()
        self._client: Client | None = None

    def fingerprint(self) -> dict[str, Any]:
        return {}

    async def reply(self, request: Request) -> Reply:
        require(key := os.environ.get(KEY, "").strip(), f"build.frequency.source=search needs a key. Set {KEY}.")
        if self._client is None:  # the user named this address, so it may be a private one
            client = Client(timeout=_TIMEOUT, max_bytes=_ANSWER_BYTES, permits=lambda _: True)
            self._client = await self._open.enter_async_context(client)
        url = f"{self._base_url}/search.json?{request.messages[0]['content']}&{urlencode({'api_key': key})}"
        # The service's own words may hold the key, and stay out of every message.
        try:
            response = await self._client.get(url, {"Accept": "application/json"})
            if response.status in (401, 403, 429):
                raise Halt(f"The search service answered HTTP {response.status}. Check {KEY}, and its plan's limits.")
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


def add_search_service(models: Models, frequency: Frequency, config: Config) -> None:
    require(
        config["budget"]["cost"] is None or frequency.price is not None,
        "budget.cost needs build.frequency.price, the price of one search.",
    )
    identity = {"name": "dated counts", "base_url": frequency.base_url}
    service = models.add(SEARCH, _Service(frequency.base_url), identity, resume=config["resume"])
    service.meter = _PerSearch(frequency.price or 0.0)


async def searched_counts(terms: Sequence[str], writer: ItemWriter) -> dict[str, int | None]:
    until = f"cdr:1,cd_min:01/01/1900,cd_max:{writer.settings.frequency.last_day:%m/%d/%Y}"

    def request(term: str) -> Request:
        phrase = spellings(term)[0].replace('"', " ")
        # nfpr stops the engine from searching for a known word in place of the new one.
        query = urlencode({"engine": "google", "q": f'"{phrase}"', "tbs": until, "nfpr": 1}, errors="replace")
        return Request(messages=(Message(role="user", content=query),), item_id=term)

    replies = await writer.replies("searching", [(SEARCH, request(term)) for term in terms])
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
