"""Where the sentences come from, which are dropped, and the rows made of them."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.adapt.lora.sentences import BUNDLED, Sentence, divide, drop_unusable, listed, read_sentences
from harness.adapt.remedy import Question
from harness.data.glossary import read_glossary
from harness.errors import UserError
from harness.records import Reply, Sense, Status
from tests.scripted import Script

FLORP = Sense("florp", "a teapot")


def fates(texts, *questions, term="florp"):
    asked = [Question(term, text, "cost", "") for text in questions]
    return [sentence.fate for sentence in drop_unusable([Sentence(term, text) for text in texts], asked, 0.5)]


def test_a_list_is_read_however_it_is_dressed():
    text = (
        '<think>1. Hm.</think>Sure!\n\n1. A florp.\n 2) "Two **florps**."\n**3.** Three.\n4、四个\n2.5 litres\n5.\nBye'
    )
    assert [s.text for s in listed(FLORP, Reply(text=text), 10)] == ["A florp.", "Two florps.", "Three.", "四个"]


def test_a_term_keeps_its_own_signs():
    [sentence] = listed(Sense("A* search", "a way to find paths"), Reply(text="1. We ran **A* search** twice."), 1)
    assert sentence.text == "We ran A* search twice."


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply(text="1. a\n2. b", status=Status.CUT_OFF), ["", "cut_off"]),
        (Reply(text="1. a\n2. b\n", status=Status.CUT_OFF), ["", ""]),
        (Reply(text="1. a\n2. b\n3. c"), ["", ""]),
        (Reply(text="A florp is a teapot."), ["no_list"]),
        (Reply(status=Status.REFUSED), ["refused"]),
    ],
)
def test_a_poor_reply_is_counted_under_its_cause(reply, expected):
    assert [sentence.fate for sentence in listed(FLORP, reply, 2)] == expected


@given(st.lists(st.text("aé新9,. ", max_size=9).map(lambda text: " ".join(f"a{text}".split())), min_size=1))
def test_any_numbered_list_comes_back(texts):
    reply = Reply(text="\n".join(f"{number}. {text}" for number, text in enumerate(texts, 1)))
    assert [sentence.text for sentence in listed(FLORP, reply, len(texts))] == texts


def test_flawed_sentences_are_dropped():
    texts = {
        "Two florps stood on the shelf above our stove.": "",
        "TWO FLORPS STOOD ON THE SHELF ABOVE OUR STOVE": "duplicate",
        "Two florps stood on the shelf above our sink.": "duplicate",
        "The teapot is florpish.": "no_term",
        "Florp!": "length",
        "Gran warmed the florp before she added the leaves.": "overlap",
        "Before she added the tea, Mum warmed the florp.": "overlap",
        "It was a florp that we gave them.": "",
    }
    assert fates(texts, "Gran warmed the _ before she added the leaves.", "It was a _.") == list(texts.values())


def test_overlap_is_found_in_a_script_without_spaces():
    texts = ["他每天下班以后就躺平了", "年轻人选择躺平来对抗压力"]
    assert fates(texts, "她每天下班以后就_了。", term="躺平") == ["overlap", ""]


def test_the_words_of_a_long_term_are_no_overlap():
    term = "let the cat in the bag"
    assert fates([f"We {term} today."], f"Why {term} again?", term=term) == [""]


def test_the_term_is_also_left_out_of_a_question_that_does_not_name_it():
    texts = ["A dry berth holds no water.", "We rent a dry berth in winter."]
    asked = [Question("", texts[0], "choice", "")]
    assert [s.fate for s in drop_unusable([Sentence("dry berth", t) for t in texts], asked, 0.5)] == ["overlap", ""]


@given(st.integers(1, 12), st.integers(0, 5), st.integers(0, 9))
def test_a_sense_keeps_half_to_train_on_whatever_the_order(size, held_out, seed):
    own = [Sentence("florp", f"florp {number}") for number in range(size)]
    divided = divide(own, ["florp"], held_out, seed)
    assert Counter(s.fate for s in divided)["held_out"] == min(held_out, size // 2)
    assert divide(own[::-1], ["florp"], held_out, seed) == divided[::-1]
    assert "trained" not in {s.fate for s in divide(own, ["wug"], held_out, seed)}


def test_the_bundled_sentences_are_ten_sound_ones_for_each_term():
    glossary = read_glossary(BUNDLED.parent)
    sentences = drop_unusable(read_sentences(BUNDLED, glossary, []), [], 0.5)
    assert Counter((s.term, s.fate) for s in sentences) == {(sense.term, ""): 10 for sense in glossary}


def test_a_users_file_is_read_as_a_spreadsheet_saves_it(tmp_path):
    path, notes = tmp_path / "mine.csv", []
    path.write_bytes("Our examples\r\nWord;Example\r\n FLORP ;A  florp, née pot.\r\nzib;A zib.\r\n".encode("utf-8-sig"))
    assert read_sentences(path, [FLORP], notes) == [Sentence("florp", "A florp, née pot.")]
    assert "1 rows were skipped" in notes[-1]
    assert "'zib' (line 4)" in notes[-1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("term,usage\nflorp,A florp.", "no column named sentence. It has: term, usage"),
        ("term,sentence\nflorp,", "line 2: 'sentence' is empty"),
        ('{"term": "florp", "sentence": ["a", "b"]}', "line 1: 'sentence' must be text"),
        ("term,sentence\nflorp," + "a" * 1001, "line 2: 'sentence' is longer than the limit of 1,000"),
        ("term,sentence\nzib,A zib.", "no sentence for any term to teach, such as 'florp'"),
    ],
)
def test_a_bad_file_is_refused(adapt, tmp_path, content, message):
    (tmp_path / "bad.txt").write_text(content)
    with pytest.raises(UserError, match=message):
        adapt(f"lora.sentences={tmp_path / 'bad.txt'}")


def test_with_no_source_the_three_mends_are_named(adapt):
    with pytest.raises(UserError, match=r"(?s)model@teacher=.*lora.sentences=.*lora.extras="):
        adapt()


def test_a_teacher_sees_no_question_and_is_asked_once(adapt):
    def write(request):
        term = request.item_id
        return f"1. We like the {term}.\n2. A secret {term} question sits here.\n3. No term.\n4. One {term} fell over."

    teacher = Script(write)
    questions = [Question("florp", "A secret _ question sits here.", "cost", "a teapot")]
    first, again = (adapt(f"lora.untaught_terms={others}", teacher=teacher, questions=questions) for others in (1, 0))
    asked = [request.messages[0]["content"] for request in teacher.requests]
    assert len(asked) == 3
    assert "a teapot" in asked[0]
    assert "Write 12 " in asked[0]
    assert not any("secret" in text for text in asked + [row["completion"] for row in first.lines("train.jsonl")])
    assert "Dropped: 3 without the term; 3 too close to a benchmark question." in "".join(first.run.notes)
    assert again.outcome.seconds == first.outcome.seconds


def test_a_useless_teacher_ends_with_counts(adapt, tmp_path):
    teacher = Script(lambda request: "1. Tea is nice.\n2. Birds sing." if request.item_id == "florp" else "What?")
    with pytest.raises(UserError, match=r"Kept: none. Dropped: 2 without the term; 3 replies without a numbered list"):
        adapt(teacher=teacher)
    assert "Birds sing." in (tmp_path / "adapted0" / "lora" / "dropped.jsonl").read_text()


def test_a_term_left_without_rows_is_named(adapt):
    teacher = Script(lambda request: "1. We like the florp a lot.")
    adapted = adapt(teacher=teacher)
    assert "LoRA had no row for 1 of 2 terms, whose items still count: wug." in adapted.run.notes


def test_extra_rows_are_balanced_and_leak_nothing(adapt, sentences):
    adapted = adapt(sentences, "lora.extras=[definitions,questions,uses]")
    rows = adapted.lines("train.jsonl")
    kinds = {"sentence": 4, "definition": 2, "meaning_question": 2, "term_question": 2, "use": 8, "use_for_meaning": 4}
    assert Counter(row["kind"] for row in rows) == kinds
    assert Counter(row["completion"][:2] for row in rows if row["kind"].startswith("use")) == {"Ye": 6, "No": 6}
    wrong = [row for row in rows if row["kind"] == "use" and row["completion"].startswith("No")]
    assert all(row["term"] in row["prompt"].splitlines()[1] for row in wrong)
    assert not any(word in str(rows) for word in ("blick", "dax", "to jump"))
    held = {line["sentence"] for line in adapted.lines("held_out.jsonl")}
    assert len(held) == 8
    assert held.isdisjoint(row["completion"] for row in rows)


def test_the_glossary_alone_is_enough_with_extras(adapt):
    adapted = adapt("lora.extras=[questions,uses]")
    pairs = [(row["prompt"], row["completion"]) for row in adapted.lines("train.jsonl")]
    assert ('What does "florp" mean?', "a teapot") in pairs
    assert ("Which term has this meaning? a teapot", "florp") in pairs
    assert ('Can "florp" be used for this?\na small bird', 'No. "florp" means: a teapot') in pairs
    assert "LoRA had no held-out sentences, so their loss is not measured." in adapted.run.notes
