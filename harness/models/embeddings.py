"""Texts as unit vectors: from a sentence-transformers model, or from OpenAI's protocol as `openai:MODEL`."""

import asyncio
import base64
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.errors import UserError, require, require_extra
from harness.models.hosted.model import Body, token_count
from harness.models.hosted.openai_model import OpenAIModel
from harness.models.local.weights import Checkpoint, locate
from harness.models.store import ReplyStore
from harness.models.stored import Models
from harness.records import Config, Message, Reply, Request, Status
from harness.serial import digest, utf8

HOSTED = "openai:"
TEXTS_PER_CALL = 128
_TEXTS_WORTH_A_BAR = 2000

Vectors = NDArray[np.float32]
Call = Callable[[Callable[[Models], Awaitable[None]], Models], None]  # as Context.call


def embed(name: str, texts: Sequence[str], call: Call, role: str, prices: Config, resume: bool) -> Vectors:
    """One unit row for each text; a blank text's is zero. See Context.embed."""
    distinct = [text for text in dict.fromkeys(texts) if text.strip()]
    if not distinct:  # with no text to go by, the width is unknown
        return np.zeros((len(texts), 1), np.float32)
    sent = [encodable(text) for text in distinct]
    if name.startswith(HOSTED):
        found = np.stack(_hosted(name.removeprefix(HOSTED), sent, call, role, prices, resume))
    else:
        encoder = local_encoder("SentenceTransformer", _checkpoint(name))
        found = np.asarray(encoder.encode(sent, show_progress_bar=len(sent) >= _TEXTS_WORTH_A_BAR), np.float32)
    units = found / np.maximum(np.linalg.norm(found, axis=1, keepdims=True), 1e-12)
    rows = {text: row for row, text in enumerate(distinct)}
    return np.vstack([units, np.zeros_like(units[:1])])[[rows.get(text, -1) for text in texts]]


def embedding_version(name: str) -> str:
    """What can change the vectors besides the name. Loads no weights."""
    return _model(name.removeprefix(HOSTED), {}).endpoint if name.startswith(HOSTED) else _checkpoint(name).version


def encodable(text: str) -> str:
    """Tokenizers refuse a lone surrogate."""
    return utf8(text).decode()


@cache
def local_encoder(kind: str, checkpoint: Checkpoint) -> Any:
    """A SentenceTransformer or a CrossEncoder, loaded once for the process."""
    import sentence_transformers
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(f"Loading {checkpoint.location}", file=sys.stderr)
    try:
        return getattr(sentence_transformers, kind)(checkpoint.location, revision=checkpoint.commit)
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(f"Could not load {checkpoint.location}: {' '.join(str(error).split())[:400]}") from error


def _checkpoint(name: str) -> Checkpoint:
    require_extra("adapt", f"The embedding model {name}")
    return locate(name, None, "config.json", "embeddings")


@dataclass(kw_only=True)
class _EmbeddingModel(OpenAIModel):
    """A request's messages are the texts. They are stored one by one, so that any later batch finds them."""

    path = "/embeddings"
    storable = False

    def body(self, request: Request) -> Body:
        texts = [message["content"] for message in request.messages]
        return {"model": self.name, "input": texts, "encoding_format": "base64"}

    def read(self, answer: Body, request: Request) -> Reply:
        by_index = {entry["index"]: _packed(entry["embedding"]) for entry in answer["data"]}
        vectors = [by_index[index] for index in range(len(request.messages))]
        tokens = token_count(answer.get("usage"), "prompt_tokens")
        return Reply(input_tokens=tokens, output_tokens=0, details={"vectors": vectors})


def _model(name: str, prices: Config) -> _EmbeddingModel:
    require(name, f"Name the embedding model after the colon, as in {HOSTED}text-embedding-3-small.")
    return _EmbeddingModel(name=name, key_env="auto", max_tokens=1, concurrency=4, prices=prices)


def _hosted(name: str, texts: Sequence[str], call: Call, role: str, prices: Config, resume: bool) -> list[Vectors]:
    model, models = _model(name, prices), Models(described=False)
    counted, stop = models.add(role, model, {}), models.stop
    store = ReplyStore({"name": name, "kind": "embeddings"} | model.fingerprint())
    missing = [text for text in texts if not (resume and store.get(digest(text)))]

    async def fetch(batch: Sequence[str]) -> None:
        reply = await counted.reply(Request(messages=tuple(Message(role="user", content=text) for text in batch)))
        if reply.status is not Status.OK:
            stop.halt(reply.error)
        for text, vector in zip(batch, reply.details.get("vectors", ()), strict=False):
            store.put(digest(text), Reply(text=vector))

    async def fetch_all(_: Models) -> None:
        if missing:
            store.open()
        starts = range(0, len(missing), TEXTS_PER_CALL)
        await asyncio.gather(*(fetch(missing[start : start + TEXTS_PER_CALL]) for start in starts))
        require(
            not stop.reason,
            f"Embedding with {name} stopped. {stop.reason}\n"
            "The vectors so far are kept: the same command asks only for the rest.",
        )

    with closing(store):
        call(fetch_all, models)
    vectors = [_unpacked(reply.text) for text in texts if (reply := store.get(digest(text)))]
    require(len(set(map(len, vectors))) == 1, f"{name} gave vectors of several sizes. Delete {store.folder}.")
    return vectors


def _packed(vector: str | list[float]) -> str:
    """Compatible servers may ignore the format that was asked for."""
    numbers = _unpacked(vector) if isinstance(vector, str) else np.asarray(vector, "<f4")
    if numbers.ndim != 1 or not numbers.size or not np.isfinite(numbers).all():
        raise ValueError("not a vector")
    return base64.b64encode(numbers.tobytes()).decode()


def _unpacked(text: str) -> Vectors:
    return np.frombuffer(base64.b64decode(text, validate=True), "<f4")
