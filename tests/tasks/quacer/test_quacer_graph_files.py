"""Every format gives the same graph, and a bad file gets a message."""

import gzip
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.quacer_graphs import RAW, drawn, paths, write_processed, write_raw, write_tables
from tests.scripted import Script

ADA = ("task.pivots=[Q1]", "task.queries=30")


def asked(folder):
    return [(item.question, item.options, item.gold, item.fields["blocks"]) for item in drawn(folder, *ADA)]


def packed(folder):
    """As Wikidata5m is published."""
    with tarfile.open(folder / "wikidata5m_alias.tar.gz", "w:gz") as archive:
        for role in ("entities", "relations"):
            archive.add(folder / RAW[role], RAW[role])
    for role in ("triples", "texts"):
        (folder / f"{RAW[role]}.gz").write_bytes(gzip.compress((folder / RAW[role]).read_bytes()))
    for name in RAW.values():
        (folder / name).unlink()
    return folder


def resaved(folder, encoding):
    for path in folder.iterdir():
        path.write_bytes(("\r\n" + path.read_text(encoding="utf-8").replace("\n", "\t\r\n")).encode(encoding))
    return folder


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: packed(write_raw(folder)),
        lambda folder: resaved(write_raw(folder), "utf-8-sig"),
        lambda folder: resaved(write_raw(folder), "utf-16"),
        write_tables,
        lambda folder: write_tables(folder, "utf-16", ";"),
    ],
)
def test_formats_give_the_same_questions(tmp_path, write):
    assert asked(write(tmp_path / "other")) == asked(write_raw(tmp_path / "raw"))


def test_the_name_map_may_point_either_way(tmp_path):
    forward = write_processed(tmp_path / "forward")
    assert asked(forward) == asked(write_processed(tmp_path / "inverted", inverted=True))
    assert paths(drawn(forward, *ADA)) == paths(drawn(write_raw(tmp_path / "raw"), *ADA))


def test_processed_files_of_the_older_layout_have_no_sentence_file(tmp_path):
    folder = write_processed(tmp_path / "graph", inverted=True)
    (folder / "wikidata_sentencized.json").unlink()
    (folder / "wikidata_text_edge.json").rename(folder / "wikidata5m_text_edge.json")
    (folder / "wikidata_name_id.json").rename(folder / "wikidata5m_name_id_uni.json")
    longest = next(item for item in drawn(folder, *ADA) if item.groups["hops"] == "3 hops")
    assert ("fenwick", "It lies in Gorland.") in longest.fields["blocks"]


def test_raw_triples_beside_processed_files_reveal_a_second_answer(cli, tmp_path):
    folder = write_processed(tmp_path / "graph")
    outcome = cli("task=quacer", f"data={folder}", *ADA, *Script(lambda _: "1").arguments())
    assert "a second answer can go unseen" in outcome.json("certificates/Q1.json")["graph"]["caveats"][0]
    assert ("P19",) in paths(drawn(folder, *ADA))
    (folder / RAW["triples"]).write_text("Q1\tP19\tQ5\n")
    assert ("P19",) not in paths(drawn(folder, *ADA))


def test_triples_alone_need_generated_sentences(cli, tmp_path):
    (tmp_path / "triples.csv").write_text("head,relation,tail\n7,a,B\n7,b,C\n")
    assert "task.state_relations=all" in cli.refused("task=quacer", f"data={tmp_path}")
    items = drawn(tmp_path, "task.state_relations=all", "task.options=2", "task.pivots=[7]", "task.queries=9")
    assert {item.options[int(item.gold) - 1] for item in items} == {"B", "C"}


def test_a_graph_is_prepared_once_and_again_after_a_change(tmp_path, home, capsys):
    folder = write_raw(tmp_path / "graph")
    drawn(folder, *ADA)
    assert "Preparing the graph: 100%" in capsys.readouterr().err
    drawn(folder, *ADA)
    assert "Preparing" not in capsys.readouterr().err
    assert ("P19",) not in paths(drawn(write_raw(folder, triples=[("Q1", "P19", "Q5")]), *ADA))
    assert len(list(home.glob("graphs/*.sqlite"))) == 2


def test_a_damaged_index_is_named(cli, tmp_path, home):
    drawn(folder := write_raw(tmp_path / "graph"), *ADA)
    next(home.glob("graphs/*.sqlite")).write_text("not a database" * 100)
    assert "Delete it" in cli.refused("task=quacer", f"data={folder}")


@pytest.mark.parametrize(
    ("write", "name", "content", "message"),
    [
        (write_raw, RAW["triples"], b"Q1\tP19\tQ4\n\nQ1\tP19\n", "line 3: expected a head, a relation and a tail"),
        (write_raw, RAW["triples"], b"", "holds no triples"),
        (write_raw, RAW["texts"], b"Q1,Ada is here.\n", "line 1: expected an id and then a tab"),
        (write_raw, RAW["texts"], b"Q1\t" + b"a" * 2**22, "a line may have up to"),
        (write_raw, RAW["texts"], b"Q1\tcaf\xe9\n", "Save it as UTF-8"),
        (write_raw, RAW["texts"], gzip.compress(b"Q1\tAda\n" * 99)[:-12], "cannot be read"),
        (write_raw, RAW["texts"], None, "It lacks wikidata5m_text.txt"),
        (write_processed, "wikidata_util.json", b'{"Q1": {"Q2": ', "not as QuaCer-C writes it"),
        (write_processed, "wikidata_util.json", b"", "not as QuaCer-C writes it"),
        (write_processed, "wikidata_util.json", b'{"Q1": ["Q2"]}', "'Q1' should be {tail: relation}"),
        (write_processed, "wikidata_util.json", b'{"Q1": ' + b"[" * 10**6, "nested more than 3 deep"),
        (write_processed, "wikidata_name_id.json", None, "lacks the name map"),
        (write_tables, "triples.csv", b"head,relation,tail\nQ1,,Q2\n", "line 2: relation is empty"),
        (write_tables, "triples.csv", b"head,relation,to\nQ1,P1,Q2\n", "needs a column named tail or object"),
        (write_tables, "triples.csv", b"head,relation,tail\nQ1,P19,Ely\nely,P17,Q7\n", "both 'Ely' and 'ely'"),
        (write_tables, "texts.csv", b"entity,text\nAda,Hello\n", "Spell them alike"),
        (write_tables, "texts.tsv", b"entity\ttext\n", "holds both texts.csv and texts.tsv"),
        (write_tables, "triples.csv", None, "holds no graph"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_and_leaves_no_index(cli, tmp_path, home, write, name, content, message):
    folder = write(tmp_path / "graph")
    if content is None:
        (folder / name).unlink()
    else:
        (folder / name).write_bytes(content)
    assert message in cli.refused("task=quacer", f"data={folder}")
    assert {path.suffix for path in home.glob("graphs/*")} <= {".lock"}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The published files on a loopback server: their folder, the settings that point there, and the requests."""
    monkeypatch.delenv("HARNESS_DATA", raising=False)
    folder, requests = packed(write_raw(tmp_path / "site")), []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

        def copyfile(self, source, output):
            output.write(source.read(20 if (folder / "cut").exists() else -1))

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        names = {"triples": f"{RAW['triples']}.gz", "texts": f"{RAW['texts']}.gz", "aliases": "wikidata5m_alias.tar.gz"}
        address = f"http://127.0.0.1:{server.server_port}"
        settings = [f"task.download_from.{role}={address}/{name}" for role, name in names.items()]
        yield folder, ["task=quacer", *ADA, *settings, *Script(lambda _: "1").arguments()], requests
        server.shutdown()


def test_the_published_graph_is_fetched_only_on_request_and_once(cli, site):
    _, settings, requests = site
    message = cli.refused(*settings)
    assert all(words in message for words in ("1.3 GB", "data=sample", "data=FOLDER", "data=download"))
    assert requests == []
    assert cli(*settings, "data=download").rows == cli(*settings).rows
    assert len(requests) == 3


def test_a_failed_download_keeps_only_whole_files(cli, site, home):
    folder, settings, _ = site
    (folder / "cut").touch()
    assert "it ended after 20 of" in cli.refused(*settings, "data=download")
    (folder / "cut").unlink()
    (folder / f"{RAW['texts']}.gz").write_text("<html>Sign in</html>")
    assert "not a gzip file" in cli.refused(*settings, "data=download")
    assert [path.name for path in home.glob("data/wikidata5m/wiki*")] == [f"{RAW['triples']}.gz"]
