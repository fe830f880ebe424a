"""Exporting and importing stored replies."""

import gzip
import json

import pytest

from harness.recipes.archive import HEADER
from tests.dialogues import jax, play, seeker
from tests.loopback import Loopback, questions

ASKING = seeker("How?", "a?", "b?", "Goodbye")
MODEL = {"model": {"name": "../../elsewhere"}}
END = {"end": 1}


def entry(text="A", key="0" * 32, **changes):
    return {"key": key, "reply": {"text": text, "status": "ok", "logprobs": [], "messages": [], "flags": []} | changes}


def packed(*lines):
    return gzip.compress("".join(json.dumps(line) + "\n" for line in lines).encode())


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "replies.jsonl.gz"


def test_a_colleague_replays_a_sweep_with_no_key_and_no_call(cli, archive, tmp_path, monkeypatch):
    replies = {"seeker": ASKING, "jax": jax(answers=True)}
    with Loopback(lambda call: replies[call.body["model"]](call.prompt), keys={"test-key-123"}) as server:
        models = [*server.arguments(name="seeker"), *server.arguments("provider", "anthropic", "jax")]
        command = ("-m", "task=clarq", "data=sample", "prompt=CHAT,COMPLETION", *models)
        with monkeypatch.context() as patch:
            patch.setenv("OPENAI_API_KEY", "test-key-123")
            patch.setenv("ANTHROPIC_API_KEY", "test-key-123")
            original = cli(*command, "model.key_env=OPENAI_API_KEY", "provider.key_env=ANTHROPIC_API_KEY")
        play(cli, seeker("A private word. Goodbye."), jax(), "data=sample")
        exported = cli("recipe=export_store", f"runs=[{original.folder}]", f"archive={archive}").metrics
        calls = len(server.calls)
        assert exported == {"models": 2, "replies": calls}
        assert not any(secret in gzip.decompress(archive.read_bytes()) for secret in (b"test-key-123", b"private"))

        monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "colleague"))
        assert cli("recipe=import_store", f"archive={archive}").metrics["added"] == calls
        again = cli("recipe=import_store", f"archive={archive}").metrics
        assert again == {"added": 0, "already_there": calls, "conflicts": 0}
        replayed = cli(*command)
        assert len(server.calls) == calls
    assert [cell.rows for cell in replayed.cells] == [cell.rows for cell in original.cells]
    assert replayed.cells[0].metrics["success_rate"] == 0.5


def test_own_replies_are_kept_unless_asked_otherwise(cli, archive, home):
    for text, status, arguments in (("A", 0, []), ("B", 1, []), ("B", 0, ["recipe.replace=true"])):
        archive.write_bytes(packed(HEADER, MODEL, entry(text), END))
        run = cli("recipe=import_store", f"archive={archive}", *arguments, status=status)
        assert run.metrics["conflicts"] == (text == "B")
    assert cli("recipe=import_store", f"archive={archive}").metrics["already_there"] == 1
    (folder,) = home.glob("store/*/*")
    assert len(folder.name) == 32 and len(list(folder.glob("*.jsonl"))) == 2


BAD_ARCHIVES = {
    "not packed": (b'{"format": "harness-replies"}', "is not an archive"),
    "later version": (packed(HEADER | {"version": 2}), "another version"),
    "cut": (packed(HEADER, MODEL, entry(), END)[:-6], "is damaged"),
    "no end": (packed(HEADER, MODEL, entry()), "ends early"),
    "lost line": (packed(HEADER, MODEL, entry(), {"end": 2}), "line 4"),
    "two in one": (packed(HEADER, MODEL, entry(), END) * 2, "more follows"),
    "path as key": (packed(HEADER, MODEL, entry(), entry(key="../" * 10 + "ab"), END), "32 hexadecimal digits"),
    "an error": (packed(HEADER, MODEL, entry(status="error"), END), "reply.status"),
    "no model": (packed(HEADER, entry(), END), "has no model"),
    "repeats": (packed(HEADER, MODEL, entry(), entry(), END), "repeats a key"),
    "deep": (packed(HEADER) + gzip.compress(b"[" * 200_000), "is damaged"),
    "long line": (packed(HEADER, MODEL, entry("x" * 2**24)), "limit of 16 MiB"),
    "too large": (packed(HEADER, MODEL, entry("x" * 2**20), END), "recipe.max_mib"),
}


@pytest.mark.parametrize("fault", BAD_ARCHIVES)
def test_a_bad_archive_is_refused_and_nothing_is_written(cli, archive, home, fault):
    content, message = BAD_ARCHIVES[fault]
    archive.write_bytes(content)
    assert message in cli.refused("recipe=import_store", f"archive={archive}", "recipe.max_mib=1")
    assert not (home / "store").exists()


def test_export_overwrites_only_an_archive_and_needs_the_runs_store(cli, archive, tmp_path, monkeypatch):
    export = ("recipe=export_store", f"runs=[{play(cli, ASKING, jax(), 'data=sample').folder}]")
    assert (cli(*export).folder / "replies.jsonl.gz").is_file()
    assert cli(*export, f"archive={archive}").metrics == cli(*export, f"archive={archive}").metrics
    archive.write_text("My notes.")
    assert "exists and is no archive" in cli.refused(*export, f"archive={archive}")
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "other"))
    assert "Set HARNESS_HOME" in cli.refused(*export)


def exported(cli, archive, *runs, status=0):
    cli("recipe=export_store", f"runs=[{','.join(map(str, runs))}]", f"archive={archive}", status=status)
    lines = map(json.loads, gzip.decompress(archive.read_bytes()).splitlines())
    return [line["reply"]["text"] for line in lines if "reply" in line]


def test_only_the_replies_that_the_named_runs_used_are_exported(cli, archive):
    with Loopback(lambda call: "A") as server:
        cli(*questions(9), *server.arguments())
        replayed = cli(*questions(3), *server.arguments()).folder
        sharded = cli(*questions(4), *server.arguments(), "shards=2")
        server.script = lambda call: "B"
        afresh = cli(*questions(5), *server.arguments(), "resume=false").folder
    (merged,) = (cell.folder for cell in sharded.cells if cell.record["recipe"] == "evaluate")
    assert exported(cli, archive, replayed) == ["A"] * 3
    assert exported(cli, archive, merged) == exported(cli, archive, sharded.folder) == ["A"] * 4
    assert exported(cli, archive, replayed, afresh, status=1) == ["B"] * 5


def test_a_run_in_the_folder_of_an_earlier_one_exports_its_own_replies(cli, archive, home):
    with Loopback() as server:
        first = cli(*questions(9), *server.arguments())
        cli(*questions(2), *server.arguments(), f"out={first.folder}")
    assert len(exported(cli, archive, first.folder)) == 2
    for path in home.glob("store/*/*/*.jsonl"):
        path.unlink()
    assert exported(cli, archive, first.folder, status=1) == []


def test_a_run_that_does_not_record_its_replies_is_refused(cli, archive):
    with Loopback() as server:
        run = cli(*questions(2), *server.arguments())
    (run.folder / "used_replies.json").unlink()
    assert "Repeat its command" in cli.refused("recipe=export_store", f"runs=[{run.folder}]", f"archive={archive}")
    assert not archive.exists()
