"""The tree of blocks, and how HTML becomes one. The other formats are first rendered as HTML."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_KINDS = {
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), "heading"),
    **{"ul": "list", "ol": "list", "li": "item", "dl": "definitions", "dt": "term", "dd": "definition"},
    **{"table": "table", "tr": "row", "td": "cell", "th": "cell", "pre": "code"},
}
_MARKS = {
    **{"b": "bold", "strong": "bold", "th": "bold", "i": "italic", "em": "italic", "dfn": "italic", "a": "link"},
    **dict.fromkeys(("code", "tt", "kbd", "samp", "var"), "code"),
}
_PARAGRAPHS = {
    *("p", "div", "section", "article", "main", "body", "blockquote", "caption", "figure", "figcaption", "hr"),
    *("details", "summary", "header", "footer", "aside", "form", "address", "center"),
}
_UNSEEN = {"head", "script", "style", "noscript", "template", "svg", "button", "select", "textarea"}
_PERMALINK = re.compile(r"[\s¶#§🔗\u200b\ue000-\uf8ff]*")
_MOST_SPANNED = 100  # rows or columns of one cell


class Span(NamedTuple):
    text: str  # "\n" alone is a line break
    marks: frozenset[str] = frozenset()  # of bold, italic, code and link


@dataclass(eq=False, slots=True)
class Block:
    kind: str  # paragraph, or one of _KINDS
    line: int
    children: list["Block"] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)  # only a paragraph and code have these
    level: int = 0  # of a heading
    is_glossary: bool = False  # a definition list that its page marks as one
    extent: tuple[int, int] = (1, 1)  # the rows and columns that a cell covers

    def walk(self) -> Iterator["Block"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def text(self) -> str:
        """All its prose, without blocks of code."""
        return " ".join(text_of(block.spans) for block in self.walk() if block.kind == "paragraph")


def text_of(spans: Iterable[Span]) -> str:
    return " ".join("".join(span.text for span in spans).split())


def blocks_in(element: Any) -> list[Block]:
    blocks: list[Block] = []
    if element is not None:
        _add(element, frozenset(), _line(element, 1), blocks)
    return _without_blanks(blocks)


def _add(node: Any, marks: frozenset[str], line: int, blocks: list[Block]) -> None:
    tag = node.tag
    if not isinstance(tag, str) or tag in _UNSEEN or (tag == "a" and _PERMALINK.fullmatch("".join(node.itertext()))):
        return
    if tag in _MARKS and (tag != "a" or node.get("href")):
        marks |= {_MARKS[tag]}
    if tag == "br":
        _write("\n", marks, line, blocks)
    elif tag == "pre":
        blocks.append(Block("code", _line(node, line), spans=[Span("".join(node.itertext()))]))
    elif tag in _KINDS:
        blocks.append(block := Block(_KINDS[tag], _line(node, line)))
        block.level = int(tag[1]) if block.kind == "heading" else 0
        block.is_glossary = tag == "dl" and "glossary" in (node.get("class") or "").split()
        block.extent = _spanned(node.get("rowspan")), _spanned(node.get("colspan"))
        _add_content(node, marks, block.line, block.children)
        block.children = _without_blanks(block.children)
    elif tag in _PARAGRAPHS:
        blocks.append(Block("paragraph", inner := _line(node, line)))
        _add_content(node, marks, inner, blocks)
        blocks.append(Block("paragraph", inner))
    else:
        # A superscript follows a caret, so that 10<sup>3</sup> is not 103. A footnote's number is dropped.
        if tag == "sup" and node.find("a") is not None:
            return
        _write("^" * (tag == "sup") + "~~" * (tag in ("del", "s", "strike")), marks, line, blocks)
        _add_content(node, marks, line, blocks)
        _write("~~" * (tag in ("del", "s", "strike")), marks, line, blocks)  # what was struck out must not read as true


def _add_content(node: Any, marks: frozenset[str], line: int, blocks: list[Block]) -> None:
    _write((node.text or "").replace("\n", " "), marks, line, blocks)
    for child in node:
        _add(child, marks, line, blocks)
        _write((child.tail or "").replace("\n", " "), marks, line, blocks)


def _write(text: str, marks: frozenset[str], line: int, blocks: list[Block]) -> None:
    if not text:
        return
    if not blocks or blocks[-1].kind != "paragraph":
        blocks.append(Block("paragraph", line))
    blocks[-1].spans.append(Span(text, marks))


def _without_blanks(blocks: list[Block]) -> list[Block]:
    return [block for block in blocks if block.kind != "paragraph" or any(span.text.strip() for span in block.spans)]


def _line(node: Any, around: int) -> int:
    """The line in the user's file. HTML that we rendered has it in `data-line`, and no line of its own counts."""
    if (given := node.get("data-line") or "").isdecimal():
        return int(given[:9])
    return around if node.getroottree().getroot().get("data-line") else node.sourceline or around


def _spanned(value: str | None) -> int:
    return min(max(int(value[:9]), 1), _MOST_SPANNED) if value and value.isdecimal() else 1
