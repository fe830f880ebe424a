"""Finding a web page's own content among its menus."""

import re
from typing import Any

# The surest first. The last two are Confluence's and MediaWiki's.
_MAIN = ("//*[@role='main']", "//main", "//*[@id='main-content']", "//*[@id='mw-content-text']")
_NAVIGATION = ".//nav | .//*[@role='navigation' or @role='search' or @role='banner' or @role='contentinfo']"
_MENU_TAGS = ("header", "footer", "aside", "form")
_MENU_NAMES = re.compile(r"(?i)\b(?:nav\w*|\w*sidebar|\w*footer|breadcrumbs?|toc|menu|cookies?|search)\b")


def main_content(page: Any) -> Any:
    """The element that the page calls its main one. A page without one loses what is named like a menu."""
    main = next((found[0] for path in _MAIN if (found := page.xpath(path)) and _prose(found[0])), None)
    content = page if main is None else main
    half = _prose(content) / 2
    articles = content.xpath(".//article[not(ancestor::article)]")
    if len(articles) == 1 and _prose(articles[0]) > half:
        main = content = articles[0]
    menus = content.xpath(_NAVIGATION + " | .//footer" * (main is not None))
    if main is None:  # a wrapper of the whole page may be named after the menu beside it
        menus += [node for node in content.iterdescendants("*") if _is_named_as_a_menu(node) and _prose(node) <= half]
    for menu in menus:
        menu.clear(keep_tail=True)
    return content


def _is_named_as_a_menu(node: Any) -> bool:
    # A section's id is made from its heading, which may well be "Search".
    is_section = node.tag == "section" or node.tag[1:].isdecimal() or node.get("class") == "section"
    return node.tag in _MENU_TAGS or bool(
        not is_section and _MENU_NAMES.search(f"{node.get('class', '')} {node.get('id', '')}")
    )


def _prose(node: Any) -> int:
    """How many characters it has outside links, scripts and navigation."""
    texts = node.xpath(
        ".//text()[not(ancestor::a or ancestor::nav or parent::script or parent::style or parent::title)]",
        smart_strings=False,
    )
    return sum(len(text.strip()) for text in texts)
