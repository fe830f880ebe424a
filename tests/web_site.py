"""A loopback server that serves pages, searches as SearXNG and Brave do, and embeds as OpenAI does."""

import base64
import json
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np

BRAVE_KEY = "brave-test-key-123"


@dataclass
class Page:
    body: object = ""  # text, bytes, a dict for JSON, or an iterator of bytes
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Visit:
    path: str
    query: dict
    headers: dict
    body: dict


def moved(location):
    return Page(status=302, headers={"Location": location})


class Site:
    """`pages` maps a path to a Page, or to a function of the Visit. `hits` gives a query's (path, snippet) pairs."""

    def __init__(self, pages=(), hits=lambda query: [], host="127.0.0.1"):
        services = {"/search": self.searxng, "/web/search": self.brave, "/v1/embeddings": self.embeddings}
        self.pages, self.hits, self.visits = services | dict(pages), hits, []
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(ConnectionError):
                    site._answer(self)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server((host, 0), Handler)
        self.port = self._server.server_port
        self.url = f"http://{host}:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def searxng(self, visit):
        start = 2 * (int(visit.query["pageno"]) - 1)
        return Page({"results": self._results(visit, "content")[start : start + 2], "unresponsive_engines": []})

    def brave(self, visit):
        if (key := visit.headers.get("X-Subscription-Token")) != BRAVE_KEY:
            return Page({"error": {"detail": f"{key} is invalid"}}, 422)
        count, results = int(visit.query["count"]), self._results(visit, "description")
        rest = results[count * int(visit.query["offset"]) :]
        found = {"web": {"results": rest[:count]}} if rest else {}
        return Page({"query": {"more_results_available": len(rest) > count}} | found)

    def embeddings(self, visit):
        data = [
            {"index": index, "embedding": base64.b64encode(word_counts(text).tobytes()).decode()}
            for index, text in enumerate(visit.body["input"])
        ]
        return Page({"data": data[::-1], "usage": {"prompt_tokens": 10 * len(data)}})

    def _results(self, visit, snippet_field):
        hits = self.hits(visit.query["q"])
        return [{"url": self.url + path, "title": "A page", snippet_field: snippet} for path, snippet in hits]

    def _answer(self, handler):
        parts, sent = urlsplit(handler.path), handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        visit = Visit(parts.path, dict(parse_qsl(parts.query)), dict(handler.headers), json.loads(sent or "{}"))
        self.visits.append(visit)
        page = self.pages.get(parts.path, Page(status=404))
        page = page(visit) if callable(page) else page
        body = json.dumps(page.body) if isinstance(page.body, dict) else page.body
        body = body.encode() if isinstance(body, str) else body
        handler.send_response(page.status)
        for name, value in ({"Content-Type": "text/html; charset=utf-8"} | page.headers).items():
            handler.send_header(name, value)
        handler.end_headers()
        for piece in [body] if isinstance(body, bytes) else body:
            handler.wfile.write(piece)


def word_counts(text):
    buckets = [zlib.crc32(word.strip(".,:").encode()) % 256 for word in text.lower().split()]
    return np.bincount(buckets, minlength=256).astype("<f4")
