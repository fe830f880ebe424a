"""The two providers' batch APIs behind one interface. Each method takes the SDK's client."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from harness.models.hosted.retry import Fault, Kind, parsed

_CLOCK_SKEW = 300


class Outcome(NamedTuple):
    """One request's line in a batch's results."""

    custom_id: str
    status: int
    body: Any


class Ended(NamedTuple):
    outcomes: list[Outcome]
    problem: str  # why a request may have no outcome


class BatchApi(ABC):
    max_requests: int
    max_bytes: int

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

    async def submit(self, client: Any, name: str, bodies: Mapping[str, Any]) -> str:
        lines = ({"custom_id": id_, "method": "POST", "url": self._URL, "body": body} for id_, body in bodies.items())
        content = "".join(json.dumps(line) + "\n" for line in lines).encode()
        file = await client.files.create(file=(f"{name}.jsonl", content), purpose="batch")
        batch = await client.batches.create(
            input_file_id=file.id, endpoint=self._URL, completion_window="24h", metadata={"harness": name}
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
        errors = [str(error.message) for error in (batch.errors and batch.errors.data) or ()]
        return Ended(outcomes, " ".join([f"The batch ended as {batch.status}.", *errors[:1]]))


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
