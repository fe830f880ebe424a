"""YAML and JSON as one kind of tree. Every value is text, so that the term NO is not false."""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from harness.data.columns import as_text
from harness.data.pages import Page, page_of
from harness.errors import UserError, require

MAX_NESTING = 16
_TAG_OR_ANCHOR = re.compile(r"(?:&|!(?!!))\S*")
_HASHTAG = re.compile(r" #[^\s#].*")


@dataclass(eq=False)
class Node:
    line: int
    key: str  # what it stands under. The members of a list stand under the list's key
    text: str | None = None  # None for a list or a mapping
    children: list["Node"] = field(default_factory=list)
    is_mapping: bool = False
    lost: str = ""  # what YAML dropped from the text
    repeats: bool = False  # it is an alias of a list or a mapping, which is never expanded

    @property
    def fields(self) -> dict[str, str | list[str]]:
        """A mapping's texts and lists of texts."""
        return {
            child.key: [each.text for each in child.children if each.text] if child.text is None else child.text
            for child in self.children
            if not child.is_mapping
        }


def yaml_nodes(text: str, name: str) -> list[Node]:
    """A node for each of the file's documents."""
    try:
        documents = list(yaml.compose_all(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{name} is not valid YAML: {error}") from error
    seen: set[int] = set()

    def converted(source: yaml.Node, key: str, depth: int) -> Node:
        node = Node(source.start_mark.line + 1, key, is_mapping=isinstance(source, yaml.MappingNode))
        require(depth <= MAX_NESTING, f"{name}, line {node.line}, is nested more than {MAX_NESTING} deep.")
        if isinstance(source, yaml.ScalarNode):
            node.text, node.lost = _without_links(source.value, name), _lost(source, text)
        elif id(source) in seen:  # a few aliases of aliases would stand for billions of entries
            node.repeats = True
        else:
            seen.add(id(source))
            pairs = source.value if node.is_mapping else [(yaml.ScalarNode("", key), each) for each in source.value]
            named = ((under.value, value) for under, value in pairs if isinstance(under, yaml.ScalarNode))
            node.children = [converted(value, under, depth + 1) for under, value in named]
        return node

    return [converted(document, "", 0) for document in documents]


def json_node(value: Any, line: int, key: str = "") -> Node:
    if isinstance(value, dict):
        return Node(line, key, children=[json_node(each, line, name) for name, each in value.items()], is_mapping=True)
    if isinstance(value, list):
        return Node(line, key, children=[json_node(each, line, key) for each in value])
    return Node(line, key, as_text(value, key).strip())


def front_matter(page: Page) -> dict[str, str | list[str]]:
    nodes = yaml_nodes(page.front_matter, f"The front matter of {page.name}")
    return nodes[0].fields if nodes and nodes[0].is_mapping else {}


def _lost(node: yaml.ScalarNode, source: str) -> str:
    """YAML drops "#ops" as a comment, "!important" as a tag and "&mut" as an anchor, though they may be text."""
    lost = _TAG_OR_ANCHOR.match(source, node.start_mark.index)
    if lost and lost[0].startswith("&") and f"*{lost[0][1:]}" in source:
        lost = None
    if not lost and not node.style:
        lost = _HASHTAG.match(source, node.end_mark.index)
    return lost[0].strip() if lost else ""


def _without_links(text: str, name: str) -> str:
    return " ".join(block.text for block in page_of(text, ".md", name).blocks) if "](" in text else text.strip()
