"""Glossaries as teams keep them."""

import pytest

from harness.data.glossary import read_glossary
from harness.data.terms import Lookup
from harness.errors import UserError
from tests.scripted import Script

PAIRS = [("NO", "A gas: see the chart."), ("dry berth", "A place on land - not afloat.")]
LAYOUTS = {
    "table.md": "# Words\n\nSome words.\n\n| Wort | Sinn |\n|:--|--|\n| `NO` | {0} |\n\n"
    "## More\n\nTerm | Definition\n--|--\n**[dry berth](#x)** | {1}\n",
    "bullets.md": "---\ntitle: Words\n---\n## A to Z\n\n* **NO:** {0}\n* <a id='x'></a>__dry berth__ — {1}\n",
    "plain bullets.md": "- NO: A gas: see the\n  [chart](c.png).\n- dry berth - {1}\n",
    "nested.md": "- Gases\n  - **NO** {0}\n- dry berth\n  - {1}\n",
    "headings.md": "# Words\n\nOur words.\n\n## N\n\n### NO\n\n{0}\n\n## D\n\n### dry berth {{#berth}}\n\n{1}\n",
    "letters.md": "## N\n\nNO: {0}\n\n## D\n\ndry berth: {1}\n",
    "bold.md": "# Words\n\n**NO**\n{0}\n\n**dry berth**\n\n{1}\n",
    "bold lines.md": "**NO**: {0}  \n**dry berth**: {1}\n",
    "definitions.md": "NO\n: {0}\n\ndry berth\n: {1}\n",
    "lines.md": "# Words\n\nNO: {0}\ndry berth: {1}\n",
    "numbered.md": "1. NO - {0}\n2. dry berth - {1}\n",
    "numbered.txt": "Harbour words\n\n1)\tNO – {0}\n2)\tdry berth – {1}\n",
    "bullets.txt": "• NO: {0}\n• dry berth: {1}\n",
    "pasted.txt": "NO: {0}\ndry\u00a0berth: {1}\n",
    "mixed.txt": "NO = {0}\ndry berth:  {1}\n",
    "markup.txt": "- **NO**: {0}\n- **dry berth**: {1}\n",
    "markup.csv": 'term,meaning\n**NO**,{0}\n`dry berth`,{1}\n',
    "mapping.json": '{{"NO": "{0}", "dry berth": "{1}"}}',
    "mapping.yaml": "NO: '{0}'\ndry berth: >\n  {1}\n",
    "sections.yml": "gases:\n  NO:\n    definition: '{0}'\n    see: [x]\nplaces:\n  dry berth:\n    - {1}\n",
    "list.yml": "title: Words\nterms:\n  - term: NO\n    definition: 'A gas: see the [chart](#c).'\n"
    "  - term: dry berth\n    definition: {1}\n",
    "short.csv": "Abbreviation,Stands for\nNO,{0}\ndry berth,{1}\n",
}  # fmt: skip
LANGUAGES = """- slug: a
  ref: [b]
  en: {term: tide, def: The sea's rise.}
  fr: {term: marée, def: La mer monte.}
- slug: b
  en: {term: quay, def: A wharf.}
"""


def pairs(path, text, encoding="utf-8", newline="\n", **options):
    path.write_text(text, encoding=encoding, newline=newline)
    return [(sense.term, sense.meaning) for sense in read_glossary(path, **options)]


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("saved", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_every_layout_gives_the_same_terms(tmp_path, name, saved):
    assert pairs(tmp_path / name, LAYOUTS[name].format(*(meaning for _, meaning in PAIRS)), *saved) == PAIRS


def test_spaces_inside_a_meaning_do_not_part_it(tmp_path):
    assert pairs(tmp_path / "g.txt", "a: One.  Two.\nb: Three.  Four.") == [("a", "One.  Two."), ("b", "Three.  Four.")]
    assert pairs(tmp_path / "g.txt", "a   n.: one\nb   v.: two") == [("a", "n.: one"), ("b", "v.: two")]


def test_remarks_under_headings_are_no_terms_and_skipped_text_is_named(tmp_path, capsys):
    text = "".join(f"## {term}\n\nA thing.\n\n- **See**: more\n\n" for term in ("List<T>", "b"))
    assert [term for term, _ in pairs(tmp_path / "g.md", text)] == ["List<T>", "b"]
    assert len(pairs(tmp_path / "g.md", "- **a**: one\n- a stray remark\n- **b**: two\n")) == 2
    assert "on line 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    "typed",
    [
        "a name like __init__ or 2*3*4",
        "__slots__ and __custom__",
        "2**3**4 or (a+b)*c*d",
        "COUNT(*) over SUM(*)",
        "src/*/test/*.py",
        "git switch <branch>",
        "List<A>, or the <b> tag",
        "handlers[0](event)",
        "~~ten~~ twelve hours",
        "'-' stands for none",
        '"Move fast"',
        '"Slim" Okoro',
    ],
)
def test_what_only_looks_like_markup_stays(tmp_path, typed):
    layouts = {
        "list.md": f"- **__slots__**: {typed}\n- **b**: two\n",
        "headings.md": f"## __slots__\n\n{typed}\n\n## b\n\ntwo\n",
        "table.md": f"| Term | Meaning |\n|--|--|\n| __slots__ | {typed} |\n| b | two |\n",
        "lines.txt": f"__slots__: {typed}\nb: two\n",
        "bare.tsv": f"__slots__\t{typed}\nb\ttwo\n",
        "headed.tsv": f"term\tmeaning\n__slots__\t{typed}\nb\ttwo\n",
        "block.yaml": f"__slots__: |\n  {typed}\nb: two\n",
    }
    for name, text in layouts.items():
        assert pairs(tmp_path / name, text) == [("__slots__", typed), ("b", "two")], name


def test_real_markup_is_removed(tmp_path):
    text = "- __blim__: *very* <b>big</b>,<br>10<sup>3</sup> `<br>`\n- **CO<sub>2</sub>**: 是**气体**, **A**ir\n"
    assert pairs(tmp_path / "g.md", text) == [("blim", "very big, 10^3 <br>"), ("CO2", "是气体, Air")]


def test_a_bar_in_a_table_does_not_cut_the_meaning_short(tmp_path):
    text = "| Term | Meaning |\n|--|--|\n| pipe | as in `a | b` |\n"
    with pytest.raises(UserError, match="line 3 has more cells"):
        pairs(tmp_path / "g.md", text)
    assert pairs(tmp_path / "g.md", text.replace("a | b", r"a \| b")) == [("pipe", "as in a | b")]


def test_comments_and_anchors_that_are_meant_still_work(tmp_path):
    text = "a: &same one # a remark\nb: *same\nc: 'ask in #ops' #remark\n"
    assert pairs(tmp_path / "g.yml", text) == [("a", "one"), ("b", "one"), ("c", "ask in #ops")]


def test_one_language_of_several(tmp_path):
    assert [term for term, _ in pairs(tmp_path / "g.yml", LANGUAGES)] == ["tide", "quay"]
    for language in ("French", "fr"):
        assert pairs(tmp_path / "g.yml", LANGUAGES, language=language) == [("marée", "La mer monte.")]


@pytest.mark.parametrize("header", ["Acronym,Term,Definition", "Abbreviation,Full name,Description"])
def test_an_acronym_and_its_long_form_are_both_looked_up(tmp_path, header):
    text = f"{header}\nETA,estimated time of arrival,when it is due\n,berth,a ship's place\n"
    found = pairs(tmp_path / "g.csv", text)
    assert found == [("ETA | estimated time of arrival", "when it is due"), ("berth", "a ship's place")]
    assert Lookup(found).find("Its ETA?") == Lookup(found).find("the estimated time of arrival") == found[:1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: [b", "not valid YAML"),
        ("- a\n- b", "line 1: expected `term: meaning`"),
        ("a: one\nb:\n", "line 2: 'meaning' is empty"),
        ("- en: {term: a, def: b}\n- en: {def: c}", "line 2: 'term' is empty"),
        ("a: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]", "an alias repeats"),
        ("a: one\nb: ask in #ops first", "line 2: YAML would drop '#ops first'"),
        ("- term: a\n  definition: !important wins", "line 2: YAML would drop '!important'"),
        ("a: &mut borrows", "YAML would drop '&mut'"),
        ("a: " + "[" * 50 + "]" * 50, "nested more than"),
        ("a: " + "[" * 5000, "not valid YAML"),
    ],
    ids=range(10),
)
def test_a_mistake_in_yaml_is_named(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        pairs(tmp_path / "g.yml", text)


def test_a_dry_run_shows_and_writes_the_glossary_that_it_read(cli, tmp_path):
    read = pairs(tmp_path / "g.md", "- **-ish**: =roughly, so\n- **berth**: TBD\n- **quay**: a wharf\n")
    script = Script(lambda request: "")
    outcome = cli("recipe=build", f"data={tmp_path / 'g.md'}", "dry_run=true", *script.arguments())
    assert [(sense.term, sense.meaning) for sense in read_glossary(outcome.folder / "glossary.csv")] == read
    assert "'-ish,\"'=roughly" in (outcome.folder / "glossary.csv").read_text()
    assert "a wharf" in outcome.stdout and "no meaning of their own: 1, as 'berth'" in outcome.stdout
    assert not script.requests


def test_a_folder_of_pages_is_a_glossary_to_every_command(cli, tmp_path):
    (folder := tmp_path / "words").mkdir()
    for term, meaning in {"keel": "a spine", "quay": "the wharf", "ebb": "falling water", "jib": "one sail"}.items():
        (folder / f"{term}.md").write_text(f"# {term}\n\n{meaning}\n")
    model = [*Script(lambda request: "A").arguments(), "dry_run=true"]
    for command in (
        ["recipe=build", f"data={folder}"],
        ["task=meanings", f"data={folder}"],
        ["recipe=lookup", "task=choice", "data=sample", f"glossary={folder}"],
    ):
        assert "has 4 terms: 'ebb', 'jib', 'keel', 'quay'" in cli(*command, *model).stderr
