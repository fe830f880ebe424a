"""A glossary in Markdown: tables, lists, bold terms, definition lists, or a heading for each term."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile, pairwise

from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode as Node

from harness.data.glossary.lines import entry, split_entry
from harness.data.glossary.markup import PARSER, plain_text
from harness.data.tables import Record, Table
from harness.errors import require

_FRONT_MATTER = re.compile(r"(?s)\A---\n.*?\n(?:---|\.\.\.)\n")
_ANCHOR = re.compile(r" ?\{#[\w-]+\}$|¶$")
_AFTER_THE_TERM = re.compile(r"\s*(\([^()]*\))?\s*(?:[:：=–—.]|--?)?\s*")
_LISTS = ("bullet_list", "ordered_list")
_LONGEST_TERM = 8  # words, where nothing but a colon or a dash says that a line is an entry
_LINES_NAMED = 5


def looks_like_markdown(text: str) -> bool:
    return "\t" not in text and bool(re.search(r"(?m)^(?:#{1,6} \S|[|: ]*-+[: ]*\|[-|: ]*$|(?:[-*+] )?\*\*\S)", text))


def read_markdown(table: Table, text: str, as_entries: Callable[[list[Record]], list[Record]]) -> list[Record]:
    """Read the layout that gives the most terms, since the others are then its titles or its remarks.

    `as_entries` finds the term and the meaning in the rows of one table.
    """
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    blocks = Node(PARSER.parse(text)).children
    _check_rows(table.name, blocks, text.split("\n"))
    layouts = {
        "tables, lists and bold terms": [found for block in blocks for found in _marked(block, as_entries)],
        "headings": _headings(blocks),
        "lines": [found for block in filter(_stands_alone, blocks) for found in _lines(block, bold_only=False)],
    }
    layout = max(layouts, key=lambda name: len({next(iter(record.fields.values())) for record in layouts[name]}))
    if layouts[layout]:
        read = {record.line for record in layouts[layout]}
        skipped = [] if layout == "headings" else [str(line) for line in _starts(blocks) if line not in read]
        table.notes.append(
            f"{table.name}: {len(layouts[layout]):,} meanings were read from its {layout}."
            + f" Passages skipped for lack of a term: {len(skipped):,}, on line {', '.join(skipped[:_LINES_NAMED])}."
            * bool(skipped)
        )
    return layouts[layout]


def _check_rows(name: str, blocks: Sequence[Node], lines: Sequence[str]) -> None:
    """The parser drops the cells that a table's header has no column for."""
    for row in (row for block in blocks if block.type == "table" for part in block.children for row in part.children):
        cells = escapedSplit(lines[_line(row) - 1].strip().removeprefix("|"))
        require(
            not "".join(cells[len(row.children) :]).strip(),
            f"{name}, line {_line(row)} has more cells than its table's header. Write a bar inside a cell as \\|.",
        )


def _stands_alone(block: Node) -> bool:
    """A paragraph, other than the meaning of a bold term above it."""
    above = block.previous_sibling
    is_meaning = above and above.type == "paragraph" and re.fullmatch(r"\*\*[^*]+\*\*:?", above.children[0].content)
    return block.type == "paragraph" and not is_meaning


def _starts(blocks: Sequence[Node]) -> Iterator[int]:
    for block in blocks:
        if block.type in _LISTS:
            yield from map(_line, block.children)
        elif _stands_alone(block) or block.type not in ("paragraph", "heading", "hr", "table"):
            yield _line(block)


def _marked(block: Node, as_entries: Callable[[list[Record]], list[Record]]) -> Iterator[Record]:
    if block.type == "table":
        header, *rows = (row for section in block.children for row in section.children)
        names = [_all_text(cell) or str(place) for place, cell in enumerate(header.children, 1)]
        cells = (Record(_line(row), dict(zip(names, map(_all_text, row.children), strict=True))) for row in rows)
        yield from as_entries([row for row in cells if any(row.fields.values())])
    elif block.type in _LISTS:
        for item in block.children:
            yield from _item(item)
    elif block.type == "paragraph":
        yield from _lines(block, bold_only=True)


def _item(item: Node) -> Iterator[Record]:
    if not item.children or item.children[0].type != "paragraph":
        return
    first, *rest = item.children
    tokens = first.children[0].to_tokens()[0].children or []
    term, meaning = _entry(tokens, bold_only=False) or (plain_text(tokens).removesuffix(":"), "")
    inner = [child for block in rest if block.type in _LISTS for child in block.children]
    if meaning:
        yield entry(_line(item), term, " ".join([meaning, *map(_all_text, rest)]))
    elif len(term.split()) <= _LONGEST_TERM:
        # What stands below is either the terms of a section, or this term's meanings.
        below = [found for child in inner for found in _item(child)]
        meanings = filter(None, map(_all_text, inner or rest))
        bold = any(node.type == "strong" for child in inner for node in child.walk())
        is_section = below and len(below) >= len(inner) and (bold or len(inner) > 1)
        yield from below if is_section else (entry(_line(item), term, text) for text in meanings)


def _lines(paragraph: Node, bold_only: bool) -> Iterator[Record]:
    """A line that opens no entry goes on with the one before it."""
    lines: list[list[Token]] = [[]]
    for token in paragraph.children[0].to_tokens()[0].children or []:
        lines.append([]) if token.type in ("softbreak", "hardbreak") else lines[-1].append(token)
    found: list[tuple[int, str, str]] = []
    for number, (line, following) in enumerate(pairwise([*lines, []]), _line(paragraph)):
        text = plain_text(line)
        if found and text.startswith(": "):  # a definition list, which may give several senses
            found[-1:] = [*([found[-1]] if found[-1][2] else []), (*found[-1][:2], text[2:])]
        elif plain_text(following).startswith(": "):
            found.append((number, text, ""))
        elif (parts := _entry(line, bold_only)) and not (found and not found[-1][2]):
            found.append((number, *parts))
        elif found:
            found[-1] = (*found[-1][:2], f"{found[-1][2]} {text}".strip())
    for number, term, meaning in found:
        after = paragraph.next_sibling
        if not meaning and len(lines) == 1 and after and after.type == "paragraph":  # a bold term, then its paragraph
            meaning = _all_text(after).removeprefix(": ")
        if meaning:
            yield entry(number, term, meaning)


def _entry(tokens: Sequence[Token], bold_only: bool) -> tuple[str, str] | None:
    tokens = list(dropwhile(lambda token: token.type in ("text", "html_inline") and not plain_text([token]), tokens))
    kinds = [token.type for token in tokens]
    if kinds[:1] == ["strong_open"] and "strong_close" in kinds:
        end = kinds.index("strong_close")
        term, rest = plain_text(tokens[:end]).rstrip(":："), plain_text(tokens[end:])
        gap = _AFTER_THE_TERM.match(rest)
        if gap and gap[0].strip()[-1:] not in ("", ")"):
            return " ".join(filter(None, [term, gap[1]])), rest[gap.end() :]
        if not re.match(r"[/,] ", rest):  # which would go on to another spelling
            return term, rest
    elif bold_only:
        return None
    parts = split_entry(plain_text(tokens))
    return (parts[0], parts[1]) if len(parts) == 2 and 0 < len(parts[0].split()) <= _LONGEST_TERM else None


def _headings(blocks: Sequence[Node]) -> list[Record]:
    """The text under each heading, at the level that has the most of them."""
    sections: list[tuple[Node, list[str]]] = []
    for block in blocks:
        if block.type == "heading":
            sections.append((block, []))
        elif sections and block.type in ("paragraph", "blockquote", *_LISTS):
            sections[-1][1].append(_all_text(block))
    levels = defaultdict(list)
    letters = {heading for heading, _ in sections if len(_all_text(heading)) == 1}  # of the alphabet, if several
    for heading, texts in sections:
        if any(texts) and not (heading in letters and len(letters) > 1):
            levels[heading.tag].append(entry(_line(heading), _ANCHOR.sub("", _all_text(heading)), " ".join(texts)))
    return max((levels[tag] for tag in sorted(levels, reverse=True)), key=len, default=[])


def _line(node: Node) -> int:
    return node.map[0] + 1 if node.map else 0


def _all_text(node: Node) -> str:
    return " ".join(plain_text(token.children or []) for token in node.to_tokens() if token.type == "inline").strip()
