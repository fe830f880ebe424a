"""Fetching a page's text, with limits on time, size and address."""

import asyncio
import errno
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Any, Self
from urllib.parse import urljoin, urlsplit

import chardet

from harness import __version__
from harness.data.documents import html_to_text

Network = IPv4Network | IPv6Network

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # counts as global before Python 3.11.10

MAX_REDIRECTS = 5
CONCURRENCY = 16
_REDIRECTS = (301, 302, 303, 307, 308)

_HTML = ("text/html", "application/xhtml+xml")
_PLAIN = ("text/plain", "text/markdown")


def may_connect(address: str, allowed: Sequence[Network] = ()) -> bool:
    """Whether this numeric address is public, or lies in one of the allowed networks."""
    try:
        target = _unwrapped(ip_address(address))
    except ValueError:
        return False
    if any(target in network for network in allowed):
        return True
    if isinstance(target, IPv6Address):
        return target.is_global and target in _GLOBAL_UNICAST
    return target.is_global and not target.is_multicast and target not in _PROTOCOL_ASSIGNMENTS


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Some IPv6 addresses only carry an IPv4 address, which is where the packets go."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


class FetchError(Exception):
    """No whole response came. The message is the cause."""


@dataclass(frozen=True, kw_only=True)
class Response:
    url: str  # after any redirects
    status: int
    headers: Mapping[str, str]  # names in lower case
    media_type: str
    charset: str | None
    content: bytes


class Client:
    """Use it under `async with`. `permits` is asked about each numeric address, just before connecting to it.

    So neither a redirect nor a name that changes its address gets past it. No proxy is used, since a
    proxy would connect on our behalf, unchecked.
    """

    def __init__(self, *, timeout: float, max_bytes: int, permits: Callable[[str], bool] = may_connect) -> None:
        self._timeout = timeout
        self._max_bytes = max_bytes
        self._permits = permits
        self._turns = asyncio.Semaphore(CONCURRENCY)

    async def __aenter__(self) -> Self:
        import aiohttp

        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(socket_factory=self._socket),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": f"harness/{__version__}"},
            timeout=aiohttp.ClientTimeout(total=None),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def get(self, url: str, headers: Mapping[str, str] | None = None) -> Response:
        """With headers, a redirect is returned and not followed, since it would take a key along."""
        import aiohttp

        try:
            async with self._turns, asyncio.timeout(self._timeout):
                for _ in range(MAX_REDIRECTS + 1):
                    response = await self._once(url, headers)
                    if headers or response.status not in _REDIRECTS or "location" not in response.headers:
                        return response
                    url = urljoin(url, response.headers["location"])
        except TimeoutError:
            raise FetchError(f"no whole response within {self._timeout:g} s") from None
        except aiohttp.ClientConnectorError as error:
            raise FetchError(f"no connection ({error.strerror or error.os_error})") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise FetchError(f"a broken address or response ({type(error).__name__})") from None
        raise FetchError(f"more than {MAX_REDIRECTS} redirects")

    async def _once(self, url: str, headers: Mapping[str, str] | None) -> Response:
        if urlsplit(url).scheme not in ("http", "https"):
            raise FetchError("not an http or https address")
        async with self._session.get(url, headers=headers, allow_redirects=False) as response:
            content = bytearray()
            async for piece in response.content.iter_chunked(2**16):  # decompressed, so that is what counts
                content += piece
                if len(content) > self._max_bytes:
                    raise FetchError(f"more than {self._max_bytes:,} bytes")
            return Response(
                url=url,
                status=response.status,
                headers={name.lower(): value for name, value in response.headers.items()},
                media_type=response.content_type,
                charset=response.charset,
                content=bytes(content),
            )

    def _socket(self, address_info: tuple[Any, ...]) -> socket.socket:
        family, kind, protocol, _, (address, *_) = address_info
        if not self._permits(address):
            raise PermissionError(errno.EACCES, "the address is private")
        return socket.socket(family, kind, protocol)


async def page_text(client: Client, url: str) -> str:
    response = await client.get(url)
    if response.status != 200:
        raise FetchError(f"HTTP {response.status}")
    if response.media_type not in (*_HTML, *_PLAIN):
        raise FetchError(f"not HTML or plain text ({response.media_type[:80]})")
    return await asyncio.to_thread(_text, response)  # other pages' time limits are running meanwhile


def _text(response: Response) -> str:
    text = _decoded(response)
    try:
        return html_to_text(text) if response.media_type in _HTML else text
    except ValueError as error:
        raise FetchError(str(error)) from error


def _decoded(response: Response) -> str:
    if response.charset:
        with suppress(LookupError, ValueError):
            return response.content.decode(response.charset, "replace")
    found = chardet.detect(response.content, prefer_superset=True)["encoding"]  # heeds a <meta charset>
    return response.content.decode(found, "replace") if found else ""
