"""glossary=FILE: the remedies on a team's questions, which name no term."""

import pytest

from tests.results.recordings import said, written
from tests.scripted import Script
from tests.tiny_models import save_tiny_model

SENSES = {f"blim{letter}x": f"colour{number}" for number, letter in enumerate("abcdefghijkl")}


@pytest.fixture
def files(tmp_path):
    (tmp_path / "terms, new.csv").write_text("".join(f"{t},{m}\n" for t, m in [("term", "meaning"), *SENSES.items()]))
    rows = [{"question": f"What shade is the {term} door?", "answer": meaning} for term, meaning in SENSES.items()]
    rows.append({"question": "What shade is snow?", "answer": "white"})
    return ["task=qa", f"data={written(tmp_path / 'ours.jsonl', rows)}", f"glossary={tmp_path / 'terms, new.csv'}"]


def reader(request):
    prompt = " ".join(message["content"] for message in request.messages)
    return next((m for t, m in SENSES.items() if f"the {t} door" in prompt and m in prompt), "white")


def test_lookup_and_retrieval_are_measured_against_base_alone(cli, files):
    done = cli("recipe=remedies", "rag=bm25", *files, *Script(reader).arguments())
    assert done.metrics["lookup/gain"] == done.metrics["rag/gain"] == pytest.approx(done.metrics["lookup/found"])
    assert done.metrics["lookup/gain"] == pytest.approx(12 / 13)
    assert not any(name.startswith(("gold/", "named/")) or "gap_closed" in name for name in done.metrics)
    assert "Lookup is recommended" in said(done) and "there is no GOLD" in done.stdout


def test_weights_are_taught_the_glossary_and_tried_on_the_questions_about_held_back_terms(cli, files, tmp_path):
    model = ["model=hf", f"model.name={save_tiny_model(tmp_path / 'tiny')}", "model.max_tokens=2"]
    quick = ["distill.steps=2", "distill.per_sense=0", "forgetting.text=null", "forgetting.questions=null"]
    done = cli("recipe=distill", *files, *model, *quick)
    assert "distill/net_gain" in done.metrics
    (again,) = done.folder.glob("held_back_Distill_*")
    taught, later = ((place / "distill" / "train.jsonl").read_text() for place in (done.folder, again))
    (asked,) = (path.read_text() for path in again.glob("BASE_*/samples.jsonl"))
    assert all(term in taught and (term in later) != (term in asked) for term in SENSES)
    assert len(asked.splitlines()) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Add recipe=lookup"),
        (["recipe=lookup", "glossary=missing.csv"], "no file missing.csv"),
        (["recipe=rag", "rag=bm25", "rag.show=term"], "Leave out rag.show"),
    ],
)
def test_mistakes_are_refused_before_any_call(cli, files, arguments, message):
    model = Script(reader)
    assert message in cli.refused(*files, *arguments, *model.arguments())
    assert not model.requests
