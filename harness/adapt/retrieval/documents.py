"""Reading a folder of documents."""

import logging
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import paths
from harness.data.folders import visible_files
from harness.data.text import check_size, read_text
from harness.errors import UserError, require
from harness.prompts.passages import Passage
from harness.web.client import FetchError
from harness.web.pages import html_to_text

MAX_DOCUMENT_BYTES = 64 * 2**20
NAMES_SHOWN = 3


def read_documents(places: Sequence[Path], notes: list[str]) -> list[Passage]:
    """Each document as one passage. What was skipped or guessed is added to `notes`."""
    documents, unknown, empty = [], [], []
    files = (file for place in places for file in ([place] if place.is_file() else visible_files(place)))
    for path in dict.fromkeys(files):
        name = paths.shown(path)
        if path.suffix.lower() not in _READERS:
            unknown.append(name)
            continue
        require(
            path.stat().st_size <= MAX_DOCUMENT_BYTES,
            f"{name} is above the limit of {MAX_DOCUMENT_BYTES // 2**20} MiB for a document. Split it.",
        )
        if (text := _READERS[path.suffix.lower()](path, notes)).strip():
            documents.append(Passage(text=text, title=path.stem, source=name))
        else:
            empty.append(name)
    kinds = ", ".join(_READERS)
    require(documents, f"rag.path: there is no text in {', '.join(map(paths.shown, places))}. Documents are {kinds}.")
    for names, why in ((unknown, f"are none of {kinds}"), (empty, "hold no text, as a scan does not")):
        if names:
            notes.append(f"RAG skipped {len(names)} files that {why}: {', '.join(names[:NAMES_SHOWN])}.")
    return documents


def _html(path: Path, notes: list[str]) -> str:
    try:
        return html_to_text(read_text(path, notes))
    except FetchError as error:
        raise UserError(f"{paths.shown(path)} is {error}. Save it as text.") from error


def _pdf(path: Path, notes: list[str]) -> str:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:
        return "\n".join(page.extract_text() for page in PdfReader(path).pages)
    except Exception as error:  # a damaged file can raise anything
        raise _unreadable(path, error) from error


def _word(path: Path, notes: list[str]) -> str:
    import docx
    from docx.table import Table

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        blocks = []
        for block in docx.Document(str(path)).iter_inner_content():
            if isinstance(block, Table):
                blocks += [" | ".join(cell.text for cell in row.cells) for row in block.rows]
            else:
                blocks.append(block.text)
    except UserError:
        raise
    except Exception as error:
        raise _unreadable(path, error) from error
    return "\n\n".join(blocks)


def _unreadable(path: Path, error: Exception) -> UserError:
    return UserError(f"{paths.shown(path)} cannot be read ({error}). Save it again without a password, or remove it.")


_READERS: dict[str, Callable[[Path, list[str]], str]] = {
    **dict.fromkeys((".txt", ".md", ".markdown", ".rst"), read_text),
    **dict.fromkeys((".html", ".htm"), _html),
    ".pdf": _pdf,
    ".docx": _word,
}
