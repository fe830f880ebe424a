"""Choosing among the readings of a page, or of a folder of pages. If that takes a guess, the user is asked."""

from collections.abc import Iterable, Mapping, Sequence

from harness.data.glossary.entries import Entry, first_terms
from harness.data.glossary.layouts import Layouts, Reading, passages, plausible
from harness.data.glossary.roles import Roles
from harness.data.pages import Page
from harness.errors import UserError, require

# By the value that chooses each. Of two that fit equally well, the earlier is taken.
LAYOUTS = {"lists": "tables, lists and bold terms", "headings": "headings", "lines": "lines", "titles": "titles"}
_FEW = 3  # passages, which may be skipped however long they are
_MOST_SKIPPED = 1 / 3  # of the text
_LINES_NAMED = 5


def read_pages(name: str, pages: Sequence[Page], roles: Roles, layout: str | None, notes: list[str]) -> list[Entry]:
    layouts = [Layouts(page, roles) for page in pages]
    if not layout and (declared := _joined(each.declared() for each in layouts).entries):
        return declared
    lists = _joined(each.lists() for each in layouts)
    readings = {
        "lists": lists,
        "headings": _joined(each.headings(set()) for each in layouts),
        "lines": _joined(each.lines() for each in layouts),
        "titles": _joined(each.titles() for each in layouts if layout or len(pages) > 1 or each.page.front_matter),
    }
    chosen = layout or _likeliest(name, readings, layouts, roles)
    reading = readings[chosen]
    if not reading.entries:
        return []
    everything = [(page, block) for page in pages for block in passages(page) if block.text or block.kind == "code"]
    skipped = [(page, block) for page, block in everything if block not in reading.used]
    places = [f"{block.line}" + f" of {page.name}" * (len(pages) > 1) for page, block in skipped[:_LINES_NAMED]]
    said = f" Passages skipped for lack of a term: {len(skipped):,}, on line {', '.join(places)}." * bool(skipped)
    lost, whole = (sum(len(block.text) for _, block in blocks) for blocks in (skipped, everything))
    require(
        layout or len(skipped) <= _FEW or lost <= _MOST_SKIPPED * whole,
        f"{name}: {lost / max(whole, 1):.0%} of its text would be left out.{said}\n"
        + _choices(roles, {key: found.entries for key, found in readings.items() if found.entries}),
    )
    notes += [*reading.notes, f"{name}: {len(reading.entries):,} meanings were read from its {LAYOUTS[chosen]}.{said}"]
    return reading.entries


def _likeliest(name: str, readings: Mapping[str, Reading], layouts: Sequence[Layouts], roles: Roles) -> str:
    """The reading with the most terms, unless another has over half as many different ones."""
    # A heading with nothing but entries below it names a section, and so does a page's title.
    own_text = _joined(each.headings(readings["lists"].used) for each in layouts)
    terms = {key: plausible(found.entries, roles) for key, found in {**readings, "headings": own_text}.items()}
    best = max(readings, key=lambda key: len(terms[key]))
    if not terms[best]:
        return max(readings, key=lambda key: len(readings[key].entries))
    if rivals := [key for key in readings if len(terms[key] - terms[best]) > len(terms[best]) / 2]:
        choices = _choices(roles, {key: readings[key].entries for key in (best, *rivals)})
        raise UserError(f"{name} can be read in more than one way.\n{choices}")
    return best


def _choices(roles: Roles, readings: Mapping[str, Sequence[Entry]]) -> str:
    ways = (f"  {roles.advice(key)} reads {first_terms(e.term for e in found)}" for key, found in readings.items())
    return "\n".join([roles.how_to_choose(), *ways])


def _joined(readings: Iterable[Reading]) -> Reading:
    whole = Reading()
    for reading in readings:
        whole.entries += reading.entries
        whole.used |= reading.used
        whole.notes += reading.notes
    return whole
