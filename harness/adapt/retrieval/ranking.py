"""The best passages for a question: a search gives a pool, BM25 and embeddings sift it, and a reranker orders it."""

import io
import unicodedata
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
import regex
from numpy.typing import NDArray

from harness.adapt.remedy import Question
from harness.adapt.retrieval.corpus import Corpus, names_term
from harness.adapt.retrieval.saved import query_key
from harness.adapt.retrieval.search import Numbers, WordIndex, sifted, words
from harness.data.terms import word_count
from harness.errors import require
from harness.models.embeddings import HOSTED, Vectors, embedding_version, encodable, local_encoder
from harness.models.hosted.retry import parsed
from harness.models.local.weights import Checkpoint, locate
from harness.progress import progress
from harness.prompts.retrieved import Passage
from harness.runs.cache import Cache, Codec
from harness.runs.context import Context
from harness.serial import digest, write_whole

SHORTEST_QUOTATION = 6  # words; a shorter question may stand in a text by chance
LONGEST_FILLING = 40  # letters in place of a blank

TEXTS_PER_BLOCK = 512
FORMAT_VERSION = 1  # part of the folder's name, so no version reads another's files

Track = Literal["question", "term"]
TRACKS: tuple[Track, ...] = ("question", "term")


def quotation_test(question: str) -> Callable[[str], bool]:
    """Case, spaces and punctuation do not count, and a blank may be filled in."""
    if word_count(question) < SHORTEST_QUOTATION:
        return lambda text: False
    halves = filter(None, map(_letters, question.split("_")))
    pattern = regex.compile(f".{{0,{LONGEST_FILLING}}}".join(halves))
    return lambda text: pattern.search(_letters(text)) is not None


def _letters(text: str) -> str:
    return regex.sub(r"[^\p{L}\p{M}\p{N}]+", "", unicodedata.normalize("NFKC", text).casefold())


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
        """Refuses a model that is no cross-encoder, since it would load with a scoring head of random weights."""
        from transformers.utils import cached_file

        path = cached_file(self.checkpoint.location, "config.json", revision=self.checkpoint.commit)
        config = parsed(Path(path).read_bytes()) or {}
        classifies = any(name.endswith("ForSequenceClassification") for name in config.get("architectures") or ())
        require(
            classifies and len(config.get("id2label", ())) == 1,
            f"rag.reranker={self.name} is no cross-encoder with one score, as cross-encoder/ms-marco-MiniLM-L6-v2 is.",
        )

    def scores(self, question: str, texts: Sequence[str], cached: Cache) -> NDArray[np.float32]:
        """Relevance scores from 0 to 1."""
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


def query_of(question: Question, track: Track) -> str:
    return question.text if track == "question" else f'"{question.term}"'


@dataclass(kw_only=True)
class Ranker:
    corpus: Corpus
    bm25: bool
    match_stop_words: bool
    passage_vectors: Vectors | None
    question_vectors: Mapping[str, Vectors]
    reranker: Reranker | None
    candidates: int
    top: int
    cached: Cache
    quoting: set[int] = field(default_factory=set)  # passages that were passed over for quoting a question

    def __post_init__(self) -> None:
        self._index = WordIndex([passage.titled for passage in self.corpus.passages])
        self._with_term: dict[str, Numbers] = {}

    def bests(self, questions: Sequence[Question], track: Track) -> list[list[Passage]]:
        bar = progress(f"retrieving by {track}", len(questions), iterable=questions)
        return [self._best(question, track) for question in bar]

    def _best(self, question: Question, track: Track) -> list[Passage]:
        """On either track, passages are ranked against the question, which tells a term's senses apart."""
        lexical, pool = self._index.scores(question.text, self.match_stop_words), self._pool(question, track)
        numbers, scores = sifted(
            lexical, self.passage_vectors, self.question_vectors.get(question.text), self.bm25, pool
        )
        ranked = self._not_quoting(question.text, numbers, scores)
        found = list(islice(ranked, self.candidates if self.reranker else self.top))
        if self.reranker and found:
            scores = self.reranker.scores(question.text, [passage.titled for passage in found], self.cached)
            found = [replace(found[place], score=float(scores[place])) for place in np.argsort(-scores, kind="stable")]
        return found[: self.top]

    def _pool(self, question: Question, track: Track) -> Numbers | None:
        """The passages that this search found, or None for the whole corpus."""
        if self.corpus.found_by is not None:
            return np.array(self.corpus.found_by[query_key(query_of(question, track))], np.intp)
        if track == "question":
            return None
        if (term := question.term) not in self._with_term:
            passages = self.corpus.passages
            likely = np.flatnonzero(self._index.scores(term)).tolist() if words(term) else range(len(passages))
            self._with_term[term] = np.array([n for n in likely if names_term(term, passages[n])], np.intp)
        return self._with_term[term]

    def _not_quoting(self, question: str, numbers: Numbers, scores: NDArray[np.float32]) -> Iterator[Passage]:
        quotes = quotation_test(question)
        for number, score in zip(numbers, scores, strict=True):
            passage = self.corpus.passages[number]
            if quotes(passage.text):
                self.quoting.add(int(number))
            else:
                yield replace(passage, score=float(score))
