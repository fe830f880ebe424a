import csv
import re
from pathlib import Path

import pytest

from harness import paths
from harness.data.glossary import TERMS_FILE
from tests.browser import chromium, opened
from tests.generating import QUICK, Generator, glossary
from tests.knowing import knowing, sample_rows
from tests.loopback import Loopback
from tests.reviewing import BrowserReviewer, gold_of, served
from tests.scripted import Script

ROWS = sample_rows()
TERMS = list(dict.fromkeys(row["term"] for row in ROWS))
RECIPE = ("recipe=glossary", "recipe.remedies=[lora,rome,memit,rag]", "rag=bm25", "task.templates=[0]")


def finding(done):
    return " ".join(done.record["extras"]["finding"])


def test_a_hosted_model_on_the_sample_gets_its_unknown_terms_named_and_retrieval_advised(cli):
    reply = knowing(TERMS[20:], ROWS)
    with Loopback(lambda call: reply(call.prompt)) as server:
        prices = ["model.prices.input=2", "model.prices.output=8"]
        done = cli(*RECIPE, "data=sample", "rag.show=term", *server.arguments(), *prices)
    with (done.folder / "terms.csv").open(encoding="utf-8-sig") as file:
        lines = list(csv.DictReader(file))
    assert {row["term"] for row in lines if row["standing"] == "not known"} == set(TERMS[:20])
    assert (stated := [float(row["p_unknown"]) for row in lines]) == sorted(stated, reverse=True)
    assert finding(done).startswith("loopback does not seem to know 20 of the 60 terms (95% interval ")
    assert (
        done.metrics["terms/unknown_low"] <= done.metrics["terms/unknown"] == 20 <= done.metrics["terms/unknown_high"]
    )
    assert re.search(
        r"RAG helps: \+33.3 \[.+\] points, which closes 100% .+ more tokens a question \(.+ for 1,000\)", finding(done)
    )
    assert sum("is left out" in note for note in done.record["notes"]) == 3
    assert done.metrics["audit/passed"] == 1
    with opened(done.folder / "report.html") as page:
        assert "does not seem to know 20" in page.locator("h1").inner_text()


@pytest.mark.parametrize(
    ("terms", "known", "opening"),
    [(1, [], "There are too few items to tell"), (60, TERMS, "does about as well without the meanings")],
)
def test_no_term_is_named_without_a_clear_gap(cli, terms, known, opening):
    reply = knowing(known, ROWS)
    model = Script(lambda request: reply(" ".join(message["content"] for message in request.messages)))
    done = cli(*RECIPE, "data=sample", f"task.terms={terms}", *model.arguments())
    assert opening in done.record["extras"]["finding"][0]
    assert "RAG does not clearly help" in finding(done)


def test_meanings_that_do_harm_are_not_called_level(cli):
    right, wrong = knowing(TERMS, ROWS), knowing([], [row | {"meaning": "?!"} for row in ROWS])

    def reply(request):
        prompt = " ".join(message["content"] for message in request.messages)
        return (wrong if "means:" in prompt else right)(prompt)

    done = cli(*RECIPE, "data=sample", "task.terms=15", *Script(reply).arguments())
    assert "does worse with the meanings than without" in finding(done)


def test_it_pauses_for_review_and_goes_on_with_the_items_that_passed(cli, tmp_path):
    teacher, model = Script(Generator().reply), Script(lambda request: "A")
    models = [*teacher.arguments("teacher"), *model.arguments()]
    command = [*RECIPE, f"data={glossary(tmp_path, 4)}", *QUICK, *models, "recipe.review=true"]
    paused = cli(*command, status=1)
    assert not model.requests
    data = re.search(r"recipe=review data=(\S+)", paused.stderr)[1]
    written, gold, rejected = len(teacher.requests), gold_of(data), sample_rows(paths.user_path(data))[0]["question"]
    with served(f"data={data}") as site, chromium() as browser:
        reviewer = BrowserReviewer(browser, site).join("Reviewer", 99)
        reviewer.answer_all(lambda question, options: "None" if question == rejected else gold(question, options))
    done = cli(*command)
    assert len(teacher.requests) == written
    assert done.metrics["review/rejected"] == 1
    bases = {cell.record["axes"]["task"]: cell for cell in done.cells if cell.record["axes"].get("remedy") == "BASE"}
    base = bases["newterm"]
    assert bases["meanings"].metrics["n"] > 0
    assert len(base.rows) == done.metrics["review/items"] - 1
    assert rejected not in [row["question"] for row in base.rows]


def test_mistakes_and_a_dry_run_cost_no_call(cli, tmp_path):
    teacher, model = Script(Generator().reply), Script(lambda request: "A")
    command = [*RECIPE, f"data={glossary(tmp_path, 3)}", *QUICK, *model.arguments()]
    assert "at least 4 terms" in cli.refused(*command)
    assert "rag.top" in cli.refused(*command, *teacher.arguments("teacher"), "rag.top=many")
    assert "Leave out prompt=" in cli.refused(*command, *teacher.arguments("teacher"), "prompt=GOLD")
    assert "Nothing was called" in cli(*command, *teacher.arguments("teacher"), "dry_run=true").stdout
    assert not teacher.requests + model.requests


def test_a_note_on_the_glossary_is_printed_once(cli, tmp_path):
    terms = glossary(tmp_path, 3)
    terms.write_text(terms.read_text() * 2)
    (earlier := paths.home() / "benchmarks" / "earlier").mkdir(parents=True)
    (earlier / TERMS_FILE).write_text('{"term": "florp", "meaning": "a teapot"}\n')
    models = [*Script(Generator().reply).arguments("teacher"), *Script(lambda request: "A").arguments()]
    planned = cli("recipe=glossary", "recipe.remedies=[]", f"data={terms}", *QUICK, *models, "dry_run=true")
    assert planned.stderr.count("3 rows repeat") == 1


def test_by_default_the_cheapest_remedy_that_works_is_advised_and_none_need_be_tried(cli):
    reply = knowing(TERMS[::2], ROWS)
    model = Script(lambda request: reply(" ".join(message["content"] for message in request.messages))).arguments()
    command = ["recipe=glossary", "rag=bm25", "rag.show=term", "data=sample", "task.templates=[0]", "task.terms=16"]
    done = cli(*command, *model)
    assert re.search("(Lookup|RAG) is recommended", finding(done))
    assert done.metrics["lookup/gain"] == done.metrics["rag/gain"]
    assert "recipe.remedies=[lookup,rag,lora,distill,rome,memit]" in (done.folder / "report.html").read_text("utf-8")
    verdict, remedy, step = done.stdout[done.stdout.index("does not seem to know") :].split("\n\n")[:3]
    assert "There is a gap to close" in verdict and re.match(r"Remedy:\n\w+ is recommended", remedy)
    readme = re.fullmatch(r"Next step:\nTo use (\w+) in your application, follow\s(\S+)\.\s*", step)
    assert readme[1] in remedy.split()[:2] and Path(readme[2]).read_text("utf-8").startswith(f"# {readme[1]}")
    with opened(done.folder / "report.html") as page:
        assert page.locator(".lede b").all_inner_texts() == ["Remedy.", "Next step."]
        assert readme[2] in page.locator(".lede").last.inner_text()
    alone = cli(*command, *model, "recipe.remedies=[]")
    assert alone.metrics["terms/unknown"] > 0 and "remedy" not in finding(alone)


def test_the_terms_with_few_questions_are_not_only_the_undecided_ones(cli):
    reply = knowing(TERMS[::2], ROWS)
    model = Script(lambda request: reply(" ".join(message["content"] for message in request.messages))).arguments()
    done = cli("recipe=glossary", "task=coma", "data=sample", "task.templates=[0]", "recipe.remedies=[]", *model)
    assert 0 < (undecided := done.metrics["terms/untested"]) < len(TERMS)
    assert f"leave {undecided} of the terms undecided, and every term has fewer than 3 questions" in finding(done)


def test_the_bill_and_its_estimate_cover_the_teacher_and_every_remedy(cli, tmp_path):
    with Loopback(Generator()) as teacher, Loopback() as model:
        command = ["recipe=glossary", "rag=bm25", "task.templates=[0]", f"data={glossary(tmp_path, 4)}", *QUICK]
        command += [*teacher.arguments("teacher"), "teacher.prices.input=10", "teacher.prices.output=50"]
        command += [*model.arguments(), "model.prices.input=1", "model.prices.output=2"]
        planned = cli(*command, "dry_run=true")
        assert not teacher.calls + model.calls
        done = cli(*command)
    metrics, plan = done.metrics, planned.record["extras"]["dry_run"]
    assert (metrics["bill/teacher/calls"], metrics["bill/model/calls"]) == (len(teacher.calls), len(model.calls))
    assert metrics["bill/spent"] == pytest.approx(metrics["bill/teacher/spent"] + metrics["bill/model/spent"])
    assert metrics["bill/teacher/cost"] > metrics["bill/model/cost"] > 0
    assert "Calls and cost of all steps" in done.stdout
    assert all(f"{step}: " in planned.stdout for step in ("build", "BASE", "GOLD", "Lookup", "RAG"))
    for role in ("teacher", "model"):
        assert plan[role]["calls"] == pytest.approx(metrics[f"bill/{role}/calls"], rel=0.35)
