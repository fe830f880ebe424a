"""model=http: a team's application behind any JSON endpoint."""

import importlib
import json
from copy import deepcopy
from dataclasses import InitVar, dataclass
from typing import Any
from urllib.parse import urlsplit

from harness.errors import UserError, require
from harness.models.function import as_one_text
from harness.models.hosted.model import Body, HostedModel
from harness.models.hosted.retry import NO_KEY
from harness.records import Reply, Request, Status


@dataclass(kw_only=True)
class _Endpoint(HostedModel):
    """The OpenAI SDK only carries the bytes here, so that retries, limits and keys work as for any hosted model."""

    sdk = "openai"
    official_url = ""
    is_application = True

    url: str
    prompt_at: str | None
    messages_at: str | None
    reply_at: str
    temperature: float | None = None  # the application's own, so perhaps random

    def _set_up(self, fields: Body) -> None:
        require(
            self.prompt_at or self.messages_at, "Say where the request takes its text, as in model.prompt_at=query."
        )
        require(isinstance(fields, dict), "Give further fields of the request as +model.body.NAME=VALUE.")
        address = urlsplit(self.url)
        require(address.scheme in ("http", "https"), "model.url must be an address like http://localhost:8000/ask.")
        self.base_url, self._fields = f"{address.scheme}://{address.netloc}", fields
        self.path = address._replace(scheme="", netloc="", fragment="").geturl() or "/"  # type: ignore[misc]
        super().__post_init__()
        self.body(Request.of(""))  # a place that cannot be filled is found before any call

    def key_header(self, secret: str) -> dict[str, Any]:
        return {"Authorization": importlib.import_module(self.sdk).Omit() if secret == NO_KEY else f"Bearer {secret}"}

    def body(self, request: Request) -> Body:
        body = deepcopy(self._fields)
        for place, value in ((self.prompt_at, as_one_text(request)), (self.messages_at, list(request.messages))):
            if place:
                _put(body, place, value)
        return body

    def finished(self, answer: Any, request: Request) -> Reply:
        return super().finished({"answer": answer}, request)  # an application's fields name no version of a model

    def read(self, answer: Body, request: Request) -> Reply:
        found, shown = answer["answer"], json.dumps(answer["answer"], ensure_ascii=False)[:300]
        if not isinstance(found, dict | list):
            return Reply(status=Status.ERROR, error=f"The application's response is not a JSON object: {shown}")
        try:
            for step in self.reply_at.split("."):
                found = found[int(step)] if isinstance(found, list) else found[step]
        except (LookupError, TypeError, ValueError):
            found = None
        if not isinstance(found, str):
            return Reply(status=Status.ERROR, error=f"There is no text at model.reply_at={self.reply_at} in {shown}")
        return Reply(text=found)

    def describe(self) -> dict[str, Any]:
        return {name: value for name, value in super().describe().items() if name != "sent"}  # that holds a prompt

    def _how_to_fix(self, parameter: str) -> str:
        return "Check model.prompt_at, model.messages_at and model.body."


@dataclass(kw_only=True)
class HttpModel(_Endpoint):
    body: InitVar[Body]  # the setting has the name of a hosted model's method

    def __post_init__(self, body: Body) -> None:
        self._set_up(body)


def _put(body: Body, place: str, value: Any) -> None:
    """Sets a field by its dotted name. A number stands for a place in a list that model.body holds."""
    *steps, last = place.split(".")
    node: Any = body
    try:
        for step in steps:
            node = node[int(step)] if isinstance(node, list) else node.setdefault(step, {})
        node[int(last) if isinstance(node, list) else last] = value
    except (LookupError, TypeError, ValueError, AttributeError):
        raise UserError(f"model.body has no room for a field at {place}.") from None
