"""task=meanings and prompt=MASKED: questions that cannot be guessed, and the verdict that rests on them."""

import csv
import re
from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import paths
from harness.prompts.templated import MASK
from harness.records import Sense
from harness.runs.assembly import assemble
from harness.runs.config import compose
from harness.serial import seeded
from harness.tasks.blocks import blocks_of
from tests.knowing import knowing, sample_rows
from tests.results.recordings import said, written
from tests.scripted import Script

TUNING = paths.DATA / "samples" / "truth" / "tuning.csv"
ROWS = list(csv.DictReader(TUNING.read_text(encoding="utf-8").splitlines()))
KNOWN = [row["term"] for row in ROWS if row["truth"] == "well known"]
FILLERS = {"blim": "a cold spot", "frask": "rope that froze", "dorvel": "an empty ferry", "snerth": "wet tickets"}


def glossary(folder, entries):
    pairs = entries.items() if isinstance(entries, dict) else entries
    return written(folder / "terms.jsonl", [{"term": term, "meaning": meaning} for term, meaning in pairs])


def loaded(path, *more):
    return assemble(compose(["task=meanings", f"data={path}", *more])).task.load()


def model(known, rows=ROWS):
    reply = knowing(known, rows)
    return Script(lambda request: reply("\n".join(message["content"] for message in request.messages)))


def standings(done):
    lines = (done.folder / "terms.csv").read_text(encoding="utf-8-sig").splitlines()
    return {row["term"]: row["standing"] for row in csv.DictReader(lines)}


def made_up(count, seed=0):
    rng = seeded("senses", seed)
    words = [f"word{number}" for number in range(count)]
    return [Sense(f"term{number}x", " ".join(rng.sample(words * 2, 5))) for number in range(count)]


def test_whatever_ignores_the_term_is_right_once_in_four():
    items, blocks = loaded(TUNING).items, defaultdict(list)
    for item in items:
        blocks[item.options].append(item.gold)
    assert all(sorted(golds) == list("ABCD") and options[4] == "None of these" for options, golds in blocks.items())
    assert set(Counter(item.cluster for item in items).values()) == {8}
    meanings = {row["term"]: row["meaning"] for row in ROWS}
    assert all(item.options["ABCD".index(item.gold)] == meanings[item.question] for item in items)


def test_the_meanings_of_a_block_are_alike():
    blocks = blocks_of([Sense(row["term"], row["meaning"]) for row in ROWS], 1, 0)
    nouns = [[sense.meaning.split()[1] for sense in block] for block in blocks]
    assert sum(len(set(own)) < 4 for own in nouns) > 0.8 * len(blocks)


@settings(max_examples=15)
@given(st.integers(20, 200), st.integers(0, 99))
def test_an_added_term_changes_a_few_blocks_however_large_the_glossary(count, seed):
    senses = made_up(count, seed)
    assert len(set(blocks_of(senses[1:], 2, 0)) - set(blocks_of(senses, 2, 0))) <= 8


def test_synonyms_and_senses_of_one_term_never_share_a_block(tmp_path):
    twins = [
        ("pool (finance)", "money that is shared"),
        ("Pool", "water to swim in"),
        ("kitty", "Money that is shared."),
    ]
    items = loaded(glossary(tmp_path, [*FILLERS.items(), *twins, ("chill", "see blim")])).items
    for options in {item.options for item in items}:
        text = " ".join(options).lower()
        assert text.count("money") + text.count("swim") <= 1 and not ("see" in text and "cold spot" in text)
    assert len(counts := Counter(item.fields["term"] for item in items)) == 8 and min(counts.values()) >= 3


@pytest.mark.parametrize(
    ("term", "meaning", "shown"),
    [
        ("to yeet", "to throw hard, as in: she yeeted it", "to throw hard, as in: she … it"),
        ("cold hold", "a hold for chilled cargo", "a … for chilled cargo"),
        ("SLA", "Service Level Agreement: what we promise a customer", "…: what we promise a customer"),
        ("BoL", "bill of lading, the receipt for cargo", "…, the receipt for cargo"),
        ("YDT | yard dwell time", "hours parked, or yard dwell time", "hours parked, or …"),
        ("躺平", "躺平是指不再努力", "…是指不再努力"),
        ("Größe", "die Größe einer Kiste", "die … einer Kiste"),
    ],
)
def test_a_meaning_does_not_give_its_term_away(tmp_path, term, meaning, shown):
    items = loaded(glossary(tmp_path, FILLERS | {term: meaning})).items
    assert {item.options["ABCD".index(item.gold)] for item in items if item.fields["term"] == term} == {shown}


def test_the_spelling_of_accents_and_spaces_changes_no_question(tmp_path):
    entries = [("sulmér", "a nurse from the café"), ("dravick", "a late patient"), ("pontrel", "a broken bed")]
    entries += [("yarvish", "a visitor who stays"), ("klendor", "a clean room")]
    clean = loaded(glossary(tmp_path, entries)).items
    saved = [[text.replace("é", "e\u0301").replace(" ", "\xa0") for text in entry] for entry in entries]
    assert loaded(glossary(tmp_path, saved)).items == clean


def test_an_acronym_that_is_only_spelt_out_is_not_asked(tmp_path):
    dataset = loaded(glossary(tmp_path, FILLERS | {"NMU": "non-maintainer upload"}))
    assert "NMU" not in {item.question for item in dataset.items} and "(NMU)" in dataset.notes[-1]


@pytest.mark.parametrize(
    ("entries", "message"),
    [(dict(list(FILLERS.items())[:3]), "It has 3"), (dict.fromkeys(FILLERS, "a thing"), "a meaning that differs")],
)
def test_a_glossary_that_gives_no_block_is_refused(cli, tmp_path, entries, message):
    script = model([])
    assert message in cli.refused("recipe=glossary", f"data={glossary(tmp_path, entries)}", *script.arguments())
    assert not script.requests


def test_a_limit_keeps_whole_blocks_and_the_audit_passes(cli):
    assert Counter(item.gold for item in loaded(TUNING, "limit=20").items) == dict.fromkeys("ABCD", 5)
    assert {item.question for item in loaded(TUNING, "task.terms=[oven]").items} == {"oven"}
    cli("recipe=audit", "task=meanings", f"data={TUNING}", "recipe.strict=true")


@pytest.mark.parametrize("known", [KNOWN, []])
def test_a_glossary_and_a_model_are_enough_for_a_verdict(cli, known):
    command = ["recipe=glossary", f"data={TUNING}", *(script := model(known)).arguments()]
    planned = cli(*command, "dry_run=true").record["extras"]["dry_run"]["model"]["calls"]
    done = cli(*command, "gate.metric=terms/unknown", "gate.at_most=3", status=3)
    assert standings(done) == {row["term"]: "seems known" if row["term"] in known else "not known" for row in ROWS}
    assert planned == len(script.requests) and "not whether it can use the term" in said(done)
    assert "Warning" not in done.stdout and "lookup/accuracy" not in done.metrics and "masked/accuracy" in done.metrics


def test_lookup_is_not_measured_on_meanings(cli):
    refusal = cli.refused("recipe=lookup", "task=meanings", f"data={TUNING}", *model([]).arguments())
    assert "would show the model the right option" in refusal


def test_a_teams_own_questions_measure_the_remedy_and_meanings_give_the_verdict(cli, tmp_path):
    rows = [{"question": f"Is the {row['term']} here?", "answer": row["meaning"]} for row in ROWS]
    reply = knowing(KNOWN, ROWS)

    def answer(request):
        prompt = "\n".join(message["content"] for message in request.messages)
        told = (row["meaning"] for row in ROWS if f"the {row['term']} here" in prompt and row["meaning"] in prompt)
        return next(told, "No") if " here?" in prompt else reply(prompt)

    data = [f"data={written(tmp_path / 'ours.jsonl', rows)}", f"glossary={TUNING}"]
    done = cli("recipe=glossary", "task=qa", *data, *Script(answer).arguments(), "recipe.remedies=[lookup]")
    assert (done.metrics["terms/unknown"], done.metrics["lookup/gain"]) == (24, 1)
    assert done.metrics["meanings/base/accuracy"] == pytest.approx(1 / 3)


def test_masked_hides_every_form_of_the_term_and_nothing_else(cli):
    rows = cli("task=newterm", "data=sample", "prompt=MASKED", *Script(lambda request: "A").arguments()).rows
    for row in rows:
        prompt = "\n".join(message["content"] for message in row["messages"])
        assert MASK in prompt and not re.search(rf"(?i)\b{re.escape(row['term'])}", prompt), row["term"]
    assert "names none" in cli.refused("task=qa", "data=sample", "prompt=MASKED", *model([]).arguments())


def test_questions_that_give_the_answer_away_fail_the_audit_and_show_no_term_to_be_known(cli):
    def by_the_options(request):
        prompt = request.messages[-1]["content"]
        return next("ABCD"[row["gold"]] for row in sample_rows() if all(c in prompt for c in row.get("choices", "\0")))

    command = ["task=coma", "data=sample", "task.templates=[0]", *Script(by_the_options).arguments()]
    assert "With the terms masked" in said(cli("recipe=audit", *command, "recipe.strict=true", status=3))
    done = cli("recipe=glossary", *command, "recipe.remedies=[]")
    assert not done.metrics["audit/passed"] and set(standings(done).values()) == {"too few items"}
