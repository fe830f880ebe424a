"""Targets, trimming, published settings and the user's corpus."""

import json

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from harness.adapt.editing.layout import layout_of
from harness.adapt.editing.measure import recites, trimmed
from harness.adapt.editing.plan import facts_of, in_groups, published_for
from harness.adapt.editing.remedy import read_corpus
from harness.data.tables import read_records
from harness.errors import UserError
from harness.records import Sense

WORDING = {
    "question": 'What does "{{ term }}" mean?',
    "paraphrase": "{{ term }}?",
    "target": "{{ meanings|join('; ') }}",
}


def test_the_senses_of_a_term_become_one_target():
    senses = [("break", "a pause", "old"), ("florp", "{{ a }}\n pot", "new"), ("break", "luck", "old")]
    facts = facts_of([Sense(*sense) for sense in [*senses, senses[0]]], **WORDING)
    assert [(fact.term, fact.target, fact.type) for fact in facts] == [
        ("break", "a pause; luck", "old"),
        ("florp", "{{ a }} pot", "new"),
    ]


def test_an_edit_is_about_the_term_as_a_text_writes_it():
    terms = ["bank (river)", "bank (finance)", "to ghost", "blonde | blond", "O(n)"]
    facts = facts_of([Sense(term, str(number)) for number, term in enumerate(terms)], **WORDING)
    assert [fact.term for fact in facts] == terms
    assert [fact.subject for fact in facts] == ["bank", "bank", "ghost", "blonde", "O(n)"]
    assert [fact.target for fact in facts] == ["0; 1", "0; 1", "2", "3", "4"]


def test_groups_keep_the_remainder_and_the_spellings_of_a_term():
    facts = facts_of([Sense(term, "a meaning") for term in ("Lit", "b", "c", "lit")], **WORDING)
    assert [[fact.term for fact in group] for group in in_groups(facts, 2)] == [["Lit", "lit", "b"], ["c"]]
    assert [len(group) for group in in_groups(facts, None)] == [4]


def test_newterm_2023_has_232_edits(published):
    rows = [row for _, row in read_records(published("newterm/benchmark_2023/new_terms.jsonl"))]
    assert len(facts_of([Sense(row["term"], row["meaning"]) for row in rows], **WORDING)) == 232


@given(st.text().filter(str.strip) | st.sampled_from(["at", "mean", "does", "{{ term }}"]))
def test_the_subject_ends_at_the_closing_quote(term):
    [fact] = facts_of([Sense(term, "a meaning")], **WORDING)
    assert fact.question[fact.subject_end :] == '" mean?'


def test_a_question_without_the_term_is_refused():
    with pytest.raises(UserError, match="does not hold the term"):
        facts_of([Sense("What", "a meaning")], **WORDING | {"question": "What is it?"})


def test_trimming_and_reciting():
    assert [trimmed(reply) for reply in ("\n\n A pot. \nMore", " \n", "a pot")] == ["A pot.", "", "a pot"]
    assert recites(" a tea\n", "a tea") and recites("a tea, hot", "a tea") and recites("茶壶是", "茶壶")
    assert not any(recites(reply, "a tea") for reply in ("a teapot", "not a tea", "a te", ""))


@pytest.mark.parametrize(
    ("architecture", "shape", "rome", "memit", "preservation"),
    [
        ("llama", {"num_hidden_layers": 32, "intermediate_size": 11008}, [5], [4, 5, 6, 7, 8], 15000),
        ("llama", {"num_hidden_layers": 32, "intermediate_size": 14336}, [5], [4, 5, 6, 7, 8], 15000),
        ("llama", {"num_hidden_layers": 30, "intermediate_size": 1536}, [5], [4, 5, 6, 7, 8], 2093),
        ("granite", {"num_hidden_layers": 40, "intermediate_size": 8192}, [6], [5, 6, 7, 8, 9, 10], 11163),
        ("gpt2", {"n_layer": 48, "n_embd": 1600, "n_head": 25}, [17], [13, 14, 15, 16, 17], 20000),
        ("gpt2", {"n_layer": 12, "n_embd": 768}, [4], [3, 4], 9600),
        ("gpt2", {"n_layer": 2, "n_embd": 768}, [0], [0], 9600),
    ],
)
def test_published_settings_and_their_scaling(architecture, shape, rome, memit, preservation):
    with torch.device("meta"):
        layout = layout_of(
            transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(architecture, **shape))
        )
    assert published_for(architecture, layout, "rome")["layers"] == rome
    assert published_for(architecture, layout, "memit")["layers"] == memit
    assert published_for(architecture, layout, "memit")["preservation"] == preservation


def test_a_corpus_is_text_tables_or_a_folder_of_them(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "a.txt").write_text("Café,\r\nwith a comma.\r\n", encoding="utf-16")
    (tmp_path / "deep" / "b.csv").write_text("id;Text\n1;From a cell\n2;\n")
    (tmp_path / "c.jsonl").write_text(json.dumps({"text": "x" * 1001}))
    (tmp_path / ".hidden.txt").write_text("Not this")
    (tmp_path / "picture.png").write_bytes(b"\0")
    notes = []
    passages = read_corpus(tmp_path, "text", 1000, 0, notes)
    assert sorted(passages) == ["Café,\nwith a comma.", "From a cell", "x", "x" * 1000]
    assert len(notes) == 1 and "skipped" in notes[0]


def test_a_large_corpus_gives_a_seeded_sample(tmp_path):
    (path := tmp_path / "a.csv").write_text("\n".join(["text", *(f"Line {number:03}" for number in range(1000))]))
    first, again, other = (read_corpus(path, "text", 10, seed, []) for seed in (0, 0, 1))
    assert len(first) == 10 and first == again != other


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", None, "is no file or folder"),
        ("a.txt", " \n", "holds no text"),
        ("a.pdf", "%PDF", "not text or a table"),
        ("a.csv", "id,body\n1,x\n", "corpus_column"),
        ("a.jsonl", '{"text": "x"}\n{"text": [1]}', "line 2: 'text' must be text"),
    ],
)
def test_a_bad_corpus_is_refused(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        read_corpus(tmp_path / name, "text", 1000, 0, [])
