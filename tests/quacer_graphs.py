"""Small graphs in each format, and a reader of the raw format that shares no code with the harness."""

import csv
import json
import os
import re
from collections import defaultdict
from pathlib import Path

import pytest
from anyascii import anyascii

from harness.runs.assembly import assemble
from harness.runs.config import compose

RAW = {
    "triples": "wikidata5m_all_triplet.txt",
    "entities": "wikidata5m_entity.txt",
    "relations": "wikidata5m_relation.txt",
    "texts": "wikidata5m_text.txt",
}
# Ada works for two firms, of which only Brill Mill has a seat: the other is a distractor.
TRIPLES = [
    ("Q1", "P108", "Q2"),
    ("Q1", "P108", "Q3"),
    ("Q1", "P19", "Q4"),
    ("Q1", "P69", "Q5"),
    ("Q1", "P31", "Q8"),
    ("Q2", "P159", "Q6"),
    ("Q6", "P17", "Q7"),
]
ENTITIES = {
    "Q1": ["Ada Voss", "Voss"],
    "Q2": ["Brill Mill"],
    "Q3": ["Cask Yard"],
    "Q4": ["Łódź"],
    "Q5": ["Elm School"],
    "Q6": ["Fenwick", "Fenwick Town"],
    "Q7": ["Gorland"],
    "Q8": ["human"],
}
RELATIONS = {
    "P108": ["employer", "works for"],
    "P19": ["birthplace"],
    "P69": ["school"],
    "P31": ["instance of"],
    "P159": ["seat"],
    "P17": ["country"],
}
SENTENCES = {
    "Q1": [
        "Ada Voss is a human.",
        "She works for Brill Mill.",
        "She also works for Cask Yard.",
        "She was born in Łódź.",
        "She went to Elm School.",
    ],
    "Q2": ["Brill Mill spins wool.", "Its seat is Fenwick."],
    "Q6": ["Fenwick is a port.", "It lies in Gorland."],
}


def write_raw(folder, triples=(), entities=None, relations=None, sentences=None):
    """The graph above, with these additions."""
    rows = {
        "triples": [*TRIPLES, *triples],
        "entities": [(id, *names) for id, names in (ENTITIES | (entities or {})).items()],
        "relations": [(id, *names) for id, names in (RELATIONS | (relations or {})).items()],
        "texts": [(id, " ".join(text)) for id, text in (SENTENCES | (sentences or {})).items()],
    }
    folder.mkdir(exist_ok=True)
    for role, name in RAW.items():
        (folder / name).write_text("".join("\t".join(row) + "\n" for row in rows[role]), encoding="utf-8")
    return folder


def write_processed(folder, inverted=False):
    edges, evidence = defaultdict(dict), defaultdict(dict)
    for head, relation, tail in TRIPLES:
        edges[head][tail] = relation
        evidence[head][tail] = [sentence for sentence in SENTENCES[head] if ENTITIES[tail][0] in sentence]
    names = {id: anyascii(names[0]).lower() for id, names in (ENTITIES | RELATIONS).items()}
    names = {name: id for id, name in names.items()} if inverted else names
    folder.mkdir(exist_ok=True)
    for stem, content in {"util": edges, "text_edge": evidence, "name_id": names, "sentencized": SENTENCES}.items():
        (folder / f"wikidata_{stem}.json").write_text(json.dumps(content))
    return folder


def write_tables(folder, encoding="utf-8", delimiter=","):
    tables = {
        "triples": [("Subject", "Predicate", "Object"), *TRIPLES],
        "texts": [("id", "text"), *((id, " ".join(text)) for id, text in SENTENCES.items())],
        "entities": [("id", "name", "aliases"), *((id, n[0], "|".join(n[1:])) for id, n in ENTITIES.items())],
        "relations": [("id", "name", "aliases"), *((id, n[0], "|".join(n[1:])) for id, n in RELATIONS.items())],
    }
    folder.mkdir(exist_ok=True)
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    return folder


def drawn(folder, *settings):
    """The items of a run on this graph."""
    return list(assemble(compose(["task=quacer", f"data={folder}", *settings])).task.load().items)


def paths(items):
    return {tuple(edge.relation for edge in item.fields["drawn"].path) for item in items}


def stand_in():
    folder = Path(os.environ.get("HARNESS_DATA", "absent")) / "kg"
    if not folder.is_dir():
        pytest.skip("the Re-DocRED graph is not in HARNESS_DATA/kg")
    return folder


def words(text):
    return f" {' '.join(re.sub('[^a-z0-9]', ' ', anyascii(text).lower()).split())} "


class Walker:
    def __init__(self, folder):
        rows = {
            role: [line.split("\t") for line in (folder / name).read_text(encoding="utf-8").split("\n") if line]
            for role, name in RAW.items()
        }
        self.tails = defaultdict(set)
        for head, relation, tail in rows["triples"]:
            self.tails[head, relation].add(tail)
        self.aliases = {id: set(map(words, names)) for id, *names in rows["entities"] + rows["relations"]}
        self.texts = {id: " ".join(" ".join(text).split()) for id, *text in rows["texts"]}

    def ends(self, start, relations):
        """One entry for each walk."""
        nodes = [start]
        for relation in relations:
            nodes = [tail for node in nodes for tail in self.tails[node, relation]]
        return nodes

    def links(self, sentence, head, tail):
        return any(
            sentence in self.texts.get(owner, "") and any(alias in words(sentence) for alias in self.aliases[other])
            for owner, other in ((head, tail), (tail, head))
        )
