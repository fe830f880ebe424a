"""Version 1 of the formats that no pinned release holds, written out so that later readers are held to it."""

import json

from harness import redaction
from harness.models.masking import from_store
from harness.models.store import ReplyStore
from harness.money import Amount
from harness.results import folder
from harness.runs import spending, used_replies
from tests.results.recordings import question, recorded

KEY = "0123456789abcdef0123456789abcdef"
REPLY = {
    "status": "ok",
    "logprobs": [],
    "input_tokens": 1,
    "output_tokens": 1,
    "error": "",
    "messages": [],
    "flags": [],
}


def test_a_runs_used_replies_and_checks_open(cli, tmp_path):
    place = recorded(cli, tmp_path, "run", [question(0)]).folder
    (place / "used_replies.json").write_text('{"format_version": 1, "stores": {"model": {"key": "content"}}}')
    record = json.loads((place / "run.json").read_bytes())
    record["extras"]["checks"] = [["the audit", "cannot tell", "Text."]]
    (place / "run.json").write_text(json.dumps(record))
    assert used_replies.read(run := folder.load(place)) == {"model": {"key": "content"}}
    assert [(check.name, check.decision) for check in run.checks] == [("the audit", "cannot tell")]


def test_a_jobs_spending_opens(tmp_path):
    (path := tmp_path / "spent.json").write_text('{"format_version": 1, "tokens": 12, "cost": 0.5}')
    assert spending._read_ledger(path) == Amount(12, 0.5)


def test_a_masked_reply_of_a_named_command_opens():
    (place := ReplyStore({"name": "any"}).folder).mkdir(parents=True)
    reply = REPLY | {"text": "[key] and [key]", "details": {"masked": ["242c894641ea235f", ""]}}
    (place / "1-command-0a1b2c3d.2.jsonl").write_text(json.dumps({"key": KEY, "reply": reply}) + "\n")
    redaction.remember(["a-secret-of-some-length"])
    store = ReplyStore({"name": "any"})
    assert store.is_from(KEY, "command") and from_store(store.get(KEY)).text == "a-secret-of-some-length and [key]"
