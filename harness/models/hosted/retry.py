"""Making a call through the official SDKs, telling a failure's kind, and trying again.

This is the one retry layer: the SDKs' own retries are off.
"""

import asyncio
import importlib
import itertools
import json
import random
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from time import monotonic
from typing import Any, TypeVar

from harness.errors import Halt, Outage
from harness.models.hosted.keys import Redactor
from harness.models.hosted.pool import Key, KeyPool, Lease, Needs, retry_after
from harness.records import Reply

T = TypeVar("T")
Headers = dict[str, str]
# Makes one attempt with this key. It fills in the response's headers, whether or not it then raises a Fault.
Send = Callable[[Key, Headers], Awaitable[T]]

FIRST_BACKOFF, LONGEST_BACKOFF = 0.125, 30
MOST_RATE_LIMITS = 30  # for one request
OUTAGE_REQUESTS = 8  # fewer failing requests than this say more about them than about the server
MOST_REJECTIONS = 50  # with no answer at all
_SHOWN_LENGTH = 400
CONNECT_SECONDS = 5
MAX_REPLY_BYTES, MAX_DOWNLOAD_BYTES = 16 * 2**20, 2 * 2**30  # of one reply; of a batch's results, or of embeddings
_UNLIMITED = 2**20  # the key pool bounds the connections
_CLIENTS = {"openai": "AsyncOpenAI", "anthropic": "AsyncAnthropic"}
# The SDKs insist on a key, and would look for credentials of their own without one.
NO_KEY = "none"


class Kind(Enum):
    TRANSIENT = auto()  # try again
    UNREACHABLE = auto()  # as TRANSIENT, and nothing was sent
    LOST = auto()  # as TRANSIENT, and the provider may have charged for it
    RATE_LIMIT = auto()  # pause the key
    DEAD_KEY = auto()  # retire the key
    FILTERED = auto()  # the provider declines the prompt: a refusal
    CUT_OFF = auto()  # the reply reached its limit, and was paid for
    TOO_LONG = auto()  # an error of this request
    REJECTED = auto()  # an error of this request, or of all
    SETTING = auto()  # an error of all requests


class Fault(Exception):
    def __init__(self, kind: Kind, text: str, *, parameter: str = "", billed: Reply | None = None) -> None:
        super().__init__(text)
        self.kind = kind
        self.text = text
        self.parameter = parameter
        self.billed = billed  # the token counts of a response that held no reply


_NO_CREDIT = re.compile(r"insufficient_quota|billing_(hard_limit|not_active|error)|credit balance|(spend|usage) limit")
_BAD_KEY = re.compile(
    r"invalid_api_key|authentication_error|api key not valid|account_deactivated|organization_on_hold"
)
_CUT_OFF = re.compile(r"output limit was reached")
_FILTERED = re.compile(r"content[ _](filter|policy|management policy)|invalid_prompt|was flagged")
_TOO_LONG = re.compile(r"context[ _](length|window|size|limit)|prompt is too long|request[ _]too[ _]large")
_NOT_PARAMETERS = ("model", "messages", "system")
_LONGEST_TEXT = 20_000


def parsed(content: bytes | str) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def fault_of(status: int, content: str, sent: dict[str, Any]) -> Fault:
    """The fault in an error response, or in an error body that came with status 200."""
    error = _error(content)
    message = str(error.get("message") or error.get("detail") or content)[:_LONGEST_TEXT]
    text = f"HTTP {status}: {message}"
    signs = f"{error.get('code')} {error.get('type')} {error.get('details')!s:.200} {message}".lower()
    if status == 200:  # some gateways put the real status in the body
        status = code if isinstance(code := error.get("code"), int) else 400 if "invalid_request" in signs else 200
    if status in (504, 524):  # a gateway gave up waiting, and the model behind it may have gone on
        return Fault(Kind.LOST, text)
    if status >= 500 or status in (408, 409, 425):
        return Fault(Kind.TRANSIENT, text)
    if status in (401, 402) or _NO_CREDIT.search(signs) or _BAD_KEY.search(signs):
        return Fault(Kind.DEAD_KEY, text)
    if _CUT_OFF.search(signs):
        return Fault(Kind.CUT_OFF, text)
    if status == 413 or _TOO_LONG.search(signs):
        return Fault(Kind.TOO_LONG, text)
    if status == 429 or "rate_limit" in signs:
        return Fault(Kind.RATE_LIMIT, text)
    if _FILTERED.search(signs):
        return Fault(Kind.FILTERED, text)
    if status in (403, 404):  # another key may have access to this model
        return Fault(Kind.DEAD_KEY, f"{text} (Check the model's name and base_url too.)")
    if status == 200:
        return Fault(Kind.TRANSIENT, text)
    names = "|".join(re.escape(name) for name in sent if name not in _NOT_PARAMETERS)
    if names and (named := re.search(rf"\b({names})\b", f"{error.get('param')} {message}")):
        return Fault(Kind.SETTING, text, parameter=named[1])
    return Fault(Kind.REJECTED, text)


def _error(content: str) -> dict[str, Any]:
    body = parsed(content)
    body = body[0] if isinstance(body, list) and body else body
    error = body.get("error", body) if isinstance(body, dict) else {}
    return error if isinstance(error, dict) else {"message": error}


_TRANSIENT = (Kind.TRANSIENT, Kind.UNREACHABLE, Kind.LOST)


@dataclass(kw_only=True)
class Retrier:
    pool: KeyPool
    redactor: Redactor
    server: str
    retries: int
    patience: float
    max_wait: float
    answered_before: Callable[[], bool]  # in an earlier run, whose rejected requests come first in this one
    _tickets: "itertools.count[int]" = field(default_factory=itertools.count)
    _in_flight: dict[int, None] = field(default_factory=dict)  # tickets, the oldest attempt first
    _failing: set[int] = field(default_factory=set)  # tickets that failed since the last answer
    _failing_since: float = 0.0
    _last_answer: float = 0.0
    _rejections: int = 0

    async def call(self, send: Send[T], needs: Needs) -> T:
        """Raises the last Fault if this request cannot succeed, and Halt if none can."""
        ticket = next(self._tickets)
        failures = rate_limits = 0
        while True:
            try:
                return await self._attempt(ticket, send, needs)
            except Fault as fault:
                failures += fault.kind in _TRANSIENT
                rate_limits += fault.kind is Kind.RATE_LIMIT
                if failures > self.retries or rate_limits > MOST_RATE_LIMITS:
                    if fault.kind is Kind.UNREACHABLE and self._failing:
                        raise self._outage(fault) from None
                    raise
                if fault.kind in _TRANSIENT:
                    longest = min(LONGEST_BACKOFF, FIRST_BACKOFF * 2 ** min(failures - 1, 16))
                    await asyncio.sleep(random.uniform(longest / 2, longest))
                elif fault.kind not in (Kind.RATE_LIMIT, Kind.DEAD_KEY):
                    raise

    def shown(self, text: str) -> str:
        """A server's words as one safe, short sentence."""
        line = " ".join("".join(c if c.isprintable() else " " for c in self.redactor.error(text)).split())
        line = line if len(line) <= _SHOWN_LENGTH else line[:_SHOWN_LENGTH] + "..."
        return line if line.endswith((".", ".)", "?", "!")) else f"{line}."

    async def _attempt(self, ticket: int, send: Send[T], needs: Needs) -> T:
        lease = await self.pool.acquire(ticket, needs)
        headers: Headers = {}
        self._in_flight[ticket] = None
        try:
            result = await send(lease.key, headers)
        except Fault as fault:
            fault.text = self.shown(fault.text)
            self._failed(ticket, lease, fault, retry_after(headers))
            raise
        else:
            lease.key.answered(lease)
            self._last_answer = monotonic()
            self._failing.clear()
            return result
        finally:
            del self._in_flight[ticket]
            lease.key.hear(lease, headers)
            self.pool.release(lease)

    def _failed(self, ticket: int, lease: Lease, fault: Fault, asked: float | None) -> None:
        key = lease.key
        key.failures += fault.kind is not Kind.RATE_LIMIT
        if fault.kind is Kind.DEAD_KEY:
            self.pool.retire(key, fault.text)
        elif fault.kind is Kind.RATE_LIMIT or (asked and fault.kind in _TRANSIENT):
            if key.pause(lease, asked) > self.max_wait:
                self.pool.retire(key, f"It would wait beyond max_wait={self.max_wait:g} seconds. {fault.text}")
        elif fault.kind in _TRANSIENT:
            self._watch_for_outage(ticket, lease, fault)
        elif fault.kind is Kind.REJECTED and not (self._last_answer or self.answered_before()):
            self._rejections += 1
            if self._rejections >= MOST_REJECTIONS:
                raise Halt(f"{self.server} rejects every request. {fault.text}")

    def _watch_for_outage(self, ticket: int, lease: Lease, fault: Fault) -> None:
        if not self._failing:
            self._failing_since = max(lease.sent, self._last_answer)
        self._failing.add(ticket)
        widespread = fault.kind is Kind.UNREACHABLE or len(self._failing) >= OUTAGE_REQUESTS
        # While an older attempt is still open, the server may only be slow.
        oldest = next(iter(self._in_flight)) == ticket
        if widespread and oldest and monotonic() - self._failing_since >= self.patience:
            raise self._outage(fault)

    def _outage(self, fault: Fault) -> Outage:
        return Outage(
            f"{self.server} has given no answer for {monotonic() - self._failing_since:.0f} s. {fault.text} "
            "Check the server, or raise the model's patience and retries."
        )


async def _limit_body(response: Any) -> None:
    """Counts the bytes as they are unpacked. The SDKs would read a body whole, however long it goes on."""
    unlimited, url = response.aiter_bytes, response.request.url
    most = MAX_REPLY_BYTES if url.path.endswith(("/completions", "/messages")) else MAX_DOWNLOAD_BYTES

    async def limited(*arguments: Any) -> AsyncIterator[bytes]:
        size = 0
        async for piece in unlimited(*arguments):
            if (size := size + len(piece)) > most:
                raise Outage(f"{url.host} sent a response beyond the limit of {most >> 20:,} MiB. Check the base_url.")
            yield piece

    response.aiter_bytes = limited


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

        def send(client: Any) -> Awaitable[Any]:
            # The OpenAI SDK sends a request without a key only if the request itself leaves the header out.
            last = {name.lower(): value for name, value in client.default_headers.items()}.get("authorization")
            omitted = {"Authorization": last} if isinstance(last, self._sdk.Omit) else {}
            return client.post(path, cast_to=httpx2.Response, content=content, options={"headers": omitted})

        response = await self.use(key, send, headers, body)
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
            if isinstance(cause, Halt):  # from _limit_body
                raise cause from None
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
                limits=httpx2.Limits(max_connections=_UNLIMITED),
                follow_redirects=False,
                event_hooks={"response": [_limit_body]},
            )
            self._clients[key] = getattr(self._sdk, _CLIENTS[self._sdk.__name__])(
                api_key=key.secret or NO_KEY,
                base_url=self._url,
                max_retries=0,
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                http_client=self._http,
                **self._options(key.secret),
            )
        return self._clients[key]
