"""How many entries of a manual's own glossary are found while that page is hidden.

    python -m benchmarks.mining FOLDER GLOSSARY_PAGE

FOLDER holds the manual as HTML. Every file with "glossary" in its name is hidden, and so is any other that repeats
most of the glossary's entries, as a manual in one page does. Links to the glossary become plain text, because a team
that has no glossary has no such links.
"""

import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import api
from harness.data.glossary import read_glossary
from harness.data.tables import read_records
from harness.mine.candidates import key_of

TOP = 300
_TO_THE_GLOSSARY = re.compile(r'(?s)<a\b[^>]*href="[^"]*(?:glossary[^"]*\.html#|#def_)[^"]*"[^>]*>(.*?)</a>')
_TAG = re.compile(r"<[^>]*>")


def entries_of(page: Path) -> dict[str, str]:
    """Each entry's names, with the opening of its first meaning."""
    return {sense.term: squeezed(sense.meaning)[:60] for sense in reversed(read_glossary(page))}


def squeezed(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).lower()


def visible_pages(folder: Path, entries: dict[str, str]) -> Iterator[tuple[str, str]]:
    for page in sorted(folder.rglob("*.html")):
        if page.is_file() and not re.search("glossary|genindex|bookindex", page.name):
            html = page.read_text("utf-8", "replace")
            text = squeezed(_TAG.sub("", html))
            if sum(opening in text for opening in entries.values()) <= len(entries) / 2:
                yield page.name, _TO_THE_GLOSSARY.sub(lambda link: _TAG.sub("", link[1]), html)


def keys_of(term: str) -> set[str]:
    """An entry counts as found under any of its names, whatever their case, hyphens or number, or under its acronym."""
    names = (re.sub(r" \((?![A-Z]+\)).*\)$", "", name) for name in term.split(" | "))  # a qualifier is no name
    parts = [part for name in names for part in re.split(r"\s*[()]\s*", name)]
    return {key_of(part) or key_of(part.replace(" ", "-")) for part in parts} - {""}


def main(folder: Path, page: Path) -> None:
    entries = entries_of(page)
    with tempfile.TemporaryDirectory() as scratch:
        (shown := Path(scratch) / "manual").mkdir()
        for number, (name, html) in enumerate(visible_pages(folder, entries)):
            (shown / f"{number}_{name}").write_text(html, "utf-8")
        result = api.run("recipe=mine", f"data={shown}", f"recipe.terms={TOP}", f"out={scratch}/out", "tracking=false")
        mined = {key_of(row["term"]) for _, row in read_records(result.folder / "glossary.csv")[:TOP]}
    found = sum(bool(keys_of(term) & mined) for term in entries)
    print(f"{found} of {len(entries)} entries ({found / len(entries):.0%}) are among the first {TOP} candidates")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
