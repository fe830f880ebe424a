import json
import math
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness.build.selection import Entry, set_bands
from harness.records import Sense
from tests.generating import SINGLY, Generator
from tests.scripted import Script
from tests.web_site import Site

KEY = "test-key-123"


@pytest.fixture
def select(build, tmp_path):
    def run(table, *arguments, **options):
        (tmp_path / "terms.csv").write_text(table, encoding="utf-8")
        return build(SINGLY, f"data={tmp_path / 'terms.csv'}", "build.tasks=[csj]", *arguments, **options)

    return run


def listing(*terms):
    return "term,meaning\n" + "".join(f"{term},thing {number}\n" for number, term in enumerate(terms))


def counts(built):
    return {row["term"]: row["count"] for row in built.table("selection.csv")}


def types(built):
    return {row["term"]: row["type"] for row in built.rows("new_terms")}


def test_bands_go_by_the_sorted_counts_and_do_not_overlap():
    entries = [Entry(Sense("", ""), count) for count in [None, 0, 10, *range(130, 10, -10)]]
    set_bands(entries, new_up_to=10, per_category=1)
    assert [entry.band for entry in entries] == [None, "new", "new", *["frequent"] * 5, None, None, *["rare"] * 5]


def test_an_unknown_count_is_not_zero(select):
    table = "term,meaning,count\nflorp,a,0\nblick (slang),b,\nred flag,c,3\nwug,d,20\nbreak,e,9000\n"
    categories = "build.categories=[new words,new phrases,frequently word]"
    built = select(table, "build.frequency.source=column", categories)
    assert types(built) == {"florp": "new words", "red flag": "new phrases", "break": "frequently word"}
    reasons = {drop["term"]: drop["reason"] for drop in built.table("dropped.csv") if drop["stage"] == "selection"}
    assert reasons == {"blick": "has an unknown count", "wug": "is in no category asked for"}


def test_a_corpus_counts_up_to_the_cut_off(select, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    (corpus / "wiki.md").write_text("A Wug, a wug, and wuggery.\nRed\nflag.")
    (corpus / "chat.csv").write_text("date,text\n2023-03-31T10:00,wug\n2023-04-01,wug florp\n")
    settings = ["source=corpus", f"path={corpus}", "cutoff=2023-03-31", "new_up_to=0"]
    built = select(
        listing("wug", "florp", "red flag"), "build.categories=[new]", *(f"build.frequency.{s}" for s in settings)
    )
    assert counts(built) == {"wug": "3", "florp": "0", "red flag": "1"} and types(built) == {"florp": "new"}


def test_wordfreq_knows_words_and_no_phrases(select):
    built = select(
        listing("house", "zqflorp", "goblin mode"), "build.frequency.source=wordfreq", "build.categories=[new]"
    )
    found = counts(built)
    assert int(found.pop("house")) > 100_000 and found == {"zqflorp": "0", "goblin mode": ""}


@contextmanager
def search_service(answers):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(query := dict(parse_qsl(urlsplit(self.path).query)))
            answer = answers[query["q"].strip('"')]
            answer = answer["no_cache" in query] if isinstance(answer, list) else answer
            self.send_response(200 if answer else 500)
            self.end_headers()
            self.wfile.write(json.dumps({"search_information": answer, "echo": self.path}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def test_dated_counts_are_budgeted_and_stored_and_keep_the_key_out(select, tmp_path, monkeypatch):
    monkeypatch.setenv("SERPAPI_API_KEY", KEY)
    answers = {
        "florp": {"organic_results_state": "Fully empty"},
        "wug": {"total_results": 4000},
        "blick": {"organic_results_state": "Results for exact spelling"},
        "dax": None,
    }
    with search_service(answers) as (url, asked):
        settings = ["source=search", f"base_url={url}", "cutoff=2023-03-31", "price=0.01"]
        command = [listing(*answers), "build.categories=[new]", *(f"build.frequency.{s}" for s in settings)]
        assert "frequency.key_env" in select(*command, status=2).outcome.stderr and not asked
        command.append("build.frequency.key_env=SERPAPI_API_KEY")
        assert "Searches to make: 4, which cost 0.04" in select(*command, "dry_run=true").outcome.stdout
        assert "budget.cost" in select(*command, "budget.cost=0.025", status=2).outcome.stderr and len(asked) == 2
        failed = select(*command, status=2).outcome.stderr
        assert "dax: the search failed: HTTP 500" in failed and KEY not in failed
        answers["dax"] = {"total_results": 0}
        built = select(*command)
    assert counts(built) == {"florp": "0", "wug": "4000", "blick": "", "dax": ""} and len(asked) == 6
    assert asked[0]["api_key"] == KEY and asked[0]["tbs"].endswith("cd_max:03/31/2023")
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_search_that_comes_back_empty_is_made_again_past_the_cache(select, monkeypatch):
    monkeypatch.setenv("SERPAPI_API_KEY", KEY)
    empty = {"organic_results_state": "Fully empty"}
    with search_service({"florp": empty, "table": [empty, {"total_results": 9000}]}) as (url, _):
        settings = [f"build.frequency.{s}" for s in ("source=search", f"base_url={url}", "cutoff=2023-03-31")]
        settings.append("build.frequency.key_env=SERPAPI_API_KEY")
        assert counts(select(listing("florp", "table"), "build.categories=[new]", *settings)) == {
            "florp": "0",
            "table": "9000",
        }


def test_deducibility_goes_by_the_embedding_of_a_guess(select, monkeypatch):
    guesses = {"catlet": "a young cat", "pupling": "a young seal", "florp": "import tax"}
    guesser = Script(lambda request: json.dumps({"meaning": guesses[request.item_id]}))
    command = [
        "term,meaning\ncatlet,a young cat\nflorp,a baby goat\npupling,a young dog\n",
        "build.categories=[fully deduced,partially deduced,not deduced]",
        "build.embedder.name=openai:small",
        *guesser.arguments("guesser"),
    ]
    with Site() as site:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{site.url}/v1")
        select(*command, "dry_run=true")
        assert not site.visits and not guesser.requests
        built = select(*command)
    assert types(built) == {"catlet": "fully deduced", "pupling": "partially deduced", "florp": "not deduced"}


@pytest.mark.parametrize(("skip_hardest", "rank"), [(False, 0), (True, 1)])
def test_candidates_are_chosen_by_perplexity(build, tmp_path, skip_hardest, rank):
    import torch
    import transformers

    from tests.tiny_models import save_tiny_model

    folder = save_tiny_model(tmp_path / "tiny")
    network = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def perplexity(sentence):
        ids = tokenizer(f"Sentence: {sentence}", return_tensors="pt").input_ids
        labels = ids.clone()
        labels[:, : len(tokenizer("Sentence:").input_ids)] = -100
        with torch.no_grad():
            return math.exp(network(ids, labels=labels).loss)

    settings = ["tasks=[csj]", "items_per_term=1", "candidates_per_item=6", f"skip_hardest={skip_hardest}"]
    built = build(
        SINGLY,
        f"build.scorer.name={folder}",
        *(f"build.{s}" for s in settings),
        generator=Generator(badly=0).reply,
        terms=1,
    )
    (chosen,) = (row["question"] for row in built.rows("CSJ"))
    spare = [drop["text"] for drop in built.table("dropped.csv")]
    assert len(spare) == 7 and sorted([chosen, *spare], key=perplexity, reverse=True)[rank] == chosen


def test_empty_places_can_be_topped_up_from_other_terms(build):
    generator = Generator()

    def refusing_one(request):
        return "I would rather not." if request.item_id == "lotelox" else generator.reply(request)

    built = build(
        SINGLY, "build.tasks=[csj]", "build.candidates_per_item=3", "build.top_up=true", generator=refusing_one
    )
    assert len(built.rows("CSJ")) == 8 and built.card["terms_without_items"] == ["lotelox"]
