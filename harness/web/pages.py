"""From a page's address to its text."""

import asyncio
from contextlib import suppress

from harness.web.client import Client, FetchError, Response

_HTML = ("text/html", "application/xhtml+xml")
_PLAIN = ("text/plain", "text/markdown")


async def page_text(client: Client, url: str) -> str:
    response = await client.get(url)
    if response.status != 200:
        raise FetchError(f"HTTP {response.status}")
    if response.media_type not in (*_HTML, *_PLAIN):
        raise FetchError(f"not HTML or plain text ({response.media_type[:80]})")
    return await asyncio.to_thread(_text, response)  # other pages' time limits are running meanwhile


def html_to_text(html: str) -> str:
    """Raises FetchError where the parser would give up, and so lose the rest of the text in silence."""
    import html_text
    from lxml import etree
    from lxml.html import HTMLParser

    parser = HTMLParser(encoding="utf-8")
    tree = etree.fromstring(html.replace("\0", "").encode("utf-8", "replace") or b"<p>", parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise FetchError("HTML nested more than 256 deep, or with 10 MB in one element")
    return html_text.extract_text(tree)


def _text(response: Response) -> str:
    text = _decoded(response)
    return html_to_text(text) if response.media_type in _HTML else text


def _decoded(response: Response) -> str:
    from charset_normalizer import from_bytes

    if response.charset:
        with suppress(LookupError, ValueError):
            return response.content.decode(response.charset, "replace")
    return str(from_bytes(response.content).best() or "")  # heeds a <meta charset>
