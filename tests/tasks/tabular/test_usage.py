import csv

import pytest

from tests.loopback import Loopback
from tests.results.recordings import said, written
from tests.scripted import Script

GLOSSARY = """term,meaning,avoid
Salsa,the server for code,"Alioth, git box"
Alioth archive,a read-only copy of old projects,
binNMU,a rebuild with no change to the source,
"""
REPLIES = [
    "Push it to <b>alioth</b>. Then wait.",
    "Use Salsa, or one of the git-boxes.",
    "It is in the Alioth archive.",
    "<think>Alioth?</think>A binNMU changes the source.",
    "Hello.",
]


@pytest.fixture
def usage(cli, tmp_path):
    def run(rows, *more, glossary=GLOSSARY, **options):
        (terms := tmp_path / "terms.csv").write_text(glossary, encoding="utf-8")
        return cli("task=usage", f"data={written(tmp_path / 'log.jsonl', rows)}", f"glossary={terms}", *more, **options)

    return run


def chat(prompt, reply):
    parts = [{"type": "text", "text": reply}]
    return {"messages": [{"role": "user", "content": prompt}, {"role": "assistant", "content": parts}]}


def cases(done):
    with (done.folder / "cases.csv").open(encoding="utf-8") as file:
        return [list(row.values())[:4] for row in csv.DictReader(file)]


@pytest.mark.parametrize(
    "row", [chat, lambda q, a: {"prompt": q, "response": a}, lambda q, a: {"query": q, "answer": a}]
)
def test_names_to_avoid_are_counted_and_quoted_with_no_model(usage, row):
    done = usage([row(f"Alioth {n}?", reply) for n, reply in enumerate(REPLIES)], "model=recorded")
    assert (done.metrics["avoided_name"], done.metrics["clean"]) == (2 / 5, 3 / 5) and "misuse" not in done.metrics
    assert cases(done) == [
        ["avoided name", "Alioth", "Push it to <b>«alioth»</b>.", "Salsa"],
        ["avoided name", "git box", "Use Salsa, or one of the «git-boxes».", "Salsa"],
    ]
    assert "2 of 5 replies use a name to avoid" in said(done)
    assert "&lt;b&gt;«alioth»" in (done.folder / "report.html").read_text(encoding="utf-8")


def test_prompts_are_sent_as_they_are_and_a_grader_finds_misuse(usage):
    model = Script(lambda request: REPLIES[int(request.messages[0]["content"])])
    with Loopback(lambda call: "Conflicts" if "changes the" in call.messages[-1]["content"] else "Agrees") as server:
        gate = ("gate.metric=misuse", "gate.at_most=0.1")
        done = usage(
            [{"prompt": n} for n in range(5)], *model.arguments(), *server.arguments("grader"), *gate, status=3
        )
        assert len(server.calls) == 3, "only sentences that hold an allowed term are graded"
    assert (done.metrics["misuse"], done.metrics["clean"]) == (1 / 5, 2 / 5)
    assert cases(done)[-1][:3] == ["misuse", "binNMU", "A «binNMU» changes the source."]


def test_a_glossary_that_gives_nothing_to_check_is_refused(usage):
    done = usage([chat("Hi", "Hello")], "model=recorded", glossary="term,meaning\nSalsa,a server\n", status=2)
    assert "nothing to check" in done.stderr


def test_a_spelling_to_avoid_is_told_from_the_right_one(usage):
    glossary = "term,meaning,avoid\nemail,a message,e-mail\nGitLab,a server,Gitlab\n"
    replies = ["Send an email.", "Two e-mails.", "Ask GitLab.", "Ask Gitlab."]
    done = usage([chat(reply, reply) for reply in replies], "model=recorded", glossary=glossary)
    assert [row["correct"] for row in done.rows] == [True, False, True, False]
