import json
import shutil

import pytest

from harness import errors, paths
from harness.adapt.retrieval import ranking
from harness.data.glossary import read_glossary
from harness.runs.context import Context
from tests.scripted import Script
from tests.web_site import Page, Site

SAMPLE = paths.DATA / "samples" / "newterm"
SENSES = read_glossary(SAMPLE)
QUESTION = "The farmer was glad of the drowsel that afternoon."
TWO_TERMS = ("task=coma", "task.terms=[drowsel,tanglet]")
LISTED = ("rag.top=5", "rag.layout=list")


@pytest.fixture
def rag(cli):
    model = Script(lambda request: "A").arguments()

    def run(*arguments, refused=False, **expected):
        defaults = {"rag": "bm25", "data": "sample"}
        given = {argument.partition("=")[0] for argument in arguments}
        rest = [f"{key}={value}" for key, value in defaults.items() if key not in given]
        command = ("recipe=rag", "task.templates=[0]", *model, *rest, *arguments)
        return cli.refused(*command) if refused else cli(*command, **expected)

    return run


def lines(run):
    return [json.loads(line) for line in (run.folder / "rag" / "passages.jsonl").read_bytes().splitlines()]


def prompts(run, name):
    (cell,) = (cell for cell in run.cells if cell.record["axes"]["prompt"] == name)
    return [row["messages"][-1]["content"] for row in cell.rows]


def test_the_whole_glossary_is_searched_and_its_passages_reach_the_prompt(rag):
    run = rag("task=newterm", "task.terms=4", *LISTED)
    assert run.metrics["rag/passages"] == len(SENSES)
    assert run.metrics["rag/term/right_sense"] == run.metrics["rag/term/csj/names_term"] == 1
    assert run.metrics["rag/term/right_sense_low"] < 0.5  # four terms say little
    assert run.metrics["rag/question/cost/right_sense"] < 1  # its questions have a blank for the term
    for line, shown, named in zip(lines(run), prompts(run, "RAG"), prompts(run, "NAMED"), strict=True):
        assert line["shown"] == line["by_question"]
        assert all(f"- {p['title']}: {p['text']}\n" in shown and p["text"] not in named for p in line["shown"])
        assert line["term"] in named
    assert "right definition" in (run.folder / "report.html").read_text("utf-8")


def test_a_glossary_gives_its_best_entry_just_as_gold_does(rag):
    run = rag(*TWO_TERMS, "rag.show=term")
    messages = {cell.record["axes"]["remedy"]: [row["messages"] for row in cell.rows] for cell in run.cells}
    assert messages["RAG"] == messages["GOLD"] != messages["BASE"]
    assert "NAMED" not in messages


def test_show_chooses_the_passages(rag):
    by_term, both = (lines(rag("task=cost", "task.terms=3", "rag.top=3", f"rag.show={s}")) for s in ("term", "both"))
    assert all(line["shown"] == line["by_term"] != line["by_question"] for line in by_term)
    for line in both:
        assert line["by_term"][0] in line["shown"][:2]
        assert line["shown"][0] == line["by_question"][0]
        assert len({passage["text"] for passage in line["shown"]}) == len(line["shown"]) <= 3


def test_another_sense_is_no_hit_and_other_words_cannot_be_told(rag, tmp_path):
    meanings = {sense.term: sense.meaning for sense in SENSES}
    entries = [("drowsel", meanings["drowsel"]), ("drowsel", "a glad farmer"), ("tanglet", "dog fare")]
    (tmp_path / "g.tsv").write_text("".join(f"{term}\t{meaning}\n" for term, meaning in entries))
    settings = ("task=coma", "task.terms=[drowsel,tanglet,lavique]", f"rag.path={tmp_path / 'g.tsv'}")
    one, two = (rag(*settings, f"rag.top={top}").metrics for top in (1, 2))
    assert (one["rag/term/right_sense"], two["rag/term/right_sense"]) == (0, 0.5)  # lavique is missing: a miss
    assert (one["rag/sense_unknown"], one["rag/term/without_passages"]) == (1, 1)


def test_chinese(rag, tmp_path):
    rows = [("内卷", "过度的竞争", "这家公司内卷严重。"), ("躺平", "放弃努力", "他终于选择躺平了。")]
    items = [{"term": term, "meaning": meaning, "question": text, "gold": True} for term, meaning, text in rows]
    (tmp_path / "CSJ.jsonl").write_text("\n".join(map(json.dumps, items)))
    run = rag("task=csj", f"data={tmp_path / 'CSJ.jsonl'}", "rag.layout=list")
    assert run.metrics["rag/question/right_sense"] == run.metrics["rag/term/right_sense"] == 1
    assert "- 内卷: 过度的竞争\n" in prompts(run, "RAG")[0]


def test_documents_keep_their_source_and_cannot_leak_the_benchmark(rag, tmp_path):
    (folder := tmp_path / "docs").mkdir()
    (folder / "paths.md").write_text("Drowsels are not for carts.")
    (folder / "leak.txt").write_text(f"{QUESTION.upper()} Answer: A")
    run = rag(*TWO_TERMS, "rag.source=documents", f"rag.path={folder}")
    assert [passage["source"] for passage in lines(run)[0]["shown"]] == [str(folder / "paths.md")]
    assert "- paths: Drowsels are not for carts.\n" in prompts(run, "RAG")[0]
    assert run.metrics["rag/quoting"] == 1
    assert not any("right_sense" in name for name in run.metrics)


def test_a_web_run_repeats_from_its_record_and_from_its_saved_results(rag, tmp_path):
    def hits(query):
        return [("/d", "unused")] if "drowsel" in query else [("/gone", "A fee.")] if query == '"tanglet"' else []

    with Site({"/d": Page("<p>A drowsel is not a road.</p>")}, hits) as site:
        web = ("rag.source=searxng", f"rag.web.base_url={site.url}", "rag.web.allow_private=[127.0.0.1/32]")
        first = rag(*TWO_TERMS, *web)
        site.visits.clear()
        again = rag(*TWO_TERMS, *web)
        assert not site.visits
    searches = shutil.copy(first.folder / "rag" / "searches.jsonl", tmp_path)
    saved = ("rag.source=saved", f"rag.path={searches}")
    assert lines(first) == lines(again) == lines(rag(*TWO_TERMS, *saved))
    drowsel, tanglet = lines(first)
    assert [(p["source"], p["text"]) for p in drowsel["shown"]] == [(f"{site.url}/d", "A drowsel is not a road.")]
    assert (tanglet["shown"], tanglet["by_term"][0]["text"]) == ([], "A fee.")
    assert first.metrics["rag/question/bm25"] == pytest.approx(drowsel["shown"][0]["score"] / 2)
    assert "1 of 3 pages could not be fetched" in str(first.record["notes"])
    assert "lacks 1 of the 1 searches" in rag("task=coma", "task.terms=[lavique]", *saved, refused=True)


def test_hosted_embeddings_are_counted_and_budgeted(rag, monkeypatch):
    with Site() as site:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{site.url}/v1")
        assert "rag.embedding_price" in rag(*TWO_TERMS, "rag=openai", "budget.cost=1", refused=True)
        assert (
            "Embedding with text-embedding-3-small stopped"
            in rag(*TWO_TERMS, "rag=openai", "budget.tokens=4000", status=1).record["problem"]
        )
        assert not site.visits
        run = rag(*TWO_TERMS, "rag=openai", "rag.bm25=false", "rag.embedding_price=2")
        rag(*TWO_TERMS, "rag=openai", "resume=false")
    assert site.visits[0].body == site.visits[1].body
    assert run.metrics["rag/cost"] == pytest.approx((len(SENSES) + 2) * 10 * 2 / 1e6)
    scores = [passage["score"] for passage in lines(run)[0]["shown"]]
    assert scores == sorted(scores, reverse=True)
    assert 0 < run.metrics["rag/question/cosine"] < 1


def test_real_embeddings_and_reranker_find_the_sense_and_resume(rag, monkeypatch):
    settings = ("rag=default", "rag.top=5", "task=newterm", "task.terms=2")
    run = rag(*settings)
    assert run.metrics["rag/question/coma/right_sense"] == run.metrics["rag/question/csj/right_sense"] == 1
    best = [line["shown"][0]["score"] for line in lines(run)]
    assert all(0 <= score <= 1 for score in best)
    assert run.metrics["rag/question/relevance"] == pytest.approx(sum(best) / len(best))
    assert run.metrics["rag/question/csj/relevance"] > run.metrics["rag/question/cost/relevance"]

    monkeypatch.delattr(ranking, "local_encoder")
    monkeypatch.setattr(Context, "embed", lambda *_, **__: pytest.fail("embedded again"))
    assert lines(rag(*settings)) == lines(run)
    assert "no cross-encoder" in rag(*settings, "rag.reranker=sentence-transformers/all-MiniLM-L6-v2", refused=True)


def test_without_torch_the_message_names_the_presets_that_work(rag, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    assert "rag=bm25" in rag(*TWO_TERMS, "rag=cpu", refused=True)
    assert rag("task=csj", "task.terms=1").metrics["rag/term/right_sense"] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("rag.bm25=false", "rag.embeddings"),
        ("rag.source=documents", "needs rag.path"),
        ("rag.source=searxng", "rag.web.base_url"),
    ],
)
def test_mistakes_are_explained(rag, settings, message):
    assert message in rag(*TWO_TERMS, settings, refused=True)
