"""The JSON files that QuaCer-C's preprocessing writes, read as streams."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ijson
from tqdm import tqdm

from harness import paths
from harness.errors import UserError
from harness.tasks.quacer.graph import raw
from harness.tasks.quacer.graph.raw import Contents, Naming, opened

# QuaCer-C's older README has wikidata5m_ for wikidata_, and name_id_uni for name_id.
_STEMS = {
    "edges": ("util",),
    "names": ("name_id", "name_id_uni"),
    "evidence": ("text_edge",),
    "sentences": ("sentencized",),
    "whole_texts": ("text",),
}
_ID = re.compile(r"[QP]\d+")
_PAIRS_EXAMINED = 1000
_MAX_DEPTH = 3


def find(folder: Path) -> dict[str, Path]:
    found = {}
    for role, stems in _STEMS.items():
        choices = (
            folder / f"{start}_{stem}.json{ending}"
            for stem in stems
            for start in ("wikidata", "wikidata5m")
            for ending in ("", ".gz")
        )
        if path := next(filter(Path.is_file, choices), None):
            found[role] = path
    if "sentences" in found:
        found.pop("whole_texts", None)
    return found


def read(files: Mapping[str, Path], bar: "tqdm[Any]") -> Contents:
    """Raw alias files and raw triples beside the JSON files are read too."""

    def entries(role: str, shape: str, fits: Callable[[Any], bool]) -> Iterator[tuple[str, Any]]:
        return _entries(files[role], shape, fits, bar) if role in files else iter(())

    edges = entries("edges", "{tail: relation}", _mapping_of(_is_text))
    evidence = entries("evidence", "{tail: [sentence]}", _mapping_of(_is_sentences))
    relations: list[Naming] = []  # filled while the entities are read, since one file names both

    def entities() -> Iterator[Naming]:
        for id, name in _by_id(entries("names", "text", _is_text)):
            if id.startswith("P"):
                relations.append(Naming(id, name, ()))
            else:
                yield Naming(id, name, ())

    triples = ((head, relation, tail) for head, tails in edges for tail, relation in tails.items())
    return Contents(
        triples=chain(triples, raw.triples(files, bar)),
        entities=chain(entities(), raw.namings(files, "entities", bar)),
        relations=chain(relations, raw.namings(files, "relations", bar)),
        texts=entries("whole_texts", "text", _is_text),
        sentences=entries("sentences", "[sentence]", _is_sentences),
        evidence=((head, tail, sentences) for head, tails in evidence for tail, sentences in tails.items()),
    )


def _by_id(pairs: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """The name map as (id, name), whichever way it points. A vote decides, since a name can look like an id."""
    first = list(islice(pairs, _PAIRS_EXAMINED))
    inverted = sum(bool(_ID.fullmatch(value)) - bool(_ID.fullmatch(key)) for key, value in first) > 0
    return ((value, key) if inverted else (key, value) for key, value in chain(first, pairs))


def _entries(path: Path, shape: str, fits: Callable[[Any], bool], bar: "tqdm[Any]") -> Iterator[tuple[str, Any]]:
    with opened(path, bar) as text:
        events = ijson.basic_parse(SimpleNamespace(read=lambda size: text.read(size).encode()))
        try:
            for key, value in _top_level(events):
                if not fits(value):
                    raise ValueError(f"the entry {key[:60]!r} should be {shape}")
                yield key, value
        except (ijson.JSONError, ValueError) as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise UserError(f"{paths.shown(path)} is not as QuaCer-C writes it: {cause}.") from error


def _top_level(events: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    if next(events)[0] != "start_map":
        raise ValueError("it should be one JSON object")
    for event, key in events:
        if event == "map_key":
            yield key, _value(*next(events), events, depth=1)


def _value(event: str, value: Any, events: Iterator[tuple[str, Any]], depth: int) -> Any:
    if not event.startswith("start_"):
        return value
    if depth == _MAX_DEPTH:
        raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
    inside = iter(events.__next__, (event.replace("start", "end"), None))
    if event == "start_map":
        return {key: _value(*next(events), events, depth + 1) for _, key in inside}
    return [_value(*element, events, depth + 1) for element in inside]


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_sentences(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_text, value))


def _mapping_of(fits: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and all(map(fits, value.values()))
