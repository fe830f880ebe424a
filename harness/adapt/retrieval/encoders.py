"""The embedding model and the reranker, each behind the kept stages."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness.adapt.retrieval.stages import Stages
from harness.models.embeddings import HOSTED, Vectors, embed, embedding_version, encodable, local_encoder
from harness.models.hosted.faults import parsed
from harness.models.local.checkpoint import Checkpoint, locate
from harness.parts import require
from harness.progress import progress
from harness.records import Run
from harness.runs.spending import accounted

TEXTS_PER_BLOCK = 512


def vectors(name: str, texts: Sequence[str], stages: Stages, run: Run, price: float | None) -> Vectors:
    """A stop loses one block at most. A hosted model keeps each text's vector itself."""
    size = len(texts) if name.startswith(HOSTED) else TEXTS_PER_BLOCK
    prices = {} if price is None else {"input": price, "output": 0}
    work = partial(
        embed, name, prices=prices, resume=stages.resume, accounting=lambda model: accounted(run, {"rag": model})
    )
    maker = ("embeddings", name, embedding_version(name))
    blocks = [texts[start : start + size] for start in range(0, len(texts), size)]
    bar = progress("embedding", len(blocks), iterable=blocks, unit="block")
    return np.vstack([stages.array(maker, block, partial(work, block)) for block in bar])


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

    def scores(self, question: str, texts: Sequence[str], stages: Stages) -> NDArray[np.float32]:
        """From 0 to 1."""
        maker = ("reranker", self.name, self.checkpoint.version)
        return stages.array(maker, (question, texts), partial(self._predict, question, texts))

    def _predict(self, question: str, texts: Sequence[str]) -> NDArray[np.float32]:
        import torch

        pairs = [(encodable(question), encodable(text)) for text in texts]
        model = local_encoder("CrossEncoder", self.checkpoint)
        # Small batches, which it sorts by length, spend less on padding.
        size = 8 if model.device.type == "cpu" else 64
        scores = model.predict(pairs, batch_size=size, activation_fn=torch.nn.Sigmoid(), show_progress_bar=False)
        return np.asarray(scores, np.float32)
