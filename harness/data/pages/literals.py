"""What only looks like Markdown, such as 2*3*4, __init__ or List<A>, stays as it was typed."""

import re
from collections.abc import Sequence

from markdown_it.rules_core import StateCore
from markdown_it.token import Token

_FORMATTING = re.compile(r"(?i)<(/?)(a|b|i|u|em|strong|span|mark|code|abbr|dfn|sub|sup|kbd|del)(?=[\s/>])")
_LINE_BREAK = re.compile(r"(?i)<br\s*/?>")
_OPERAND = re.compile(r"[A-Za-z0-9)\]]\Z")
_PYTHON_NAMES = {
    *(name for kind in (type, int, list) for name in dir(kind)),
    *(f"__{name}__" for name in ("all", "enter", "exit", "file", "future", "main", "next", "slots", "version")),
}


def keep_literals(state: StateCore) -> None:
    """A rule for the parser, which turns the tokens that are no markup after all back into text."""
    for tokens in (block.children for block in state.tokens if block.children):
        html = (token.content for token in tokens if token.type == "html_inline")
        tags = {(tag[1], tag[2].lower()) for tag in map(_FORMATTING.match, html) if tag}
        opened: list[int] = []
        for place, token in enumerate(tokens):
            if token.type == "html_inline" and not _formats(token.content, tags):
                tokens[place] = _as_text(token.content)
            elif token.nesting > 0:
                opened.append(place)
            elif token.nesting < 0 and (signs := _literal_signs(tokens, start := opened.pop(), place)):
                tokens[start], tokens[place] = map(_as_text, signs)


def _formats(html: str, tags: set[tuple[str, str]]) -> bool:
    if tag := _FORMATTING.match(html):
        return "=" in html or {("", tag[2].lower()), ("/", tag[2].lower())} <= tags
    return html.startswith("<!--") or bool(_LINE_BREAK.match(html))


def _literal_signs(tokens: Sequence[Token], start: int, end: int) -> tuple[str, str] | None:
    """What was typed for this pair of tokens, if it was not meant as emphasis or as a link."""
    sign, inside = tokens[start].markup, "".join(token.content for token in tokens[start + 1 : end])
    previous = next(
        (tokens[at] for at in reversed(range(start)) if tokens[at].type != "text" or tokens[at].content), None
    )
    before = previous.content if previous and previous.type == "text" else ""
    if tokens[start].type == "link_open":
        is_call = _OPERAND.search(before) and not sign  # as in handlers[0](event)
        return ("[", f"]({tokens[start].attrs['href']})") if is_call else None
    if sign == "__":
        # A bold word that opens a line is usually a term.
        opens_line = not previous or previous.type in ("softbreak", "hardbreak", "html_inline")
        literal = f"__{inside}__" in _PYTHON_NAMES or (inside.isidentifier() and not opens_line)
    else:
        is_wildcard = sign == "*" and (before.endswith(("/", ".")) or inside.startswith(("/", ".", ")", ",")))
        literal = is_wildcard or bool(_OPERAND.search(before))
    return (sign, sign) if literal else None


def _as_text(content: str) -> Token:
    return Token("text", "", 0, content=content)
