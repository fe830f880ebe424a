import json
import subprocess
import sys

import pytest

from tests.knowing import knowing, sample_rows
from tests.loopback import Loopback
from tests.results.recordings import said, written
from tests.scripted import Script

ROWS = sample_rows()
RECIPE = ("recipe=lookup", "data=sample", "task.templates=[0]")
WITHOUT_THE_HARNESS = """
import json, sys
sys.modules["harness"] = None
from lookup import with_meanings
print(json.dumps([with_meanings(chat, at=sys.argv[1]) for chat in json.load(sys.stdin)]))
"""


def lines_of(done):
    return {cell.record["axes"]["remedy"]: cell for cell in done.cells}


@pytest.mark.parametrize("settings", [["prompt.meaning_at=system"], ["prompt.meaning_at=question"]])
def test_it_closes_the_gap_and_its_deployed_code_sends_the_same_messages(cli, settings):
    reply = knowing([], ROWS)
    with Loopback(lambda call: reply(call.prompt)) as server:
        prices = ["model.prices.input=2", "model.prices.output=8", "model.prices.cache_read_factor=0.1"]
        done = cli(*RECIPE, "limit=12", *settings, *server.arguments(), *prices)
    metrics, lines, folder = done.metrics, lines_of(done), done.folder / "deploy" / "lookup"
    assert metrics["lookup/gap_closed"] == metrics["lookup/found"] > 0.9
    assert metrics["glossary/accuracy"] == 1 and metrics["glossary/extra_tokens"] > 20 * metrics["lookup/extra_tokens"]
    assert metrics["glossary/cost_of_1000"] == pytest.approx(metrics["glossary/extra_tokens"] * 0.002, rel=0.02)
    assert metrics["glossary/cached_cost_of_1000"] == pytest.approx(metrics["glossary/cost_of_1000"] / 10, rel=0.02)
    assert "more tokens a question" in (folder / "README.md").read_text(encoding="utf-8")
    plain, told = ([row["messages"] for row in lines[name].rows] for name in ("BASE", "Lookup"))
    command = [sys.executable, "-c", WITHOUT_THE_HARNESS, settings[-1].partition("=")[2]]
    deployed = subprocess.run(command, cwd=folder, input=json.dumps(plain), capture_output=True, text=True, check=True)
    assert json.loads(deployed.stdout) == told


def test_it_reads_the_request_and_not_the_items_term(cli, tmp_path):
    senses = {"blim": "{{ 7 * 7 }} a lid", "velm": "cool", "brask": "to wake early"}
    rows = [
        {
            "question": "Which is cold?",
            "choices": ["a blim", "a velm one"],
            "answer": "B",
            "term": term,
            "meaning": meaning,
        }
        for term, meaning in senses.items()
    ]
    data = written(tmp_path / "ours.jsonl", rows)
    done = cli(
        "recipe=lookup", "task=choice", f"data={data}", "lookup.whole_glossary=5", *Script(lambda _: "B").arguments()
    )
    lines = lines_of(done)
    (system,) = {row["messages"][0]["content"] for row in lines["Lookup"].rows}
    assert system.startswith('Here "blim" means: {{ 7 * 7 }} a lid Here "velm" means: cool Reply')
    assert done.metrics["lookup/found"] == pytest.approx(2 / 3)
    assert "GLOSSARY" not in lines and "raise lookup.whole_glossary" in said(done)


def test_meanings_that_do_not_fit_the_window_are_left_out_and_counted(cli):
    with Loopback() as server:
        done = cli(*RECIPE, "task=coma", "limit=4", *server.arguments(), "model.max_tokens=1", "model.window=20")
    assert lines_of(done)["Lookup"].metrics["meanings_cut"] == 4
    assert "does not fit the model's window" in said(done)
