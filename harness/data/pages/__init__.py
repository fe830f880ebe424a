"""Markdown, reStructuredText, HTML and Word, each read by its own parser into one tree of blocks.

Nothing is included from another file, and no entity or substitution that a page defines is expanded.
"""

from harness.data.pages.blocks import Block, Span, text_of
from harness.data.pages.page import MARKDOWN, PAGES, Page, page_of, read_page

__all__ = ["MARKDOWN", "PAGES", "Block", "Page", "Span", "page_of", "read_page", "text_of"]
