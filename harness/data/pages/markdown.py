"""Markdown as HTML, with what MyST, MkDocs, Docusaurus and Hugo add to it."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.colon_fence import colon_fence_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.front_matter import front_matter_plugin
from mdit_py_plugins.myst_role import myst_role_plugin

from harness.data.pages.directives import MAX_NESTING, TOO_DEEP, directive_html, role_html
from harness.data.pages.literals import keep_literals
from harness.data.pages.rst import rst_html

_ABBREVIATION = re.compile(r"\*\[([^\]]+)\] ?:(.*)")
_SHORTCODE = re.compile(r"\{\{[<%][^{}\n]{0,500}[>%]\}\}")
_SHOWN = [re.compile(rf'\b{name}="([^"]*)"') for name in ("text", "term_id")]
_ANCHOR = re.compile(r" ?\{ ?#[\w-]+ ?\}$")


def markdown_html(text: str, is_plain: bool = False) -> tuple[str, str, list[int]]:
    """The HTML, the front matter, and the lines of table rows that have more cells than their header.

    In plain text, neither an indent nor a tag is markup.
    """
    text = _SHORTCODE.sub(lambda code: next((found[1] for way in _SHOWN if (found := way.search(code[0]))), ""), text)
    html, tokens = _rendered(text, 1, 0, _PLAIN if is_plain else _PARSER)
    front_matter = tokens[0].content if tokens and tokens[0].type == "front_matter" else ""
    return html, front_matter, _overfull_rows(tokens, text.split("\n"))


def _rendered(text: str, first_line: int, depth: int, parser: MarkdownIt) -> tuple[str, list[Token]]:
    tokens = parser.parse(text, env := {"first_line": first_line, "depth": depth})
    if depth > MAX_NESTING or any(token.level > 2 * MAX_NESTING for token in tokens):  # a list takes two levels
        raise ValueError(TOO_DEEP)
    for token, before in zip(tokens, [None, *tokens], strict=False):
        token.hidden = token.type == "front_matter"  # a tight list's paragraphs are shown too, for their lines
        if token.map and token.nesting >= 0:
            token.attrSet("data-line", first_line + token.map[0])
        if token.type == "html_block" and token.map:
            token.content = re.sub(
                r"^\s*<\w+(?=[\s>])", rf'\g<0> data-line="{first_line + token.map[0]}"', token.content
            )
        if before and before.type == "heading_open" and token.children:
            token.children[-1].content = _ANCHOR.sub("", token.children[-1].content)
    return parser.renderer.render(tokens, parser.options, env), tokens


def _overfull_rows(tokens: Sequence[Token], lines: Sequence[str]) -> list[int]:
    """The parser drops the cells that a table's header has no column for."""
    overfull, width = [], 0
    for token in tokens:
        width = 0 if token.type == "table_open" else width + (token.type == "th_open")
        if token.type == "tr_open" and token.map and width:
            cells = escapedSplit(lines[token.map[0]].lstrip("> \t").removeprefix("|"))
            overfull += [token.map[0] + 1] * bool("".join(cells[width:]).strip())
    return overfull


def _abbreviation(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A rule for the parser, which reads `*[LSP]: Late slip`."""
    found = _ABBREVIATION.match(state.src, state.bMarks[start] + state.tShift[start], state.eMarks[start])
    if found and not silent:
        token = state.push("html_block", "", 0)
        token.map, state.line = [start, start + 1], start + 1
        token.content = f"<dl><dt>{escape(found[1])}</dt><dd>{escape(found[2])}</dd></dl>"
    return bool(found)


def _fence(renderer: Any, tokens: Sequence[Token], place: int, options: Any, env: dict[str, int]) -> str:
    token = tokens[place]
    line, depth = int(token.attrs["data-line"]) + 1, env["depth"] + 1
    name = re.match(r"\s*\{([\w:-]+)\}" if token.type == "fence" else r"\s*\{?([\w:-]*)", token.info)
    if name and name[1] == "eval-rst":
        return rst_html(token.content, line, depth)
    return directive_html(
        name[1] if name else "code",
        token.content,
        line,
        lambda text, first_line: _rendered(text, first_line, depth, _PARSER)[0],
        _PARSER.renderInline,
    )


def _parser(html: bool) -> MarkdownIt:
    # Strikethrough is left off, so that words which were struck out keep their tildes and do not read as true.
    parser = MarkdownIt("commonmark", {"breaks": True, "html": html, "maxNesting": 3 * MAX_NESTING}).enable("table")
    for plugin in (front_matter_plugin, deflist_plugin, admon_plugin, colon_fence_plugin, myst_role_plugin):
        parser.use(plugin)
    parser.block.ruler.before("reference", "abbreviation", _abbreviation, {"alt": ["paragraph"]})
    parser.core.ruler.push("keep_literals", keep_literals)
    parser.add_render_rule("fence", _fence)
    parser.add_render_rule("colon_fence", _fence)
    parser.add_render_rule(
        "myst_role", lambda _, tokens, at, *__: role_html(tokens[at].meta["name"], tokens[at].content)
    )
    return parser


_PARSER, _PLAIN = _parser(html=True), _parser(html=False).disable("code")
