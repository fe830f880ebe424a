"""Telling a failed call's kind, which decides what is done next."""

import json
import re
from enum import Enum, auto
from typing import Any

from harness.records import Reply


class Kind(Enum):
    PASSING = auto()  # try again
    UNREACHABLE = auto()  # as PASSING, and nothing was sent
    LOST = auto()  # as PASSING, and the provider may have charged for it
    RATE_LIMIT = auto()  # pause the key
    DEAD_KEY = auto()  # retire the key
    FILTERED = auto()  # the provider declines the prompt: a refusal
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
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid|account_deactivated")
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
    signs = f"{error.get('code')} {error.get('type')} {message}".lower()
    if status == 200:  # some gateways put the real status in the body
        status = code if isinstance(code := error.get("code"), int) else 400 if "invalid_request" in signs else 200
    if status >= 500 or status in (408, 409, 425):
        return Fault(Kind.PASSING, text)
    if status in (401, 402) or _NO_CREDIT.search(signs) or _BAD_KEY.search(signs):
        return Fault(Kind.DEAD_KEY, text)
    if status == 413 or _TOO_LONG.search(signs):
        return Fault(Kind.TOO_LONG, text)
    if status == 429 or "rate_limit" in signs:
        return Fault(Kind.RATE_LIMIT, text)
    if _FILTERED.search(signs):
        return Fault(Kind.FILTERED, text)
    if status in (403, 404):  # another key may have access to this model
        return Fault(Kind.DEAD_KEY, f"{text} (Check the model's name and base_url too.)")
    if status == 200:
        return Fault(Kind.PASSING, text)
    names = "|".join(re.escape(name) for name in sent if name not in _NOT_PARAMETERS)
    if names and (named := re.search(rf"\b({names})\b", f"{error.get('param')} {message}")):
        return Fault(Kind.SETTING, text, parameter=named[1])
    return Fault(Kind.REJECTED, text)


def _error(content: str) -> dict[str, Any]:
    body = parsed(content)
    body = body[0] if isinstance(body, list) and body else body
    error = body.get("error", body) if isinstance(body, dict) else {}
    return error if isinstance(error, dict) else {"message": error}
