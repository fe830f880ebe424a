"""Finding a page's own text. The pages are model-written, in the shapes that these generators give theirs."""

import pytest

from harness.data.pages import page_of

BODY = "<h1>Tides<a class=headerlink href='#t'>¶</a></h1><p>The neap is the lowest tide of the whole month.</p>"
MENU = "<ul><li><a href=a>Home</a><li>Other pages</ul>"
PAGES = {
    "Read the Docs": f"<div class=wy-grid-for-nav><nav>{MENU}</nav><div class=wy-nav-content><div role=main>{BODY}",
    "Sphinx": f"<div id=sidebar>{MENU}</div><div role=main class=withsidebar><section id=search>{BODY}</section></div>",
    "MkDocs Material": f"<header>Port</header><main><div class=md-sidebar>{MENU}</div><article>{BODY}</article></main>",
    "Docusaurus": f"<div class='navbar-wrapper'><aside>{MENU}</aside><main><article><nav>{MENU}</nav>{BODY}"
    "<footer>Edit this page</footer></article><div class=toc>On this page</div></main></div>",
    "Confluence": f"<div id=main><div id=main-header>{MENU}</div><div class=page-metadata>Made by Ann</div>"
    f"<div id=main-content><div class='columnLayout two-right-sidebar'>{BODY}</div></div></div><div id=footer>Wiki",
    "no main element": f"<form><div class=has-sidebar><div class=sidebar>{MENU}</div>{BODY}</div></form><footer>Us",
}


@pytest.mark.parametrize("generator", PAGES)
def test_the_content_is_kept_and_the_menus_are_not(generator):
    blocks = page_of(PAGES[generator], ".html", "page").blocks
    assert [block.text for block in blocks] == ["Tides", "The neap is the lowest tide of the whole month."]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".md", "!!! note\n    The *neap* is low.\n\n```py\ncode\n```"),
        (".mdx", ":::tip\nThe *neap* is low.\n:::"),
        (".rst", ".. versionadded:: 2\n   :class: x\n\n   The :dfn:`neap` is low.\n\n.. code-block:: py\n\n   code"),
        (".txt", "      The *neap* is low."),
    ],
)
def test_prose_in_a_box_is_read_with_its_emphasis(suffix, text):
    blocks = [block for block in page_of(text, suffix, "page").blocks if block.text]
    assert blocks[-1].text == "The neap is low."
    assert [span.text for span in blocks[-1].spans if "italic" in span.marks] == ["neap"]
