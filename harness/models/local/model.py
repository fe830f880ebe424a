"""A causal or encoder-decoder model from the Hugging Face Hub or a folder. Loads only when first asked."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from harness import paths
from harness.errors import UserError, require, require_extra
from harness.models.local import weights
from harness.models.local.chat import ChatFormat, on_date
from harness.models.local.jobs import Batcher, Job, Limits
from harness.models.local.weights import locate
from harness.parts import Model
from harness.records import AnswerMode, Message, Reply, Request, Status
from harness.serial import seeded
from harness.settings import NonEmpty, PositiveShare

if TYPE_CHECKING:
    from harness.models.local.edits import Edits
    from harness.models.local.engine import Engine

_NO_STATED_LENGTH = 10**9
_TOKENS_PER_PROMPT = 512  # that a batch may hold, so long prompts go in smaller ones
_SCORED_ON_CPU = 4096  # tokens in a batch; more would be no faster, and would only delay storing the replies
_USUAL_DATE = "2026-01-01"  # left out of the store's key, which is older than the setting


@dataclass(kw_only=True)
class LocalModel(Model):
    operational = frozenset(
        {"device", "device_map", "batch_size", "share_prefixes"}
        | {"revision", "adapter", "edits", "dtype", "chat_template", "bits"}  # fingerprint() gives these as resolved
        | {"chat_date"}
    )
    weight_settings = frozenset({"name", "revision", "adapter", "dtype", "bits", "device"})

    name: str
    revision: str | None = None
    adapter: str | None = None
    edits: str | None = None
    trust_remote_code: bool = False
    device: str = "auto"
    device_map: str | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    bits: Literal[4, 8] | None = None
    batch_size: PositiveInt | None = None
    share_prefixes: bool = True
    chat_template: str | None = None
    fallback_template: str | None = None
    chat_date: str = _USUAL_DATE
    chat_options: dict[str, Any] = field(default_factory=dict)
    window: PositiveInt | None = None
    overflow: Literal["error", "cut"] = "error"
    max_tokens: PositiveInt = 256
    temperature: NonNegativeFloat = 0.0
    top_p: PositiveShare = 1.0
    repetition_penalty: PositiveFloat = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    stop: list[NonEmpty] = field(default_factory=list)
    seed: int = 0

    def __post_init__(self) -> None:
        require(
            not (self.edits and self.bits) or self.weights.in_own_int8,
            "model.edits can change quantised weights only in 8 bits on an x86 CPU. Leave out model.bits.",
        )
        try:
            self._today = date.fromisoformat(self.chat_date)
        except ValueError:
            raise UserError(f"model.chat_date must be a date like {_USUAL_DATE}, not {self.chat_date!r}.") from None

    @cached_property
    def weights(self) -> weights.Weights:
        require_extra("local", "A local model")
        checkpoint = locate(self.name, self.revision, "config.json", "model.name")
        adapter = locate(self.adapter, None, "adapter_config.json", "model.adapter") if self.adapter else None
        device = weights.best_device() if self.device == "auto" else self.device
        dtype = weights.best_dtype(device) if self.dtype == "auto" else self.dtype
        return weights.Weights(checkpoint, adapter, device, self.device_map, dtype, self.bits, self.trust_remote_code)

    def answer_modes(self) -> frozenset[AnswerMode]:
        return frozenset({"generate", "letter", "likelihood"})

    def fingerprint(self) -> dict[str, Any]:
        return {
            "revision": self.weights.checkpoint.version,
            "adapter": self.weights.adapter and self.weights.adapter.version,
            "dtype": self.weights.dtype,
            "chat_template": _template_text(self.chat_template),
            "fallback_template": _template_text(self.fallback_template),
            **({"bits": self.bits} if self.bits else {}),
            **({} if self.chat_date == _USUAL_DATE else {"chat_date": self.chat_date}),
            **self._edits_by_content(),
        }

    def fingerprints_weights(self) -> bool:
        """A large file is known only by its size and time, which a container image can make equal for all."""
        files = (path for name in (self.name, self.adapter) if name for path in paths.user_path(name).glob("*"))
        return all(path.stat().st_size <= weights.HASHED_BYTES for path in files if path.is_file())

    def describe(self) -> dict[str, Any]:
        if "weights" not in vars(self):
            return {}
        ran = {}
        if "_batcher" in vars(self):
            ran = {"batch_size": self._batcher.batch_size, "shared_prefixes": self._engine.shares_prefixes}
        resolved = self.weights
        return {
            "revision": resolved.checkpoint.version,
            "device": resolved.device,
            "dtype": resolved.dtype,
            **(self._edits_by_content() if "_edits" in vars(self) else {}),
            **ran,
        }

    def room(self, messages: Sequence[Message]) -> int | None:
        if self._window is None:
            return None
        return self._window - len(self.chat.encode(messages).ids) - self._reserved([])

    async def reply(self, request: Request) -> Reply:
        prompt = self.chat.encode(request.messages, request.candidates, at_once=bool(request.schema))
        require(
            not (prompt.thinking and request.candidates),
            "This chat template opens a thought, so what follows it is no answer to score. "
            "Use prompt.answer=generate, or turn thinking off in model.chat_options.",
        )
        flags = ["lost_text"] if prompt.lost_text else []
        reserved = self._reserved(prompt.candidates)
        if self._window is not None and len(prompt.ids) + reserved > self._window:
            kept = self._window - reserved
            if self.overflow == "error" or kept < 2:
                return Reply(status=Status.ERROR, error=self._too_long(request, len(prompt.ids), reserved))
            # The first token may be the start token, and the question is at the end.
            prompt = replace(prompt, ids=prompt.ids[:1] + prompt.ids[1 - kept :])
            flags.append("truncated")
        if not all(prompt.candidates):
            return Reply(status=Status.ERROR, error=f"{request.item_id}: an option has no token in this model.")
        temperature = self.temperature if request.temperature is None else request.temperature
        seed = seeded(self.seed, request.messages, request.draw).getrandbits(63)
        reply = await self._batcher.submit(Job(prompt, temperature, seed, request.schema))
        changed = prompt.messages if prompt.messages != request.messages else ()
        return replace(reply, messages=changed, flags=tuple(flags))

    async def close(self) -> None:
        if "_batcher" in vars(self):
            await self._batcher.close()
            self._engine.forget()

    @classmethod
    def release(cls, keep: Sequence[Model]) -> None:
        if weights.resident():
            weights.release(keep=[model.weights for model in keep if isinstance(model, LocalModel)])

    def _run(self, jobs: Sequence[Job]) -> dict[Job, Reply]:
        from harness.models.local.edits import in_force

        with weights.turn(self.weights), in_force(weights.network(self.weights), self._factors):
            return self._engine.run(jobs)

    def _edits_by_content(self) -> dict[str, str]:
        return {"edits": self._edits.sha256} if self._edits else {}

    def _reserved(self, candidates: list[list[int]]) -> int:
        if self._config.is_encoder_decoder:  # the reply does not share the prompt's window
            return 0
        return max(map(len, candidates), default=self.max_tokens)

    def _too_long(self, request: Request, tokens: int, reserved: int) -> str:
        return (
            f"{request.item_id or 'A prompt'} has {tokens} tokens and needs {reserved} more for the reply, "
            f"but the window is {self._window}. Use fewer shots, a lower model.max_tokens, "
            "a higher model.window if the model can take it, or model.overflow=cut."
        )

    @cached_property
    def _edits(self) -> "Edits | None":
        if not self.edits:
            return None
        from harness.models.local import edits

        return edits.read(paths.user_path(self.edits))

    @cached_property
    def _factors(self) -> dict[str, Any]:
        if self._edits is None:
            return {}
        self._edits.check(weights.network(self.weights), self.name)
        return self._edits.factors

    @cached_property
    def _config(self) -> Any:
        return weights.pretrained("AutoConfig", self.weights)

    @cached_property
    def _tokenizer(self) -> Any:
        return weights.pretrained("AutoTokenizer", self.weights)

    @cached_property
    def _window(self) -> int | None:
        positions = getattr(self._config.get_text_config(), "max_position_embeddings", None)
        stated = self._tokenizer.model_max_length
        learned = not getattr(self._config.get_text_config(), "rope_parameters", None)
        require(
            not (learned and positions and self.window and self.window > positions),
            f"model.window cannot be above the {positions} positions that this model has.",
        )
        return self.window or positions or (stated if stated < _NO_STATED_LENGTH else None)

    @cached_property
    def chat(self) -> ChatFormat:
        own = self._tokenizer.get_chat_template() if self._tokenizer.chat_template else None
        template = _template_text(self.chat_template) or own or _template_text(self.fallback_template)
        template = None if self.chat_template == "none" else template
        return ChatFormat(
            self._tokenizer,
            template and on_date(template, self._today),
            self.chat_options,
            self._config.is_encoder_decoder,
        )

    @cached_property
    def _engine(self) -> "Engine":
        from harness.models.local.engine import Engine
        from harness.models.local.writer import Decoding

        decoding = Decoding(**{name: getattr(self, name) for name in Decoding.__dataclass_fields__})
        return Engine(self.weights, self._tokenizer, decoding, self.share_prefixes)

    @cached_property
    def _batcher(self) -> Batcher:
        shared, on_cpu = self._engine.shares_prefixes, self.weights.device == "cpu"
        # On a CPU, padded batches beyond 16 no longer fit the processor's cache.
        prompts = self.batch_size or ((32 if shared else 16) if on_cpu else 64)
        limits = Limits(prompts, prompts * _TOKENS_PER_PROMPT)
        by_tokens = Limits(sys.maxsize, _SCORED_ON_CPU if on_cpu else limits.tokens)
        return Batcher(self._run, limits, by_tokens if shared and not self.batch_size else limits, shared)


def _template_text(name: str | None) -> str | None:
    if name in (None, "none"):
        return name
    bundled = {path.stem: path for path in (paths.DATA / "chat_templates").glob("*.jinja")}
    path = bundled.get(str(name)) or paths.user_path(str(name))
    require(
        path.is_file(),
        f"The chat template {name} is not a file, none, or one of {', '.join(sorted(bundled))}.",
    )
    return path.read_text(encoding="utf-8-sig")
