"""Glossaries that live in a manual, a wiki or a data catalog. The inputs are model-written."""

import json
import random

import docx
import pytest

from harness.data.glossary import glossary_sha256, read_glossary
from harness.errors import UserError

KEEL, BERTH = "The spine of a hull.", "A place at the quay."
PAIRS = [("keel", KEEL), ("dry berth", BERTH)]
LAYOUTS = {
    "sphinx.rst": """.. _words:

Harbour words
=============

Ask if one is missing: we add it.

.. glossary::
   :sorted:

   .. a comment
      that goes on

   keel : K
      The *spine* of a :term:`hull <hulls>`.

      .. seealso:: More.

      A second paragraph.

   ``dry berth``

      A place at
      the :class:`~port.quay`.
""",
    "list.rst": f"keel\n   {KEEL}\n\ndry berth\n   {BERTH}\n",
    "headings.rst": f"Glossary\n========\n\nOurs.\n\nkeel\n----\n\n{KEEL}\n\ndry berth\n---------\n\n{BERTH}\n",
    "table.rst": f".. list-table::\n   :header-rows: 1\n\n   * - Word\n     - Sense\n   * - keel\n     - {KEEL}\n"
    f"   * - dry berth\n     - {BERTH}\n",
    "myst.md": '---\nmeta:\n  "keywords": "term, definition"\n---\n# Harbour\n\nIntro.\n\n```{glossary}\n:sorted:\n'
    f"keel\n  The spine of a {{term}}`hull`.\n\ndry berth\n\t{BERTH}\n```\n",
    "colons.md": f":::{{glossary}}\nkeel\n: {KEEL}\n\ndry berth\n: {BERTH}\n:::\n",
    "embedded.md": f"```{{eval-rst}}\n.. glossary::\n\n   keel\n      {KEEL}\n   dry berth\n      {BERTH}\n```\n",
    "abbreviations.md": f"<!-- shared -->\n*[keel]: {KEEL}\n*[dry berth]:  {BERTH}\n",
    "labels.md": f"# Glossary\n\n## keel\n\n{KEEL}\n**Example**: a deep keel.\n\n**Owner**: the yard\n\n"
    f"## dry berth\n\n**Definition:** {BERTH}\n\n**See also**: keel\n",
    "subheadings.md": f"## keel\n\n{KEEL}\n\n### Example\n\nOne.\n\n### Notes\n\nTwo.\n\n"
    f"## dry berth\n\n### Definition\n\n{BERTH}\n\n### Example\n\nThree.\n",
    "fields.md": f"- **keel**\n  - Definition: {KEEL}\n  - Owner: yard\n- **dry berth**\n  - Definition: {BERTH}\n",
    "bold.md": f"**keel**\n\n{KEEL}\n\n**Example**: one.\n\n**dry berth**\n{BERTH}\n**Example**: two.\n",
    "html.md": f"# Words\n\n<dl>\n<dt>keel</dt><dd>{KEEL}</dd>\n<dt>dry berth</dt><dd>{BERTH}</dd>\n</dl>\n",
    "list.html": "<nav><ul><li>Home: the start</li></ul></nav><main><dl><div><dt>keel<a href='#k'>¶</a></dt>"
    f"<dd>{KEEL}</dd></div><dt>dry&nbsp;berth</dt><dd></dd><dd><p>A place\nat the <b>quay</b>.</p><p>More.</dl></main>",
    "confluence.html": "<div id=main-header><ol id=breadcrumbs><li>Port: home</ol></div><div id=main-content>"
    "<div class='columnLayout two-right-sidebar'><table><tr><td><p><strong>Term</strong><td><p><strong>Definition"
    f"</strong><td><b>Owner</b><tr><td colspan=3>K<tr><th>keel<td><p>{KEEL}<td rowspan=2>yard"
    f"<tr><th>dry berth<td>{BERTH}</table></div></div><div id=footer><p><b>Made by</b>: a wiki</div>",
    "bare.html": f"<table><tr><td><b>keel</b><td>{KEEL}<tr><td><b>dry berth</b><td>{BERTH}</table>",
    "catalog.csv": f"name*,displayName,description\nkeel,,<p>{KEEL}</p>\n"
    'dry_b,dry berth,"<p>A place at</p><p>the quay.</p>"',
    "typed.csv": f'term,meaning,team\nkeel,"{KEEL}" ,yard\n"dry berth"  , {BERTH},"port" \n',
    "datahub.yml": f"""version: 1
owners: {{users: [ann]}}
nodes:
  - name: Ships
    description: Of ships
    terms:
      - name: keel
        description: {KEEL}
        links: [{{name: wiki, description: More on it}}]
    nodes:
      - {{name: Unused, description: Nothing yet}}
      - name: Port
        terms: [{{name: dry berth, description: {BERTH}}}]
  - {{name: Empty, description: Nothing yet}}
""",
    "dbt.yml": f"""version: 2
models:
  - name: ships
    description: One row for each ship
    columns:
      - {{name: id, tests: [unique]}}
      - {{name: keel, description: {KEEL}}}
      - {{name: state, description: '{{{{ doc("state") }}}}'}}
  - name: ports
    columns: [{{name: dry berth, description: {BERTH}}}]
  - {{name: tides, description: One row for each tide}}
""",
    "groups.json": json.dumps(
        [{"name": "Port", "description": "Of ports", "terms": [{"name": t, "description": m} for t, m in PAIRS]}]
    ),
    "keyed.json": json.dumps({term: {"definition": meaning, "steward": "the yard"} for term, meaning in PAIRS}),
    "keyed.yaml": f"keel:\n  description: {KEEL}\n  steward: Ann\ndry berth:\n  description: {BERTH}\n  steward: Bo\n",
    "examples.yaml": f"- name: keel\n  description: {KEEL}\n  examples: [{{name: fin, description: A thin one}}]\n"
    f"- name: dry berth\n  description: {BERTH}\n",
    "titled.yaml": f"title: Ours\nkept by: Ann\nterms:\n  keel: {KEEL}\n  dry berth: {BERTH}\n",
    "flat.yaml": f"title: Ours\nversion: 1.2\nkeel: {KEEL}\ndry berth: {BERTH}\n",
}
SAVED = [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]


def senses(path, text, encoding="utf-8", newline="\n", **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding=encoding, newline=newline)
    return read_glossary(path, columns, setting="build.columns")


def pairs(*arguments, **columns):
    return [(sense.term, sense.meaning) for sense in senses(*arguments, **columns)]


def terms(*arguments, **columns):
    return [sense.term for sense in senses(*arguments, **columns)]


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_source_gives_the_same_terms_and_says_so(tmp_path, capsys, name):
    for saved in SAVED:
        assert pairs(tmp_path / name, LAYOUTS[name], *saved) == PAIRS
    assert "has 2 terms: 'keel', 'dry berth'" in capsys.readouterr().err


def test_a_word_document(tmp_path):
    headed, tabled = docx.Document(), docx.Document()
    table = tabled.add_table(0, 2)
    for term, meaning in PAIRS:
        headed.add_heading(term, 2)
        headed.add_paragraph(meaning)
        for cell, text in zip(table.add_row().cells, (term, meaning), strict=True):
            cell.text = text
    for document in (headed, tabled):
        document.save(tmp_path / "g.docx")
        assert [(sense.term, sense.meaning) for sense in read_glossary(tmp_path / "g.docx")] == PAIRS


def test_a_folder_with_a_page_for_each_term(tmp_path, capsys):
    more = "\n\n## Why we have it\n\nShips sank.\n\n## Upkeep\n\nThe yard sees to it.\n"
    pages = {
        "_index.md": "---\ntitle: Glossary\n---\nAll our words.",
        "a.md": '---\ntitle: keel\naka: [spine]\naliases: [/old/]\n---\n The spine of a {{< tip text="hull" >}}.'
        f"\n\n<!--more-->\n\nMore.{more}",
        "b/index.md": f"# dry berth\n\n## What it is\n\n{BERTH}{more}",
    }
    for name, text in pages.items():
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(text)
    assert [(sense.term, sense.meaning) for sense in read_glossary(tmp_path)] == [("keel | spine", KEEL), PAIRS[1]]
    assert "files that gave no term: 1" in capsys.readouterr().err
    assert [sense.term for sense in read_glossary(tmp_path / "a.md")] == ["keel | spine"]
    before = glossary_sha256(tmp_path)
    (tmp_path / "a.md").write_text("# keel\n\nAnother meaning.")
    assert glossary_sha256(tmp_path) != before


def test_a_folder_with_many_terms_on_each_page(tmp_path):
    for page in ("ships", "ports"):
        (tmp_path / f"{page}.md").write_text(
            f"# {page}\n\nSome.\n\n" + "".join(f"- {page}{n}: one\n" for n in range(3))
        )
    assert [sense.term for sense in read_glossary(tmp_path)] == [
        f"{p}{n}" for p in ("ports", "ships") for n in range(3)
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.csv", "term,meaning,Synonyms,Also known as,avoid\nkeel,one,spine; Keel,KL,fin\n"),
        ("g.yml", "- {term: keel, definition: one, synonyms: [spine, KL], avoid: fin}"),
        ("g.rst", ".. glossary::\n\n  keel\n  spine\n  KL\n    one\n\n    **Avoid**: fin\n"),
        ("g.md", "## keel\n\none\n\n- **Synonyms**: spine\n- **Acronym**: KL\n- **Do not use**: fin\n\n## b\n\ntwo"),
    ],
)
def test_other_names_follow_the_term(tmp_path, name, text):
    sense = senses(tmp_path / name, text)[0]
    assert (sense.term, sense.meaning, sense.avoid) == ("keel | spine | KL", "one", ("fin",))


def test_a_placeholder_is_no_acronym(tmp_path):
    text = "Name,Abbreviation,Description\nkeel,N/A,a\nberth,-,b\nquay,–,c\nNorth America,NA,d\n"
    assert terms(tmp_path / "g.csv", text) == ["keel", "berth", "quay", "NA | North America"]


def test_sections_of_yaml_keep_their_terms(tmp_path):
    text = "Ships:\n  description: Of ships\n  keel: a\n  hull: b\n"
    text += "Port:\n  quay: c\n  name: d\n  description: e\n  tide: f"
    assert terms(tmp_path / "g.yml", text) == ["keel", "hull", "quay", "name", "description", "tide"]
    assert terms(tmp_path / "g.yml", "name: a ship's label\nversion: one build\nkeel: a") == ["name", "version", "keel"]


@pytest.mark.parametrize(
    ("name", "text", "readings"),
    [
        (
            "g.md",
            "## Ships\n\nThings afloat.\n\n**keel**: one\n\n## Port\n\nThings ashore.\n\n**quay**: two\n",
            {"lists": ["keel", "quay"], "headings": ["Ships", "Port"]},
        ),
        (
            "g.yml",
            "Ships:\n  definition: things afloat\n  keel: one\nPort:\n  definition: things ashore\n  quay: two\n",
            {"outer_keys": ["Ships", "Port"], "inner_keys": ["definition", "keel", "definition", "quay"]},
        ),
        (
            "g.md",
            "- **keel**: one\n- **quay**: two\n" + "- a remark that is far too long to be anybody's term\n" * 4,
            {"lists": ["keel", "quay"]},
        ),
    ],
    ids=["two layouts", "two levels", "much is skipped"],
)
def test_a_guess_is_left_to_the_user(tmp_path, name, text, readings):
    with pytest.raises(UserError) as refusal:
        terms(tmp_path / name, text)
    for value, read in readings.items():
        assert f"build.columns.term={value} reads {len(set(read))} terms: {read[0]!r}" in str(refusal.value)
        assert terms(tmp_path / name, text, term=value) == read
    with pytest.raises(UserError, match="Run recipe=build dry_run=true"):
        read_glossary(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g.tex", r"\acro{KL}{keel}", "is LaTeX, which is not read.*CSV"),
        ("g.ttl", "@prefix a: <urn:a> .", "SKOS.*Export prefLabel"),
        ("g.html", "<h1>Glossary</h1><p>To be written.</p>", "holds no terms"),
        ("g.yml", "Ships: [{term: keel, meaning: a}]\nPort: {quay: b}", "what may be 1 term: 'quay'"),
        ("g.html", "<div>" * 300, "nested more than 256"),
        ("g.md", "# a\n" + "> " * 200 + "b", "nested more than 32"),
        ("g.rst", "".join(f"{' ' * depth}.. only:: x\n\n" for depth in range(40)), "nested more than 32"),
        ("g.rst", "".join(f"{' ' * depth}a\n\n" for depth in range(400)), "nested more than 32"),
        ("g.rst", "a\n  " + "b" * 10_001, "a line of more than 10,000"),
        ("g.rst", "Words\n=====\n\n.. glossary::\n\n   a\n      one\n\n   b\n", "line 9: 'meaning' is empty"),
        ("g.md", "# Words\n\n```{glossary}\na\n  one\n\nb\n```\n", "line 7: 'meaning' is empty"),
        ("g.html", "<dl>\n<dt>a<dd>one\n<dt>b<dd>\n</dl>", "line 3: 'meaning' is empty"),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_is_named(tmp_path, name, text, cause):
    with pytest.raises(UserError, match=cause):
        terms(tmp_path / name, text)


def test_nothing_is_included_or_expanded(tmp_path, monkeypatch):
    (other := tmp_path / "other.txt").write_text("secret\n   secret\n")
    pages = {
        "g.rst": f".. |x| replace:: secret\n\n.. include:: {other}\n\n.. raw:: html\n   :file: {other}\n\n"
        f".. csv-table::\n   :file: {other}\n\nkeel\n   an |x|\n",
        "g.md": f"```{{include}} {other}\n```\n\n- **keel**: an x\n",
        "g.html": f'<!DOCTYPE html [<!ENTITY x SYSTEM "{other.as_uri()}">]><dl><dt>keel<dd>an &x;</dl>',
    }
    for name, text in pages.items():
        [(term, meaning)] = pairs(tmp_path / name, text)
        assert term == "keel" and "secret" not in meaning
    monkeypatch.setattr("harness.data.glossary.files.MAX_BYTES", 10)
    for path in (tmp_path / "g.rst", tmp_path):
        with pytest.raises(UserError, match="more than the limit"):
            read_glossary(path)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_damaged_file_is_read_or_refused(tmp_path, name):
    rng, text = random.Random(name), LAYOUTS[name]
    for _ in range(12):
        start, other = rng.randrange(len(text)), rng.randrange(len(text))
        damaged = text[:start] + text[other : other + rng.randrange(12)] + text[start + rng.randrange(12) :]
        try:
            assert all(term and meaning for term, meaning in pairs(tmp_path / name, damaged))
        except UserError as refusal:
            assert name in str(refusal)
