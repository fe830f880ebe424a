"""From a file to its blocks."""

from dataclasses import dataclass, field
from pathlib import Path

from harness import paths
from harness.data.documents import from_word, html_tree, text_of
from harness.data.pages.blocks import Block, blocks_in
from harness.data.pages.content import main_content
from harness.data.pages.directives import TOO_DEEP
from harness.data.pages.markdown import markdown_html
from harness.data.pages.rst import rst_html
from harness.data.pages.word import word_html
from harness.data.text import read_text
from harness.errors import UserError

MARKDOWN = (".md", ".markdown", ".mdx")
PAGES = (*MARKDOWN, ".rst", ".html", ".htm", ".xhtml", ".docx")


@dataclass
class Page:
    name: str
    blocks: list[Block]
    front_matter: str = ""  # as YAML
    overfull_rows: list[int] = field(default_factory=list)  # the lines of table rows that have lost cells


def read_page(path: Path, notes: list[str]) -> Page:
    """A file that is none of PAGES is plain text, in which Markdown's headings, lists and emphasis still count."""
    name, suffix = paths.shown(path), path.suffix.lower()
    if suffix == ".docx":
        return page_of(from_word(path, word_html), "rendered", name)
    text = text_of(path, notes) if suffix == ".pdf" else read_text(path, notes)
    return page_of(text, ".rst" if path.name.lower().endswith(".rst.txt") else suffix, name)


def page_of(text: str, suffix: str, name: str) -> Page:
    """The suffix "rendered" stands for HTML that is all content."""
    page = Page(name, [])
    try:
        if suffix in (".html", ".htm", ".xhtml"):
            tree = html_tree(text)
            return Page(name, [] if tree is None else blocks_in(main_content(tree)))
        if suffix == ".rst":
            text = rst_html(text)
        elif suffix != "rendered":
            text, page.front_matter, page.overfull_rows = markdown_html(text, is_plain=suffix not in MARKDOWN)
        page.blocks = blocks_in(html_tree(f'<html data-line="1"><body>{text}'))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{name} is {error if isinstance(error, ValueError) else TOO_DEEP}. Simplify it.") from error
    return page
