import asyncio
import json
import sys
from itertools import count

import pytest

from harness.models.store import ReplyStore
from harness.records import Reply, Request, Status
from harness.runs.assembly import assemble
from harness.runs.config import compose
from harness.serial import digest, file_sha256
from tests.conftest import ROOT
from tests.loopback import Loopback
from tests.scripted import Script

TEN = ("task=cost", "data=sample", "limit=10", "task.templates=[0]")


def test_a_kill_during_a_write_costs_only_that_reply(cli, home):
    script = Script(lambda request: "A")
    whole = cli(*TEN, *script.arguments())
    (file,) = home.glob("store/*/*/*.jsonl")
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(lines[:6]) + lines[6][:60])
    script.requests.clear()
    assert cli(*TEN, *script.arguments()).rows == whole.rows
    assert len(script.requests) == 4
    cli(*TEN, *script.arguments())
    assert len(script.requests) == 4


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ("+model.temperature=0.5", 10),
        ("wording.cost.system=Answer", 10),
        ("prompt=GOLD", 10),
        ("resume=false", 10),
        ("penalty=guessing", 0),
        ("judge=newterm_paper", 0),
    ],
)
def test_only_what_can_change_a_reply_misses_the_store(cli, change, calls):
    script = Script(lambda request: "A")
    cli(*TEN, *script.arguments())
    cli(*TEN, *script.arguments(), change)
    assert len(script.requests) == 10 + calls


def test_every_setting_of_a_local_model_is_in_the_key_unless_it_only_affects_speed(tmp_path):
    (tmp_path / "config.json").write_text("{}")

    def store(*overrides):
        config = compose(["model=hf", f"model.name={tmp_path}", "model.device=cpu", *overrides])
        return assemble(config).models["model"].store.folder

    changes = ["max_tokens=9", "top_p=0.5", "stop=[x]", "chat_template=vicuna", "presence_penalty=1", "dtype=float16"]
    assert len({store(), *(store(f"model.{change}") for change in changes)}) == len(changes) + 1
    assert store("model.batch_size=3") == store()


def test_repeats_are_separate_draws_and_replay():
    numbers = count()
    script = Script(lambda request: str(next(numbers)))

    async def draws(*overrides):
        model = assemble(compose([*script.arguments(), "+model.temperature=1", *overrides])).models["model"]
        requests = [Request(messages=({"role": "user", "content": "Hi"},), draw=draw) for draw in range(4)]
        return [reply.text for reply in await asyncio.gather(*map(model.reply, requests))]

    assert asyncio.run(draws()) == asyncio.run(draws()) == ["0", "1", "2", "3"]
    assert asyncio.run(draws("seed=1")) == ["4", "5", "6", "7"]


def test_an_outage_is_not_stored_but_a_refusal_is(cli):
    statuses = iter([Status.ERROR] * 3 + [Status.REFUSED] * 2 + [Status.CUT_OFF] + [Status.OK] * 7)
    script = Script(lambda request: Reply(text="A", status=next(statuses), error="down"))
    first = cli(*TEN, *script.arguments(), status=1)
    assert [first.metrics[name] for name in ("n", "errors", "refused", "cut_off")] == [7, 3, 2, 1]
    assert all(row["correct"] is False for row in first.rows if row["status"] in ("refused", "cut_off"))
    second = cli(*TEN, *script.arguments())
    assert len(script.requests) == 13
    assert [second.metrics[name] for name in ("n", "errors", "refused", "cut_off")] == [10, 0, 2, 1]


def test_writers_share_a_store_without_sharing_a_file():
    first, second = ReplyStore({"name": "m"}), ReplyStore({"name": "m"})
    replies = {"a" * 32: Reply(text="naïve 新词 🦉 \ud83e\u2028"), "b" * 32: Reply(logprobs=(-1.5,), flags=("x",))}
    for store, (key, reply) in zip((first, second), replies.items(), strict=True):
        store.put(key, reply)
        store.close()
    reopened = ReplyStore({"name": "m"})
    assert {key: reopened.get(key) for key in replies} == replies
    assert len(list(reopened.folder.glob("*.jsonl"))) == 2


@pytest.mark.parametrize(("setting", "typed"), [("temperature", ("0", "0.0")), ("top_p", ("1.0", "1"))])
def test_a_whole_number_and_its_float_are_one_model(cli, setting, typed):
    with Loopback() as server:
        runs = [cli(*TEN, *server.arguments(), f"model.{setting}={number}") for number in typed]
    assert len(server.calls) == 10
    assert len({run.record["models"]["model"]["store"] for run in runs}) == 1


def respelled(home, **settings):
    """Moves the one model's folder to where version 0.1 put it for these settings."""
    (identity,) = home.glob("store/*/*/model.json")
    old = json.loads(identity.read_bytes()) | settings
    identity.write_text(json.dumps(old))
    identity.parent.rename(identity.parent.with_name(digest(old)))


@pytest.mark.parametrize("typed", ["0", "0.0"])
def test_replies_stored_under_the_other_spelling_are_found_and_exported(cli, home, typed):
    with Loopback() as server:
        command = [*TEN, *server.arguments(), "model.top_p=1"]
        first = cli(*command)
        respelled(home, temperature=0)
        again = cli(*command, f"model.temperature={typed}")
    assert (len(server.calls), again.rows) == (10, first.rows)
    assert cli("recipe=export_store", f"runs=[{again.folder}]").metrics["replies"] == 10


def test_a_new_reply_replaces_one_under_the_other_spelling(cli, home):
    with Loopback() as server:
        cli(*TEN, *server.arguments())
        respelled(home, temperature=0)
        server.script = lambda call: "B"
        cli(*TEN, *server.arguments(), "resume=false")
        assert {row["reply"] for row in cli(*TEN, *server.arguments(), "model.temperature=0").rows} == {"B"}


def test_a_batch_ordered_under_the_other_spelling_is_not_paid_for_again(cli, home):
    with Loopback() as server:
        server.submissions_to_drop = 1
        command = [*TEN, *server.arguments(), "model.batch=true", "model.retries=0"]
        cli(*command, status=1)
        (order,) = home.glob("store/*/*/batches/*.json")
        identity = assemble(compose(command)).models["model"].store.identity
        order.parents[1].rename(order.parents[2] / digest(identity | {"temperature": 0}))
        assert cli(*command).metrics["n"] == 10
    assert len(server.batches) == 1
    assert not list(home.glob("store/*/*/batches/*"))


@pytest.mark.parametrize(
    ("base", "fingerprint"),
    [
        ("harness.models.hosted.openai_model.OpenAIModel", "super().fingerprint()"),
        ("harness.models.local.model.LocalModel", "super().fingerprint()"),
        ("harness.models.hosted.openai_model.OpenAIModel", "{'source': 'my weights'}"),
    ],
)
def test_editing_a_users_subclass_or_its_base_changes_the_store(tmp_path, monkeypatch, base, fingerprint):
    module, _, name = base.rpartition(".")
    parent, child = tmp_path / "own_base.py", tmp_path / "own_child.py"
    parent.write_text(f"from {module} import {name}\nclass Base({name}):\n def fingerprint(self): return {fingerprint}")
    child.write_text("from own_base import Base\nclass Child(Base): ...")
    (tmp_path / "config.json").write_text("{}")
    monkeypatch.syspath_prepend(tmp_path)
    preset = ["model=hf", "model.device=cpu"] if name == "LocalModel" else ["model=openai"]
    config = compose([*preset, f"model.name={tmp_path}", "model._target_=own_child.Child"])
    folders = []
    for edited in (None, None, child, parent):
        if edited:
            edited.write_text(edited.read_text() + "\n")
        folders.append(assemble(config).models["model"].store.folder)
    for path in (parent, child):
        del sys.modules[path.stem]
    assert folders[0] == folders[1] and len(set(folders)) == 3


def test_a_class_that_had_its_source_in_the_key_keeps_that_key():
    script = Script(lambda request: "A")
    assert assemble(compose(script.arguments())).models["model"].store.identity == {
        "_target_": "tests.scripted.ScriptedModel",
        "name": script.name,
        "source": file_sha256(ROOT / "tests" / "scripted.py"),
    }
