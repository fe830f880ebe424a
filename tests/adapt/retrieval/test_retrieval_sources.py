import json

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from harness.adapt.retrieval.corpus import SMALLEST_CHUNK, chunks, tokens
from harness.adapt.retrieval.ranking import quotation_test
from harness.adapt.retrieval.saved import read_searches
from harness.adapt.retrieval.search import WordIndex
from harness.data.documents import read_documents
from harness.errors import UserError
from harness.web.search import Hit

TEXTS = st.lists(st.sampled_from(["not", "word", "x" * 90, "新词" * 20, "。", ". ", " ", "\n", "\n\n", "🦉"])).map(
    "".join
)


@given(TEXTS | st.text(), st.integers(SMALLEST_CHUNK, 60))
def test_chunks_lose_nothing_and_keep_to_their_size(text, size):
    pieces = chunks(text, size)
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(piece and tokens(piece) <= size for piece in pieces)


def test_chunks_end_with_sentences():
    english = "A florp is not a\nteapot at all. It never was one, they say. Nor is it a cup."
    assert chunks(english, 16) == ["A florp is not a teapot at all.", "It never was one, they say. Nor is it a cup."]
    assert chunks("内卷不是合作。它是过度的竞争。", 16) == ["内卷不是合作。", "它是过度的竞争。"]


def test_bm25_reads_any_script():
    texts = ["内卷：过度竞争", "躺平：放弃努力", "brask: to wake early", "जुगाड़: देसी हल", "แกง: หลอกกันเล่น", "...", "not"]
    queries = ["公司里内卷很严重", "他选择躺平了", "She BRASKED.", "यह जुगाड़ है", "เขาโดนแกงอีก", "?", "Not"]
    index = WordIndex(texts)
    found = [index.scores(query).nonzero()[0].tolist() for query in queries]
    assert found == [[0], [1], [2], [3], [4], [], [6]]


def test_bm25_can_ignore_stop_words_but_never_a_negation():
    index = WordIndex(["her cup", "not tea", "a pot"])
    assert index.scores("Not her pot").all()
    assert index.scores("Not her pot", stop_words=False).nonzero()[0].tolist() == [1, 2]


def test_a_quotation_is_found_with_its_blank_filled():
    quotes = quotation_test("The ewes left by the _, too steep for carts.")
    assert quotes("1. the ewes left by the Porch Tide - too steep for carts! (C)")
    assert quotes("The ewes left by the ___, too steep for carts.")
    assert not quotes("The ewes left by the gate." + " Much later" * 9 + ", too steep for carts.")
    assert quotation_test("这家公司的_现象已经非常严重了。")("例如这家公司的内卷现象已经非常严重了吧")
    assert not quotation_test("It is _.")("It is so.")


def save_pdf(path, text):
    def named(**entries):
        return DictionaryObject({NameObject(f"/{name}"): value for name, value in entries.items()})

    writer, content = PdfWriter(), DecodedStreamObject()
    page = writer.add_blank_page(300, 300)
    font = named(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page[NameObject("/Resources")] = named(Font=named(F=font))
    content.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    writer.write(path)


def test_a_folder_of_documents(tmp_path):
    for name in ("sub", ".git"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "e.HTML").write_text("<script>x</script><p>In HTML</p>")
    (tmp_path / "a.txt").write_text("In UTF-16", "utf-16")
    save_pdf(tmp_path / "b.pdf", "In PDF")
    save_pdf(tmp_path / "scan.pdf", "")
    word = docx.Document()
    word.add_paragraph("In Word")
    word.add_table(1, 2).cell(0, 1).text = "cell"
    word.save(tmp_path / "c.docx")
    (tmp_path / "d.png").write_bytes(b"\0")
    notes = []
    documents = read_documents([tmp_path], notes, "rag.path", "RAG")
    assert [" ".join(f"{d.title}: {d.text}".split()) for d in documents] == [
        "a: In UTF-16",
        "b: In PDF",
        "c: In Word | cell",
        "e: In HTML",
    ]
    assert "d.png" in notes[0]
    assert "scan.pdf" in notes[1]


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.txt"])
def test_a_damaged_document_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"neither \0 nor")
    with pytest.raises(UserError, match=name):
        read_documents([tmp_path], [], "rag.path", "RAG")


def test_saved_results_as_a_table_and_as_published(tmp_path):
    (tmp_path / "a.csv").write_text('Query;Link;Text\n"""florp""";u;A teapot\nnothing;;\n')
    published = {"term": "t", "question": "Why?", "rag": [{"link": "v", "title": "T", "snippet": "S", "text": None}]}
    (tmp_path / "COMA_clean_search.jsonl").write_text(json.dumps(published))
    assert {search.query: search.hits for search in read_searches([tmp_path], [])} == {
        "florp": [Hit(url="u", text="A teapot")],
        "nothing": [],
        "Why?": [Hit(url="v", title="T", snippet="S")],
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"text": "x"}, "line 1: 'query' is a required"),
        ({"query": "q", "text": 3}, "field 'text' must be text"),
        ({"query": "q", "body": "x"}, "needs the columns"),
        ({"query": "q", "text": "x", "format_version": 2}, "format version 2"),
    ],
)
def test_broken_saved_results_are_refused(tmp_path, row, message):
    (tmp_path / "saved.jsonl").write_text(json.dumps(row))
    with pytest.raises(UserError, match=message):
        read_searches([tmp_path], [])
