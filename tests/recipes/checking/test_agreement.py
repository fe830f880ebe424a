import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.published import HUMAN_LABELS, JUDGMENTS, SYSTEMS
from harness.data.tables import read_records
from harness.records import Reply, Status
from harness.stats.agreement import agreement_estimates, confusion
from tests.scripted import Script

NAMES = ("pairs", "tp", "fp", "fn", "tn", "agreement", "precision", "recall", "kappa")
REFERENCE = {
    "exact": ([1489, 321, 20, 494, 654, 0.6548, 0.9413, 0.3939, 0.3433], 0.593),
    "f1": ([1489, 462, 66, 353, 608, 0.7186, 0.8750, 0.5669, 0.4523], 0.679),
    "BEM": ([1487, 598, 71, 217, 601, 0.8063, 0.8939, 0.7337, 0.6163], 0.964),
    "gpt-4": ([1486, 678, 89, 137, 582, 0.8479, 0.8840, 0.8319, 0.6949], 0.815),
    "text-davinci-003": ([1489, 666, 93, 149, 581, 0.8375, 0.8775, 0.8172, 0.6743], 0.793),
}


@pytest.fixture
def qa_eval_files(published):
    for name in (HUMAN_LABELS, *JUDGMENTS):
        published(f"qa-eval/data/{name}")
    for name in SYSTEMS:
        published(f"qa-eval/data/model_outputs/{name}")


def test_the_published_figures(cli, qa_eval_files):
    outcome = cli("recipe=agreement", "recipe.baseline=BEM")
    metrics = outcome.metrics
    for judge, (figures, tau) in REFERENCE.items():
        assert [round(metrics[f"{judge}/{name}"], 4) for name in NAMES] == figures
        assert round(metrics[f"{judge}/tau"], 3) == tau
        assert metrics[f"{judge}/kappa_low"] < figures[-1] < metrics[f"{judge}/kappa_high"]
    assert round(metrics["mean_f1/tau"], 3) == 0.593
    assert metrics["gpt-4/kappa_gain_low"] > 0 > metrics["f1/kappa_gain_high"]
    disagreements = read_records(outcome.folder / "disagreements.tsv")
    assert sum(fields["Judge"] == "gpt-4" for _, fields in disagreements) == 89 + 137


def test_the_halves_divide_the_questions_whatever_the_seed(cli, qa_eval_files):
    halves = [
        cli("recipe=agreement", "judges=[]", "systems=[]", f"recipe.half={half}", f"seed={seed}").metrics
        for seed, half in enumerate(("tuning", "held_out"))
    ]
    assert [sum(half[name] for half in halves) for name in ("questions", "n", "exact/tp")] == [301, 1489, 321]


def test_own_labels_with_a_grader_and_systems(cli, tmp_path):
    (tmp_path / "pairs.csv").write_text(
        "system,question,gold,prediction,acceptable\n"
        "good,q,red fox,vixen,yes\ngood,r,hen,hen,yes\nbad,q,red fox,=badger,no\nbad,r,hen,chicken,yes\n"
    )
    grader = Script(lambda request: "No, not a fox." if "badger" in request.messages[-1]["content"] else "Yes")
    arguments = ["recipe=agreement", f"data={tmp_path / 'pairs.csv'}", "judges=[exact,cascade]"]
    metrics = cli(*arguments, *grader.arguments("grader")).metrics
    assert (metrics["cascade/kappa"], metrics["cascade/tau"], metrics["exact/fn"], len(grader.requests)) == (1, 1, 2, 3)
    assert metrics["cascade/kappa_low"] < 0.5  # four pairs prove little


@pytest.mark.parametrize(("reply", "count"), [("Hmm.", "judge_failures"), (Reply(status=Status.ERROR), "errors")])
def test_a_failing_grader_is_counted_and_gets_no_kappa(cli, reply, count):
    grader = Script(lambda request: reply).arguments("grader")
    metrics = cli("recipe=agreement", "data=sample", "judge=llm", *grader, status=1).metrics
    assert (metrics[f"llm/{count}"], metrics["llm/pairs"], "llm/kappa" in metrics) == (48, 0, False)


def test_labels_without_golds_are_refused(cli, tmp_path):
    (tmp_path / "pairs.csv").write_text("Question,Model answer,Acceptable?\nq,a,Yes")
    assert "recipe.questions=FILE" in cli.refused("recipe=agreement", f"data={tmp_path / 'pairs.csv'}")


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(0, 3)), max_size=20))
def test_kappa_is_agreement_beyond_chance(rows):
    verdicts, labels, clusters = zip((True, True, 0), (False, False, 1), *rows, strict=True)
    seen, p, q = np.mean(np.equal(verdicts, labels)), np.mean(verdicts), np.mean(labels)
    chance = p * q + (1 - p) * (1 - q)
    kappa = agreement_estimates(confusion(verdicts, labels, clusters), 0)["kappa"]
    assert kappa.value == pytest.approx((seen - chance) / (1 - chance))
    assert -1 <= kappa.low <= kappa.value <= kappa.high <= 1


def test_the_interval_of_kappa_covers_when_errors_come_by_question():
    rng, covered = np.random.default_rng(0), []
    for seed in range(200):
        labels, misled = rng.random((80, 5)) < 0.5, rng.random((80, 1)) < 0.2  # kappa is 0.6
        kappa = agreement_estimates(confusion((labels ^ misled).flat, labels.flat, np.repeat(range(80), 5)), seed)[
            "kappa"
        ]
        covered.append(kappa.low <= 0.6 <= kappa.high)
    assert np.mean(covered) >= 0.91


def test_a_sweep_tunes_a_threshold(cli):
    cells = cli("-m", "recipe=agreement", "data=sample", "judge=f1", "judge.threshold=0.3,0.9").cells
    assert cells[0].metrics["f1/recall"] > cells[1].metrics["f1/recall"]
