"""deploy/lookup on the chats that real programs have."""

import copy
import importlib
import json
import subprocess
import sys

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import api
from tests.results.recordings import written
from tests.scripted import Script

GLOSSARY = {
    "binNMU": "a rebuild of a package, which is not quite an NMU",
    "NMU": "an upload by someone other than the maintainer",
    "IT": "the intake team",
    "hint": "an instruction to the migration script",
    "freeze": "the period before a release in which only fixes are accepted",
    "essential": "a package that can never be removed",
    "delayed": "an upload queue that waits some days",
    **{f"frask{letter}": f"a kind of crate {'that is very large ' * 20}{letter}" for letter in "abcdefghij"},
}


def user(content):
    return {"role": "user", "content": content}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    place = tmp_path_factory.mktemp("deployed")
    rows = [
        {"question": "NMU?", "choices": ["a", "b"], "answer": "B", "term": t, "meaning": m} for t, m in GLOSSARY.items()
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_HOME", str(place / "home"))
        data, model = written(place / "ours.jsonl", rows), Script(lambda _: "B").arguments()
        api.run("recipe=lookup", "task=choice", f"data={data}", *model, "tracking=false", f"out={place / 'run'}")
    return place / "run" / "deploy" / "lookup"


@pytest.fixture(scope="module")
def with_meanings(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module("lookup").with_meanings
    del sys.modules["lookup"], sys.modules["lookup_terms"]


def explained(chat):
    text = json.dumps(chat)
    return [term for term in GLOSSARY if f'Here \\"{term}\\"' in text]


@pytest.mark.parametrize(
    ("chat", "terms"),
    [
        (
            [user("What is a binNMU?"), {"role": "assistant", "content": "A rebuild."}, user("How do I get one?")],
            ["binNMU"],
        ),
        (
            [user("Status?"), {"role": "assistant", "content": None}, {"role": "tool", "content": "NMU is essential"}],
            ["NMU"],
        ),
        ([user("Status?"), user([{"type": "tool_result", "content": [{"type": "text", "text": "2 NMUs"}]}])], ["NMU"]),
        (
            [user([{"type": "image_url", "image_url": {"url": "NMU"}}, {"type": "text", "text": "A binNMU?"}])],
            ["binNMU"],
        ),
        ([user("An NMU \ud83d")], ["NMU"]),
        ([user("can i nmu it")], ["NMU"]),
        ([user("Ask IT")], ["IT"]),
        ([{"role": "system", "content": "You know every NMU."}, user("Hello")], []),
        ([user("Is the freeze on, and is a binNMU accepted in this period?")], ["binNMU", "freeze"]),
        ([], []),
    ],
)
@pytest.mark.parametrize("at", ["system", "question"])
def test_a_chat_gets_its_meanings_once_and_is_not_changed_in_place(with_meanings, chat, terms, at):
    before = copy.deepcopy(chat)
    once = with_meanings(chat, at)
    assert explained(once) == terms and chat == before
    assert with_meanings(once, at) == once


def test_a_system_message_of_parts_stays_one(with_meanings):
    part = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    system, _ = with_meanings([{"role": "system", "content": [part]}, user("An NMU?")])
    assert system["content"] == [{"type": "text", "text": f'Here "NMU" means: {GLOSSARY["NMU"]}'}, part]


def test_everyday_words_bring_one_meaning_at_most_and_it_only_may_apply(with_meanings):
    chat = with_meanings([user("Any hint why my laptop freezes? It is essential, my flight is delayed.")])
    assert len(explained(chat)) == 1 and "may mean" in chat[0]["content"]


def test_the_last_question_comes_first_and_the_tokens_are_capped(with_meanings):
    chat = with_meanings([user(" ".join(term for term in GLOSSARY if "frask" in term)), user("And an NMU?")])
    assert chat[0]["content"].startswith('Here "NMU"') and 1500 < len(chat[0]["content"]) <= 2000


@given(st.lists(st.lists(st.sampled_from([*GLOSSARY, "the", "upload", "?", "\n"])).map(" ".join), max_size=3))
def test_its_own_output_gets_nothing_more(with_meanings, texts):
    for at in ("system", "question"):
        once = with_meanings(list(map(user, texts)), at)
        assert with_meanings(once, at) == once


def test_the_system_prompt_holds_every_meaning(folder):
    assert explained((folder / "system_prompt.txt").read_text(encoding="utf-8")) == list(GLOSSARY)


def test_the_service_does_the_same_and_refuses_what_it_cannot_read(folder, with_meanings):
    code = "import runpy, sys; sys.modules['harness'] = None; runpy.run_path('serve.py', run_name='__main__')"
    with subprocess.Popen(
        [sys.executable, "-c", code, "--port=0"], cwd=folder, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url, chat = server.stdout.readline().split()[-1], [user("An NMU \ud83d")]
            with httpx2.Client(trust_env=False) as client:
                assert url.startswith("http://127.0.0.1:")
                assert client.post(url, content=json.dumps({"messages": chat})).json() == {
                    "messages": with_meanings(chat)
                }
                for body in (
                    b"",
                    b"[]",
                    b"[" * 99_999,
                    b'{"messages": [1]}',
                    b'{"messages": [{}]}',
                    b'{"messages": [], "at": 1}',
                ):
                    assert client.post(url, content=body).status_code == 400
                assert client.post(url, content=b" " * 1_000_001).status_code == 413
                assert client.get(url).status_code == 405
        finally:
            server.kill()
