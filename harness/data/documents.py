"""Reading a user's documents (text, Markdown, HTML, PDF, Word) or corpus (text, or a table with a column of text)."""

import logging
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness import paths
from harness.data.columns import Columns
from harness.data.tables import SUFFIXES, Table, read_table
from harness.data.text import check_size, read_text, visible_files
from harness.errors import UserError, require

MAX_DOCUMENT_BYTES = 64 * 2**20
NAMES_SHOWN = 3

_PLAIN = (".txt", ".text", ".md", ".rst")


class Document(NamedTuple):
    text: str
    title: str
    source: str


def read_documents(places: Sequence[Path], notes: list[str], setting: str, reader: str) -> list[Document]:
    """What was skipped or guessed is added to `notes`. Messages name the `setting` with the places, and who reads."""
    documents, empty = [], []
    for path in document_files(places, notes, reader):
        if (text := text_of(path, notes)).strip():
            documents.append(Document(text=text, title=path.stem, source=paths.shown(path)))
        else:
            empty.append(paths.shown(path))
    kinds = ", ".join(_READERS)
    require(documents, f"{setting}: there is no text in {', '.join(map(paths.shown, places))}. Documents are {kinds}.")
    _note_skipped(empty, "hold no text, as a scan does not", notes, reader)
    return documents


def document_files(places: Sequence[Path], notes: list[str], reader: str) -> list[Path]:
    files = dict.fromkeys(file for place in places for file in ([place] if place.is_file() else visible_files(place)))
    known = [path for path in files if path.suffix.lower() in _READERS]
    for path in known:
        require(
            path.stat().st_size <= MAX_DOCUMENT_BYTES,
            f"{paths.shown(path)} is above the limit of {MAX_DOCUMENT_BYTES // 2**20} MiB for a document. Split it.",
        )
    unknown = [paths.shown(path) for path in files if path.suffix.lower() not in _READERS]
    _note_skipped(unknown, f"are none of {', '.join(_READERS)}", notes, reader)
    return known


def text_of(path: Path, notes: list[str]) -> str:
    return _READERS[path.suffix.lower()](path, notes)


def _note_skipped(names: Sequence[str], why: str, notes: list[str], reader: str) -> None:
    if names:
        notes.append(f"{reader} skipped {len(names)} files that {why}: {', '.join(names[:NAMES_SHOWN])}.")


def html_tree(html: str) -> Any:
    """Raises ValueError where the parser would give up, and so lose the rest of the text in silence."""
    from lxml import etree
    from lxml.html import HTMLParser

    parser = HTMLParser(encoding="utf-8")
    tree = etree.fromstring(html.replace("\0", "").encode("utf-8", "replace") or b"<p>", parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise ValueError("HTML nested more than 256 deep, or with 10 MB in one element")
    return tree


def html_to_text(html: str) -> str:
    import html_text

    return html_text.extract_text(html_tree(html))


def _html(path: Path, notes: list[str]) -> str:
    try:
        return html_to_text(read_text(path, notes))
    except ValueError as error:
        raise UserError(f"{paths.shown(path)} is {error}. Save it as text.") from error


def _pdf(path: Path, notes: list[str]) -> str:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:
        return "\n".join(page.extract_text() for page in PdfReader(path).pages)
    except Exception as error:  # a damaged file can raise anything
        raise _unreadable(path, error) from error


def from_word(path: Path, convert: Callable[[Any], str]) -> str:
    import docx

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        return convert(docx.Document(str(path)))
    except UserError:
        raise
    except Exception as error:
        raise _unreadable(path, error) from error


def _word_text(document: Any) -> str:
    from docx.table import Table

    blocks = []
    for block in document.iter_inner_content():
        if isinstance(block, Table):
            blocks += [" | ".join(cell.text for cell in row.cells) for row in block.rows]
        else:
            blocks.append(block.text)
    return "\n\n".join(blocks)


def _unreadable(path: Path, error: Exception) -> UserError:
    return UserError(f"{paths.shown(path)} cannot be read ({error}). Save it again without a password, or remove it.")


_READERS: dict[str, Callable[[Path, list[str]], str]] = {
    **dict.fromkeys((".txt", ".md", ".markdown", ".mdx", ".rst"), read_text),
    **dict.fromkeys((".html", ".htm"), _html),
    ".pdf": _pdf,
    ".docx": lambda path, notes: from_word(path, _word_text),
}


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
