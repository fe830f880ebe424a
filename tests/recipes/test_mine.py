"""recipe=mine, on a small model-written wiki."""

import json

import docx
import pytest

from harness.data.glossary import read_glossary
from harness.data.tables import read_records
from harness.mine.definitions import long_forms
from tests.scripted import Script

MENU = "<nav><a href=a>Home portal</a> the portal, the portal, the portal</nav>"
PAGES = {
    "lakes.md": """# Lakes

A **blim** is a cold spot in the lake. Swimmers report each blim to Marta Okonkwo.

Blims drift. Ask Marta Okonkwo before you run `the frobnicator` or set retry_count_max, as in ticket OPS-4411.

```
the zorgle = the zorgle + the zorgle
```
""",
    "jobs/winter.html": f"""<html><body>{MENU}<h2>Snow debt</h2>
<p>Work that waits for the thaw is called <em>snow debt</em>.</p>
<p>We pay the snow-debt in April, says Marta Okonkwo. Check the thaw readiness score (TRS) first.</p>
<p>A low TRS delays the ferry, and the ferry then misses the other ferries.</p>
<div class=footer>The sponsor, the sponsor</div>""",
    "notes.txt": "Each blim adds to the snow debt.\n\nThe TRS fell again after the ferry left, =so we waited.",
}


@pytest.fixture
def wiki(tmp_path):
    for name, text in PAGES.items():
        (path := tmp_path / "wiki" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return tmp_path / "wiki"


def mined(outcome):
    return {row["term"]: row for _, row in read_records(outcome.folder / "glossary.csv")}


def test_terms_are_found_with_their_evidence_and_a_build_reads_the_file(cli, wiki):
    outcome = cli("recipe=mine", f"data={wiki}")
    rows = mined(outcome)
    assert set(list(rows)[:3]) == {"blim", "snow debt", "TRS"}
    assert [rows[term]["kind"] for term in ("blim", "snow debt", "TRS", "ferry")] == [
        "coined word",
        "phrase",
        "acronym",
        "ordinary word",
    ]
    assert (rows["blim"]["meaning"], rows["blim"]["source"], rows["blim"]["uses"]) == (
        "A blim is a cold spot in the lake.",
        "lakes.md",
        "4",
    )
    assert (rows["TRS"]["meaning"], rows["TRS"]["source"]) == ("thaw readiness score", "jobs/winter.html")
    assert (rows["snow debt"]["status"], rows["snow debt"]["spellings"]) == ("draft by quotation", "snow-debt")
    assert (rows["ferry"]["meaning"], rows["ferry"]["status"]) == ("", "no meaning yet")
    assert not [
        term
        for term in rows
        if any(word in term.lower() for word in ("marta", "portal", "sponsor", "zorgle", "frob", "retry", "ops"))
    ]
    glossary = outcome.folder / "glossary.csv"
    assert {sense.term for sense in read_glossary(glossary)} == {"blim", "snow debt", "TRS"}
    planned = cli("recipe=build", f"data={glossary}", "dry_run=true", *Script(lambda request: "").arguments())
    assert "no meaning yet were skipped" in planned.stderr
    assert list(mined(cli("recipe=mine", f"data={wiki}", "recipe.terms=2"))) == list(rows)[:2]


def test_a_page_reads_alike_however_it_was_saved_and_a_copy_adds_nothing(cli, wiki):
    def counts():
        return {term: (row["uses"], row["meaning"]) for term, row in mined(cli("recipe=mine", f"data={wiki}")).items()}

    before = counts()
    (wiki / "lakes.md").write_text(PAGES["lakes.md"], encoding="utf-16", newline="\r\n")
    document = docx.Document()
    for paragraph in PAGES["notes.txt"].split("\n\n"):
        document.add_paragraph(paragraph)
    document.save(wiki / "notes.docx")
    assert counts() == before


def test_a_teacher_drafts_from_the_passages_or_says_that_they_give_no_meaning(cli, wiki):
    def teacher(request):
        replies = {"ferry": {"meaning": "the  morning boat", "passage": 1}, "blim": {"meaning": None}}
        return json.dumps(replies.get(request.item_id, {"meaning": "made up", "passage": 99}))

    script = Script(teacher)
    arguments = ("recipe=mine", f"data={wiki}", *script.arguments("teacher"))
    planned = cli(*arguments, "dry_run=true").record["extras"]["dry_run"]["teacher"]["calls"]
    assert not script.requests
    outcome = cli(*arguments)
    rows = mined(outcome)
    assert len(script.requests) == planned == outcome.metrics["unreadable_drafts"] + 2
    assert (rows["ferry"]["meaning"], rows["ferry"]["status"]) == ("the morning boat", f"draft by {script.name}")
    assert "delays the ferry" in rows["ferry"]["evidence"]
    assert (rows["blim"]["meaning"], rows["TRS"]["meaning"]) == ("", "thaw readiness score")


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Set a time to live (TTL).", [("TTL", "time to live")]),
        ("The WAL (write-ahead log) grows.", [("WAL", "write-ahead log")]),
        ("Our bills of materials (BMs) vary.", [("BM", "bills of materials")]),
        ("It is on the second floor (UK).", []),
    ],
)
def test_long_forms(text, found):
    assert list(long_forms(text)) == found


def test_what_cannot_be_mined_is_named(cli, wiki, monkeypatch):
    assert "data=FOLDER" in cli.refused("recipe=mine")
    assert "no such file" in cli.refused("recipe=mine", f"data={wiki / 'gone'}")
    (wiki / "few.txt").write_text("Hello there.")
    assert "No term was found" in cli.refused("recipe=mine", f"data={wiki / 'few.txt'}")
    monkeypatch.setattr("harness.mine.passages.MAX_CHARACTERS", 100)
    assert "limit of 100 characters" in cli.refused("recipe=mine", f"data={wiki}")


def test_linking_words_names_in_s_and_tools_in_code(cli, tmp_path):
    (tmp_path / "a.md").write_text(
        "A **right of way** is a permit to cross. Ask for the right of way first. Each right of way ends.\n\n"
        "Herons is a program that plans. Open Herons at six, since Herons prints the plan.\n\n"
        "Trust Herons. Update Herons. Type herons.\n\n"
        "Run `tidelint` daily. `tidelint` warns. Trust `tidelint`, fix `tidelint` and update `tidelint`."
    )
    assert set(list(mined(cli("recipe=mine", f"data={tmp_path / 'a.md'}")))[:3]) == {
        "right of way",
        "Herons",
        "tidelint",
    }


def test_a_glossary_among_the_documents_is_used(cli, wiki):
    (wiki / "words.rst").write_text(".. glossary::\n\n   blim\n   cold spot\n      Cold water.\n")
    (wiki / "ops.md").write_text(
        "# Ops\n\n- Start: at six\n\n## Terminology\n\n- floe: loose ice\n- lead: open water\n"
    )
    rows = mined(outcome := cli("recipe=mine", f"data={wiki}"))
    listed = {term: (row["meaning"], row["source"]) for term, row in rows.items() if row["status"] == "from a glossary"}
    assert listed == {
        "floe": ("loose ice", "ops.md"),
        "lead": ("open water", "ops.md"),
        "blim | cold spot": ("Cold water.", "words.rst"),
    }
    assert list(rows)[:3] == list(listed) and "blim" not in rows
    assert "2 meanings came from the glossary in ops.md." in outcome.record["notes"]


def test_files_without_prose_are_named(cli, wiki):
    (wiki / "menu.html").write_text(f"{MENU}<h1>Index</h1><ul><li><a href=a>Lakes</a></ul>")
    notes = cli("recipe=mine", f"data={wiki}").record["notes"]
    assert "Files that gave no prose: 1 of 4, such as menu.html." in notes


def test_an_accent_or_a_soft_hyphen_does_not_split_a_word(cli, tmp_path):
    (tmp_path / "a.txt").write_text(
        "Hire a n\u00e9vier. Ask the ne\u0301vier, or a n\u00e9\u00advier.", encoding="utf-8"
    )
    assert mined(cli("recipe=mine", f"data={tmp_path / 'a.txt'}"))["névier"]["uses"] == "3"
