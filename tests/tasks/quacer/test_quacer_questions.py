"""A certificate is only as good as its questions."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.tasks.quacer.text import fold, split_sentences
from tests.loopback import Loopback
from tests.quacer_graphs import SENTENCES, Walker, drawn, paths, stand_in, words, write_raw
from tests.scripted import Script

SUGGESTED = "task.pivots=[Q900001458,Q900006966,Q900000400,Q900000108,Q900002539]"
ADA = ("task.pivots=[Q1]", "task.queries=60")
ALL_PATHS = {("P19",), ("P69",), ("P108", "P159"), ("P108", "P159", "P17")}


@pytest.mark.parametrize(
    "settings",
    [
        (SUGGESTED, "task.queries=160"),
        ("task.auto_pivots=20", "task.queries=20", "task.setting=shuffle", "task.context_chars=0"),
        (SUGGESTED, "task.queries=160", "task.setting=distractor", "task.context_chars=800"),
    ],
)
def test_an_independent_walk_confirms_2000_questions(cli, settings):
    walker = Walker(stand_in())
    rows = cli("task=quacer", f"data={stand_in()}", *settings, *Script(lambda _: "1").arguments()).rows
    assert len(rows) in (400, 800)
    for row in rows:
        prompt = row["messages"][-1]["content"]
        path = [step.split() for step in row["details"]["path"]]
        pivot, relations = row["groups"]["pivot"], [relation for _, relation, _ in path]
        *chain, _ = row["question"].split(" -> ")
        assert row["question"] in prompt
        assert all(words(word) in walker.aliases[id] for word, id in zip(chain, [pivot, *relations], strict=True))

        (answer,) = walker.ends(pivot, relations)
        right = [str(n) for n, option in enumerate(row["options"], 1) if words(option) in walker.aliases[answer]]
        assert right == [row["gold"]]
        assert len(set(map(words, row["options"]))) == 4
        assert all(f"\n{n}. {option}\n" in prompt for n, option in enumerate(row["options"], 1))

        assert [pivot, *(tail for *_, tail in path)] == [*(head for head, *_ in path), answer]
        shown = [sentence for sentence in row["details"]["evidence"] if sentence in prompt]
        branch = [row["details"]["distractor"].split()] if "task.setting=distractor" in settings else []
        for head, relation, tail in path + branch:
            assert tail in walker.tails[head, relation]
            assert any(walker.links(sentence, head, tail) for sentence in shown)
        for head, relation, tail in branch:
            assert [head, relation] in [step[:2] for step in path[:-1]]
            assert tail in row["details"]["option_ids"]


@pytest.mark.parametrize(
    ("addition", "lost"),
    [
        ({}, set()),
        # A second answer counts even if nothing names or describes it.
        ({"triples": [("Q1", "P19", "Q99")]}, {("P19",)}),
        # So does one by a second relation between the same pair.
        ({"triples": [("Q1", "P69", "Q4")]}, {("P69",)}),
        # Two walks to one end.
        ({"triples": [("Q3", "P159", "Q6")]}, {("P108", "P159"), ("P108", "P159", "P17")}),
        # Another relation of the same name.
        ({"triples": [("Q1", "P70", "Q99")], "relations": {"P70": ["School"]}}, {("P69",)}),
        # A repeated triple is no second answer.
        ({"triples": [("Q1", "P19", "Q4")]}, set()),
        # No sentence bears the last hop out.
        ({"sentences": {"Q6": ["Fenwick is a port in Gorlandia."]}}, {("P108", "P159", "P17")}),
        # The answer has the name of a node before it.
        ({"entities": {"Q7": ["Gorland", "Fenwick"]}}, {("P108", "P159", "P17")}),
    ],
)
def test_only_paths_with_one_evident_answer_are_asked(tmp_path, addition, lost):
    assert paths(drawn(write_raw(tmp_path, **addition), *ADA)) == ALL_PATHS - lost


def test_a_namesake_of_the_answer_is_never_an_option(tmp_path):
    items = drawn(write_raw(tmp_path, entities={"Q5": ["Elm School", "fenwick town"]}), *ADA)
    about_fenwick = [item for item in items if item.fields["drawn"].path[-1].tail == "Q6"]
    assert about_fenwick
    assert not any("Elm School" in item.options for item in about_fenwick)


def test_an_alias_of_two_relations_is_not_used(tmp_path):
    items = drawn(write_raw(tmp_path, relations={"P19": ["birthplace", "from"], "P69": ["school", "from"]}), *ADA)
    assert {"employer", "works for"} < (used := {a for item in items for a in item.fields["drawn"].relation_aliases})
    assert "from" not in used


def test_a_distractor_at_the_first_hop_is_drawn_shown_and_offered(tmp_path):
    items = drawn(write_raw(tmp_path), *ADA, "task.setting=distractor", "task.context_chars=0")
    assert paths(items) == {("P108", "P159"), ("P108", "P159", "P17")}
    for item in items:
        assert "Cask Yard" in item.options
        assert ("Ada Voss", "She also works for Cask Yard.") in item.fields["blocks"]


def test_hop_counts_and_the_answers_place_are_uniform():
    items = drawn("sample", "task.auto_pivots=1", "task.queries=1200")
    for counts in (Counter(item.gold for item in items), Counter(item.groups["hops"] for item in items)):
        assert len(counts) == 4
        assert all(250 < count < 350 for count in counts.values())


def test_a_draw_depends_only_on_seed_pivot_and_index():
    def asked(*settings):
        return {item.id: (item.question, item.options, item.fields["blocks"]) for item in drawn("sample", *settings)}

    few, many = asked("task.pivots=[Brourren]", "task.queries=10"), asked("task.queries=20")
    assert few.items() <= many.items()
    assert asked("task.queries=20", "limit=12").items() <= many.items()
    assert asked("task.pivots=[Brourren]", "task.queries=10", "seed=1") != few
    shuffled = asked("task.queries=20", "task.setting=shuffle")
    assert shuffled != many
    assert all((*own[:2], sorted(own[2])) == (*many[id][:2], sorted(many[id][2])) for id, own in shuffled.items())


def test_another_process_draws_the_same_questions(cli):
    with Loopback(lambda _: "1") as server:
        arguments = ("task=quacer", "data=sample", "limit=40", "task.setting=distractor", *server.arguments())
        assert cli.process(*arguments, env={"PYTHONHASHSEED": "7"}).rows == cli(*arguments).rows
        assert len(server.calls) <= 40


def test_one_sentence_is_evidence_under_each_title_that_it_depends_on(tmp_path):
    same = "They deal with Brill Mill and Gorland."
    items = drawn(write_raw(tmp_path, sentences={"Q1": [same], "Q6": [same]}), *ADA, "task.options=2")
    longest = next(item for item in items if item.groups["hops"] == "3 hops")
    assert {("Ada Voss", same), ("Fenwick", same)} < set(longest.fields["blocks"])


def test_generated_sentences_are_an_option(tmp_path):
    folder = write_raw(tmp_path, sentences={"Q6": ["Fenwick is a port."]})
    items = drawn(folder, *ADA, "task.state_relations=[P17]")
    longest = next(item for item in items if item.groups["hops"] == "3 hops")
    assert ("Fenwick", 'Fenwick is a port. Fenwick has the relation "country" to Gorland.') in longest.fields["blocks"]


def test_the_context_is_cut_to_the_window_and_the_evidence_stays(cli, tmp_path):
    filler = [f"Remark {number} says nothing of interest." for number in range(400)]
    folder = write_raw(tmp_path / "graph", sentences={"Q1": filler + SENTENCES["Q1"]})
    common = ("task=quacer", f"data={folder}", "task.pivots=[Voss]", "task.queries=6")
    whole = cli(*common, *Script(lambda _: "1").arguments()).rows
    fitted = cli(*common, "model=flan-t5-small", "model.window=200", "prompt.answer=letter").rows
    for long, short in zip(whole, fitted, strict=True):
        prompt = short["messages"][-1]["content"]
        assert (long["question"], long["options"]) == (short["question"], short["options"])
        assert len(long["messages"][-1]["content"]) > 10_000
        assert 185 < short["input_tokens"] <= 200
        assert all(text in prompt for text in (short["question"], *short["details"]["evidence"]))


def test_evidence_that_cannot_fit_is_an_error_and_not_a_wrong_answer(cli):
    with Loopback() as server:
        window = ("model.window=60", "model.max_tokens=10")
        outcome = cli("task=quacer", "data=sample", "limit=5", *server.arguments(), *window, status=1)
    assert (outcome.metrics["errors"], outcome.metrics["certificates"], server.calls) == (5, 0, [])
    assert "do not fit the model's window" in outcome.record["problem"]


def test_a_pivot_without_a_path_is_named_and_the_rest_are_certified(cli, tmp_path):
    common = ("task=quacer", f"data={write_raw(tmp_path / 'graph')}", *Script(lambda _: "1").arguments())
    outcome = cli(*common, "task.pivots=[Q7,Q1]", "task.queries=5", status=1)
    assert "No usable path was found from Q7 (Gorland)" in outcome.record["problem"]
    assert [path.name for path in (outcome.folder / "certificates").iterdir()] == ["Q1.json"]
    assert "only these hop counts: Q1 (1, 2, 3)." in " ".join(outcome.record["notes"])
    assert "Q7 (Gorland)" in cli.refused(*common, "task.pivots=[Q7]")
    assert "task.min_nodes=50" in cli.refused(*common, "task.min_nodes=50")


def test_a_dense_graph_with_no_unique_answer_does_not_hang(cli, tmp_path):
    ids = [f"Q{number}" for number in range(10, 40)]
    folder = write_raw(
        tmp_path,
        triples=[(head, "P17", tail) for head in ids for tail in ids],
        entities={id: [f"n{id}"] for id in ids},
        sentences={id: [" ".join(f"n{other}" for other in ids)] for id in ids},
    )
    assert "No usable path" in cli.refused("task=quacer", f"data={folder}", "task.pivots=[Q10]", "task.max_hops=8")


def test_pivots_by_name(cli, tmp_path):
    folder = write_raw(tmp_path, entities={"Q3": ["Cask Yard", "the firm"], "Q2": ["Brill Mill", "The Firm"]})
    assert {item.groups["pivot"] for item in drawn(folder, "task.pivots=[ada voss,Q1]", "task.queries=2")} == {"Q1"}
    assert "Q2 (Brill Mill), Q3 (Cask Yard)" in cli.refused("task=quacer", f"data={folder}", "task.pivots=[the firm]")
    message = cli.refused("experiment=quacer_published", f"data={folder}", "task.state_relations=[]")
    assert "no entity with the id or name Q38, Q1055" in message
    assert message.partition("\n")[0].count("Q") == 50


def test_names_are_compared_without_case_accents_or_punctuation():
    assert fold("Łódź (City)") == fold("lodz, city")
    assert len({fold(name) for name in ("C", "C++", "C#", "张伟", "章伟")}) == 5


def test_sentences_do_not_end_at_abbreviations():
    sentences = [
        "Dr. J. R. Voss left St. Louis for the U.S. Navy.",
        'He said "No."',
        "她走了。",
        "It cost 2.5 p. a day.",
    ]
    assert split_sentences(" ".join(sentences)) == sentences


@given(st.text(alphabet='aB1 .!?"\n。('))
def test_splitting_loses_no_text(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())
