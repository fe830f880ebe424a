"""The manual's worked examples, copied into a folder outside the checkout."""

import re
import shlex
import shutil
import sys

import pytest

from tests.conftest import ROOT
from tests.knowing import knowing, sample_rows
from tests.scripted import Script

PAGE = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")


@pytest.fixture
def example(tmp_path, monkeypatch):
    """The documented command of an example. A model of the test's own may follow it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [place for place in sys.path if "examples" not in place])
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("__pycache__"))
    for path in (tmp_path / "examples").glob("own_*/*.py"):
        monkeypatch.delitem(sys.modules, path.stem, raising=False)
    return lambda name: shlex.split(re.search(rf"python -m harness (--config-dir examples/{name} .*)", PAGE)[1])


def test_the_task(cli, example):
    def adding(request):
        a, b = map(int, re.findall(r"\d+", request.messages[-1]["content"]))
        return str(a + b) if a % 2 else str(a + b)[0] + "00"

    done = cli(*example("own_task"), *Script(adding).arguments())
    assert [row["correct"] for row in done.rows] == [int(row["question"].split()[2]) % 2 == 1 for row in done.rows]
    assert done.metrics["n"] == 10 and 0 < done.metrics["accuracy"] < 1


def test_the_judge(cli, example):
    golds = {row["question"]: row["gold"][0] for row in cli("task=qa", "data=sample", "model=recorded").rows}

    def wordy(request):
        return next(
            f"I think it is {gold}." for asked, gold in golds.items() if asked in request.messages[-1]["content"]
        )

    command = [*example("own_judge"), *Script(wordy).arguments()]
    assert cli(*command).metrics["accuracy"] == 1
    assert cli(*command, "judge.most_words=2").metrics["unparsed"] == len(golds)


def test_the_model_and_that_editing_it_asks_again(cli, example, tmp_path):
    (tmp_path / "examples" / "own_model" / "data").mkdir()  # must not be taken for a config group
    rows = cli.process(*example("own_model")).rows
    assert all(len(row["options"]["ABCD".index(row["answer"])]) == max(map(len, row["options"])) for row in rows)
    source = tmp_path / "examples" / "own_model" / "longest_option.py"
    source.write_text(source.read_text().replace("= max(", "= min(") + "\n")
    assert cli(*example("own_model")).rows != rows


def test_the_remedy_alone_and_beside_another(cli, example):
    reply = knowing([], sample_rows())
    script = Script(lambda request: reply("\n".join(message["content"] for message in request.messages)))
    command = [*example("own_remedy"), "task.templates=[0]", *script.arguments()]
    alone = cli(*command, "primer.heading=Our words")
    assert (alone.metrics["base/accuracy"], alone.metrics["primer/gap_closed"]) == (0, 1)
    assert sum(request.messages[0]["content"].startswith("Our words\n") for request in script.requests) == 4
    assert "the whole glossary is in the prompt" in (alone.folder / "report.html").read_text(encoding="utf-8")
    (arm,) = alone.folder.glob("Primer_*/report.html")
    assert "the whole glossary is in the prompt" in arm.read_text(encoding="utf-8")
    for recipe in ("recipe=remedies", "recipe=glossary"):
        both = cli(*command, recipe, "recipe.remedies=[primer,rag]", "rag=bm25")
        assert {"primer/gain", "rag/gain"} <= both.metrics.keys()
    assert "primer:" not in cli(*command, "recipe=rag", "--cfg", "job").stdout


@pytest.mark.parametrize("name", ["rag", "limit", "my-remedy"])
def test_a_remedys_file_needs_a_name_that_can_be_a_key(cli, tmp_path, name):
    (tmp_path / "remedy").mkdir()
    (tmp_path / "remedy" / f"{name}.yaml").write_text("_target_: a.B")
    assert "Rename it" in cli.refused("--config-dir", tmp_path, "task=coma")


def test_the_recipe(cli, tmp_path):
    page = PAGE.partition("## A recipe of your own")[2]
    (tmp_path / "recipes").mkdir()
    for language, name in (("yaml", "recipes/seeds.yaml"), ("python", "my_module.py")):
        (tmp_path / name).write_text(re.search(rf"(?s)```{language}\n(.*?)```", page)[1])
    script = Script(lambda request: "A")
    done = cli("--config-dir", tmp_path, "recipe=seeds", "task=coma", "data=sample", *script.arguments())
    assert (len(done.cells), len(script.requests)) == (3, 3 * 180)
    failed = cli(
        "--config-dir", tmp_path, "recipe=seeds", "data=sample", "prompt.shots=9", *script.arguments(), status=1
    )
    assert "Seed 2 is not complete" in failed.stderr
    assert "By seed" in done.stdout and "3 of 3 seeds finished." in (done.folder / "report.html").read_text(
        encoding="utf-8"
    )
