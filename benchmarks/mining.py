"""How many terms of a manual's own glossary are found while that page is hidden.

    python -m benchmarks.mining FOLDER GLOSSARY_PAGE

FOLDER holds the manual as HTML. Every file with "glossary" in its name is hidden, and so is any other that repeats
most of the glossary's entries, as an index or a manual in one page does.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path
from time import monotonic

from lxml import html

from harness import api
from harness.data.tables import read_records
from harness.mine.candidates import key_of


def terms_of(page: Path) -> dict[str, str]:
    """Each term of a definition list, with the opening of its definition."""
    entries = html.parse(str(page)).xpath("//dt[not(ancestor::dd)][not(ancestor::*[@class='toc'])]")
    return {
        " ".join(entry.text_content().replace("¶", "").split()): squeezed(entry.getnext().text_content())[:60]
        for entry in entries
        if entry.getnext() is not None
    }


def squeezed(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).lower()


def visible_pages(folder: Path, terms: dict[str, str]) -> list[Path]:
    def repeats(page: Path) -> bool:
        text = squeezed(re.sub(r"<[^>]*>", "", page.read_text("utf-8", "replace")))
        return sum(opening in text for opening in terms.values()) > len(terms) / 2

    pages = (page for page in sorted(folder.rglob("*.html")) if page.is_file())
    return [page for page in pages if not re.search("glossary|genindex|bookindex", page.name) and not repeats(page)]


def keys_of(term: str) -> set[str]:
    """A term counts as found under its own words, whatever their case, hyphens or number, or under its acronym."""
    return {key_of(name) for name in re.split(r"\s*[()]\s*", term)} - {""}


def main(folder: Path, page: Path) -> None:
    terms = terms_of(page)
    with tempfile.TemporaryDirectory() as scratch:
        (shown := Path(scratch) / "manual").mkdir()
        for number, visible in enumerate(visible_pages(folder, terms)):
            shutil.copyfile(visible, shown / f"{number}_{visible.name}")
        size, start = sum(path.stat().st_size for path in shown.iterdir()), monotonic()
        result = api.run("recipe=mine", f"data={shown}", f"out={scratch}/out", "tracking=false")
        seconds = monotonic() - start
        mined = {key_of(row["term"]) for _, row in read_records(result.folder / "glossary.csv")}
    found = sum(bool(keys_of(term) & mined) for term in terms)
    print(f"{found} of {len(terms)} terms ({found / len(terms):.0%}) in {size / 1e6:.0f} MB and {seconds:.0f} s")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
