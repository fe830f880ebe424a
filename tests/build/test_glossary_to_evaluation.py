import json
import re
import shlex

from tests.browser import chromium
from tests.generating import MISUSED, QUICK, SINGLY, Generator, glossary, is_right
from tests.loopback import Loopback
from tests.reviewing import BrowserReviewer, served
from tests.scripted import Script


def knowing(question, options):
    """Answers from the generator's own signs, so that a gold that went astray on the way would show."""
    if "True" in options:
        return str(MISUSED not in question)
    return next(option for option in options if is_right(question, option))


def knowing_model(request):
    prompt = request.messages[-1]["content"]
    if options := {option: letter for letter, option in re.findall(r"(?m)^([A-D])\. (.*)", prompt)}:
        return options[knowing(prompt, options)]
    return "NO" if MISUSED in prompt else "YES"


def test_from_a_glossary_through_review_to_an_evaluation(cli, tmp_path):
    with Loopback(Generator(badly=0.3, cue=6)) as server:
        command = [
            "recipe=build",
            f"data={glossary(tmp_path)}",
            *server.arguments(),
            *QUICK,
            SINGLY,
            f"out={tmp_path / 'ours'}",
        ]
        built = cli(*command)
    assert any(drop["unit"] == "replies" for drop in built.json("benchmark/card.json")["dropped"])
    task, data = shlex.split(re.search(r"To test a model: python -m harness (.*)", built.stdout)[1])
    assert cli("recipe=audit", task, data).metrics["passed"]

    disputed = json.loads((built.folder / "benchmark" / "COMA.jsonl").read_bytes().splitlines()[0])["question"]
    with served(data) as site, chromium() as browser:
        BrowserReviewer(browser, site).join("Ada", 100).answer_all(knowing)
        BrowserReviewer(browser, site).join("Bo", 100).answer_all(
            lambda question, options: "None" if disputed in question else knowing(question, options)
        )
    cli(*command)  # with the server gone, from the store; the reviews stay

    kept = built.metrics["n"] - 1
    assert cli("recipe=review_export", data).metrics.items() >= {"kept": kept, "rejected": 1, "unreviewed": 0}.items()
    evaluated = cli(task, data, "task.templates=[0]", *Script(knowing_model).arguments())
    assert (evaluated.metrics["n"], evaluated.metrics["accuracy"]) == (kept, 1) and kept >= 20
    assert disputed not in [row["question"] for row in evaluated.rows]
