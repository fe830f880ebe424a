"""What a report may not claim, through the command line. tests/verdicts has how often each verdict is right."""

import csv
import math
import re
import shutil

import pytest
from scipy import stats

from harness.records import Reply, Status
from harness.tasks.newterm.files import SAMPLE
from tests.knowing import knowing, sample_rows
from tests.results.recordings import compared, question, recorded, said, written
from tests.scripted import Script

ROWS = sample_rows()
TERMS = list(dict.fromkeys(row["term"] for row in ROWS))
GLOSSARY = ("recipe=glossary", "rag=bm25", "rag.show=term", "data=sample", "task.templates=[0]")


def prompt_of(request):
    return " ".join(message["content"] for message in request.messages)


def test_a_difference_that_missing_rows_could_reverse_is_not_claimed(cli, tmp_path):
    first = [question(n, right=n < 71, **({"prediction": None} if 48 <= n < 71 else {})) for n in range(100)]
    a = recorded(cli, tmp_path, "a", first, status=1)
    b = recorded(cli, tmp_path, "b", [question(n, right=n < 48 or n >= 91) for n in range(100)])
    (row,) = (done := compared(cli, a, b)).json("comparison.json")
    assert row["p"] < 0.05 < row["p_adjusted"] and not row["clear"]
    assert row["worst_low"] < -0.14 and row["high"] < row["worst_high"] + 0.05
    assert "Missing rows prevent a verdict" in said(done) and "more than noise" not in said(done)
    (row,) = compared(cli, b, recorded(cli, tmp_path, "c", [question(n) for n in range(100)])).json("comparison.json")
    assert (row["worst_low"], row["worst_high"], row["clear"]) == (None, None, True)


def test_a_difference_that_survives_the_missing_rows_is_claimed(cli, tmp_path):
    a = recorded(cli, tmp_path, "a", [question(n, right=n < 30) for n in range(100)])
    b = recorded(
        cli, tmp_path, "b", [question(n, **({} if n % 30 else {"prediction": None})) for n in range(100)], status=1
    )
    (row,) = compared(cli, a, b).json("comparison.json")
    assert row["clear"] and 0 < row["worst_low"] < row["low"]


@pytest.mark.parametrize(
    ("reply", "happened", "fix"),
    [
        ("Let me think about it.", "100% of the replies held no answer", "prompt.answer=letter"),
        (Reply(text="<think>Hm", status=Status.CUT_OFF), "cut off", "model.max_tokens"),
        (Reply(status=Status.REFUSED), "refusals", "reword"),
        ("A", "one label nearly always", "prompt.answer=likelihood"),
    ],
)
def test_bad_replies_are_not_taken_for_ignorance(cli, reply, happened, fix):
    right = knowing(TERMS, ROWS)
    model = Script(lambda r: right(prompt_of(r)) if re.search("means:|passages", prompt_of(r)) else reply).arguments()
    done = cli(*GLOSSARY, "task.terms=12", *model)
    finding = done.record["extras"]["finding"]
    assert happened in finding[0] and fix in finding[1]
    assert not re.search("seem to know|helps|gap to close", " ".join(finding))
    assert not {"terms/unknown", "recommended/gain"} & done.metrics.keys()
    alone = cli("data=sample", "task.templates=[0]", *model)
    assert happened in re.search("<h1>(.*)</h1>", (alone.folder / "report.html").read_text(encoding="utf-8"))[1]


def test_a_model_that_guesses_even_when_told_is_not_said_to_know_the_terms(cli):
    wrong, right = knowing([], [row | {"meaning": "?!"} for row in ROWS]), knowing(TERMS, ROWS)

    def reply(request):
        places = (n for n, row in enumerate(ROWS) if row["question"].rstrip(".") in prompt_of(request))
        place = next(places, 1)  # a masked question is none of the sample's
        return (wrong if place % 3 else right)(prompt_of(request))

    done = cli(*GLOSSARY, *Script(reply).arguments())
    assert "cannot show whether" in done.record["extras"]["finding"][0]
    assert "terms/unknown" not in done.metrics


def test_a_teams_own_terms_are_paired_by_item_and_published_ones_by_term(cli, tmp_path):
    reply = knowing([], ROWS)
    model = Script(lambda request: reply(prompt_of(request))).arguments()
    sweep = ["-m", "prompt=BASE,GOLD", "task.terms=4", "task.templates=[0]", *model]
    ours = shutil.copytree(SAMPLE, tmp_path / "ours")
    own = cli(*sweep, f"data={ours}")
    assert own.json("comparison.json")[0]["p"] == pytest.approx(stats.binomtest(12, 12).pvalue)
    assert "about these terms" in said(own)
    for general in (cli(*sweep, f"data={ours}", "claim=similar_terms"), cli(*sweep, "data=sample")):
        assert general.json("comparison.json")[0]["p"] == pytest.approx(stats.binomtest(4, 4).pvalue)
        assert "about these terms" not in said(general)


def test_templates_and_rotations_are_not_counted_as_questions(cli):
    done = cli("task=coma", "data=sample", "limit=5", "task.rotations=true", *Script(lambda _: "A").arguments())
    assert (done.metrics["questions"], done.metrics["n"]) == (5, 60)
    assert "5 questions, 60 answers" in said(done)


def test_a_part_with_two_shared_items_is_left_out(cli, tmp_path):
    few = shutil.copytree(SAMPLE, tmp_path / "few")
    written(few / "CSJ.jsonl", [row for row in ROWS if "choices" not in row][:2])
    right, wrong = knowing(TERMS, ROWS), knowing([], ROWS)
    careless = Script(lambda r: (wrong if "YES" in prompt_of(r) else right)(prompt_of(r))).arguments()
    a = cli(f"data={few}", "task.templates=[0]", *careless)
    done = compared(
        cli, a, cli("data=sample", "task.templates=[0]", *Script(lambda r: right(prompt_of(r))).arguments())
    )
    assert [done.json("comparison.json")[0][name] for name in ("pairs", "difference")] == [120, 0]
    assert "share only 2 of the questions of csj" in said(done)


def test_seeds_are_pooled_and_their_spread_is_shown(cli):
    def reply(request):
        return "ABCD"[len(model.requests) * 7 % 11 % 4]

    model = Script(reply)
    command = ["task=coma", "data=sample", "task.templates=[0]", *model.arguments(), "+model.temperature=1.0"]
    done = cli("-m", "prompt=BASE,GOLD", "seed=0,1,2", *command)
    (row,) = done.json("comparison.json")
    scores = [cell.metrics["accuracy"] for cell in done.cells if cell.record["axes"]["prompt"] == "BASE"]
    assert (row["a"], row["b"], row["pairs"], row["a_value"]) == ("BASE", "GOLD", 60, pytest.approx(sum(scores) / 3))
    assert "BASE (3 seeds)" in said(done) and f"{100 * min(scores):.1f} to {100 * max(scores):.1f}, SD" in said(done)
    with (done.folder / "leaderboard.csv").open(encoding="utf-8") as file:
        assert len(list(csv.DictReader(file))) == 8
    alone = cli("-m", "seed=0,1", "limit=20", *command)
    assert not alone.json("comparison.json") and "single seeds:" in said(alone)


def test_the_probability_of_the_right_answer_shows_what_accuracy_cannot(cli):
    right = knowing(TERMS, ROWS)

    def reply(request):
        p = 0.6 + 0.2 * ("means:" in prompt_of(request)) + len(prompt_of(request)) % 7 / 100
        others = (1 - p) / (len(request.candidates) - 1)
        return Reply(
            logprobs=tuple(math.log((p if c == right(prompt_of(request)) else others) / 2) for c in request.candidates)
        )

    sweep = ["-m", "prompt=BASE,GOLD", "prompt.answer=letter", "data=sample", "task.templates=[0]", "limit=10"]
    done = cli(*sweep, *Script(reply).arguments())
    (row,) = (row for row in done.json("comparison.json") if row["metric"] == "right_probability")
    assert (row["a_value"], row["difference"]) == pytest.approx((0.63, 0.2), abs=0.02)
    assert "in the probability of the right answer, which is more than noise" in said(done)


def test_too_few_to_tell_says_how_many_would_do(cli, tmp_path):
    def pair(copies):
        sides = (lambda n: n % 20 < 10), (lambda n: 2 <= n % 20 < 14)
        rows = ([question(n, right=side(n)) for n in range(20 * copies)] for side in sides)
        return compared(
            cli, *(recorded(cli, tmp_path, f"{name}{copies}", own) for name, own in zip("ab", rows, strict=True))
        )

    needed = int(re.search(r"About (\d+) questions, instead of 20, would show a gap of 10.0 points", said(pair(1)))[1])
    assert pair(needed // 20).json("comparison.json")[0]["detectable"] == pytest.approx(0.1, abs=0.01)


def test_a_dry_run_states_the_gap_that_it_can_detect(cli):
    model = Script(lambda _: "A")
    for command in (["data=sample"], GLOSSARY):
        done = cli(*command, *model.arguments(), "dry_run=true")
        assert (
            "With 180 questions, the smallest gap between two settings that this plan can detect is about 12"
            in said(done)
        )
    assert not model.requests
