"""Searches with their pages, each made once and then replayed from its dated record.

web/<service, address, number of hits and query>.json
"""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from ipaddress import ip_network
from pathlib import Path
from time import monotonic
from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from harness import paths
from harness.errors import UserError, require
from harness.progress import progress
from harness.serial import digest, versioned, write_json
from harness.web.client import Client, FetchError, may_connect, page_text
from harness.web.search import SERVICES, Hit

FORMAT_VERSION = 1
QUERIES_IN_FLIGHT = 8
_ANSWER_BYTES = 8 * 2**20


@dataclass(frozen=True, kw_only=True)
class Search:
    query: str
    hits: Sequence[Hit]
    date: str = ""
    seconds: float = 0.0  # its share of the time that searching took


@dataclass(kw_only=True)
class Web:
    service: str
    where: str  # the config's key for these settings, for messages
    base_url: str | None = None
    key_env: str | None = None
    hits: PositiveInt = 10
    timeout: PositiveFloat = 15
    max_bytes: PositiveInt = 2_000_000
    allow_private: list[str] = field(default_factory=list)
    refresh: Literal["none", "failed", "all"] = "none"

    def __post_init__(self) -> None:
        kind = SERVICES[self.service]
        url = self.base_url or kind.official_url or ""
        require(
            url.startswith(("http://", "https://")),
            f"{kind.name} needs its address, as in {self.where}.base_url=http://localhost:8080.",
        )
        self._service = kind(url, self.key_env)
        try:
            self._allowed = [ip_network(network, strict=False) for network in self.allow_private]
        except ValueError as error:
            raise UserError(f"{self.where}.allow_private takes networks like [10.0.0.0/8]: {error}.") from error

    def check(self, queries: Sequence[str]) -> None:
        """A key is needed only for what is not on record."""
        if self.refresh == "all" or not all(self._path(query).is_file() for query in queries):
            self._service.headers()

    def searches(self, queries: Sequence[str]) -> list[Search]:
        known = {query: None if self.refresh == "all" else self._read(query) for query in queries}
        wanted = {
            query: search
            for query, search in known.items()
            if search is None or (self.refresh == "failed" and any(hit.failure for hit in search.hits))
        }
        try:
            made = asyncio.run(self._make(wanted)) if wanted else {}
        except UserError as error:
            raise UserError(f"{error}\nThe searches so far are kept: the same command goes on from here.") from error
        return [search for query in queries if (search := made.get(query) or known[query])]

    async def _make(self, wanted: dict[str, Search | None]) -> dict[str, Search]:
        made: dict[str, Search] = {}
        waiting, one_search_at_a_time = iter(wanted.items()), asyncio.Lock()
        failures: list[UserError] = []
        last = monotonic()

        async def work() -> None:
            nonlocal last
            for query, search in waiting:
                async with one_search_at_a_time:
                    if failures:  # searches that were paid for still get their pages, and are recorded
                        return
                    try:
                        search = search or await self._search(asking, query)
                    except UserError as error:
                        failures.append(error)
                        return
                hits = await asyncio.gather(*(_with_text(fetching, hit) for hit in search.hits))
                before, last = last, monotonic()
                made[query] = self._written(replace(search, hits=hits, seconds=search.seconds + last - before))
                bar.update()

        # The user named the service's address, so it may well be private. Its hits are anybody's.
        async with (
            Client(timeout=self.timeout, max_bytes=_ANSWER_BYTES, permits=lambda _: True) as asking,
            Client(
                timeout=self.timeout, max_bytes=self.max_bytes, permits=partial(may_connect, allowed=self._allowed)
            ) as fetching,
        ):
            with progress("searching", len(wanted), unit="query") as bar:
                await asyncio.gather(*(work() for _ in range(QUERIES_IN_FLIGHT)))
        if failures:
            raise failures[0]
        return made

    async def _search(self, client: Client, query: str) -> Search:
        hits = await self._service.search(client, query, self.hits)
        return Search(query=query, hits=hits, date=datetime.now(UTC).isoformat(timespec="seconds"))

    def _path(self, query: str) -> Path:
        return paths.home() / "web" / f"{digest(self.service, self._service.base_url, self.hits, query)}.json"

    def _written(self, search: Search) -> Search:
        path = self._path(search.query)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, {"format_version": FORMAT_VERSION, "service": self.service, "search": asdict(search)})
        return search

    def _read(self, query: str) -> Search | None:
        if not (path := self._path(query)).is_file():
            return None
        damaged = f"The record {path} is damaged. Delete it to search again."
        with versioned(path.read_bytes(), path, FORMAT_VERSION, damaged) as record:
            return Search(**record["search"] | {"hits": [Hit(**hit) for hit in record["search"]["hits"]]})


async def _with_text(client: Client, hit: Hit) -> Hit:
    try:
        return replace(hit, text=hit.text or await page_text(client, hit.url), failure="")
    except FetchError as error:
        return replace(hit, failure=str(error))
