import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.lookup import Lookup


def terms_in(text, *terms):
    return [term for term, _ in Lookup((term, "a meaning") for term in terms).find(text)]


@pytest.mark.parametrize(
    ("term", "matches", "others"),
    [
        ("blim", ["Blim!", "two blims", "blimmed", "BLIMMING", "the blim’s lid", "a blim-like"], ["sublime", "blimp"]),
        ("fish-eater", ["fish eater", "Fisheaters", "fish‑eater", "fish\neater"], ["fish, eater", "fish"]),
        ("email", ["e-mail", "E-mailed"], ["mail"]),
        ("fold the river", ["folded the river", "folding the rivers"], ["fold the big river"]),
        ("to carry water", ["carries water", "carried water"], ["to carry"]),
        ("IT", ["ask IT", "two ITs", "IT's"], ["ask it", "It is", "its"]),
        ("NPC", ["NPCs"], ["npc"]),
        ("KPI", ["KPIs"], ["kpis"]),
        ("colour café", ["color cafe", "Colour Cafe\u0301s"], ["color"]),
        ("tokenise", ["tokenized", "tokenising"], ["token"]),
        ("universe", ["universes"], ["university", "universal"]),
        ("new", ["New"], ["news"]),
        ("C++", ["in C++."], ["in C", "C#"]),
        ("service level (SL)", ["service levels", "the SL"], ["service"]),
        ("swim / swam", ["swam", "swimming"], ["swum"]),
        ("内卷", ["这就是内卷了"], ["内部"]),
        ("?!", [], ["what?!"]),
    ],
)
def test_what_counts_as_a_match(term, matches, others):
    assert [text for text in (*matches, *others) if terms_in(text, term)] == matches


def test_terms_come_in_the_texts_order_with_all_senses_and_not_from_inside_longer_ones():
    lookup = Lookup([("tide", "a"), ("porch tide", "b"), ("velm", "c"), ("velm", "d"), ("tide pool", "e")])
    assert [meaning for _, meaning in lookup.find("A velm porch tide pool, so velm")] == ["c", "d", "b", "e"]
    assert lookup.find("the tide") == [("tide", "a")]
    assert Lookup([]).find("anything") == []


@given(st.from_regex(r"[a-zA-Zé0-9]{1,9}([ -][a-zA-Z]{1,9}){0,2}", fullmatch=True), st.text(), st.text())
def test_a_term_is_found_among_any_text(term, before, after):
    assert terms_in(f"{before} . {term} . {after}", term) == [term]


@given(st.lists(st.text(min_size=1), max_size=4), st.text())
def test_any_glossary_can_be_searched(terms, text):
    assert set(terms_in(text, *terms)) <= set(terms)
