import asyncio
from itertools import count

import pytest

from harness.models.store import ReplyStore
from harness.records import Reply, Request, Status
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
    from harness.runs.assembly import assemble
    from harness.runs.config import compose

    (tmp_path / "config.json").write_text("{}")

    def store(*overrides):
        config = compose(["model=hf", f"model.name={tmp_path}", "model.device=cpu", *overrides])
        return assemble(config).models["model"].store.folder

    changes = ["max_tokens=9", "top_p=0.5", "stop=[x]", "chat_template=vicuna", "presence_penalty=1", "dtype=float16"]
    assert len({store(), *(store(f"model.{change}") for change in changes)}) == len(changes) + 1
    assert store("model.batch_size=3") == store()


def test_repeats_are_separate_draws_and_replay():
    from harness.runs.assembly import assemble
    from harness.runs.config import compose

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
