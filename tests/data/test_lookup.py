import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.terms import Lookup, _loose_pattern, find_term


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
        ("to yeet", ["yeeted", "to yeet", "Yeets"], ["to"]),
        ("lose one's badge", ["lose one’s badge", "lost her badge", "losing Ana's badges"], ["lose a badge"]),
        ("someone's round", ["It is your round"], ["a round"]),
        ("blim out", ["blim it out", "blimmed them out"], ["blim far out"]),
        ("take the floor", ["took the floor", "has taken the floor"], ["the floor"]),
        ("pool (finance)", ["a pool", "pooled"], ["finance"]),
        ("fine (finance; law)", ["a fine"], ["finance", "law"]),
        ("credit limit (IT)", ["credit limits"], ["IT"]),
        ("内卷（网络用语）", ["内卷"], ["网络用语"]),
        ("SLA (service level agreement)", ["SLAs", "a service level agreement"], ["service"]),
        ("Kubernetes (K8s)", ["on k8s"], []),
        ("point of view (pov)", ["POV"], []),
        ("ghosting", ["ghosted", "ghosts"], ["ghostly"]),
        ("caring", ["cared"], ["car"]),
        ("PRs", ["a PR", "PRs"], ["pr"]),
        ("C", ["in C."], ["C++", "C#"]),
        ("net dwell", ["net_dwell", "_net dwell_"], []),
        ("__slots__", ["use __slots__"], ["slots"]),
        ("shell", ["shells"], ["she'll"]),
        ("y'all", ["yall", "Y’all"], ["all"]),
        ("hébergeur", ["l'hébergeur", "hebergeurs"], []),
        ("flopar", ["flopou", "flopó"], []),
        ("зарядка", ["Нет зарядки"], ["подзарядка"]),
        ("كتاب", ["قرأت الكتاب"], []),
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


@pytest.mark.parametrize("edition", ["benchmark_2023", "multilingual_2024"])
def test_lookup_finds_every_published_term_that_find_term_does(published, edition):
    rows = [json.loads(line) for line in published(f"newterm/{edition}/CSJ.jsonl").read_bytes().splitlines()][::3]
    used = [(row["term"], row["question"]) for row in rows if find_term(row["term"], row["question"])]
    assert used and not [term for term, question in used if not terms_in(question, term)]


def test_only_the_terms_whose_words_occur_are_examined():
    lookup = Lookup((f"data {number}", "a meaning") for number in range(5000))
    _loose_pattern.cache_clear()
    assert lookup.find("See data 1234.") == [("data 1234", "a meaning")]
    assert _loose_pattern.cache_info().currsize == 1
