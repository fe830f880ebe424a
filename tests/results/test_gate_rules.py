"""A gate with several rules, terms that must pass, and a glossary that has changed."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from harness.serial import file_sha256
from harness.tasks.newterm.files import CARD, SAMPLE
from tests.results.recordings import said, written
from tests.results.test_gate import TERMS, failures, knows

COMA = ("task=coma", "data=sample", "task.templates=[0]")
SENSES = [json.loads(line) for line in (SAMPLE / "new_terms.jsonl").read_bytes().splitlines()]


def test_every_rule_must_hold_and_gitlab_can_show_why(cli):
    rules = "gate.rules=[{at_least:0.5},{metric:unparsed,at_most:0}]"
    assert failures(cli(*COMA, *knows(TERMS), rules)) == []
    done = cli(*COMA, *knows([]), "gate.at_least=0", rules, status=3)
    (case,) = ElementTree.parse(done.folder / "gate.xml").findall(".//testcase[failure]")
    assert "at least 0.5" in case.get("name") and float(case.get("time")) > 0
    assert case.find("failure").text.startswith(case.find("failure").get("message"))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{metric:accuracy}", "at least one of"),
        ("{at_lest:0.5}", "at least one of"),
        ("{at_least:high}", "gate.rules.0.at_least must be a number"),
        ("{metric:bluff_rate,at_most:20}", "write 0.2"),
        ("{max_drop:0.1}", "needs a baseline"),
    ],
)
def test_a_mistaken_rule_is_refused_before_any_call(cli, rule, message):
    assert message in cli.refused(*COMA, f"gate.rules=[{rule}]")


def test_a_term_that_must_pass_fails_the_gate_whatever_the_mean(cli):
    plain = cli(*COMA, *knows(TERMS[3:]))
    missed, known = (
        next(row["term"] for row in plain.rows[::-1] if row["correct"] is right) for right in (False, True)
    )
    done = cli(*COMA, *knows(TERMS[3:]), "gate.at_least=0.5", f"gate.terms=['{known}','{missed}',absent]", status=3)
    assert failures(done) == ["worse", "incomplete"] and f"on {missed} is right: Worse" in said(done)
    assert failures(cli(*COMA, "recipe=lookup", *knows([]), f"gate.terms=['{missed}']")) == []


def test_a_term_that_must_pass_is_found_by_any_of_its_names(cli, tmp_path):
    senses = [{**SENSES[0], "term": "frandle (billing) | split refund"}, *SENSES[1:8]]
    command = ["task=meanings", f"data={written(tmp_path / 'terms.jsonl', senses)}", *knows([])]
    done = cli(*command, "gate.terms=[frandle,'split refund',split]", status=3)
    assert failures(done) == ["worse", "worse", "incomplete"]


@pytest.mark.parametrize("recipe", ["evaluate", "lookup"])
@pytest.mark.parametrize(
    ("senses", "decision", "text"),
    [
        (
            [{**sense, "meaning": f" {sense['meaning'].upper()}."} for sense in SENSES[::-1]],
            None,
            "fit the glossary: Passed",
        ),
        ([{**SENSES[0], "meaning": "a hat"}, *SENSES[1:]], "incomplete", f"meanings changed: {SENSES[0]['term']}."),
        (SENSES[1:], "incomplete", f"were removed: {SENSES[0]['term']}."),
        ([*SENSES, {"term": "blorp", "meaning": "a hat"}], "cannot tell", "new terms have no questions: blorp."),
    ],
)
def test_a_gate_does_not_pass_on_questions_about_another_glossary(cli, tmp_path, recipe, senses, decision, text):
    live = f"glossary={written(tmp_path / 'live.jsonl', senses)}"
    done = cli(*COMA, f"recipe={recipe}", live, *knows(TERMS), "gate.at_least=0.5", status=3 if decision else 0)
    assert failures(done) == [decision] * bool(decision) and text in said(done)


def test_a_built_benchmark_is_checked_against_the_file_that_it_came_from(cli, tmp_path):
    source, benchmark = written(tmp_path / "ours.jsonl", SENSES), shutil.copytree(SAMPLE, tmp_path / "benchmark")
    card = {
        "format_version": 1,
        "items": dict.fromkeys(("coma", "cost", "csj"), 60),
        "source": str(source),
        "glossary": {source.name: file_sha256(source)},
    }
    card["settings"] = {"columns": {}, "sheet": None, "language": None}
    (benchmark / CARD).write_text(json.dumps(card))
    gate = ("task=coma", f"data={benchmark}", "task.templates=[0]", *knows(TERMS), "gate.at_least=0.5")
    assert failures(cli(*gate)) == []
    written(source, [{**sense, "meaning": sense["meaning"][::-1]} for sense in SENSES])
    assert failures(cli(*gate, "shards=2", status=3)) == ["incomplete"]
