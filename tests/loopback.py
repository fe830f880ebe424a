"""A server on 127.0.0.1 that speaks OpenAI's and Anthropic's protocols, and injects faults.

    with Loopback(lambda call: "A", latency=0.01) as server:
        cli("data=sample", *server.arguments())
        assert server.calls[0].prompt

The script returns a reply's text, or one of Say, Fail, Raw, Endless, DROP and HANG.
"""

import asyncio
import inspect
import json
import threading
import time
import zlib
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web

DROP, HANG = object(), object()
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}


@dataclass
class Call:
    protocol: str
    key: str
    body: dict
    number: int
    query: dict = field(default_factory=dict)
    time: float = field(default_factory=time.monotonic)
    status: int = 0  # 0 until it is answered
    tokens: tuple[int, int] = (0, 0)
    version: str | None = ""
    headers: dict = field(default_factory=dict)

    @property
    def messages(self):
        """In one form for both protocols."""
        system = [{"role": "system", "content": self.body["system"]}] if "system" in self.body else []
        return [{"role": m["role"], "content": _text(m["content"])} for m in system + self.body["messages"]]

    @property
    def prompt(self):
        return "\n".join(message["content"] for message in self.messages)


@dataclass
class Say:
    text: str | None
    finish: str | None = "stop"  # in OpenAI's words
    refusal: str | None = None
    cache_read: int = 0
    cache_write: int = 0
    thinking: int = 0  # tokens that only the total shows, as with Gemini
    top_tokens: dict | None = None  # token → log-probability


@dataclass
class Fail:
    status: int
    message: str = "Something went wrong."
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    body: str | dict
    status: int = 200


@dataclass
class Endless:
    status: int = 200


class RateLimit:
    """So many requests a period for each key, refilled steadily as the providers do, or all at once."""

    def __init__(self, requests, period=1.0, steady=True, headers=True):
        self.requests, self.period, self.steady, self.headers = requests, period, steady, headers
        self._keys = {}

    def admit(self, call):
        level, since = self._keys.get(call.key, (self.requests, call.time))
        rate = self.requests / self.period
        if self.steady:
            level, since = min(self.requests, level + rate * (call.time - since)), call.time
        elif call.time - since >= self.period:
            level, since = self.requests, call.time
        admitted = level >= 1
        level -= admitted
        self._keys[call.key] = level, since
        reset = (self.requests - level) / rate if self.steady else since + self.period - call.time
        if call.protocol == "openai":
            pattern, shown = "x-ratelimit-{}-requests", f"{reset * 1000:.0f}ms"
        else:
            pattern, shown = "anthropic-ratelimit-requests-{}", _timestamp(time.time() + reset)
        stated = {"limit": str(self.requests), "remaining": str(int(level)), "reset": shown}
        headers = {pattern.format(name): value for name, value in stated.items() if self.headers}
        if not admitted:
            headers["retry-after-ms"] = f"{1 + 1000 * ((1 - level) / rate if self.steady else reset):.0f}"
        return admitted, headers


class Loopback:
    def __init__(self, script=lambda call: "A", latency=0.0, keys=None, rate_limit=None):
        self.script = script
        self.latency = latency
        self.keys = keys  # the valid ones; None takes any
        self.rate_limit = rate_limit
        self.calls = []
        self.most_in_flight = self.in_flight = 0
        self.batches = {}
        self.batches_end = True  # False keeps them in progress
        self.submissions_to_drop = 0  # accepted, and the answer lost
        self.files = {}
        self.orders = []  # the fields of each upload and submission
        self.queue = None  # the most requests that a batch may have
        self.refuses_at_once = False  # a larger one, and not by letting it fail
        self.version = ""  # the model that replies name; by default the one asked for, and under None none

    def __enter__(self):
        app = web.Application(client_max_size=2**28, middlewares=[self._batch_keys])
        app.add_routes(
            [
                web.post("/{prefix:.*}/chat/completions", self._chat),
                web.post("/v1/messages", self._chat),
                web.post("/v1/files", self._upload),
                web.get("/v1/files/{id}/content", self._download),
                web.get("/v1/messages/batches/{id}/results", self._download),
                *(web.post(path, self._submit) for path in ("/v1/batches", "/v1/messages/batches")),
                *(web.get(path, self._list) for path in ("/v1/batches", "/v1/messages/batches")),
                *(web.get(path, self._retrieve) for path in ("/v1/batches/{id}", "/v1/messages/batches/{id}")),
            ]
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        self._wait(self._runner.setup())
        self._wait(web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start())
        self.root = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"{self.root}/v1"
        return self

    def __exit__(self, *_):
        if not self._loop.is_closed():
            self._wait(self._runner.cleanup())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def arguments(self, role="model", protocol="openai", name="loopback"):
        group = "model" if role == "model" else f"model@{role}"
        url = self.url if protocol == "openai" else self.root
        return [f"{group}={protocol}", f"{role}.name={name}", f"{role}.base_url={url}"]

    def keyed(self, protocol="openai"):
        """Arguments for a model that sends this server the provider's keys."""
        return [*self.arguments(protocol=protocol), f"model.key_env={protocol.upper()}_API_KEY"]

    @property
    def answered(self):
        return [call for call in self.calls if call.status == 200]

    def _wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _record(self, request, body):
        protocol = "anthropic" if "/messages" in request.path else "openai"
        self.calls.append(Call(protocol, _key(request), body, len(self.calls), dict(request.query)))
        self.calls[-1].version, self.calls[-1].headers = self.version, request.headers
        return self.calls[-1]

    def _unknown(self, key):
        if self.keys is not None and key not in self.keys:
            return Fail(401, f"Incorrect API key provided: {key}.", "invalid_api_key")
        return None

    async def _chat(self, request):
        call = self._record(request, await request.json())
        admitted, headers = self.rate_limit.admit(call) if self.rate_limit else (True, {})
        outcome = self._unknown(call.key) or (None if admitted else Fail(429, "Rate limit reached."))
        if outcome is None:
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            try:
                await asyncio.sleep(self.latency)
                outcome = self.script(call)
                outcome = await outcome if inspect.isawaitable(outcome) else outcome
                if outcome is HANG:
                    await asyncio.Event().wait()
            finally:
                self.in_flight -= 1
        if outcome is DROP:
            return _dropped(request)
        if isinstance(outcome, Endless):
            await (response := web.StreamResponse(status=outcome.status)).prepare(request)
            while True:
                await response.write(b" " * 2**16)
                await asyncio.sleep(0)
        body = _body(call, outcome)
        headers |= getattr(outcome, "headers", {})
        if isinstance(body, str):
            return web.Response(text=body, status=call.status, content_type="text/html", headers=headers)
        return web.json_response(body, status=call.status, headers=headers)

    @web.middleware
    async def _batch_keys(self, request, handler):
        if ("/batches" in request.path or "/files" in request.path) and (fail := self._unknown(_key(request))):
            return web.json_response({"error": {"message": fail.message}}, status=fail.status)
        return await handler(request)

    async def _upload(self, request):
        name = f"file-{len(self.files)}"
        self.orders.append(await request.post())
        self.files[name] = self.orders[-1]["file"].file.read().decode()
        return web.json_response({"id": name})

    async def _download(self, request):
        return web.Response(text=self.files[request.match_info["id"]])

    async def _submit(self, request):
        asked, name = await request.json(), f"batch-{len(self.batches)}"
        lines = asked.get("requests") or list(map(json.loads, self.files[asked["input_file_id"]].splitlines()))
        self.orders.append(asked)
        if self.queue is not None and len(lines) > self.queue:
            error = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}
            if self.refuses_at_once:
                return web.json_response({"error": error}, status=400)
            self.batches[name] = _key(request), {"id": name, "errors": {"data": [error]}}
            return web.json_response({"id": name})
        results = []
        for line in reversed(lines):
            call = self._record(request, line.get("params") or line["body"])
            body = _body(call, self.script(call))
            if call.protocol == "openai":
                result = {"response": {"status_code": call.status, "body": body}}
            elif call.status == 200:
                result = {"result": {"type": "succeeded", "message": body}}
            else:
                result = {"result": {"type": "errored", "error": body}}
            results.append(json.dumps({"custom_id": line["custom_id"], **result}))
        self.files[name] = "\n".join(results)
        counts = {"processing": 0, "succeeded": len(lines), "errored": 0, "canceled": 0, "expired": 0}
        created = _timestamp(time.time()) if "requests" in asked else int(time.time())
        batch = {"id": name, "created_at": created, "request_counts": counts, "metadata": asked.get("metadata")}
        self.batches[name] = _key(request), batch
        if self.submissions_to_drop:
            self.submissions_to_drop -= 1
            return _dropped(request)
        return web.json_response(batch)

    async def _list(self, request):
        own = [batch for key, batch in reversed(self.batches.values()) if key == _key(request)]
        return web.json_response({"data": own, "has_more": False})

    async def _retrieve(self, request):
        key, batch = self.batches.get(request.match_info["id"], (None, None))
        if key != _key(request):
            return web.json_response({"error": {"message": "No such batch."}}, status=404)
        if "errors" in batch:
            return web.json_response(batch | {"status": "failed"})
        ended = {"status": "completed", "processing_status": "ended", "output_file_id": batch["id"]}
        waiting = {"status": "in_progress", "processing_status": "in_progress"}
        return web.json_response(batch | (ended if self.batches_end else waiting))


def _body(call, outcome):
    call.status = getattr(outcome, "status", 200)
    if isinstance(outcome, Raw):
        return outcome.body
    if isinstance(outcome, Fail):
        return {"type": "error", "error": {"message": outcome.message, "type": outcome.code, "code": outcome.code}}
    say = outcome if isinstance(outcome, Say) else Say(outcome)
    call.tokens = len(call.prompt) // 4 + 1, len(say.text or "") // 4 + 1
    answer = _completion(say, *call.tokens) if call.protocol == "openai" else _message(say, *call.tokens)
    return {"id": f"call-{call.number}", "model": call.body["model"] if call.version == "" else call.version, **answer}


def _completion(say, prompt, reply):
    message = {"role": "assistant", "content": say.text, "refusal": say.refusal}
    top = [{"token": token, "logprob": logprob} for token, logprob in (say.top_tokens or {}).items()]
    logprobs = {"content": [{**top[0], "top_logprobs": top}]} if top else None
    return {
        "object": "chat.completion",
        "created": 0,
        "choices": [{"index": 0, "message": message, "finish_reason": say.finish, "logprobs": logprobs}],
        "usage": {
            "prompt_tokens": prompt,
            "completion_tokens": reply,
            "total_tokens": prompt + reply + say.thinking,
            "prompt_tokens_details": {"cached_tokens": say.cache_read, "cache_write_tokens": say.cache_write},
        },
    }


def _message(say, prompt, reply):
    text = say.refusal or say.text
    return {
        "type": "message",
        "role": "assistant",
        "content": [] if text is None else [{"type": "text", "text": text}],
        "stop_reason": "refusal" if say.refusal else _STOP_REASONS.get(say.finish),
        "usage": {
            "input_tokens": prompt - say.cache_read - say.cache_write,
            "output_tokens": reply,
            "cache_read_input_tokens": say.cache_read,
            "cache_creation_input_tokens": say.cache_write,
        },
    }


def _dropped(request):
    request.transport.abort()
    return web.Response()


def _key(request):
    headers = request.headers
    return headers.get("x-api-key") or headers.get("api-key") or headers.get("authorization", "").partition(" ")[2]


def _text(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def _timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def questions(count):
    """Arguments for a run of so many single calls, up to 60."""
    return ["task=coma", "data=sample", "task.templates=[0]", f"limit={count}"]


def varied(call):
    """A reply that depends on the question alone."""
    return "ABCD"[zlib.crc32(call.messages[-1]["content"].encode()) % 4]
