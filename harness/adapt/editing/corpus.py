"""A sample of the corpus that a user names for key statistics."""

from pathlib import Path

from harness import paths
from harness.data.corpus import corpus_files, texts_in
from harness.data.text import check_size
from harness.errors import require
from harness.models.embeddings import encodable
from harness.serial import seeded

_PASSAGE_CHARACTERS = 1000
_MOST_CHARACTERS_PER_TOKEN = 8


def read_corpus(path: Path, column: str, tokens: int, seed: int, notes: list[str]) -> list[str]:
    """Passages in a seeded order: enough of them for so many tokens, or all."""
    files = corpus_files(path, notes)
    check_size(path, sum(file.stat().st_size for file in files))
    documents = (text.strip() for file in files for text in texts_in(file, column, "corpus_column", notes)[0])
    passages = [
        text[start : start + _PASSAGE_CHARACTERS]
        for text in documents
        for start in range(0, len(text), _PASSAGE_CHARACTERS)
    ]
    require(passages, f"The corpus {paths.shown(path)} holds no text.")
    seeded(seed, "corpus").shuffle(passages)
    chosen, room = [], tokens * _MOST_CHARACTERS_PER_TOKEN
    while passages and room > 0:
        chosen.append(encodable(passages.pop()))
        room -= len(chosen[-1])
    return chosen
