"""Anthropic's messages."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from harness.models.hosted.batch import BatchingModel
from harness.models.hosted.batch_apis import AnthropicBatches
from harness.models.hosted.model import Body, token_count
from harness.records import Message, Reply, Request, Status

_STOPS = {
    "max_tokens": Status.CUT_OFF,
    "model_context_window_exceeded": Status.CUT_OFF,
    "pause_turn": Status.CUT_OFF,
    "refusal": Status.REFUSED,
}


@dataclass(kw_only=True)
class AnthropicModel(BatchingModel):
    sdk = "anthropic"
    official_url = "https://api.anthropic.com"
    path = "/v1/messages"

    prompt_cache: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.endpoint = self.endpoint.removesuffix("/v1")

    def key_header(self, secret: str) -> dict[str, str]:
        return {"X-Api-Key": secret}

    def batch_api(self) -> AnthropicBatches:
        return AnthropicBatches()

    def body(self, request: Request) -> Body:
        system: list[Body] = []
        turns: list[Body] = []
        for number, message in enumerate(_as_sent(request.messages), 1):
            block: dict[str, Any] = {"type": "text", "text": message["content"]}
            if marked := self.prompt_cache and number == request.shared_messages:
                block["cache_control"] = {"type": "ephemeral"}
            if message["role"] == "system":
                system.append(block)
            else:
                turns.append({"role": message["role"], "content": [block] if marked else message["content"]})
        body = self.common_fields(request, "stop_sequences") | {"max_tokens": self.max_tokens, "messages": turns}
        if request.schema and self.takes_schemas:
            form = {"type": "json_schema", "schema": request.schema}
            body["output_config"] = {"format": form} | (self.extra.get("output_config") or {})
        return body | {"system": system} if system else body

    def read(self, answer: Body, request: Request) -> Reply:
        usage, reason = answer.get("usage"), answer.get("stop_reason")
        cache = {
            "cache_read_tokens": token_count(usage, "cache_read_input_tokens") or 0,
            "cache_write_tokens": token_count(usage, "cache_creation_input_tokens") or 0,
        }
        uncached = token_count(usage, "input_tokens")
        text = "".join(block["text"] for block in answer["content"] or () if block["type"] == "text")
        empty = not (text or reason in _STOPS or (reason and answer["content"] is not None))
        return Reply(
            text=text,
            status=Status.ERROR if empty else _STOPS.get(str(reason), Status.OK),
            error=f"HTTP 200 with no reply (stop reason: {reason})" if empty else "",
            input_tokens=None if uncached is None else uncached + sum(cache.values()),
            output_tokens=token_count(usage, "output_tokens"),
            messages=sent if (sent := _as_sent(request.messages)) != request.messages else (),
            details={name: count for name, count in cache.items() if count},
        )


def _as_sent(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """The protocol takes system text only before the turns, and needs a turn. Any other goes as the user's."""
    opening = len(list(takewhile(lambda message: message["role"] == "system", messages[:-1])))
    turns = (Message(role="user", content=m["content"]) if m["role"] == "system" else m for m in messages[opening:])
    return (*messages[:opening], *turns)
