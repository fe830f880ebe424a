import json

import pytest

from harness.records import Reply
from tests.loopback import Loopback
from tests.scripted import Script

QUESTION = "The farmer was glad of the drowsel that afternoon."
ITEM = ["task=coma", "data=sample", "task.templates=[0]", "task.terms=[drowsel]"]
TEXTS = ["It is not {{ 1 + 1 }} ${seed}.", *(f"Passage {number} " + "word " * 60 for number in range(4))]


@pytest.fixture
def passages(tmp_path):
    def write(**changes):
        shown = [{"text": text.strip(), "source": f"file{number}"} for number, text in enumerate(TEXTS)]
        (tmp_path / "p.jsonl").write_text(
            json.dumps({"term": "drowsel", "question": QUESTION, "shown": shown} | changes)
        )
        return ["prompt=RAG", f"prompt.passages={tmp_path / 'p.jsonl'}"]

    return write


@pytest.mark.parametrize("answer", ["generate", "letter", "likelihood"])
def test_rag_is_named_with_passages_and_named_is_base_with_the_term(cli, passages, answer):
    model = Script(lambda request: Reply(text="A", logprobs=(-1, -900, -900, -900))).arguments()
    rag, named, base = (
        cli(*ITEM, *model, *prompt, f"prompt.answer={answer}", "prompt.shots=1").rows[0]
        for prompt in (passages(), ["prompt=NAMED"], [])
    )
    assert rag["correct"]
    assert rag["messages"][:-1] == named["messages"][:-1] == base["messages"][:-1]
    opening, rest = named["messages"][-1]["content"].split("\n", 1)
    assert opening == '"drowsel" is a new term.'
    assert rest.endswith(f"{base['messages'][0]['content']}\n\n{base['messages'][-1]['content']}")
    listed = "".join(f"- {text.strip()}\n" for text in TEXTS)
    assert rag["messages"][-1]["content"] == f"{opening}\nThese passages may bear on it:\n{listed}{rest}"


def test_the_last_passages_make_way_and_are_counted(cli, passages):
    with Loopback() as server:
        run = cli(*ITEM, *server.arguments(), *passages(), "model.window=350", "model.max_tokens=8")
    assert "Passage 0" in server.calls[0].prompt
    assert "Passage 1" not in server.calls[0].prompt
    assert run.rows[0]["details"]["sources"] == ["file0", "file1"]
    assert (run.rows[0]["details"]["passages_cut"], run.metrics["passages_cut"]) == (3, 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"question": "Another?"}, "has no line for the term 'drowsel'"),
        ({"format_version": 2}, "format version 2"),
        ({"shown": [{"title": "x"}]}, "line 1: field 'shown.0'"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(cli, passages, changes, message):
    assert message in cli.refused(*ITEM, *Script(str).arguments(), *passages(**changes))


def test_rag_without_a_file_is_refused(cli):
    assert "prompt.passages" in cli.refused(*ITEM, *Script(str).arguments(), "prompt=RAG")
