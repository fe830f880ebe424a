"""The official SDKs' clients, one per key, with their failures turned into Faults."""

import asyncio
import importlib
import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from harness.models.hosted.faults import Fault, Kind, fault_of
from harness.models.hosted.pool import Key
from harness.models.hosted.retry import Headers

T = TypeVar("T")
CONNECT_SECONDS = 5
_UNLIMITED = 2**20  # the key pool bounds the connections
_CLIENTS = {"openai": "AsyncOpenAI", "anthropic": "AsyncAnthropic"}
# The SDKs insist on a key, and would look for credentials of their own without one.
_NO_KEY = "none"


class Connection:
    def __init__(self, sdk: str, url: str, timeout: float, options: Callable[[str], dict[str, Any]]) -> None:
        self._sdk = importlib.import_module(sdk)
        self._url = url
        self._timeout = timeout
        self._options = options
        self._clients: dict[Key, Any] = {}
        self._http: Any = None

    async def post(self, key: Key, path: str, body: dict[str, Any], headers: Headers) -> str:
        """The response's text. The SDKs' typed methods cost more time, and check nothing in a reply."""
        import httpx2

        content = json.dumps(body).encode()  # as ASCII, which a lone surrogate survives
        response = await self.use(
            key, lambda client: client.post(path, cast_to=httpx2.Response, content=content), headers, body
        )
        headers.update(response.headers.items())
        return response.text

    async def use(
        self,
        key: Key,
        action: Callable[[Any], Awaitable[T]],
        headers: Headers,
        body: dict[str, Any] | None = None,
        timeout: float = 0,
    ) -> T:
        import aiohttp
        import httpx2

        sdk, client = self._sdk, self._client(key)
        try:
            # The SDKs' limit is on each read, which a server that trickles would never reach.
            async with asyncio.timeout(timeout or self._timeout):
                return await action(client)
        except sdk.APIStatusError as error:
            headers.update(error.response.headers.items())
            raise fault_of(error.status_code, error.response.text, body or {}) from None
        except TimeoutError:
            raise Fault(Kind.LOST, f"No reply within the timeout of {timeout or self._timeout:g} s") from None
        except (sdk.APIConnectionError, httpx2.RequestError, aiohttp.ClientError) as error:
            cause: BaseException = error
            while cause.__cause__ and not isinstance(cause, aiohttp.ClientError):
                cause = cause.__cause__
            if isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                raise Fault(Kind.UNREACHABLE, str(cause)) from None
            raise Fault(Kind.LOST, f"The connection was dropped: {cause}") from None

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()
        self._http, self._clients = None, {}

    def _client(self, key: Key) -> Any:
        if key not in self._clients:
            import httpx2

            # The default transport scans all its connections for each request, and this one does not.
            # A redirect is not followed, since it would take the key along.
            self._http = self._http or self._sdk.DefaultAioHttpClient(
                limits=httpx2.Limits(max_connections=_UNLIMITED), follow_redirects=False
            )
            self._clients[key] = getattr(self._sdk, _CLIENTS[self._sdk.__name__])(
                api_key=key.secret or _NO_KEY,
                base_url=self._url,
                max_retries=0,
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                http_client=self._http,
                **self._options(key.secret),
            )
        return self._clients[key]
