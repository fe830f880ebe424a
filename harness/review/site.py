"""The web application, who may use it, and serving it until Ctrl-C.

Its two pages are empty frames; all content comes from /api, and only for a secret. The site sets no cookie: a browser
would send it along with another site's requests, and to every other port of the host. Secrets stay in the page's own
storage, reach it in a link's fragment and come back in a header.
"""

import ipaddress
import logging
import os
import re
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import waitress
from flask import Blueprint, Flask, Response, abort, render_template, request
from werkzeug.exceptions import HTTPException

from harness import paths
from harness.data.schemas import schema_problem
from harness.errors import UserError, require
from harness.results.folder import folder_name
from harness.review.assignments import Assignments, now
from harness.review.benchmark import Benchmark
from harness.review.export import export
from harness.review.tally import Overview, tally
from harness.serial import digest, utf8, write_whole
from harness.tasks.newterm.answers import Reviewer, StoreFailure

MAX_REQUEST_BYTES = 16 * 2**10
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

Json = dict[str, Any]

MAX_CONNECTIONS = 900  # a browser opens up to six, and a process may often hold only 1,024 files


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


def _kept(place: Path, kind: str) -> Path:
    folder = paths.home() / kind / folder_name(place, digest(str(place), length=8))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def kept_token(place: Path, name: str) -> Token:
    """Get a token that lasts across starts, so that links stay valid. It is kept outside the benchmark's folder."""
    file = _kept(place, "review_tokens") / name
    with suppress(FileExistsError), open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as new:
        print(secrets.token_hex(16), file=new)
    value = file.read_text(encoding="utf-8-sig", errors="replace").strip()
    require(
        re.fullmatch(r"[A-Za-z0-9_-]{16,200}", value),
        f"{paths.shown(file)} must hold 16 to 200 letters and digits. Delete it to get a new token.",
    )
    return Token(file, value)


def create_site(assignments: Assignments, load: Callable[[], Benchmark], access: Access, seed: int) -> Flask:
    """`load` reads the benchmark afresh, so that the owner sees a gold that was corrected meanwhile."""
    site = Flask(__name__)
    site.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    site.register_blueprint(_for_reviewers(assignments, access), url_prefix="/api")
    site.register_blueprint(_for_the_owner(assignments, load, access, seed), url_prefix="/api/owner")

    @site.before_request
    def refuse_other_sites() -> None:
        if not access.knows_host(request.host):
            abort(403, "This site answers only as localhost. To serve it under another name, set recipe.url.")
        if not access.allows_origin(request.origin, request.host):
            abort(403, "Requests from other sites are refused. Behind a proxy, set recipe.url.")

    @site.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS | {"X-Now": str(now())})
        # The page tells the site's own replies from a proxy's by this. A path that a proxy garbled does not get it.
        if request.endpoint:
            response.headers["X-Site"] = assignments.store.id
        return response

    @site.get("/")
    def reviewer_page() -> str:
        return render_template("review.html", site_id=assignments.store.id)

    @site.get("/owner")
    def owner_page() -> str:
        return render_template("owner.html", site_id=assignments.store.id)

    @site.errorhandler(HTTPException)
    def refusal(error: HTTPException) -> tuple[Json, int]:
        return {"error": error.description}, error.code or 500

    @site.errorhandler(UserError)
    def mistake(error: UserError) -> tuple[Json, int]:
        return {"error": str(error)}, 400

    @site.errorhandler(StoreFailure)
    @site.errorhandler(OSError)
    def failure(error: Exception) -> tuple[Json, int]:
        site.logger.error("%s", error)
        return {"error": "The server could not read or write its files. Its terminal says why."}, 503

    return site


def _for_reviewers(assignments: Assignments, access: Access) -> Blueprint:
    api = Blueprint("reviewers", __name__)

    def signed_in() -> Reviewer:
        return assignments.store.reviewer_with(_secret()) or abort(
            401, "This personal link is not valid, or no longer."
        )

    def admit() -> None:
        if access.joining and not access.joining.matches(_secret()):
            abort(401, "This site needs its access token. Open the whole link that you were sent, or paste it here.")

    @api.get("/welcome")
    def welcome() -> Json:
        admit()
        return {"available": len(assignments.questions)}

    @api.post("/reviewers")
    def join() -> Json:
        admit()
        sent = _body("join")
        name = " ".join(sent["name"].split())
        require(name and name.replace("\u200c", "").replace("\u200d", "").isprintable(), "Please give a name.")
        reviewer = assignments.store.enrol(name, sent["key"]) or abort(
            409, "That name is taken. If it is yours, open your personal link, or ask the owner for a new one."
        )
        assignments.give(reviewer, int(sent["count"]))
        return assignments.session(reviewer)

    @api.get("/session")
    def session() -> Json:
        return assignments.session(signed_in())

    @api.put("/questions")
    def more() -> Json:
        assignments.give(reviewer := signed_in(), int(_body("questions")["count"]))
        return assignments.session(reviewer)

    @api.put("/answers/<item>")
    def answer(item: str) -> Json:
        return assignments.answer(signed_in(), item, _body("answer")) or abort(
            404, "This item is no longer among your questions. It may have been changed, so reload the page."
        )

    return api


def _for_the_owner(assignments: Assignments, load: Callable[[], Benchmark], access: Access, seed: int) -> Blueprint:
    api, store = Blueprint("owner", __name__), assignments.store
    one_reviewer = "/reviewers/<int(max=1000000000):reviewer>"

    @api.before_request
    def admit() -> None:
        if not access.owner.matches(_secret()):
            abort(401, "This page needs the owner's token, which the command that started the site names.")

    @api.get("/overview")
    def overview() -> Json:
        benchmark = load()
        found = Overview(tally(benchmark), seed)
        invitation = f"{access.url}#access={access.joining.value}" if access.joining else access.url
        shown = {"overview": found, "benchmark": benchmark, "invitation": invitation, "overlap": assignments.overlap}
        return {"html": render_template("overview.html", **shown)}

    @api.put("/overlap")
    def overlap() -> Json:
        share = _body("overlap")["share"]
        require(0 <= share <= 1, "The overlap must be from 0% to 100%.")
        assignments.overlap = share
        return {"saved": True}

    @api.post("/export")
    def write_clean_files() -> Json:
        done = export(load(), **_body("export"))
        return {"notes": done.notes, "command": done.command}

    @api.put(one_reviewer)
    def count(reviewer: int) -> Json:
        return {"saved": store.set_counted(reviewer, _body("counted")["counted"]) or abort(404)}

    @api.post(f"{one_reviewer}/link")
    def new_link(reviewer: int) -> Json:
        key = secrets.token_hex(16)
        return {"link": f"{access.url}#key={key}"} if store.set_key(reviewer, key) else abort(404)

    return api


def _secret() -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


def _body(schema: str) -> Json:
    """Only JSON is taken, which no form on another site can send."""
    try:
        sent = request.get_json()
        problem = schema_problem(sent, f"review#{schema}")
    except RecursionError:
        abort(400, "The request is nested too deeply.")
    require(not problem, f"Not accepted: {problem}.")
    return sent


def listen(host: str, port: int, place: Path) -> socket.socket:
    """Port 0 takes the last port again if it is free, since links and unsent answers belong to an address."""
    last = _kept(place, "review_ports") / "port"
    if port == 0:
        with suppress(OSError, ValueError, UserError):
            return _listener(host, int(last.read_bytes()))
    listener = _listener(host, port)
    write_whole(last, b"%d" % listener.getsockname()[1])
    return listener


def _listener(host: str, port: int) -> socket.socket:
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
