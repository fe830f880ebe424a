"""Search services behind one interface."""

import asyncio
import html
import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar
from urllib.parse import urlencode

from harness.errors import UserError, require
from harness.models.hosted.keys import read_chains
from harness.models.hosted.pool import retry_after
from harness.models.hosted.retry import parsed
from harness.redaction import remember
from harness.web.client import Client, FetchError

ATTEMPTS = 5
FIRST_WAIT, LONGEST_WAIT = 1.0, 60.0
MOST_RESULT_PAGES = 10


@dataclass(frozen=True, kw_only=True)
class Hit:
    url: str
    title: str = ""
    snippet: str = ""
    text: str = ""  # the page's, once fetched
    failure: str = ""  # why it could not be fetched


def search_key(variable: str | None, settings: str) -> str:
    """Read the key. A service's variable goes only to that service, so for another address the user must name one."""
    require(variable, f"{settings}.base_url is another address. Name its key's variable with {settings}.key_env.")
    require(chains := read_chains(variable, None), f"Searching needs a key. Set {variable}.")
    remember(chains[0])
    return chains[0][0]


class SearchService(ABC):
    name: ClassVar[str]
    official_url: ClassVar[str | None] = None
    advice: ClassVar[str]  # for a request that is turned down

    def __init__(self, base_url: str, key_env: str | None = None) -> None:
        self.base_url, self.key_env = base_url.rstrip("/"), key_env

    def headers(self) -> dict[str, str]:
        """Raises UserError if a key is missing."""
        return {"Accept": "application/json"}

    @abstractmethod
    def url(self, query: str, page: int, count: int) -> str:
        """Where to ask for this page of results, counted from 0."""

    @abstractmethod
    def read(self, answer: dict[str, Any]) -> tuple[list[Hit], bool]:
        """The hits in an answer, and whether there may be more."""

    async def search(self, client: Client, query: str, count: int) -> list[Hit]:
        hits: dict[str, Hit] = {}
        for page in range(MOST_RESULT_PAGES):
            found, more = await self._page(client, self.url(query, page, count))
            new = {hit.url: hit for hit in found if hit.url not in hits}
            hits |= new
            if len(hits) >= count or not (new and more):
                break
        return list(hits.values())[:count]

    async def _page(self, client: Client, url: str) -> tuple[list[Hit], bool]:
        """A failure is never taken for a search without hits. The service's words may hold the key, and stay out."""
        for attempt in itertools.count(1):
            wait = None
            try:
                response = await client.get(url, self.headers())
                if response.status == 200:
                    return self.read(parsed(response.content))
                problem, wait = f"HTTP {response.status}", retry_after(response.headers)
                transient = response.status == 429 or response.status >= 500
            except FetchError as error:
                problem, transient = str(error), True
            except (AttributeError, LookupError, TypeError):
                problem, transient = "an answer that holds no search results", False
            if not transient or attempt == ATTEMPTS or (wait or 0) > LONGEST_WAIT:
                break
            await asyncio.sleep(wait or FIRST_WAIT * 2 ** (attempt - 1))
        advice = "Check the service, and its limit on requests." if transient else self.advice
        raise UserError(f"Searching with {self.name} at {self.base_url} failed: {problem}. {advice}")


class SearXNG(SearchService):
    name = "SearXNG"
    advice = "Check the address, and that search.formats in its settings.yml lists json."

    def url(self, query: str, page: int, count: int) -> str:
        # A word that opens with one of these signs would be read as a command.
        words = (word.lstrip("!:<") for word in query.split())
        return f"{self.base_url}/search?" + _encoded(q=" ".join(words), format="json", pageno=page + 1)

    def read(self, answer: dict[str, Any]) -> tuple[list[Hit], bool]:
        if not answer["results"] and answer.get("unresponsive_engines"):
            raise FetchError("there were no hits, and some of its engines did not answer")
        return [_hit(result, "content") for result in answer["results"]], True


class Brave(SearchService):
    name = "Brave"
    official_url = "https://api.search.brave.com/res/v1"
    advice = "Check BRAVE_API_KEY, and what its plan allows."

    def headers(self) -> dict[str, str]:
        variable = self.key_env or ("BRAVE_API_KEY" if self.base_url == self.official_url else None)
        return super().headers() | {"X-Subscription-Token": search_key(variable, "rag.web")}

    def url(self, query: str, page: int, count: int) -> str:
        within_limits = " ".join(query.split()[:50])[:400]
        # Its spelling check would search for a known word in place of the new one.
        settings = {"count": min(count, 20), "offset": page, "spellcheck": "false", "text_decorations": "false"}
        return f"{self.base_url}/web/search?" + _encoded(q=within_limits, **settings)

    def read(self, answer: dict[str, Any]) -> tuple[list[Hit], bool]:
        results = (answer.get("web") or {}).get("results", [])  # absent if nothing was found
        return [_hit(result, "description") for result in results], answer["query"].get("more_results_available", True)


SERVICES: dict[str, type[SearchService]] = {"searxng": SearXNG, "brave": Brave}


def _encoded(**parameters: object) -> str:
    return urlencode(parameters, errors="replace")


def _hit(result: dict[str, Any], snippet_field: str) -> Hit:
    title, snippet = (html.unescape(result.get(name) or "") for name in ("title", snippet_field))
    return Hit(url=result["url"].strip(), title=title, snippet=snippet)
