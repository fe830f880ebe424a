"""What the two protocols share: settings, keys, and the way from a request to its reply."""

import importlib
import json
import os
import re
from abc import abstractmethod
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, cast
from urllib.parse import urlsplit

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from harness.data import replies
from harness.errors import Halt, UserError, require
from harness.models.hosted.keys import Redactor, read_chains, read_headers
from harness.models.hosted.pool import Key, KeyPool, labelled, say
from harness.models.hosted.providers import key_variables, sdk_headers
from harness.models.hosted.retry import NO_KEY, Connection, Fault, Headers, Kind, Retrier, fault_of, parsed
from harness.models.inheritance import HEADERS
from harness.money import Meter, likely_tokens
from harness.parts import Model
from harness.records import SERVED_BY, Message, Reply, Request, Status
from harness.redaction import hidden, remember, slow_hash, without_keys, words_of
from harness.serial import digest
from harness.settings import NonEmpty, instantiate

Body = dict[str, Any]
_STATUSES = {Kind.FILTERED: Status.REFUSED, Kind.CUT_OFF: Status.CUT_OFF}
_ABOUT_SCHEMAS = re.compile(r"(?i)(response|output).?format|output_config|schema|structured output|grammar")
_CREDENTIAL_HEADERS = ("authorization", "proxy-authorization", "api-key", "x-api-key")
_ACCOUNT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")  # which the SDK fills from its variables
_OWN_FIELDS = {"model", "messages", "system", "stream", "n", "temperature", "max_tokens", "max_completion_tokens"}


@dataclass(kw_only=True)
class HostedModel(Model):
    # fingerprint() gives the base_url as it was resolved.
    operational = frozenset(
        {"base_url", "key_env", "key_file", "concurrency", "requests_per_minute", "tokens_per_minute", "timeout"}
        | {"retries", "patience", "max_wait", "window", "prices", "prompt_cache", "batch", "poll_seconds"}
        | {"max_tokens_name", "logprobs", "one_version", "verify", "headers_env", "credential_headers", "batch_style"}
    )
    sdk: ClassVar[str]
    official_url: ClassVar[str]
    path: ClassVar[str]

    name: str
    base_url: str | None = None
    max_tokens: PositiveInt = 256
    temperature: NonNegativeFloat | None = 0.0
    top_p: PositiveFloat | None = None
    stop: list[NonEmpty] = field(default_factory=list)
    send_stop: bool = False
    extra: dict[str, Any] = field(default_factory=dict)
    window: PositiveInt | None = None
    key_env: str | None = None
    key_file: str | None = None
    headers_env: dict[str, str] = field(default_factory=dict)
    credential_headers: list[str] | None = None
    concurrency: PositiveInt = 16
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    timeout: PositiveFloat = 120
    retries: NonNegativeInt = 6
    patience: NonNegativeFloat = 5
    max_wait: NonNegativeFloat = 120
    prices: dict[str, Any] = field(default_factory=dict)
    batch: bool = False
    poll_seconds: PositiveFloat = 30
    one_version: bool = True
    verify: bool | NonNegativeInt = False

    def __post_init__(self) -> None:
        taken = ", ".join(sorted(_OWN_FIELDS & set(self.extra)))
        require(not taken, f"{self.name}: extra cannot set {taken}. Use the model's own settings.")
        require(not (self.verify and self.batch), f"{self.name}: verify makes direct calls. Leave out batch=true.")
        self.endpoint = _checked_url(self.base_url or os.getenv(f"{self.sdk.upper()}_BASE_URL") or self.official_url)
        owners, own = key_variables(self.sdk, self.endpoint), f"{self.sdk.upper()}_API_KEY"
        self._is_the_sdks_address = own in owners
        # With no base_url, the address is the one that the SDK's own key is for, whoever runs it.
        automatic = next(iter(owners), None) if self.base_url else own
        self._key_variable = automatic if self.key_env == "auto" else self.key_env
        self._sdk_headers = sdk_headers(self.sdk) if self._is_the_sdks_address else {}
        remember(word for value in self._sdk_headers.values() for word in words_of(value))
        prices = instantiate({**self.prices, "_target_": "harness.money.Prices"}, "prices", {})
        self.meter: Meter = Meter(prices, self.max_tokens, self.batch)
        self._sent: Body = {}
        self.concessions = 0  # how often `concede` has changed what is sent
        self.takes_schemas = True

    @abstractmethod
    def body(self, request: Request) -> Body:
        """The request in the provider's protocol."""

    @abstractmethod
    def read(self, answer: Body, request: Request) -> Reply:
        """The reply in a response. It has status ERROR if there is neither content nor a reason for none."""

    @abstractmethod
    def key_header(self, secret: str) -> dict[str, str]:
        """The header that carries a key."""

    def outgoing(self, request: Request) -> Body:
        """The body to send. A grader's prompt quotes a reply, in which a server may have repeated its key."""
        messages = ({**m, "content": without_keys(m["content"], self._own_secrets)} for m in request.messages)
        return self.body(replace(request, messages=cast(tuple[Message, ...], tuple(messages))))

    def adapt(self, parameter: str) -> bool:
        """Stop sending a rejected parameter in this form, if that cannot change a reply."""
        return False

    def concede(self, fault: Fault, request: Request, since: int) -> bool:
        """Stop sending what the server rejected. True if requests have changed since `concessions` was `since`."""
        rejected = fault.kind in (Kind.SETTING, Kind.REJECTED)
        if not (request.schema and rejected and _ABOUT_SCHEMAS.search(fault.parameter + fault.text)):
            return False
        if self.takes_schemas:
            self.takes_schemas = False
            self.concessions += 1
            say(f"{self.name} rejects a JSON schema for its reply; leaving it out.")
        return self.concessions > since

    def client_options(self, secret: str) -> dict[str, Any]:
        headers: dict[str, Any] = {}
        if not self._is_the_sdks_address:
            withheld = [*_ACCOUNT_HEADERS, *sdk_headers(self.sdk)]
            headers = dict.fromkeys(withheld, importlib.import_module(self.sdk).Omit())
            headers |= self.key_header(secret or NO_KEY)
        return {"default_headers": headers | read_headers(self.headers_env)}

    async def reply(self, request: Request) -> Reply:
        require(not self.batch, f"{self.name}: batch=true serves the model or grader of an evaluation, not this use.")
        since = self.concessions
        try:
            return await self.ask(request, self.retrier)
        except Fault as fault:
            if self.concede(fault, request, since):
                return await self.reply(request)
            if fault.kind is not Kind.SETTING:
                return self.reply_for(fault)
            if self.adapt(fault.parameter):
                return await self.reply(request)
            raise Halt(
                f"{self.name} rejects {fault.parameter}. {fault.text} {self._how_to_fix(fault.parameter)}"
            ) from None

    def reply_for(self, fault: Fault) -> Reply:
        return Reply(status=_STATUSES.get(fault.kind, Status.ERROR), error=fault.text)

    def finished(self, answer: Any, request: Request) -> Reply:
        """The reply in a response with status 200. Raises a Fault if it holds none."""
        try:
            reply = self.read(answer, request)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise Fault(Kind.LOST, f"HTTP 200 with no reply in the {self.sdk} protocol: {answer!s:.2000}") from None
        if reply.status is Status.ERROR:
            raise Fault(Kind.LOST, reply.error, billed=reply)
        if isinstance(version := answer.get("model"), str) and version:
            reply = replace(reply, details={**reply.details, SERVED_BY: hidden(version)})
        if reply.status is not Status.REFUSED and (end := replies.stop_position(reply.text, self.stop)) is not None:
            return replace(reply, text=reply.text[:end], status=Status.OK)
        return reply

    def common_fields(self, request: Request, stop_name: str) -> Body:
        # A model that declares no temperature takes none, whoever asks for one.
        asked = self.temperature is not None and request.temperature is not None
        fields = {
            "model": self.name,
            "temperature": request.temperature if asked else self.temperature,
            "top_p": self.top_p,
            stop_name: self.stop if self.send_stop and self.stop else None,
        }
        return {name: value for name, value in (fields | self.extra).items() if value is not None}

    def fingerprint(self) -> dict[str, Any]:
        return {"endpoint": self.endpoint} | ({HEADERS: self._headers_hash} if self._headers_hash else {})

    def room(self, messages: Sequence[Message]) -> int | None:
        # A third more than the estimate, since the server's tokenizer is not known.
        return self.window and self.window - likely_tokens(messages) * 4 // 3 - self.max_tokens

    def describe(self) -> dict[str, Any]:
        if "retrier" not in vars(self):
            return {"endpoint": self.endpoint}
        return {
            "endpoint": self.endpoint,
            "sent": {name: value for name, value in self._sent.items() if name not in ("messages", "system")},
            SERVED_BY: [],  # filled in from the replies
            "keys": {key.label: key.describe() for key in self.retrier.pool.keys},
        }

    async def close(self) -> None:
        if "connection" in vars(self):
            await self.connection.close()

    @cached_property
    def connection(self) -> Connection:
        read_headers(self.headers_env)  # a missing variable is named before the first call
        return Connection(self.sdk, self.endpoint, self.timeout, self.client_options)

    @cached_property
    def chains(self) -> list[list[Key]]:
        secrets = read_chains(variable := self._key_variable, self.key_file)
        if not secrets and self.endpoint == self.official_url:
            variables = f"{variable}, or {variable}S for several" if variable else "the model's key_env"
            raise UserError(f"{self.name} needs a key. Set {variables}, or name a file with the model's key_file.")
        limits = {"requests": self.requests_per_minute, "tokens": self.tokens_per_minute}
        return labelled(secrets, {what: most for what, most in limits.items() if most})

    @cached_property
    def _headers_hash(self) -> str:
        """The hash of the headers that may choose the model, or an empty string if there are none."""
        credentials = {*_CREDENTIAL_HEADERS, *map(str.lower, self.credential_headers or ())}
        named = {name: variable for name, variable in self.headers_env.items() if name.lower() not in credentials}
        headers = {name.lower(): value for name, value in (self._sdk_headers | read_headers(named)).items()}
        choosing = sorted((name, value) for name, value in headers.items() if name not in credentials)
        return slow_hash(json.dumps(choosing), salt=digest(self.endpoint, self.name)) if choosing else ""

    @cached_property
    def _own_secrets(self) -> set[str]:
        headers = (self._sdk_headers | read_headers(self.headers_env)).values()
        words = (word for word in words_of(" ".join(headers)) if len(word) > len("Bearer"))
        return {*(key.secret for chain in self.chains for key in chain), *words}

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(self._own_secrets)

    @cached_property
    def retrier(self) -> Retrier:
        return self.retrier_for(self.chains)

    def retrier_for(self, chains: Sequence[Sequence[Key]]) -> Retrier:
        return Retrier(
            answered_before=lambda: bool(self.meter.used.input_tokens or self.meter.used.uncounted),
            pool=KeyPool(chains, self.concurrency, self.name, self._how_to_send_a_key()),
            redactor=self.redactor,
            server=self.endpoint,
            retries=self.retries,
            patience=self.patience,
            max_wait=self.max_wait,
        )

    def ask(self, request: Request, retrier: Retrier) -> Awaitable[Reply]:
        connection = self.connection  # imports the SDK, which is not to count as the server's time

        async def send(key: Key, headers: Headers) -> Reply:
            async with self.meter.attempt(request) as charge:
                body = self._sent = self.outgoing(request)
                try:
                    content = await connection.post(key, self.path, body, headers)
                    answer = parsed(content)
                    if isinstance(answer, dict) and answer.get("error"):
                        raise fault_of(200, content, body)
                    charge.reply = self.finished(content if answer is None else answer, request)
                    return charge.reply
                except Fault as fault:
                    charge.reply, charge.free = fault.billed, fault.kind not in (Kind.LOST, Kind.CUT_OFF)
                    raise
                finally:
                    key.count(charge.reply)

        prompt = likely_tokens(request.messages)
        needs = {"requests": 1, "tokens": prompt + self.max_tokens, "input_tokens": prompt, "output_tokens": 1}
        return retrier.call(send, needs)

    def _how_to_send_a_key(self) -> str:
        if self._key_variable:
            return f"Set {self._key_variable}, or name a file with the model's key_file."
        return (
            "A provider's key goes only to that provider. To send a key to this address, name its variable, "
            f"as in model.key_env={self.sdk.upper()}_API_KEY, or a file with model.key_file."
        )

    def _how_to_fix(self, parameter: str) -> str:
        if parameter.startswith("stop"):
            return "Set the model's send_stop=false."
        if "logprobs" in parameter:
            return "Use prompt.answer=generate."
        if parameter.startswith("max_"):
            return "Change the model's max_tokens."
        setting = f"extra.{parameter}" if parameter in self.extra else parameter
        return f"Change it, or leave it out by setting it to null, as in model.{setting}=null."


def token_count(usage: Any, name: str) -> int | None:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if type(count) is int and count >= 0 else None


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        sound = False
    require(
        sound and not (parts.query or parts.fragment or parts.username),
        "base_url must be an address like http://localhost:8000/v1, with no query or password.",
    )
    return parts.geturl().rstrip("/")
