"""Listening, saying where, and serving until Ctrl-C."""

import logging
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import waitress
from flask import Flask

from harness import paths
from harness.errors import UserError, require
from harness.review.access import Access, Token, is_loopback, kept_token
from harness.review.site import MAX_REQUEST_BYTES

MAX_CONNECTIONS = 900  # a browser opens up to six, and a process may often hold only 1,024 files


def listen(host: str, port: int) -> socket.socket:
    require(0 <= port <= 65535, "recipe.port must be from 0 to 65535.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise UserError(
            f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}.\n"
            "recipe.port=0 takes any free port, and recipe.host must be an address of this machine."
        ) from error


def access_to(listener: socket.socket, url: str | None, place: Path) -> Access:
    address, port = listener.getsockname()[:2]
    host = socket.gethostname() if address in ("0.0.0.0", "::") else f"[{address}]" if ":" in address else address
    return Access(
        owner=kept_token(place, "owner"),
        joining=None if is_loopback(address) and url is None else kept_token(place, "access"),
        url=f"http://{host}:{port}/" if url is None else _checked(url),
    )


def serve(site: Flask, listener: socket.socket, access: Access) -> None:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever two people answer at once
    server = waitress.create_server(
        site,
        sockets=[listener],
        connection_limit=MAX_CONNECTIONS,
        asyncore_use_poll=True,
        max_request_body_size=MAX_REQUEST_BYTES,
    )
    # Set even for Ctrl-C, which a shell's background job would ignore.
    stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {stop: signal.signal(stop, signal.default_int_handler) for stop in stops}
    try:
        with suppress(KeyboardInterrupt):
            print(_directions(access, listener), flush=True)
            server.run()
    finally:
        server.close()
        for stop, handler in previous.items():
            signal.signal(stop, handler)


def _checked(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and not (parts.query or parts.fragment):
            return url.rstrip("/") + "/"
    raise UserError("recipe.url must be the site's address as reviewers type it, such as https://review.example.org.")


def _directions(access: Access, listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    lines = [f"Listening: {address}, port {port}"] * (f":{port}/" not in access.url)
    lines.append(f"Reviewers: {_link(access.url, 'access', access.joining)}")
    lines.append(f"Owner:     {_link(f'{access.url}owner', 'owner', access.owner)}")
    if access.joining and access.url.startswith("http:"):
        lines.append("Plain HTTP can be read on the way. Outside a trusted network, use an HTTPS proxy and recipe.url.")
    return "\n".join([*lines, "The owner's page shows the gold: keep its link to yourself. Ctrl-C stops the site."])


def _link(url: str, name: str, token: Token | None) -> str:
    if token is None:
        return url
    # Output that is not a terminal's is some log.
    return (
        f"{url}#{name}={token.value}" if sys.stdout.isatty() else f"{url} (its token is in {paths.shown(token.file)})"
    )
