import csv
import datetime
import io
import json

import openpyxl
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from harness.data import text
from harness.data.columns import as_answers, as_list
from harness.data.grids import delimited_grid, json_rows
from harness.data.tables import read_records, read_table
from harness.errors import UserError

ROWS = [
    {"question": 'Who wrote "Candide", the satire?', "answer": "Voltaire"},
    {"question": "Café; or tea,\nwhich’s £2?", "answer": "007"},
]


def delimited(delimiter=",", ending="\n"):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows([ROWS[0], *(row.values() for row in ROWS)])
    return out.getvalue().replace("\n", ending)


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


SAVED_AS = {
    "plain.csv": delimited(),
    "fenced.csv": f"```csv\n{delimited(';')}```\n",
    "fenced.jsonl": "\r\n".join(["```", *map(json.dumps, ROWS), "```"]),
    "bom.csv": delimited().encode("utf-8-sig"),
    "utf16.txt": delimited("\t", "\r\n").encode("utf-16"),
    "utf16_without_bom.tsv": delimited("\t").encode("utf-16-be"),
    "windows.csv": delimited(";", "\r\n").encode("utf-8-sig"),
    "old_mac.csv": delimited(ending="\r"),
    "hinted.csv": "sep=;\n" + delimited(";"),
    "titled.csv": "My quiz\n,\n\n" + delimited() + ",\n\n",
    "misnamed.tsv": delimited(),
    "lines.jsonl": "\n\n".join(map(json.dumps, ROWS)),
    "list.json": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}),
}


@pytest.mark.parametrize("expected", [(), ("Question",)])
@pytest.mark.parametrize("name", SAVED_AS)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name, expected):
    assert [fields for _, fields in read_records(saved(tmp_path, name, SAVED_AS[name]), expected)] == ROWS


def test_parquet_and_json_keep_their_types(tmp_path):
    rows = [{"gold": 1, "truth": True, "choices": ["a", "b"], "note": None}]
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    for path in (tmp_path / "a.parquet", saved(tmp_path, "a.jsonl", json.dumps(rows[0]))):
        assert repr(read_records(path)[0].fields) == repr(rows[0])


def test_rows_know_their_lines(tmp_path):
    for name, lines in (("titled.csv", [5, 6]), ("list.json", [2, 6]), ("lines.jsonl", [1, 3])):
        assert [line for line, _ in read_records(saved(tmp_path, name, SAVED_AS[name]))] == lines


def test_a_title_as_wide_as_the_table_is_told_from_the_header_by_its_names(tmp_path):
    table = read_table(saved(tmp_path, "a.csv", "Quiz, spring term\n" + delimited()), ["question"])
    assert [record.fields for record in table.records] == ROWS
    assert "header is on line 2" in table.notes[0]


@pytest.mark.parametrize("line", ["1×2?,2\n" * 200, "ship,ʃɪp", "Café?,é", "Łódź,a", '<meta charset="cp1251">,é', ""])
def test_valid_utf8_is_never_taken_for_a_code_page(tmp_path, line):
    assert text.read_text(saved(tmp_path, "a.csv", line), notes := []) == line
    assert not notes


def test_an_unknown_encoding_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_ENCODING", "klingon")
    with pytest.raises(UserError, match="HARNESS_ENCODING=klingon"):
        text.read_text(saved(tmp_path, "a.csv", b"caf\xe9"))


CODE_PAGES = [
    ("cp1252", "dose,5 µg at 20°C"),
    ("cp1252", "déjà vu,sensation d’avoir déjà vécu une scène à l’école"),
    ("cp1250", "Kdo?,Božena Němcová"),
    ("cp1251", "собака,домашнее животное и лучший друг человека"),
    ("gbk", "内卷,指非理性的内部竞争，大家都付出更多努力"),
    ("cp932", "推し,自分が応援している人のことです"),
    ("cp950", "內捲,指非理性的內部競爭‧大家都付出更多努力"),
]


@pytest.mark.parametrize("rows", [1, 200])
@pytest.mark.parametrize(("encoding", "line"), CODE_PAGES)
def test_a_code_page_is_refused_until_it_is_named(tmp_path, monkeypatch, encoding, line, rows):
    written = "term,meaning\n" + f"{line}\n" * rows
    path = saved(tmp_path, "a.csv", written.encode(encoding))
    with pytest.raises(UserError, match=r"line 2: some bytes are not utf-8.*HARNESS_ENCODING="):
        text.read_text(path)
    monkeypatch.setenv("HARNESS_ENCODING", encoding)
    assert text.read_text(path, notes := []) == written
    assert f"read as {encoding}" in notes[0]
    assert text.read_text(saved(tmp_path, "b.csv", written)) == written


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_reads_as_it_was_written(tmp_path, encoding):
    for _, line in CODE_PAGES:
        written = f"term,meaning\n{line}🦉"
        assert text.read_text(saved(tmp_path, "a.csv", written.encode(encoding))) == written


@pytest.mark.parametrize(
    ("written", "rows"),
    [
        ('"Slim" Okoro\ta driver\n', [['"Slim" Okoro', "a driver"]]),
        ('"Slim" or "Bo"\t"Hi, you"\nb\tc', [['"Slim" or "Bo"', '"Hi, you"'], ["b", "c"]]),
        ('"Slim"\ta driver\n', [['"Slim"', "a driver"]]),
        ('a 5" nail\t"a ""b"""\n', [['a 5" nail', '"a ""b"""']]),
        ('"""Slim"" Okoro"\t"a driver"\n', [['"Slim" Okoro', "a driver"]]),
        ('Bo\t"tall, slim"\n', [["Bo", "tall, slim"]]),
        ('"Bo"\t"a driver"\n"Al"\t5\n', [["Bo", "a driver"], ["Al", "5"]]),
        ('"Slim" Okoro\t"two\nlines"\n', [['"Slim" Okoro', "two\nlines"]]),
    ],
)
def test_a_tsv_loses_only_the_quotes_that_a_program_added(tmp_path, written, rows):
    records = read_records(saved(tmp_path, "a.tsv", f"question\tanswer\n{written}"))
    assert [list(fields.values()) for _, fields in records] == rows


def test_the_published_judgments_are_read_as_their_authors_did(published):
    records = read_records(published("qa-eval/data/NQ301_human.tsv"))
    assert "The Instincts (Season 3, Episode 4)" in {fields["Model answer"] for _, fields in records}


def test_a_workbook_reads_as_it_looks(tmp_path):
    rows = [["Quiz"], [], ["question", "answer"], ["a", 1969.0], ["b", 0.15], ["c", datetime.date(1969, 7, 20)], ["d"]]
    path = workbook(tmp_path, Notes=[["Read me"]], Items=rows)
    book = openpyxl.load_workbook(path)
    book["Items"]["B5"].number_format = "0%"
    book.save(path)
    table = read_table(path, ["question"])
    assert [record.fields["answer"] for record in table.records] == ["1969", "15%", "1969-07-20", ""]
    assert "B6" in table.notes[0]


def test_two_fitting_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path, One=[["question"], ["a"]], Two=[["question"], ["b"]])
    with pytest.raises(UserError, match=r"One, Two.*task\.sheet"):
        read_table(path, ["question"])
    assert read_table(path, ["question"], "Two").records[0].fields == {"question": "b"}


@pytest.mark.parametrize("cell", ["=1+1", "#N/A"])
def test_a_cell_without_a_value_is_refused(tmp_path, cell):
    with pytest.raises(UserError, match="One!B2"):
        read_table(workbook(tmp_path, One=[["question", "answer"], ["a", cell]]))


BROKEN = [
    ("a.csv", "question,answer\na,b\nc,d,e\nf,g", "line 3 has 3 cells"),
    ("a.csv", 'question,answer\n"a,b\nc,d', "line 2: a cell opens"),
    ("a.tsv", 'question\tanswer\n"a\tb\nsay "c" now\td\ne\tf', "line 2: a cell opens"),
    ("a.tsv", 'question\tanswer\n"a\tb\nc\t5"\nsay "c" now\td', "line 2: a cell opens"),
    ("a.csv", "question,answer,answer\na,b,c", "repeated column answer"),
    ("a.csv", "question\nnaïve café\n".encode() + b"caf\xe9", "line 3"),
    ("a.csv", bytes(range(256)), "not a text file"),
    ("a.jsonl", '{"a": 1}\n{"a": 2\n{"a": 3}', "line 2"),
    ("a.jsonl", '{"a": 1, "a": 2}', "'a' stands twice"),
    ("a.jsonl", '{"a": 1}\n[1]', "line 2: expected a JSON object"),
    ("a.jsonl", '{"a":' + "[" * 100 + "]" * 100 + "}", "64 deep"),
    ("a.json", "[" * 100_000, "64 deep"),
    ("a.json", '[{"a": 1},', "not valid JSON"),
    ("a.xlsx", "text", "cannot be read as a workbook"),
    ("a.parquet", "text", "cannot be read as Parquet"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BROKEN, ids=[cause for *_, cause in BROKEN])
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(UserError, match=cause):
        read_table(saved(tmp_path, name, content))


def test_a_workbook_is_measured_unpacked(tmp_path, monkeypatch):
    path = workbook(tmp_path, One=[["question"], *[[f"{row}" + "x" * 30_000] for row in range(5)]])
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 100_000)
    assert path.stat().st_size < 100_000
    with pytest.raises(UserError, match="limit"):
        read_table(path)


CELLS = st.text(st.sampled_from('ab,;\t|"\n é'), max_size=6).map(lambda cell: f"x{cell}")


@given(st.lists(st.tuples(CELLS, CELLS, CELLS).map(list), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_written_cells_come_back(rows, delimiter):
    out, rows = io.StringIO(), [["question", "answer", "note"], *rows]
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows(rows)
    assert [cells for _, cells in delimited_grid(out.getvalue(), "a", ",;\t|")] == rows


PHRASES = st.lists(st.sampled_from(['"Slim"', "Bo", '5"', "a,"]), min_size=2, max_size=3).map(" ".join)


@given(st.lists(st.tuples(PHRASES, PHRASES).map(list), max_size=5))
def test_cells_that_were_joined_by_tabs_come_back(rows):
    rows = [["question", "answer"], *rows]
    assert [cells for _, cells in delimited_grid("\n".join(map("\t".join, rows)), "a", "\t")] == rows


@given(st.lists(st.dictionaries(st.text(), st.text() | st.integers() | st.lists(st.booleans())), max_size=4))
def test_written_objects_come_back(rows):
    for written in (json.dumps(rows, indent=1), "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)):
        assert [fields for _, fields in json_rows(written, "a")] == rows


@given(st.lists(st.text(), max_size=4))
def test_a_list_in_a_cell_comes_back_however_it_was_printed(entries):
    for cell in (json.dumps(entries), repr(entries), f"[{' '.join(map(repr, entries))}]"):
        assert as_list(cell) == entries


def test_text_that_resembles_a_list_is_one_answer():
    assert [as_answers(cell, "a", " | ") for cell in ("[0, 1]", "P(A|B)")] == [["[0, 1]"], ["P(A|B)"]]
