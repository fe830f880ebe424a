"""How alike texts are, and thinning a list by it."""

import asyncio
import zlib
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from harness.build.asker import ItemWriter
from harness.models.embeddings import HOSTED, Vectors

Matrix = NDArray[np.float64]
_TRIGRAM_BUCKETS = 512


async def similarities(writer: ItemWriter, groups: Sequence[Sequence[str]], coma: bool = False) -> list[Matrix]:
    """For each group of texts, the cosines among them. With no embedder, those of their letter trigrams."""
    embedder, texts = writer.settings.embedder, [text for group in groups for text in group]
    name = (coma and embedder.coma) or embedder.name
    if name and writer.ctx.config["dry_run"] and name.startswith(HOSTED):
        writer.pretending = True
    if name and not writer.pretending:
        # A hosted embedder runs an event loop of its own.
        vectors = await asyncio.to_thread(writer.ctx.embed, name, texts, "build.embedder", embedder.prices)
    else:
        vectors = _trigram_vectors(texts)
    ends = np.cumsum([len(group) for group in groups], dtype=int)
    # Rounded, so that the last bits of a sum decide nothing.
    return [(own @ own.T).astype(float).round(4) for own in np.split(vectors, ends)[:-1]]


def pruned(cosines: Matrix, size: int, protected: Collection[int] = ()) -> list[int]:
    """The indices left when, of the most alike pair, the one that is also nearer to the rest goes, again and again."""
    kept = list(range(len(cosines)))
    while len(kept) > max(size, len(protected)):
        nearest = {i: sorted((cosines[i, j] for j in kept if j != i), reverse=True)[:2] for i in kept}
        kept.remove(max((i for i in reversed(kept) if i not in protected), key=nearest.__getitem__))
    return kept


def _trigram_vectors(texts: Sequence[str]) -> Vectors:
    vectors = np.zeros((len(texts), _TRIGRAM_BUCKETS), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        padded = f" {text.casefold()} "
        for start in range(len(padded) - 2):
            vector[zlib.crc32(padded[start : start + 3].encode(errors="replace")) % _TRIGRAM_BUCKETS] += 1
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
