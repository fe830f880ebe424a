"""The web application. Its two pages are empty frames; all content comes from /api, and only for a secret."""

import secrets
from collections.abc import Callable
from typing import Any

from flask import Blueprint, Flask, Response, abort, render_template, request
from werkzeug.exceptions import HTTPException

from harness.data.schemas import schema_problem
from harness.errors import UserError, require
from harness.review import display
from harness.review.access import Access
from harness.review.benchmark import Benchmark
from harness.review.desk import Desk
from harness.review.export import export
from harness.review.store import Reviewer, Store, StoreFailure
from harness.review.tally import tally

MAX_REQUEST_BYTES = 16 * 2**10
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

Json = dict[str, Any]


def create_site(desk: Desk, load: Callable[[], Benchmark], access: Access, seed: int) -> Flask:
    """`load` reads the benchmark afresh, so that the owner sees a gold that was corrected meanwhile."""
    site = Flask(__name__)
    site.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    site.register_blueprint(_for_reviewers(desk, access), url_prefix="/api")
    site.register_blueprint(_for_the_owner(desk.store, load, access, seed), url_prefix="/api/owner")

    @site.before_request
    def refuse_other_sites() -> None:
        if not access.knows_host(request.host):
            abort(403, "This site answers only as localhost. To serve it under another name, set recipe.url.")
        if not access.allows_origin(request.origin, request.host):
            abort(403, "Requests from other sites are refused. Behind a proxy, set recipe.url.")

    @site.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @site.get("/")
    def reviewer_page() -> str:
        return render_template("review.html", site_id=desk.store.id)

    @site.get("/owner")
    def owner_page() -> str:
        return render_template("owner.html", site_id=desk.store.id)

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


def _for_reviewers(desk: Desk, access: Access) -> Blueprint:
    api = Blueprint("reviewers", __name__)

    def signed_in() -> Reviewer:
        return desk.store.reviewer_with(_secret()) or abort(401, "This personal link is not valid, or no longer.")

    def admit() -> None:
        if access.joining and not access.joining.matches(_secret()):
            abort(401, "This site needs its access token. Open the whole link that you were sent, or paste it here.")

    @api.get("/welcome")
    def welcome() -> Json:
        admit()
        return {"available": len(desk.questions)}

    @api.post("/reviewers")
    def join() -> Json:
        admit()
        sent = _body("join")
        name = " ".join(sent["name"].split())
        require(name and name.replace("\u200c", "").replace("\u200d", "").isprintable(), "Please give a name.")
        reviewer = desk.store.enrol(name, sent["key"]) or abort(
            409, "That name is taken. If it is yours, open your personal link, or ask the owner for a new one."
        )
        desk.give(reviewer, int(sent["count"]))
        return desk.session(reviewer)

    @api.get("/session")
    def session() -> Json:
        return desk.session(signed_in())

    @api.put("/questions")
    def more() -> Json:
        desk.give(reviewer := signed_in(), int(_body("questions")["count"]))
        return desk.session(reviewer)

    @api.put("/answers/<item>")
    def answer(item: str) -> Json:
        if not desk.answer(signed_in(), item, _body("answer")):
            abort(404, "This item is not among your questions. It may have been changed; reload the page.")
        return {"saved": True}

    return api


def _for_the_owner(store: Store, load: Callable[[], Benchmark], access: Access, seed: int) -> Blueprint:
    api = Blueprint("owner", __name__)
    one_reviewer = "/reviewers/<int(max=1000000000):reviewer>"

    @api.before_request
    def admit() -> None:
        if not access.owner.matches(_secret()):
            abort(401, "This page needs the owner's token, which the command that started the site names.")

    @api.get("/overview")
    def overview() -> Json:
        benchmark = load()
        found = display.Overview(tally(benchmark), seed)
        invitation = f"{access.url}#access={access.joining.value}" if access.joining else access.url
        return {"html": render_template("overview.html", overview=found, benchmark=benchmark, invitation=invitation)}

    @api.post("/export")
    def write_clean_files() -> Json:
        done = export(load(), **_body("export"))
        return {"notes": done.notes, "command": display.evaluation_command(done.folder)}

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
