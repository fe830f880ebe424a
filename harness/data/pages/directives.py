"""Sphinx's directives and roles as HTML. reStructuredText and MyST spell them differently and mean the same."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from html import escape
from textwrap import dedent

MAX_NESTING = 32
TOO_DEEP = f"nested more than {MAX_NESTING} deep"

Render = Callable[[str, int], str]  # from markup and the number of its first line to HTML

_NO_PROSE = re.compile(r"code.*|sourcecode|.*include|.*literal|toctree|index|math|raw|mermaid|graphviz|.*test.*|csv-.*")
_OPTIONS = re.compile(r"\A(?:[ \t]*:[\w-]+:(?:[ \t].*)?(?:\n|\Z))+")
_LINKS = ("term", "ref", "doc", "any")
_PROSE = ("abbr", "guilabel", "menuselection", "sub", "sup")


@dataclass
class _Entry:
    line: int
    terms: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)


def role_html(name: str, content: str) -> str:
    """`text <target>` shows its text, and `~package.Name` its last part."""
    text = content.rpartition(" <")[0] if content.endswith(">") and " <" in content else content.lstrip("!")
    text = escape(text.rpartition(".")[2].lstrip("~") if text.startswith("~") else text)
    if name in _LINKS:
        return f'<a href="#">{text}</a>'
    return text if name in _PROSE else f"<dfn>{text}</dfn>" if name == "dfn" else f"<code>{text}</code>"


def directive_html(name: str, content: str, line: int, render: Render, render_term: Callable[[str], str]) -> str:
    """`content` starts on `line`, with the directive's options."""
    if _NO_PROSE.fullmatch(name):
        return f'<pre data-line="{line - 1}">{escape(content or name)}</pre>'
    content = dedent(_OPTIONS.sub(lambda options: "\n" * options[0].count("\n"), content))
    if name != "glossary":
        return f"<div>{render(content, line)}</div>"
    parts = []
    for entry in _entries(content, line):
        # What follows " : " only sorts the term in the index.
        parts += [f'<dt data-line="{entry.line}">{render_term(term.partition(" : ")[0])}</dt>' for term in entry.terms]
        parts.append(f"<dd>{render(dedent(chr(10).join(entry.body)), entry.line + len(entry.terms))}</dd>")
    return f'<dl class="glossary" data-line="{line}">{"".join(parts)}</dl>'


def _entries(content: str, first_line: int) -> list[_Entry]:
    """As in Sphinx, lines at the margin are terms, and share the indented text that follows them."""
    entries: list[_Entry] = []
    in_comment = False
    for number, line in enumerate(content.split("\n"), first_line):
        line = f"  {line[2:]}" if line.startswith(": ") else line  # Markdown's way to indent a definition
        if line[:1].strip():
            in_comment = line.startswith((".. ", "% "))
            if not in_comment:
                if not entries or entries[-1].body:
                    entries.append(_Entry(number))
                entries[-1].terms.append(line.strip())
        elif entries and not in_comment:
            entries[-1].body.append(line)
    return entries
