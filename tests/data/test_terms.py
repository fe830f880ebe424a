import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.data.terms import count_term, find_term, word_count


@pytest.mark.parametrize(
    ("term", "sentence", "found"),
    [
        ("ghost", "Ghosts aside, she may ghost him.", "ghost"),
        ("ghost (slang)", "She ghosted him.", "ghosted"),
        ("ship", "We are shipping it.", "shipping"),
        ("proxy", "Two proxies failed.", "proxies"),
        ("cat", "A catalog of bobcats.", None),
        ("car", "A card.", None),
        ("IT", "Ask it, or the IT assignments.", "IT"),
        ("IT", "Ask it.", None),
        ("C++", "We use C++.", "C++"),
        ("blonde | blond", "A blond man.", "blond"),
        ("whip-saw", "They whip saw it.", "whip saw"),
        ("to talk out", "She talked it out.", "talked it out"),
        ("to keep one’s top eye open", "He kept his top eye open.", "kept his top eye open"),
        ("bachelor's handbag", "A bachelor’s handbag.", "bachelor’s handbag"),
        ("périph", unicodedata.normalize("NFD", "Le périph."), unicodedata.normalize("NFD", "périph")),
        ("flopar", "O filme flopou.", "flopou"),
        ("躺平", "他决定躺平了。", "躺平"),
        ("emo", "他很emo了。", "emo"),
        ("존버", "그는 존버를 했다.", "존버"),
        ("зарядка", "Нет зарядки.", "зарядки"),
        ("краш", "Это украшение.", None),
        ("كتاب", "قرأت الكتاب", "كتاب"),
        ("कल", "यह कला है", None),
    ],
)
def test_a_term_is_found_in_any_script(term, sentence, found):
    span = find_term(term, sentence)
    assert (span and sentence[slice(*span)]) == found


@settings(max_examples=40)
@given(st.text(max_size=12), st.text(max_size=30))
def test_any_text_is_only_text(term, sentence):
    span = find_term(term, sentence)
    assert span is None or 0 <= span[0] < span[1] <= len(sentence)


@pytest.mark.parametrize(("edition", "share"), [("benchmark_2023", 0.95), ("multilingual_2024", 0.9)])
def test_published_terms_are_found_in_their_sentences(published, edition, share):
    rows = [json.loads(line) for line in published(f"newterm/{edition}/CSJ.jsonl").read_bytes().splitlines()][::5]
    assert sum(bool(find_term(row["term"], row["question"])) for row in rows) >= share * len(rows)


def test_counting():
    assert count_term("ghost", "Ghost, ghost and ghosts.") == 2
    assert (word_count("It's a well-known _."), word_count("他决定躺平了")) == (3, 3)


@pytest.mark.parametrize(("term", "word"), [("star", "started"), ("ban", "banked"), ("car", "caring")])
def test_another_word_is_not_an_inflection(term, word):
    assert not find_term(term, f"They {word} late.")
    assert find_term(term, f"They {term}{term[-1]}ed late.")
