"""The real command: a crowd and a kill, addresses and tokens, and translations."""

import http.client
import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import pytest

from tests.loopback import Fail, Loopback, Say
from tests.reviewing import ApiReviewer, Site, send, served

REVIEWERS, ANSWERS_BEFORE_THE_KILL = 50, 400


def test_fifty_reviewers_and_a_kill_lose_no_acknowledged_answer(folder, tmp_path):
    site = Site(f"data={folder}")
    together, total = threading.Barrier(REVIEWERS, timeout=120), count(1)

    def work(number):
        """Answers and changes answers until the server is gone. Each answer is told apart by its comment."""
        reviewer, acknowledged = ApiReviewer(partial(send, site.port), f"Reviewer {number}", 12), {}
        assert reviewer.put(reviewer.items[0], choice="other", comment="first") == 200
        acknowledged[reviewer.items[0]["id"]] = "first"
        together.wait()
        for turn in count(1):
            item, comment = reviewer.items[turn % 6], f"{number}/{turn}"
            try:
                assert reviewer.put(item, choice="other", comment=comment) == 200
            except (OSError, http.client.HTTPException):
                return reviewer, acknowledged, (item["id"], comment)
            acknowledged[item["id"]] = comment
            if next(total) == ANSWERS_BEFORE_THE_KILL:
                site.process.kill()
        raise AssertionError

    try:
        with ThreadPoolExecutor(REVIEWERS) as pool:
            outcomes = list(pool.map(work, range(REVIEWERS)))
    finally:
        assert site.stop(signal.SIGKILL) == -signal.SIGKILL
    assert next(total) > ANSWERS_BEFORE_THE_KILL

    with served(f"data={folder}", f"recipe.port={site.port}", f"out={tmp_path / 'run'}"):
        stored = 0
        for reviewer, acknowledged, (in_flight, comment) in outcomes:
            found = {i["id"]: i["answer"]["comment"] for i in reviewer.reload().items if i["answer"]["choice"]}
            assert found in (acknowledged, acknowledged | {in_flight: comment})
            stored += len(found)
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_bytes())
    assert (metrics["reviewers"], metrics["answers"]) == (REVIEWERS, stored)


@pytest.mark.parametrize("setting", ["recipe.host=0.0.0.0", "recipe.url=https://review.example"])
def test_beyond_loopback_a_token_is_needed_and_is_saved_with_no_run(folder, home, setting):
    site = Site(f"data={folder}", setting, "task=cost", "limit=3")
    try:
        ask = partial(send, site.port, Host="review.example", Origin="https://review.example")
        for secret in ("", "guess", site.tokens["owner"]):
            assert ask("GET", "/api/welcome", secret)[0] == 401
            assert ask("POST", "/api/reviewers", secret, {"name": "Eve", "count": 1, "key": "0" * 32})[0] == 401
        ada = ApiReviewer(ask, "Ada", 99, site.tokens["access"])
        assert [(page["task"], len(page["items"])) for page in ada.session["pages"]] == [("cost", 3)]
        assert ada.put(ada.items[0], choice=0) == 200
        assert ask("GET", "/api/owner/overview", site.tokens["access"])[0] == 401
    finally:
        assert site.stop(signal.SIGTERM) == 0
    files = [path for root in (home / "runs", folder.path) for path in root.rglob("*") if path.is_file()]
    everything = site.output.encode() + b"".join(path.read_bytes() for path in files)
    assert b"Ada" in everything
    assert not any(secret.encode() in everything for secret in (*site.tokens.values(), ada.key))
    assert {path.stat().st_mode & 0o777 for path in home.glob("review_tokens/*/*")} == {0o600}


def test_a_port_in_use_and_a_bad_address_are_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "recipe.port=0" in cli.refused("recipe=review", "data=sample", f"recipe.port={taken.getsockname()[1]}")
    assert "recipe.url must be" in cli.refused("recipe=review", "data=sample", "recipe.port=0", "recipe.url=here")


def test_translations_keep_the_blank_and_the_term(cli, folder):
    filled, cut = folder.rows("COST.jsonl")[0]["question"], folder.rows("CSJ.jsonl")[0]["question"]

    rejected, declined = (row["question"] for row in folder.rows("COMA.jsonl")[:2])

    def translator(call):
        text = call.prompt.rpartition("\n")[2]
        if text == rejected:
            return Fail(400, "Not this one.")
        if text == declined:
            return "I’m sorry, but I can’t help with that."
        return Say("Die", finish="length") if text == cut else "Gefüllt." if text == filled else f"DE {text}"

    with Loopback(translator) as model:
        arguments = [f"data={folder}", "recipe.language=German", *model.arguments()]
        planned = cli("recipe=review", *arguments, "dry_run=true").record["extras"]["dry_run"]["model"]["calls"]
        assert not model.calls
        with served(*arguments) as site:
            items = ApiReviewer(partial(send, site.port), "Ada", 12).items
    assert len(model.calls) == planned
    for item in items:
        as_they_are = (filled, cut, rejected, declined, item["term"].capitalize(), "True", "False")
        for shown in (item["meaning"], item["question"], *item["options"]):
            assert shown["translation"] == ("" if shown["text"] in as_they_are else f"DE {shown['text']}")
    assert all("German" in call.prompt for call in model.calls) and "4 of " in site.output
