"""Small files and responses that would grow without end, each under a cap on memory."""

import resource
import socket

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from harness.data.tables import read_table
from tests.loopback import Endless, Loopback, questions
from tests.scripted import Script

CAP = 700 * 2**20


def capped(cli, *arguments, status=2):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))

    # Threads and arenas reserve memory that they never use.
    env = {"ARROW_DEFAULT_MEMORY_POOL": "system", "ARROW_IO_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    outcome = cli.process(*arguments, status=status, preexec_fn=cap, env=env)
    assert "Traceback" not in outcome.stderr
    return outcome.stderr


@pytest.mark.parametrize("in_a_list", [False, True])
def test_a_parquet_file_that_repeats_one_long_text(cli, tmp_path, in_a_list):
    texts = pyarrow.DictionaryArray.from_arrays([0] * 2000, ["x" * 900_000])
    column = pyarrow.ListArray.from_arrays([0, 2000], texts) if in_a_list else texts
    parquet.write_table(
        pyarrow.table({"question": column}), path := tmp_path / "q.parquet", store_schema=False, write_statistics=False
    )
    assert path.stat().st_size < 100_000
    assert "limit of 512 MiB" in capped(cli, "task=qa", f"data={path}", "model=recorded")


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", None])
def test_an_ordinary_parquet_file_is_still_read(tmp_path, encoding):
    rows = [{"q": f"q{n}", "a": {"text": ["x", None]}, "m": [("k", "v")], "n": n} for n in range(600)]
    types = {"q": pyarrow.string(), "a": pyarrow.struct({"text": pyarrow.list_(pyarrow.string())})}
    types |= {"m": pyarrow.map_(pyarrow.string(), pyarrow.string()), "n": pyarrow.int64()}
    options = {"use_dictionary": False, "column_encoding": {"q": encoding}} if encoding else {}
    table = pyarrow.Table.from_pylist(rows, pyarrow.schema(types))
    parquet.write_table(table, tmp_path / "q.parquet", row_group_size=400, **options)
    assert [record.fields for record in read_table(tmp_path / "q.parquet").records] == rows


def test_a_table_that_is_too_wide(cli, tmp_path):
    book = openpyxl.Workbook()
    for row in [("question", "answer"), *(("q", "a") for _ in range(3000))]:
        book.active.append(row)
    book.active["XFD2"].number_format = "0.00"  # formatting alone is no column
    book.save(tmp_path / "q.xlsx")
    assert len(read_table(tmp_path / "q.xlsx").records) == 3000
    book.active["XFD2"] = "stray"
    book.save(tmp_path / "q.xlsx")
    (tmp_path / "q.csv").write_text("question,answer\n" + "," * 50_000_000 + "x")
    for name, place in (("q.xlsx", "XFD2"), ("q.csv", "line 2")):
        assert f"{place} goes beyond the limit of 4,096 columns" in capped(
            cli, "task=qa", f"data={tmp_path / name}", "model=recorded"
        )


@pytest.mark.parametrize(("protocol", "status"), [("openai", 200), ("anthropic", 500)])
def test_a_response_that_never_ends(cli, protocol, status):
    with Loopback(lambda call: Endless(status)) as server:
        assert "limit of 16 MiB" in capped(cli, *questions(40), *server.arguments(protocol=protocol), status=1)
    assert len(server.calls) <= 16


def test_an_mlflow_server_that_never_answers_is_asked_once(cli, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        for name in ("MLFLOW_HTTP_REQUEST_TIMEOUT", "MLFLOW_HTTP_REQUEST_MAX_RETRIES"):
            monkeypatch.delenv(name, raising=False)
        outcome = cli(*questions(1), *Script(lambda request: "A").arguments(), "tracking=true")
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert "did not answer within 10 s" in outcome.stderr and "recipe=track" in outcome.stderr
