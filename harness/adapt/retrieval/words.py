"""BM25 over the words of any script."""

import logging
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import regex
import Stemmer
from numpy.typing import NDArray

# Scripts without spaces, and Korean, whose particles are joined to the word.
_RUN = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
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

        logging.getLogger("bm25s").setLevel(logging.WARNING)
        self._size = len(texts)
        self._index = bm25s.BM25()
        # It takes no empty corpus, and no query holds this word.
        self._index.index([words(text) or ["-"] for text in texts or [""]], show_progress=False)

    def scores(self, query: str) -> NDArray[np.float32]:
        """Above zero exactly for the texts that share a word with the query."""
        known = [word for word in words(query) if word in self._index.vocab_dict]
        return self._index.get_scores(known) if known else np.zeros(self._size, np.float32)
