"""Reading the corpus that a user names for key statistics: a text file, a table, or a folder of them."""

from collections.abc import Iterator
from pathlib import Path

from harness import paths
from harness.data.tables import SUFFIXES, column_key, read_table
from harness.data.text import check_size, read_text
from harness.models.embeddings import encodable
from harness.parts import require
from harness.serial import seeded

TEXT_SUFFIXES = (".txt", ".text", ".md", ".rst")
_PASSAGE_CHARACTERS = 1000
_MOST_CHARACTERS_PER_TOKEN = 8


def read_corpus(path: Path, column: str, tokens: int, seed: int, notes: list[str]) -> list[str]:
    """Passages in a seeded order: enough of them for so many tokens, or all."""
    documents = (text.strip() for file in _files(path, notes) for text in _texts(file, column, notes))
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


def _files(path: Path, notes: list[str]) -> list[Path]:
    require(path.exists(), f"The corpus {paths.shown(path)} is no file or folder.")
    if not path.is_dir():
        return [path]
    visible = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
    ]
    files = [file for file in visible if file.suffix.lower() in (*TEXT_SUFFIXES, *SUFFIXES)]
    if len(files) < len(visible):
        notes.append(f"{len(visible) - len(files)} files in {paths.shown(path)} are not text or tables: skipped.")
    check_size(path, sum(file.stat().st_size for file in files))
    return files


def _texts(file: Path, column: str, notes: list[str]) -> Iterator[str]:
    if file.suffix.lower() in TEXT_SUFFIXES or not file.suffix:
        yield read_text(file, notes)
        return
    require(
        file.suffix.lower() in SUFFIXES,
        f"The corpus {paths.shown(file)} is not text or a table. Save it as .txt, .csv, .jsonl or .parquet.",
    )
    table = read_table(file, [column])
    notes += table.notes
    named = [name for name in table.columns if column_key(name) == column_key(column)]
    require(
        named or not table.records,
        f"{table.name} has no column '{column}'. Set corpus_column to one of: {', '.join(table.columns)}.",
    )
    for record in table.records:
        value = next((record.fields[name] for name in named if name in record.fields), None)
        require(isinstance(value, str | None), f"{table.where(record)}: '{column}' must be text, not {value!r:.40}.")
        yield value or ""
