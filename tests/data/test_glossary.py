import json

import openpyxl
import pytest

from harness.data.glossary import read_glossary
from harness.errors import UserError
from harness.records import Sense

PAIRS = [("goblin mode", '"lazy", and proud of it'), ("naïve 新词", "n., sense 2: a new word")]
SENSES = [Sense(*pair) for pair in PAIRS]


def lines(gap):
    return "".join(f"{term}{gap}{meaning}\r\n\r\n" for term, meaning in PAIRS)


def read(tmp_path, name, text, **options):
    (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="")
    return read_glossary(tmp_path / name, **options)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("raw.txt", lines("\t")),
        ("raw.txt", lines("    ")),
        ("raw.txt", lines(" - ")),
        ("raw.txt", "term    meaning\n" + lines("  ")),
        ("raw", lines("\t") + lines("\t")),
        ("excel.tsv", 'goblin mode\t"""lazy"", and proud of it"\t\nnaïve 新词\tn., sense 2: a new word\t\n'),
        ("ours.csv", 'Our jargon\nWord;Definition\ngoblin mode;"""lazy"", and proud of it"\n' + ";".join(PAIRS[1])),
        ("new_terms.jsonl", "".join(json.dumps({"meaning": meaning, "term": term}) + "\n" for term, meaning in PAIRS)),
    ],
)
def test_every_form_gives_the_same_senses(tmp_path, name, text):
    assert read(tmp_path, name, text) == SENSES


def test_a_workbook_with_columns_of_its_own_and_counts(tmp_path):
    book = openpyxl.Workbook()
    for row in [("Begriff", "Sinn", "hits"), (*PAIRS[0], "1,200"), (*PAIRS[1], None), ("x", "y", 0)]:
        book.active.append(row)
    book.save(tmp_path / "ours.xlsx")
    senses = read_glossary(tmp_path / "ours.xlsx", {"term": "Begriff", "meaning": "Sinn", "count": "hits"})
    assert [(sense.term, sense.count) for sense in senses] == [("goblin mode", 1200), ("naïve 新词", None), ("x", 0)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("raw.txt", "a\tb\ngoblin mode being lazy\n", "line 2: expected a term, then a tab"),
        ("raw.txt", "a\tb\tc\n", "line 1: expected a term"),
        ("raw.txt", "\n", "holds no terms"),
        ("ours.csv", "a,b\nc,d\n", "no column named term"),
        ("ours.csv", "term,meaning\na,b\nc,\n", "line 3: 'meaning' is empty"),
        ("ours.csv", f"term,meaning\n{'a' * 201},b\n", "line 2: 'term' is longer than the limit"),
        ("ours.jsonl", '{"term": ["a"], "meaning": "b"}', "line 1: 'term' must be text"),
    ],
)
def test_a_mistake_is_named(tmp_path, name, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, name, text)


def test_a_count_that_could_be_read_two_ways_is_refused(tmp_path):
    with pytest.raises(UserError, match="line 2: the count must be a whole number"):
        read(tmp_path, "ours.csv", "term,meaning,n\na,b,1.200\n", columns={"count": "n"})


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("g.csv", 'term,meaning,Do not use\na,one,"old a, older a; x1"\nb,two,N/A\n', {}),
        ("g.csv", "term,meaning,Alt\na,one,old a;older a;x1\nb,two,\n", {"avoid": "Alt"}),
        ("g.md", "|Term|Meaning|Former name|\n|-|-|-|\n|a|one|old a, older a, x1|\n|b|two|-|\n", {}),
        ("g.yml", "- {term: a, meaning: one, deprecated: [old a, older a, x1]}\n- {term: b, meaning: two}", {}),
        ("g.yml", "a: {meaning: one, avoid: [old a, older a, x1]}\nb: {meaning: two, avoid: no}", {}),
    ],
)
def test_names_to_avoid_are_kept(tmp_path, name, text, columns):
    senses = read(tmp_path, name, text, columns=columns)
    assert [sense.avoid for sense in senses] == [("old a", "older a", "x1"), ()]
    assert senses == [Sense("a", "one"), Sense("b", "two")]
