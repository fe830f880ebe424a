"""A team's documents as paragraphs of prose, with what their markup sets apart. Navigation and code are left out."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness import paths
from harness.data.documents import document_files, html_tree, text_of
from harness.data.text import read_text
from harness.errors import UserError, require
from harness.progress import progress

MAX_CHARACTERS = 200_000_000
CODE = "`"  # encloses code in a paragraph's text

_BLOCKS = {"p", "li", "dd", "dt", "td", "th", "div", "section", "article", "main", "body", "blockquote", "caption"}
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6", "dt"}
_UNREAD = {"head", "script", "style", "nav", "header", "footer", "aside", "pre", "form", "noscript", "template", "svg"}
_CHROME = re.compile(r"(?i)\b(?:nav\w*|\w*sidebar|footer|breadcrumbs?|toc|toctree-wrapper|menu|cookies?|search)\b")
_FENCED = re.compile(r"(?ms)^(```|~~~|-{4,}$|\.{4,}$).*?^\1")
_STRESSED = re.compile(r"(?<![\w*])(\*\*?|_)([^\W_][^*_\n]{0,48})\1(?![\w*])")
_LINK = re.compile(r"!?\[([^\[\]\n]{0,200})\]\([^()\s]{0,500}\)")
_ADDRESS = re.compile(r"(?<!\S)\S{0,64}(?:://|@)\S*")


class Paragraph(NamedTuple):
    text: str
    source: str
    stressed: tuple[str, ...] = ()  # in italics or bold
    is_heading: bool = False


def read_paragraphs(place: Path, notes: list[str]) -> list[Paragraph]:
    """A paragraph that stands in several files, as a footer does, counts once."""
    require(place.exists(), f"data={paths.shown(place)}: there is no such file or folder.")
    files, distinct, size = document_files([place], notes, "Mining"), dict[str, Paragraph](), 0
    for path in progress("reading", len(files), iterable=files, unit="file"):
        source = path.relative_to(place).as_posix() if place.is_dir() else path.name
        is_html = path.suffix.lower() in (".html", ".htm")
        for paragraph in _of_html(path, source, notes) if is_html else _of_text(text_of(path, notes), source):
            size += len(paragraph.text)
            text = " ".join(_ADDRESS.sub(" ", paragraph.text).split())
            distinct.setdefault(re.sub(r"[\W_]+", "", text), paragraph._replace(text=text))
        require(
            size <= MAX_CHARACTERS, f"{paths.shown(place)} has more than the limit of {MAX_CHARACTERS:,} characters."
        )
    distinct.pop("", None)
    require(distinct, f"There is no text in {paths.shown(place)}. Documents are text, Markdown, HTML, PDF or Word.")
    return list(distinct.values())


def _of_text(text: str, source: str) -> Iterator[Paragraph]:
    text = _FENCED.sub("", re.sub(r"(?m)^(\S.*)\n[=~^-]{3,}$", r"\n# \1\n", text))
    for block in re.split(r"\n\s*\n|\n(?=\s{0,8}(?:[-*+•]|\d+[.)]|#+) )|(?<=\|)\n", text):
        if re.match(r"\.\. |\s*(?:>>>|\$ )", block):  # a directive, or a session at a prompt
            continue
        heading = re.match(r"\s*#+ (.*)\n?", block)
        if heading:
            yield Paragraph(heading[1], source, is_heading=True)
        body = re.sub(r"^\s*(?:[-*+•]|\d+[.)]) ", "", block[heading.end() if heading else 0 :])
        body = _LINK.sub(r"\1", re.sub(r":[\w:]+:(?=`)", "", body).replace("``", CODE))
        yield Paragraph(_STRESSED.sub(r"\2", body), source, tuple(words for _, words in _STRESSED.findall(body)))


def _of_html(path: Path, source: str, notes: list[str]) -> Iterator[Paragraph]:
    try:
        tree = html_tree(read_text(path, notes))
    except ValueError as error:
        raise UserError(f"{paths.shown(path)} is {error}. Save it as text.") from error
    for block in _blocks(tree) if tree is not None else ():
        stressed: list[str] = []
        text = _own_text(block, stressed)
        linked = sum(len(link.text_content()) for link in block.iterchildren("a"))
        if text.strip() and linked < 0.8 * len(text.strip()):  # or it is a line of a menu or an index
            yield Paragraph(text.replace("¶", ""), source, tuple(stressed), block.tag in _HEADINGS)


def _is_unread(node: Any) -> bool:
    about = " ".join(node.get(name) or "" for name in ("role", "class", "id")) if isinstance(node.tag, str) else "nav"
    return node.tag in _UNREAD or (node.tag not in ("html", "body", "main", "section") and bool(_CHROME.search(about)))


def _blocks(node: Any) -> Iterator[Any]:
    if not _is_unread(node):
        if node.tag in _BLOCKS or node.tag in _HEADINGS:
            yield node
        for child in node:
            yield from _blocks(child)


def _own_text(node: Any, stressed: list[str]) -> str:
    parts = [node.text or ""]
    for child in node:
        if child.tag in _BLOCKS or child.tag in _HEADINGS or child.tag == "br" or _is_unread(child):
            parts.append(" ")
        elif child.tag in ("code", "tt", "kbd", "samp", "var"):
            parts.append(f"{CODE}{child.text_content()}{CODE}")
        else:
            parts.append(_own_text(child, stressed))
            stressed += parts[-1:] * (child.tag in ("dfn", "em", "i", "strong", "b"))
        parts.append(child.tail or "")
    return "".join(parts)
