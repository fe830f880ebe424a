"""The two providers' batch APIs behind one interface. Each method takes the SDK's client."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

from harness.models.hosted.retry import Fault, Kind, parsed

_CLOCK_SKEW = 300
_FILES_KEPT = {"anchor": "created_at", "seconds": 30 * 86400}
QUEUE_IS_FULL = re.compile(r"(?i)token_limit_exceeded|enqueued token")


class Outcome(NamedTuple):
    """One request's line in a batch's results."""

    custom_id: str
    status: int
    body: Any


class Ended(NamedTuple):
    outcomes: list[Outcome]
    problem: str  # why a request may have no outcome
    queue_is_full: bool = False  # the batch was turned away whole, for its size


class BatchApi(ABC):
    max_requests: int
    max_bytes: int

    def client_for(self, client: Any) -> Any:
        return client

    @abstractmethod
    async def submit(self, client: Any, name: str, bodies: Mapping[str, Any]) -> str:
        """Returns the batch's id."""

    @abstractmethod
    async def find(self, client: Any, name: str, size: int, since: float) -> list[str]:
        """The batches that may be one whose submission got no answer."""

    @abstractmethod
    async def results(self, client: Any, batch_id: str) -> Ended | None:
        """None while the batch is being worked on."""


class OpenAIBatches(BatchApi):
    max_requests = 50_000
    max_bytes = 190_000_000
    _URL = "/v1/chat/completions"
    _for_the_file: ClassVar[dict[str, Any]] = {}
    _for_the_batch: ClassVar[dict[str, Any]] = {}

    async def submit(self, client: Any, name: str, bodies: Mapping[str, Any]) -> str:
        lines = ({"custom_id": id_, "method": "POST", "url": self._URL, "body": body} for id_, body in bodies.items())
        content = "".join(json.dumps(line) + "\n" for line in lines).encode()
        file = await client.files.create(file=(f"{name}.jsonl", content), purpose="batch", **self._for_the_file)
        batch = await client.batches.create(
            input_file_id=file.id,
            endpoint=self._URL,
            completion_window="24h",
            metadata={"harness": name},
            **self._for_the_batch,
        )
        return batch.id

    async def find(self, client: Any, name: str, size: int, since: float) -> list[str]:
        async for batch in client.batches.list(limit=100):
            if (batch.metadata or {}).get("harness") == name:
                return [batch.id]
            if batch.created_at < since - _CLOCK_SKEW:
                break
        return []

    async def results(self, client: Any, batch_id: str) -> Ended | None:
        batch = await client.batches.retrieve(batch_id)
        if batch.status not in ("completed", "failed", "expired", "cancelled"):
            return None
        outcomes = []
        for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
            for line in _lines((await client.files.content(file_id)).content):
                response = line.get("response") or {"status_code": 500, "body": line}
                outcomes.append(Outcome(line["custom_id"], response["status_code"], response["body"]))
        errors = (batch.errors and batch.errors.data) or []
        full = not outcomes and any(QUEUE_IS_FULL.search(f"{error.code} {error.message}") for error in errors)
        return Ended(
            outcomes, " ".join([f"The batch ended as {batch.status}.", *(str(e.message) for e in errors[:1])]), full
        )


class AzureBatches(OpenAIBatches):
    """Azure keeps at most 500 files that never expire."""

    _URL = "/chat/completions"
    _for_the_file: ClassVar[dict[str, Any]] = {"expires_after": _FILES_KEPT}
    _for_the_batch: ClassVar[dict[str, Any]] = {"output_expires_after": _FILES_KEPT}

    def client_for(self, client: Any) -> Any:
        """In the dated API, batches and files belong to the resource and not to a deployment."""
        return client.with_options(base_url=re.sub(r"/deployments/[^/]+/?$", "/", str(client.base_url)))


class AnthropicBatches(BatchApi):
    max_requests = 100_000
    max_bytes = 240_000_000

    async def submit(self, client: Any, name: str, bodies: Mapping[str, Any]) -> str:
        requests = [{"custom_id": id_, "params": body} for id_, body in bodies.items()]
        content = json.dumps({"requests": requests}).encode()
        return (await client.post("/v1/messages/batches", cast_to=object, content=content))["id"]

    async def find(self, client: Any, name: str, size: int, since: float) -> list[str]:
        # A batch has no name here. Taking another's is harmless, since results are matched by custom_id.
        found = []
        async for batch in client.messages.batches.list(limit=100):
            if batch.created_at.timestamp() < since - _CLOCK_SKEW:
                break
            if sum(batch.request_counts.to_dict().values()) == size:
                found.append(batch.id)
        return found

    async def results(self, client: Any, batch_id: str) -> Ended | None:
        import httpx2

        if (await client.messages.batches.retrieve(batch_id)).processing_status != "ended":
            return None
        response = await client.get(f"/v1/messages/batches/{batch_id}/results", cast_to=httpx2.Response)
        outcomes = []
        for line in _lines(response.content):
            result = line["result"]
            if result["type"] == "succeeded":
                outcomes.append(Outcome(line["custom_id"], 200, result["message"]))
            else:
                error = result.get("error") or {"error": f"The request was {result['type']}."}
                outcomes.append(Outcome(line["custom_id"], 400 if "invalid_request" in str(error) else 500, error))
        return Ended(outcomes, "The batch ended without this request.")


def _lines(content: bytes) -> Iterator[Any]:
    for line in filter(bytes.strip, content.splitlines()):
        if not isinstance(value := parsed(line), dict):
            raise Fault(Kind.TRANSIENT, "The batch's results are not JSON Lines")
        yield value
