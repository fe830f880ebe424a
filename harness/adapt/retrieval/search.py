"""Ranking passages by their words and their embeddings, and adding the best to a request.

This file imports nothing of the harness, because it is also what gets deployed.
It needs: pip install bm25s jinja2 pystemmer regex scipy
"""

import json
import logging
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import regex
import Stemmer
from jinja2.sandbox import SandboxedEnvironment
from numpy.typing import NDArray
from scipy.stats import rankdata

Numbers = NDArray[np.intp]
Floats = NDArray[np.float32]

FUSION_OFFSET = 60  # the usual constant of reciprocal rank fusion
# Scripts without spaces, and Korean, whose particles are joined to the word.
_RUN = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Hangul}]"
_WORD = regex.compile(rf"({_RUN}+)|((?:(?!{_RUN})[\p{{L}}\p{{M}}\p{{N}}\p{{So}}])+)")
_STEMMER = Stemmer.Stemmer("english")


def words(text: str) -> list[str]:
    """Stems, with no stop word left out. Text without spaces gives its characters and their pairs."""
    found: list[str] = []
    for run, word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        found += [_STEMMER.stemWord(word)] if word else [*run, *map("".join, pairwise(run))]
    return found


class WordIndex:
    def __init__(self, texts: Sequence[str]) -> None:
        import bm25s
        from bm25s.stopwords import STOPWORDS_EN_PLUS

        logging.getLogger("bm25s").setLevel(logging.WARNING)
        self._stop_words = set(words(" ".join(STOPWORDS_EN_PLUS))) - {"no", "nor", "not"}
        self._size = len(texts)
        self._index = bm25s.BM25()
        # It takes no empty corpus, and no query holds this word.
        self._index.index([words(text) or ["-"] for text in texts or [""]], show_progress=False)

    def scores(self, query: str, stop_words: bool = True) -> NDArray[np.float32]:
        """Above zero exactly for the texts that share a word with the query; a stop word only if `stop_words`."""
        asked = (word for word in words(query) if stop_words or word not in self._stop_words)
        known = [word for word in asked if word in self._index.vocab_dict]
        return self._index.get_scores(known) if known else np.zeros(self._size, np.float32)


def sifted(
    lexical: Floats, vectors: Floats | None, query: Floats | None, bm25: bool, pool: Numbers | None = None
) -> tuple[Numbers, Floats]:
    """The pool, or all passages, from best to worst: with cosines if there are vectors, else with BM25's scores."""
    if vectors is None or query is None:
        pool = np.flatnonzero(lexical) if pool is None else pool
        merit = scores = lexical[pool]
    else:
        merit = scores = vectors[slice(None) if pool is None else pool] @ query
        pool = np.arange(len(scores)) if pool is None else pool
        if bm25:
            merit = _reciprocal_ranks(scores) + _reciprocal_ranks(lexical[pool]) * (lexical[pool] > 0)
    order = np.argsort(-merit, kind="stable")
    return pool[order], scores[order]


def _reciprocal_ranks(scores: Floats) -> Floats:
    return 1 / (FUSION_OFFSET + rankdata(-scores, "min"))


class Retriever:
    """Reads a deployed folder, and indexes its passages."""

    def __init__(self, folder: Path) -> None:
        self.settings = settings = json.loads((folder / "settings.json").read_bytes())
        self.template = (folder / "passages.jinja").read_text("utf-8-sig")
        self._passages = json.loads((folder / "passages.json").read_bytes())
        for passage in self._passages:
            passage["titled"] = ": ".join(filter(None, [passage.get("title"), passage["text"]]))
        texts = [passage["titled"] for passage in self._passages]
        self._index = WordIndex(texts)
        self._embed = _embedder(settings["embeddings"]) if settings["embeddings"] else None
        self._vectors = self._embed(texts) if self._embed else None
        self._reranker = None
        if settings["reranker"]:
            from sentence_transformers import CrossEncoder

            self._reranker = CrossEncoder(settings["reranker"])

    def find(self, query: str) -> list[dict[str, str]]:
        lexical = self._index.scores(query, self.settings["match_stop_words"])
        vector = self._embed([query])[0] if self._embed else None
        numbers, _ = sifted(lexical, self._vectors, vector, self.settings["bm25"])
        found = [
            self._passages[number] for number in numbers[: self.settings["candidates" if self._reranker else "top"]]
        ]
        if self._reranker and found:
            scores = self._reranker.predict([(query, passage["titled"]) for passage in found])
            found = [found[place] for place in np.argsort(-scores, kind="stable")]
        return found[: self.settings["top"]]


def with_passages(messages: Sequence[Mapping[str, str]], query: str = "", term: str = "") -> list[dict[str, str]]:
    """The chat, with the best passages for the query, which is by default its last message."""
    retriever, chat = _deployed(), list(map(dict, messages))
    system = chat[0]["content"] if chat[0]["role"] == "system" else ""
    template = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(retriever.template)
    context = template.render(
        passages=retriever.find(query or chat[-1]["content"]), term=term, instruction=system
    ).strip()
    if context and retriever.settings["at"] == "question":
        chat[-1]["content"] = f"{context}\n\n{chat[-1]['content']}"
    elif context:
        chat[: bool(system)] = [{"role": "system", "content": f"{context} {system}".strip()}]
    return chat


@cache
def _deployed() -> Retriever:
    return Retriever(Path(__file__).parent)


def _embedder(name: str) -> Callable[[list[str]], Floats]:
    if not name.startswith("openai:"):
        from sentence_transformers import SentenceTransformer

        encoder = SentenceTransformer(name)
        return lambda texts: encoder.encode(texts, normalize_embeddings=True)
    from openai import OpenAI

    create, model = OpenAI().embeddings.create, name.removeprefix("openai:")

    def embed(texts: list[str]) -> Floats:
        answers = (create(model=model, input=texts[start : start + 128]) for start in range(0, len(texts), 128))
        vectors = np.array([entry.embedding for answer in answers for entry in answer.data], np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    return embed
