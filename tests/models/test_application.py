"""A team's application as the model: over HTTP, or as a function."""

import asyncio
import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.loopback import questions
from tests.results.recordings import written
from tests.scripted import Script

FIELDS = ("model.prompt_at=query", "model.reply_at=data.answers.0")
QUICKLY = ("model.retries=0", "model.timeout=0.5")
ASKED = []


@contextmanager
def application(respond=lambda body: {"data": {"answers": ["A"]}}):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            visits.append((self.path, self.headers, body))
            content = answer.encode() if isinstance(answer := respond(body), str) else json.dumps(answer).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    visits = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield ["model=http", f"model.url=http://127.0.0.1:{server.server_port}/ask?tenant=7"], visits
        server.shutdown()


def plain(prompt):
    ASKED.append(prompt)
    return "A"


async def waiting(prompt):
    await asyncio.sleep(0)
    return plain(prompt)


def faulty(prompt):
    ASKED.append(prompt)
    if len(ASKED) == 1:
        raise KeyError("index")
    return None if len(ASKED) == 2 else "A"


def slow(prompt):
    time.sleep(0.3)


@pytest.fixture(autouse=True)
def nothing_asked():
    ASKED.clear()


def test_prompts_go_in_as_json_values_and_no_key_goes_unasked(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-this-address")
    monkeypatch.setenv("OUR_KEY", "ours-4f9Xq27Lm0Zp")
    text = 'Is "{{ 7*7 }}" ${x} \\ 新词?'
    data = written(tmp_path / "q.jsonl", [{"question": text, "answer": "A"}])
    with application() as (model, visits):
        command = ["task=qa", f"data={data}", *model, *FIELDS, "model.messages_at=chat.turns", "+model.body.chat.id=3"]
        assert cli(*command).metrics["accuracy"] == 1
        cli(*command, "model.key_env=OUR_KEY")
        cli(*command, "+model.headers_env.authorization=OUR_KEY")
    (path, headers, body), (_, keyed, _), (_, own, _) = visits
    assert own.get_all("authorization") == ["ours-4f9Xq27Lm0Zp"]
    assert (path, headers["authorization"], keyed["authorization"]) == (
        "/ask?tenant=7",
        None,
        "Bearer ours-4f9Xq27Lm0Zp",
    )
    assert text in body["query"] and text in body["chat"]["turns"][-1]["content"] and body["chat"]["id"] == 3


@pytest.mark.parametrize(
    ("respond", "cause"),
    [
        (lambda body: "<html>A</html>", "not a JSON object"),
        (lambda body: {"answer": "A"}, 'no text at model.reply_at=data.answers.0 in {"answer": "A"}'),
        (lambda body: {"data": {"answers": [None]}}, "no text at"),
        (lambda body: time.sleep(1), "timeout"),
    ],
)
def test_a_bad_response_is_an_error_and_never_a_score(cli, respond, cause):
    with application(respond) as (model, _):
        done = cli(*questions(2), *model, *FIELDS, *QUICKLY, status=1)
    assert done.metrics["n"] == 0 and cause in done.stderr


def test_each_command_asks_afresh_unless_the_version_is_the_same(cli):
    with application() as (model, visits):
        for version, calls in (([], 3), ([], 6), (["model.version=c1"], 9), (["model.version=c1"], 9)):
            cli(*questions(3), *model, *FIELDS, *version)
            assert len(visits) == calls


@pytest.mark.parametrize(("name", "more"), [("plain", []), ("waiting", ["model.messages=true"])])
def test_a_function_is_called_with_the_prompt_or_the_chat(cli, name, more):
    for _ in range(2):
        assert cli(*questions(3), "model=function", f"model.call={__name__}:{name}", *more).metrics["n"] == 3
    assert len(ASKED) == 6 and isinstance(ASKED[0], list if more else str)


def test_a_run_that_stopped_short_goes_on_from_its_own_replies(cli):
    command = [*questions(5), "model=function", f"model.call={__name__}:faulty"]
    first = cli(*command, status=1)
    assert [row["error"].partition(" ")[2] for row in first.rows[:2]] == [
        "raised KeyError: 'index'",
        "returned None, which is not text.",
    ]
    assert cli(*command, re.search(r"resume_from=\w+", first.stderr)[0]).metrics["n"] == 5 and len(ASKED) == 7
    assert "resume_from" in cli.refused(*command, "resume_from=../elsewhere")


def test_a_function_that_is_missing_or_slow_gets_a_clear_message(cli):
    assert "package.module:name" in cli.refused(*questions(1), "model=function", "model.call=no.such:thing")
    done = cli(*questions(3), "model=function", f"model.call={__name__}:slow", "model.timeout=0.05", status=1)
    assert "no reply within" in done.stderr and done.metrics["n"] == 0


def test_a_system_prompt_goes_before_the_tasks_instruction_and_not_to_the_grader(cli, tmp_path):
    (file := tmp_path / "assistant.txt").write_text("You are {{ Otto }}.\n")
    model, grader = Script(lambda request: "A"), Script(lambda request: "Yes")
    command = ["task=qa", "data=sample", "limit=1", *model.arguments(), "judge=llm", *grader.arguments("grader")]
    bare, own = (cli(*command, *more).rows[0]["messages"] for more in ([], [f"prompt.system_file={file}"]))
    assert own == [bare[0] | {"content": f"You are {{{{ Otto }}}}.\n\n{bare[0]['content']}"}, *bare[1:]]
    assert list(model.requests[-1].messages) == own and "Otto" not in str(grader.requests)
    assert "missing.txt" in cli.refused(*command, "prompt.system_file=missing.txt")
