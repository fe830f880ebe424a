"""BM25 over the words of any script."""

import logging
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import regex
import Stemmer
from numpy.typing import NDArray

from harness.data.terms import UNSPACED

# Scripts without spaces, and Korean, whose particles are joined to the word.
_RUN = rf"[{UNSPACED}\p{{Hangul}}]"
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
