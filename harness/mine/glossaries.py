"""The glossaries that a team's documents already hold."""

from collections.abc import Iterator
from dataclasses import replace

from harness.data.glossary.entries import Entry
from harness.data.glossary.layouts import Layouts, sections
from harness.data.glossary.readings import read_pages
from harness.data.glossary.roles import Roles
from harness.data.glossary.senses import MAX_MEANING, MAX_TERM
from harness.data.pages import Page
from harness.errors import UserError

_TITLES = {"glossary", "terminology", "terms", "definitions", "abbreviations", "acronyms", "vocabulary", "jargon"}


def glossary_entries(page: Page, notes: list[str]) -> list[Entry]:
    """The entries of a page or a section that is called a glossary, or that Sphinx marks as one."""
    entries = Layouts(page, Roles({})).declared().entries
    for part in () if entries else _glossaries(page):
        try:
            found = read_pages(page.name, [part], Roles({}), None, [])
        except UserError:
            notes.append(f"{page.name} seems to hold a glossary, but its layout is unclear. It was mined as prose.")
        else:
            entries += found if len(found) > 1 else []
    return [entry for entry in entries if 0 < len(entry.term) <= MAX_TERM and 0 < len(entry.meaning) <= MAX_MEANING]


def _glossaries(page: Page) -> Iterator[Page]:
    if _is_a_glossary(page.name.rpartition("/")[2].partition(".")[0]):
        yield page
    else:
        yield from (
            replace(page, blocks=list(part)) for head, part in sections(page.blocks) if _is_a_glossary(head.text)
        )


def _is_a_glossary(title: str) -> bool:
    """Most titles that end in "terms" or "definitions", as "Licence terms" does, are about something else."""
    words = {word.lower() for word in title.replace("_", " ").replace("-", " ").split() if word.isalpha()}
    return "glossary" in title.lower() or bool(
        words & _TITLES and words <= _TITLES | {"and", "our", "key", "list", "of"}
    )
