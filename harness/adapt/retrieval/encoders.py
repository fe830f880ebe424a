"""The embedding model and the reranker, with their results kept."""

import io
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness.errors import require
from harness.models.embeddings import HOSTED, Vectors, embedding_version, encodable, local_encoder
from harness.models.hosted.faults import parsed
from harness.models.local.checkpoint import Checkpoint, locate
from harness.progress import progress
from harness.runs.cache import Cache, Codec
from harness.runs.context import Context
from harness.serial import digest, write_whole

TEXTS_PER_BLOCK = 512
FORMAT_VERSION = 1  # part of the folder's name, so no version reads another's files


class _ArrayFile(Codec[NDArray[np.float32]]):
    def __init__(self, texts: object) -> None:
        self.name = f"{digest(texts)}.npz"

    def read(self, path: Path) -> tuple[NDArray[np.float32], float] | None:
        with (
            suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),  # not there yet, or damaged
            np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as kept,
        ):
            return kept["values"], float(kept["seconds"])
        return None

    def write(self, path: Path, value: NDArray[np.float32], seconds: float) -> None:
        np.savez(content := io.BytesIO(), values=value, seconds=seconds)
        write_whole(path, content.getvalue())


def vectors(ctx: Context, name: str, texts: Sequence[str], price: float | None) -> Vectors:
    """A stop loses one block at most. A hosted model keeps each text's vector itself."""
    size = len(texts) if name.startswith(HOSTED) else TEXTS_PER_BLOCK
    prices = {} if price is None else {"input": price, "output": 0}
    work = partial(ctx.embed, name, role="rag", prices=prices, resume=ctx.cached.resume)
    inputs = (FORMAT_VERSION, ("embeddings", name, embedding_version(name)))
    blocks = [texts[start : start + size] for start in range(0, len(texts), size)]
    bar = progress("embedding", len(blocks), iterable=blocks, unit="block")
    return np.vstack([ctx.cached("rag", inputs, partial(work, block), _ArrayFile(block))[0] for block in bar])


@dataclass
class Reranker:
    name: str

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return locate(self.name, None, "config.json", "rag.reranker")

    def check(self) -> None:
        """Any other model would load too, under a scoring head of random weights."""
        from transformers.utils import cached_file

        path = cached_file(self.checkpoint.location, "config.json", revision=self.checkpoint.commit)
        config = parsed(Path(path).read_bytes()) or {}
        classifies = any(name.endswith("ForSequenceClassification") for name in config.get("architectures") or ())
        require(
            classifies and len(config.get("id2label", ())) == 1,
            f"rag.reranker={self.name} is no cross-encoder with one score, as cross-encoder/ms-marco-MiniLM-L6-v2 is.",
        )

    def scores(self, question: str, texts: Sequence[str], cached: Cache) -> NDArray[np.float32]:
        """From 0 to 1."""
        inputs = (FORMAT_VERSION, ("reranker", self.name, self.checkpoint.version))
        return cached("rag", inputs, partial(self._predict, question, texts), _ArrayFile((question, texts)))[0]

    def _predict(self, question: str, texts: Sequence[str]) -> NDArray[np.float32]:
        import torch

        pairs = [(encodable(question), encodable(text)) for text in texts]
        model = local_encoder("CrossEncoder", self.checkpoint)
        # Small batches, which it sorts by length, spend less on padding.
        size = 8 if model.device.type == "cpu" else 64
        scores = model.predict(pairs, batch_size=size, activation_fn=torch.nn.Sigmoid(), show_progress_bar=False)
        return np.asarray(scores, np.float32)
