"""A user's corpus: a text file, a table with a column of text, or a folder of them."""

from pathlib import Path

from harness import paths
from harness.data.columns import Columns
from harness.data.folders import visible_files
from harness.data.tables import SUFFIXES, Table, read_table, read_text
from harness.errors import require

_PLAIN = (".txt", ".text", ".md", ".rst")


def corpus_files(path: Path, notes: list[str]) -> list[Path]:
    name, known = paths.shown(path), (*_PLAIN, *SUFFIXES)
    require(path.exists(), f"The corpus {name} is no file or folder.")
    if not path.is_dir():
        require(
            path.suffix.lower() in (*known, ""),
            f"The corpus {name} is not text or a table. Save it as .txt, .csv, .jsonl or .parquet.",
        )
        return [path]
    visible = visible_files(path)
    files = [file for file in visible if file.suffix.lower() in known]
    if len(files) < len(visible):
        notes.append(f"{len(visible) - len(files)} files in {name} are not text or tables, and were skipped.")
    return files


def texts_in(file: Path, column: str, setting: str, notes: list[str]) -> tuple[list[str], Table | None]:
    """A text file whole, or one text for each record of the table. `setting` is the key to name in a message."""
    if file.suffix.lower() in (*_PLAIN, ""):
        return [read_text(file, notes)], None
    table = read_table(file, [column])
    notes += table.notes
    name = Columns(table, {}).named(column, setting) if table.records else column
    texts = []
    for record in table.records:
        value = record.fields.get(name)
        require(not isinstance(value, list | dict), f"{table.where(record)}: '{name}' must be text.")
        texts.append("" if value is None else str(value))
    return texts, table
