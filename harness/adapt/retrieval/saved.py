"""Saved search results: one row for each hit, or one for each query as NewTerm++ saves them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from harness import paths
from harness.data.replies import tidy
from harness.data.tables import SUFFIXES, column_key, read_table
from harness.data.text import visible_files
from harness.errors import require
from harness.prompts.retrieved import FORMAT_VERSION, check_row
from harness.serial import write_jsonl
from harness.web.recorded import Search
from harness.web.search import Hit

# The first of these names that a row has is taken.
_NAMES = {
    "query": ("query", "question", "term"),
    "url": ("url", "link"),
    **{name: (name,) for name in ("title", "snippet", "text", "failure", "date", "format_version")},
}


def query_key(query: str) -> str:
    """A term is searched for in quotes, and may be saved without them."""
    return tidy(query.strip().strip('"“”'))


def write_searches(path: Path, searches: Sequence[Search]) -> None:
    rows = (
        {"format_version": FORMAT_VERSION, "query": search.query, "date": search.date} | hit
        for search in searches
        for hit in list(map(asdict, search.hits)) or [{}]
    )
    write_jsonl(path, rows)


def read_searches(places: Sequence[Path], notes: list[str]) -> list[Search]:
    hits: dict[str, list[Hit]] = defaultdict(list)
    dates = {}
    for path in (file for place in places for file in _files(place)):
        table = read_table(path, [name for names in _NAMES.values() for name in names])
        notes += table.notes
        rows = [(table.where(record), row) for record in table.records for row in _rows(record.fields)]
        for where, row in rows:
            check_row(row, "retrieval#hit", where)
            query = query_key(row["query"])
            hit = Hit(**{field.name: (row.get(field.name) or "").strip() for field in fields(Hit)})
            hits[query] += [hit] if hit.url or hit.snippet or hit.text else []
            dates[query] = str(row.get("date") or "").strip()
        require(
            any("text" in row or "snippet" in row for _, row in rows),
            f"{table.name} holds no search results. It needs the columns query, url, and text or snippet.",
        )
    return [Search(query=query, hits=found, date=dates[query]) for query, found in hits.items()]


def _files(place: Path) -> list[Path]:
    if place.is_file():
        return [place]
    files = [path for path in visible_files(place) if path.suffix.lower() in SUFFIXES]
    require(files, f"rag.path: {paths.shown(place)} holds no file of search results.")
    return files


def _rows(saved: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    listed = saved.get("rag")
    if isinstance(listed, list) and all(isinstance(hit, dict) for hit in listed):
        yield from (_renamed(saved) | _renamed(hit) for hit in listed or [{"text": ""}])
    else:
        yield _renamed(saved)


def _renamed(row: Mapping[str, Any]) -> dict[str, Any]:
    keyed = {column_key(name): value for name, value in row.items()}
    return {
        role: keyed[key] for role, names in _NAMES.items() for key in map(column_key, reversed(names)) if key in keyed
    }
