"""The best passages for a question: a search gives a pool, BM25 and embeddings sift it, and a reranker orders it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from harness.adapt.remedy import Question
from harness.adapt.retrieval.corpus import Corpus, names_term
from harness.adapt.retrieval.encoders import Reranker
from harness.adapt.retrieval.quoting import quotation_test
from harness.adapt.retrieval.saved import query_key
from harness.adapt.retrieval.words import WordIndex, words
from harness.models.embeddings import Vectors
from harness.progress import progress
from harness.prompts.passages import Passage
from harness.runs.cache import Cache

Track = Literal["question", "term"]
TRACKS: tuple[Track, ...] = ("question", "term")
FUSION_OFFSET = 60  # the usual constant of reciprocal rank fusion

Numbers = NDArray[np.intp]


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
        numbers, scores = self._sifted(question.text, self._pool(question, track))
        ranked = self._not_quoting(question.text, numbers, scores)
        found = list(islice(ranked, self.candidates if self.reranker else self.top))
        if self.reranker and found:
            scores = self.reranker.scores(question.text, [passage.titled for passage in found], self.cached)
            found = [replace(found[place], score=float(scores[place])) for place in np.argsort(-scores, kind="stable")]
        return found[: self.top]

    def _pool(self, question: Question, track: Track) -> Numbers | None:
        """None is the whole corpus."""
        if self.corpus.found_by is not None:
            return np.array(self.corpus.found_by[query_key(query_of(question, track))], np.intp)
        if track == "question":
            return None
        if (term := question.term) not in self._with_term:
            passages = self.corpus.passages
            likely = np.flatnonzero(self._index.scores(term)).tolist() if words(term) else range(len(passages))
            self._with_term[term] = np.array([n for n in likely if names_term(term, passages[n])], np.intp)
        return self._with_term[term]

    def _sifted(self, question: str, pool: Numbers | None) -> tuple[Numbers, NDArray[np.float32]]:
        """The pool from best to worst, with cosines if there are embeddings, and else with BM25's scores."""
        lexical = self._index.scores(question, self.match_stop_words)
        if self.passage_vectors is None:
            pool = np.flatnonzero(lexical) if pool is None else pool
            merit = scores = lexical[pool]
        else:
            merit = scores = (
                self.passage_vectors[slice(None) if pool is None else pool] @ self.question_vectors[question]
            )
            pool = np.arange(len(scores)) if pool is None else pool
            if self.bm25:
                merit = _reciprocal_ranks(scores) + _reciprocal_ranks(lexical[pool]) * (lexical[pool] > 0)
        order = np.argsort(-merit, kind="stable")
        return pool[order], scores[order]

    def _not_quoting(self, question: str, numbers: Numbers, scores: NDArray[np.float32]) -> Iterator[Passage]:
        quotes = quotation_test(question)
        for number, score in zip(numbers, scores, strict=True):
            passage = self.corpus.passages[number]
            if quotes(passage.text):
                self.quoting.add(int(number))
            else:
                yield replace(passage, score=float(score))


def _reciprocal_ranks(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    return 1 / (FUSION_OFFSET + rankdata(-scores, "min"))
