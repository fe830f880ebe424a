"""Who may do what.

The site sets no cookie: a browser would send it along with another site's requests, and to every other port of
the host. Secrets stay in the page's own storage, reach it in a link's fragment and come back in a header.
"""

import ipaddress
import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from harness import paths
from harness.errors import require
from harness.results.folder import folder_name
from harness.serial import digest, utf8


@dataclass(frozen=True, repr=False)
class Token:
    file: Path
    value: str

    def matches(self, sent: str) -> bool:
        return secrets.compare_digest(utf8(sent), utf8(self.value))


@dataclass(frozen=True, kw_only=True)
class Access:
    owner: Token
    joining: Token | None  # None where only this machine can reach the site
    url: str  # as reviewers type it

    def knows_host(self, host: str) -> bool:
        """Without a token, a name that someone pointed at 127.0.0.1 would let their page in."""
        return bool(self.joining) or is_loopback(re.sub(r":\d+$", "", host).strip("[]"))

    def allows_origin(self, origin: str | None, host: str) -> bool:
        return origin is None or origin.partition("://")[2].lower() in (host.lower(), urlsplit(self.url).netloc.lower())


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def kept_token(place: Path, name: str) -> Token:
    """The same at every start, so that links stay valid, and kept away from the folder that travels."""
    folder = paths.home() / "review_tokens" / folder_name(place, digest(str(place), length=8))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = folder / name
    with suppress(FileExistsError), open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as new:
        print(secrets.token_hex(16), file=new)
    value = file.read_text(encoding="utf-8-sig", errors="replace").strip()
    require(
        re.fullmatch(r"[A-Za-z0-9_-]{16,200}", value),
        f"{paths.shown(file)} must hold 16 to 200 letters and digits. Delete it to get a new token.",
    )
    return Token(file, value)
