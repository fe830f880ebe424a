"""reStructuredText as HTML. Only docutils' parser runs, so no substitution is expanded and no file is included."""

import re
from functools import cache, partial
from html import escape
from typing import Any

from harness.data.pages.directives import MAX_NESTING, TOO_DEEP, directive_html, role_html

_TAGS = {
    **{"paragraph": "p", "line": "p", "rubric": "p", "emphasis": "em", "title_reference": "em", "strong": "strong"},
    **{"literal": "code", "literal_block": "pre", "doctest_block": "pre", "math_block": "pre", "superscript": "sup"},
    **{"bullet_list": "ul", "enumerated_list": "ol", "list_item": "li", "table": "table", "row": "tr", "entry": "td"},
    **{"definition_list": "dl", "term": "dt", "definition": "dd", "reference": "a"},
}
_UNSEEN = ("comment", "substitution_definition", "field_list", "classifier", "footnote_reference", "label", "image")
_DIRECTIVE = re.compile(r"\.\. +([\w:.+-]+?) ?::[^\n]*\n?(.*)", re.S)
_ROLE = re.compile(r":([\w:.+-]+):`(.*)`", re.S)
_LONGEST_LINE = 10_000  # docutils parses no text with a longer one


def rst_html(text: str, first_line: int = 1, depth: int = 0) -> str:
    from docutils.parsers.rst import Parser
    from docutils.utils import new_document

    if depth > MAX_NESTING:
        raise ValueError(TOO_DEEP)
    if max(map(len, text.expandtabs().split("\n"))) > _LONGEST_LINE:
        raise ValueError(f"reStructuredText with a line of more than {_LONGEST_LINE:,} characters")
    Parser().parse(text, document := new_document("page", _settings()))
    return _html(document, first_line, depth, 0)


@cache
def _settings() -> Any:
    from docutils.frontend import get_default_settings
    from docutils.parsers.rst import Parser

    settings = get_default_settings(Parser)
    settings.file_insertion_enabled = settings.raw_enabled = False
    settings.report_level = settings.halt_level = 5  # never
    settings.syntax_highlight = "none"
    return settings


def _html(node: Any, first_line: int, depth: int, level: int) -> str:
    name = node.tagname
    if name == "#text":
        return escape(node.astext())
    if name in _UNSEEN:
        return ""
    # Sphinx's own roles and directives are unknown to docutils, which hands them back as they were typed.
    if name == "problematic":
        role = _ROLE.fullmatch(node.astext())
        return role_html(role[1], " ".join(role[2].split())) if role else escape(node.astext())
    if name == "system_message":
        source, line = node.children[-1].astext(), first_line + (node.get("line") or 1)
        if node.children[-1].tagname != "literal_block":
            return ""
        if not (directive := _DIRECTIVE.match(source)):
            return f'<pre data-line="{line - 1}">{escape(source)}</pre>'
        return directive_html(directive[1], directive[2], line, partial(rst_html, depth=depth + 1), _term_html)
    inner = "".join(_html(child, first_line, depth, level + (name == "section")) for child in node.children)
    tag = (f"h{min(level, 6)}" if node.parent.tagname == "section" else "p") if name == "title" else _TAGS.get(name)
    if name == "entry" and node.parent.parent.tagname == "thead":
        tag = "th"
    if not tag:
        return inner
    attributes = f' data-line="{first_line + node.line - 1}"' if node.line else ""
    attributes += ' href="#"' * (tag == "a")
    if name == "entry":
        attributes += f' rowspan="{node.get("morerows", 0) + 1}" colspan="{node.get("morecols", 0) + 1}"'
    return f"<{tag}{attributes}>{inner}</{tag}>"


def _term_html(term: str) -> str:
    # The escaped space, which shows as nothing, keeps "1. x" or "-x" from opening a list.
    return rst_html(f"\\ {term}")
