"""A team's documents as paragraphs of prose, with what their markup sets apart. Navigation and code are left out."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from harness import paths
from harness.data.documents import NAMES_SHOWN, document_files
from harness.data.pages import Block, Page, Span, read_page, text_of
from harness.errors import require
from harness.progress import progress

MAX_CHARACTERS = 200_000_000
CODE = "`"  # encloses code in a paragraph's text

_ADDRESS = re.compile(r"(?<!\S)\S{0,64}(?:://|@)\S*")
_MOSTLY = 0.8  # of a paragraph is links in a menu or an index


class Paragraph(NamedTuple):
    text: str
    source: str
    stressed: tuple[str, ...] = ()  # in italics or bold
    linked: tuple[str, ...] = ()
    is_heading: bool = False


def read_pages(place: Path, notes: list[str]) -> Iterator[Page]:
    """Each page is named by its path in the folder."""
    require(place.exists(), f"data={paths.shown(place)}: there is no such file or folder.")
    files = document_files([place], notes, "Mining")
    for path in progress("reading", len(files), iterable=files, unit="file"):
        page = read_page(path, notes)
        page.name = path.relative_to(place).as_posix() if place.is_dir() else path.name
        yield page


class Prose:
    """The paragraphs of all pages. One that stands in several files, as a footer does, counts once."""

    def __init__(self, name: str) -> None:
        self._name, self._size, self._pages = name, 0, 0
        self._distinct: dict[str, Paragraph] = {}
        self._empty: list[str] = []

    def add(self, page: Page) -> None:
        found = [paragraph for block in page.blocks for paragraph in _paragraphs(block, page.name, False)]
        self._pages += 1
        self._empty += [page.name] * all(paragraph.is_heading for paragraph in found)
        self._size += sum(len(paragraph.text) for paragraph in found)
        require(self._size <= MAX_CHARACTERS, f"{self._name} has more than the limit of {MAX_CHARACTERS:,} characters.")
        for paragraph in found:
            self._distinct.setdefault(re.sub(r"[\W_]+", "", paragraph.text), paragraph)

    def paragraphs(self, notes: list[str]) -> list[Paragraph]:
        require(self._distinct, f"There is no text in {self._name}. Documents are text, Markdown, HTML, PDF or Word.")
        if self._empty:
            names = ", ".join(self._empty[:NAMES_SHOWN])
            notes.append(f"Files that gave no prose: {len(self._empty):,} of {self._pages:,}, such as {names}.")
        return list(self._distinct.values())


def _paragraphs(block: Block, source: str, is_heading: bool) -> Iterator[Paragraph]:
    for child in block.children:
        yield from _paragraphs(child, source, is_heading or block.kind in ("heading", "term"))
    if block.kind != "paragraph":
        return
    parts = (f"{CODE}{span.text}{CODE}" if "code" in span.marks else span.text for span in block.spans)
    text = " ".join(_ADDRESS.sub(" ", _composed("".join(parts)).replace(2 * CODE, "")).split())
    linked = _marked(block.spans, {"link"})
    is_prose = is_heading or sum(map(len, linked)) < _MOSTLY * len(text_of(block.spans))
    if is_prose and any(map(str.isalnum, text)):
        yield Paragraph(text, source, _marked(block.spans, {"bold", "italic"}), linked, is_heading)


def _marked(spans: Sequence[Span], marks: set[str]) -> tuple[str, ...]:
    runs = groupby(spans, lambda span: not marks.isdisjoint(span.marks))
    return tuple(_composed(text_of(run)) for is_marked, run in runs if is_marked)


def _composed(text: str) -> str:
    """A separate accent or a soft hyphen would split its word."""
    return unicodedata.normalize("NFC", text).replace("\u00ad", "")
