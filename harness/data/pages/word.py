"""A Word document as HTML."""

import re
from collections.abc import Iterator
from html import escape
from typing import Any


def word_html(document: Any) -> str:
    """A block's place in the document stands for its line."""
    from docx.table import Table

    return "".join(
        "".join(_table(block, place)) if isinstance(block, Table) else _paragraph(block, place)
        for place, block in enumerate(document.iter_inner_content(), 1)
    )


def _table(table: Any, place: int) -> Iterator[str]:
    yield f'<table data-line="{place}">'
    for row in table.rows:
        cells = ("".join(_paragraph(paragraph, place) for paragraph in cell.paragraphs) for cell in row.cells)
        yield f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
    yield "</table>"


def _paragraph(paragraph: Any, place: int) -> str:
    heading = re.fullmatch(r"Heading ([1-6])", paragraph.style.name or "") if paragraph.style else None
    runs = (run for part in paragraph.iter_inner_content() for run in getattr(part, "runs", [part]))
    tag = f"h{heading[1]}" if heading else "p"
    return f'<{tag} data-line="{place}">{"".join(map(_run, runs))}</{tag}>'


def _run(run: Any) -> str:
    html = escape(run.text).replace("\n", "<br>")
    is_bold = run.bold or (run.element.style or "").startswith("Strong")
    for tag, applies in (("b", is_bold), ("i", run.italic), ("del", run.font.strike)):
        html = f"<{tag}>{html}</{tag}>" if applies else html
    return html
