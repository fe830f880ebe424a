"""Lookup as an HTTP service: POST {"messages": [...]}, and get the chat back with the meanings that it needs.

This file is deployed as serve.py. It calls no model, so it needs no key, and it logs no request.
"""

import argparse
import json
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import waitress

from harness.data.lookup import with_meanings

MAX_BYTES = 1_000_000
_EXPECTED = 'Send JSON such as {"messages": [{"role": "user", "content": "..."}], "at": "system"}.'


def application(request: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    status, answer = _answer(request)
    start_response(f"{status.value} {status.phrase}", [("Content-Type", "application/json")])
    return [json.dumps(answer).encode()]


def _answer(request: dict[str, Any]) -> tuple[HTTPStatus, dict[str, Any]]:
    if request["REQUEST_METHOD"] != "POST":
        return HTTPStatus.METHOD_NOT_ALLOWED, {"error": f"Use POST. {_EXPECTED}"}
    try:
        body = json.loads(request["wsgi.input"].read())
        return HTTPStatus.OK, {"messages": with_meanings(body["messages"], body.get("at", "system"))}
    except (ValueError, TypeError, KeyError, RecursionError):
        return HTTPStatus.BAD_REQUEST, {"error": _EXPECTED}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1", help="anyone who can reach it can read the glossary")
    parser.add_argument("--port", type=int, default=8642)
    options = parser.parse_args()
    with_meanings([])  # a broken glossary shows now, and not as a bad request
    server = waitress.create_server(application, host=options.host, port=options.port, max_request_body_size=MAX_BYTES)
    print(f"Listening on http://{options.host}:{server.effective_port}", flush=True)
    server.run()
