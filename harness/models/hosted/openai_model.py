"""OpenAI's chat completions, as OpenAI, Azure and compatible servers speak them."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from harness.data import thoughts
from harness.errors import Halt
from harness.models.hosted.batch import BatchingModel
from harness.models.hosted.batch_apis import AzureBatches, OpenAIBatches
from harness.models.hosted.keys import read_headers
from harness.models.hosted.model import Body, token_count
from harness.models.hosted.pool import say
from harness.models.hosted.retry import Fault, Kind
from harness.records import AnswerMode, Reply, Request, Status
from harness.serial import digest

TOP_TOKENS, FEWEST_TOP_TOKENS = 20, 5
SHORTEST_LIMIT = 16  # that every model takes
UNLISTED = -9999.0  # the log-probability of a label that is not among the top tokens
_LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
_FINISHES = {"length": Status.CUT_OFF, "max_tokens": Status.CUT_OFF}
# Gemini writes "content_filter: RECITATION", and gateways pass on the second half alone.
_FINISHES |= dict.fromkeys(
    ("content_filter", "safety", "recitation", "blocklist", "prohibited_content", "spii"), Status.REFUSED
)
_FINISHES |= dict.fromkeys(("error", "abort", "insufficient_system_resource"), Status.ERROR)
_UNKNOWN_NAME = re.compile(r"(?i)unsupported parameter|unknown|unrecogni[sz]ed|not permitted|use '?max_")


@dataclass(kw_only=True)
class OpenAIModel(BatchingModel):
    sdk = "openai"
    official_url = "https://api.openai.com/v1"
    path = "/chat/completions"

    max_tokens_name: Literal["auto", "max_tokens", "max_completion_tokens"] = "auto"
    reasoning_effort: str | None = None
    logprobs: bool = False
    prompt_cache: Literal["key", "breakpoint", "none"] = "key"
    api_version: str | None = None
    batch_style: Literal["openai", "azure"] = "openai"

    def __post_init__(self) -> None:
        super().__post_init__()
        # An older compatible server would ignore the newer name, and write without limit.
        automatic = _LIMIT_NAMES[self.endpoint == self.official_url]
        self._limit_name = automatic if self.max_tokens_name == "auto" else self.max_tokens_name
        self._rejected: set[str] = set()
        self._scoring = {"limit": 1, "top": TOP_TOKENS}

    def answer_modes(self) -> frozenset[AnswerMode]:
        return frozenset({"generate", "letter"} if self.logprobs else {"generate"})

    def key_header(self, secret: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {secret}"}

    def client_options(self, secret: str) -> dict[str, Any]:
        options = super().client_options(secret)
        if self.api_version is None:
            return options
        headers = options["default_headers"] | {"api-key": secret} | read_headers(self.headers_env)
        return {"default_query": {"api-version": self.api_version}, "default_headers": headers}

    def batch_api(self) -> OpenAIBatches:
        return AzureBatches() if self.batch_style == "azure" or self.api_version else OpenAIBatches()

    def body(self, request: Request) -> Body:
        messages: list[Any] = list(request.messages)
        body = self.common_fields(request, "stop") | {"messages": messages, self._limit_name: self.max_tokens}
        if self.reasoning_effort:
            body["reasoning_effort"] = self.reasoning_effort
        if request.candidates:
            body |= {self._limit_name: self._scoring["limit"], "logprobs": True, "top_logprobs": self._scoring["top"]}
        if request.schema and self.takes_schemas and "response_format" not in self.extra:
            form = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": form}
        shared = request.shared_messages
        if shared > 1 and self.prompt_cache != "none" and "prompt_cache_key" not in self._rejected:
            body["prompt_cache_key"] = digest(messages[:shared])
            if self.prompt_cache == "breakpoint":
                last = messages[shared - 1]
                block = {"type": "text", "text": last["content"], "prompt_cache_breakpoint": {"mode": "explicit"}}
                messages[shared - 1] = {**last, "content": [block]}
        return body

    def concede(self, fault: Fault, request: Request, since: int) -> bool:
        """Newer models list fewer of the likeliest tokens, and will not stop after one. Only the first is read."""
        too_short = fault.kind is Kind.CUT_OFF or (
            fault.parameter in _LIMIT_NAMES and not _UNKNOWN_NAME.search(fault.text)
        )
        too_many = fault.kind is Kind.SETTING and "top_logprobs" in f"{fault.parameter} {fault.text}"
        if not (request.candidates and (too_short or too_many)):
            return super().concede(fault, request, since)
        if too_short and self._scoring["limit"] < SHORTEST_LIMIT:
            self._scoring["limit"] = self.meter.shortest_limit = SHORTEST_LIMIT
            self.concessions += 1
            say(f"{self.name} rejects a limit of 1 token; allowing {SHORTEST_LIMIT}, of which the first is read.")
        if too_many and self._scoring["top"] > FEWEST_TOP_TOKENS:
            self._scoring["top"] = FEWEST_TOP_TOKENS
            self.concessions += 1
            say(f"{self.name} rejects top_logprobs={TOP_TOKENS}; reading the {FEWEST_TOP_TOKENS} likeliest tokens.")
        return self.concessions > since

    def adapt(self, parameter: str) -> bool:
        if parameter == self._limit_name and self._rejected.isdisjoint(_LIMIT_NAMES):
            self._limit_name = _LIMIT_NAMES[parameter == "max_tokens"]
            say(f"{self.name} rejects {parameter}; sending {self._limit_name} in its place.")
            self._rejected.add(parameter)
        elif parameter == "prompt_cache_key" and parameter not in self._rejected:
            say(f"{self.name} rejects {parameter}; leaving it out.")
            self._rejected.add(parameter)
        return parameter in self._rejected and parameter not in self.extra

    def read(self, answer: Body, request: Request) -> Reply:
        usage = answer.get("usage") or {}
        cache = usage.get("prompt_tokens_details")
        details = {
            "cache_read_tokens": token_count(cache, "cached_tokens"),
            "cache_write_tokens": token_count(cache, "cache_write_tokens"),
        }
        reply = Reply(
            input_tokens=token_count(usage, "prompt_tokens"),
            output_tokens=_billed_output(usage),
            details={name: count for name, count in details.items() if count},
        )
        if not answer["choices"]:
            return replace(reply, status=Status.ERROR, error="HTTP 200 with no choices")
        choice = answer["choices"][0]
        message, reason = choice.get("message") or {}, choice.get("finish_reason")
        content = message.get("content")
        finish = _FINISHES.get(str(reason).partition(":")[0].lower(), Status.OK)
        status = Status.REFUSED if message.get("refusal") else finish
        thought = message.get("reasoning_content") or message.get("reasoning")
        explained = status is not Status.OK or thought or message.get("tool_calls") or (reason and content is not None)
        if status is Status.ERROR or not (content or explained):
            return replace(reply, status=Status.ERROR, error=f"HTTP 200 with no reply (finish reason: {reason})")
        if request.candidates and status is not Status.REFUSED:
            return self._scored(reply, choice, request.candidates, bool(thought))
        return replace(reply, text=_text(message.get("refusal") or content or ""), status=status)

    def _scored(self, reply: Reply, choice: Body, labels: tuple[str, ...], thought: bool) -> Reply:
        """A label's probability is that of the first tokens that spell it, or begin it and no other."""
        positions = (choice.get("logprobs") or {}).get("content")
        first = positions[0]["token"].strip() if positions else ""
        if thoughts.is_mark(first) or (thought and first not in labels):
            raise Halt(
                f"{self.name} starts by thinking, so its first token is no answer. "
                "Set the model's reasoning_effort=none, or use prompt.answer=generate."
            )
        if not positions or not positions[0].get("top_logprobs"):
            raise Halt(
                f"{self.name} returns no log-probabilities, so it cannot serve prompt.answer=letter. "
                "If it thinks first, set the model's reasoning_effort=none."  # Ollama withholds a thought's tokens
            )
        chances = dict.fromkeys(labels, 0.0)
        for entry in positions[0]["top_logprobs"]:
            token = entry["token"].strip()
            begun = [token] if token in labels else [label for label in labels if token and label.startswith(token)]
            if len(begun) == 1:
                chances[begun[0]] += math.exp(entry["logprob"])
        if not any(chances.values()):
            return replace(reply, text=_text(positions[0]["token"]), status=Status.UNPARSED)
        return replace(reply, logprobs=tuple(math.log(chances[c]) if chances[c] else UNLISTED for c in labels))


def _billed_output(usage: Any) -> int | None:
    """Gemini leaves its thinking out of completion_tokens, and counts it only in the total."""
    prompt, completion, total = (token_count(usage, f"{part}_tokens") for part in ("prompt", "completion", "total"))
    return completion if prompt is None or total is None else max(completion or 0, total - prompt)


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")
