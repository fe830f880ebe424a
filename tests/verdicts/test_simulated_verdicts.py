"""Quick versions of benchmarks/verdicts.py. The limits allow for the few draws."""

import numpy as np
import pytest

from harness.stats import mixture
from tests.verdicts import trials
from tests.verdicts.simulator import Glossary
from tests.verdicts.trials import averaged


@pytest.mark.parametrize(
    ("glossary", "found", "wrong"),
    [(Glossary(40, 20, 0.7, 0.95), 0.65, 0.25), (Glossary(40, 20, 0.3, 0.55), 0.6, 0.5), (Glossary(30, 4), 0.8, 0.03)],
)
def test_unknown_terms_are_found_whatever_the_models_level(glossary, found, wrong):
    figures = averaged(trials.unknown_terms, 20, glossary)
    assert figures["found"][1] > found
    assert figures["wrongly named"][1] < wrong
    assert figures["count covered"][1] >= 0.9


@pytest.mark.parametrize("unknown", [0, 20])
def test_the_count_is_covered_when_no_term_or_every_term_is_unknown(unknown):
    assert averaged(trials.unknown_terms, 30, Glossary(20, unknown, 0.5))["count covered"][1] >= 0.93


def test_the_probabilities_are_calibrated():
    seen = []
    averaged(trials.any_glossary, 50, seen)
    stated, truth = np.array(seen).T
    for within in (stated < 0.25, abs(stated - 0.5) <= 0.25, stated > 0.75):
        assert truth[within].mean() == pytest.approx(stated[within].mean(), abs=0.12)


def test_templates_that_agree_add_no_evidence_and_the_order_of_terms_changes_nothing():
    terms = np.stack(Glossary(12, 5, items=4).answers(np.random.default_rng(0)), axis=-1)
    once = mixture.fit(terms.tolist())
    assert mixture.fit(terms.repeat(3, axis=2).tolist()) == once
    assert mixture.fit(terms[::-1].tolist()) == mixture.Mixture(once.p_unknown[::-1], once.count)


def test_a_gap_on_a_few_of_a_teams_terms_is_found_and_none_is_made_up():
    before, after = averaged(trials.gap, 15, Glossary(10, 3))["says that there is a gap"]
    assert before < 0.1 and after > 0.85
    assert averaged(trials.gap, 30, Glossary(10, 0))["says that there is a gap"][1] < 0.1


def test_the_probability_of_the_right_answer_finds_more_and_no_more_false_alarms():
    before, after = averaged(trials.probability, 40, 0.5)["finds a difference"]
    assert after > before + 0.3
    assert averaged(trials.probability, 60, 0.0)["finds a difference"][1] < 0.12


@pytest.mark.parametrize(
    "case", [(trials.missing_rows,), (trials.bad_replies, 1.0), (trials.bad_replies, 0.3), (trials.bad_replies, 0, "A")]
)
def test_a_wrong_sentence_that_was_usual_is_never_said(case):
    ((before, after),) = averaged(case[0], 8, *case[1:]).values()
    assert before > 0.4 and after == 0


def test_a_thin_part_hides_no_gain():
    before, after = averaged(trials.thin_part, 15)["finds the gain"]
    assert before < 0.3 and after > 0.9


def test_the_best_rule_earns_little_from_being_chosen():
    before, after = averaged(trials.best_rule, 40)["score of the best rule"]
    assert 0.25 <= after < 0.3 < before


def test_lucky_seeds_make_no_difference_between_settings():
    assert averaged(trials.seeds, 15, 3, 0.08, 0.0, 150)["finds a difference"][1] < 0.15


def test_the_chosen_remedys_gain_is_not_inflated():
    figures = averaged(trials.remedies, 50, (0.06,) * 4)
    before, after = figures["gain reported"]
    assert before > 0.11 and after == pytest.approx(0.06, abs=0.035)
    assert figures["wrongly says that it helps most"][1] < 0.1


def test_a_gate_rarely_errs_at_its_limit_and_decides_away_from_it():
    at_limit = averaged(trials.gate, 40, 0.05)
    assert at_limit["passes"][1] < 0.1 and at_limit["says worse"][1] < 0.1
    assert averaged(trials.gate, 10, 0.0)["passes"][1] > 0.6
    assert averaged(trials.gate, 10, 0.15)["says worse"][1] > 0.8


def test_stopping_early_saves_terms_and_raises_no_false_alarms():
    assert averaged(trials.sequential, 15, 0.0, 100)["finds a difference"][1] < 0.1
    figures = averaged(trials.sequential, 15, 0.15)
    assert figures["finds a difference"][1] == 1 and figures["share of the terms asked"][1] < 0.4


def test_the_verdict_from_meanings_calls_few_terms_wrongly():
    rates = {name: pair[1] for name, pair in averaged(trials.meanings, 10, 0.9, 0.25).items()}
    assert rates["unknown terms that seem known"] <= 0.05 and rates["known terms called unknown"] <= 0.05
    assert rates["unknown terms found"] > 0.9
