"""Certificates, gates and outages, through the command line."""

import asyncio
import re

import pytest
from scipy import stats

from harness.records import Reply, Status
from harness.serial import seeded
from harness.stats.binomial import confidence_sequence
from tests.loopback import Loopback
from tests.quacer_graphs import drawn, write_raw
from tests.scripted import Script

TWO = "task.pivots=[Brourren,Medray Fuphen]"
SAMPLE = ("task=quacer", "data=sample", TWO)


def answerer(knows=lambda pivot, index: True, queries=100):
    """Answers right where it knows. It is told the draws, and samples so that equal prompts stay apart."""
    items = {item.id: item for item in drawn("sample", TWO, f"task.queries={queries}")}

    def answer(request):
        item = items[request.item_id]
        known = knows(item.groups["pivot"], item.fields["index"])
        return known if isinstance(known, Reply) else item.gold if known else str(int(item.gold) % 4 + 1)

    script = Script(answer)
    return script, [*script.arguments(), "+model.temperature=1.0", f"task.queries={queries}"]


def test_a_certificate_records_the_reference_bounds_and_how_they_came_about(cli):
    _, model = answerer(lambda pivot, index: index < (200 if pivot == "Brourren" else 125), queries=250)
    outcome = cli(*SAMPLE, *model)
    names = ("n", "accuracy", "accuracy_low", "accuracy_high")
    for prefix, expected in (
        ("Brourren", (250, 0.8, 0.744974, 0.84776)),
        ("Medray_Fuphen", (250, 0.5, 0.436343, 0.563657)),
    ):
        assert [outcome.metrics[f"{prefix}/{name}"] for name in names] == pytest.approx(expected, abs=1e-6)
    certificate = outcome.json("certificates/Brourren.json")
    assert certificate["accuracy_low"] == outcome.metrics["Brourren/accuracy_low"]
    assert (certificate["method"], certificate["confidence"], certificate["joint"]) == ("Clopper-Pearson", 0.95, None)
    assert certificate["stopping"] == {"rule": "fixed n", "n": 250}
    assert certificate["graph"]["files"] == outcome.record["data_hashes"]
    assert certificate["model"]["settings"]["temperature"] == 1
    assert certificate["settings"]["task"]["setting"] == "vanilla"
    assert sum(hops["correct"] for hops in certificate["counts"]["by_hops"].values()) == 200
    assert list(outcome.record["breakdowns"]["hops"]) == ["1 hop", "2 hops", "3 hops", "4 hops"]


def test_joint_confidence_shares_alpha_among_the_pivots(cli):
    _, model = answerer(lambda _, index: index < 200, queries=250)
    outcome = cli(*SAMPLE, *model, "task.joint=true", "task.confidence=0.98")
    certificate = outcome.json("certificates/Brourren.json")
    assert (certificate["accuracy_low"], certificate["accuracy_high"]) == pytest.approx((0.727342, 0.860884), abs=1e-6)
    assert certificate["joint"] == {"confidence": 0.98, "pivots": ["Brourren", "Medray Fuphen"]}


def test_a_target_width_fixes_n_whatever_the_results(cli):
    _, model = answerer(lambda pivot, index: pivot == "Brourren" or index % 2)
    outcome = cli(*SAMPLE, *model, "task.width=0.3")
    metrics = outcome.metrics
    assert (
        metrics["Brourren/n"]
        == metrics["Medray_Fuphen/n"]
        == outcome.json("certificates/Brourren.json")["stopping"]["n"]
    )
    assert 0.29 < metrics["Medray_Fuphen/accuracy_high"] - metrics["Medray_Fuphen/accuracy_low"] <= 0.3


def test_a_gate_stops_early_on_either_side(cli):
    script, model = answerer(lambda pivot, _: pivot == "Brourren")
    outcome = cli(*SAMPLE, *model, "task.gate=0.8", "task.gate_window=4", status=3)
    passed, failed = (outcome.json(f"certificates/{name}.json") for name in ("Brourren", "Medray_Fuphen"))
    # The least n with 0.8^-n / (n + 1) >= 20, and the same for 0.2.
    assert [(each["decision"], each["counts"]["n"]) for each in (passed, failed)] == [("above", 29), ("below", 3)]
    assert (passed["accuracy_low"], passed["accuracy_high"]) == confidence_sequence(29, 29, 0.05)
    assert passed["stopping"] == {"rule": "gate", "threshold": 0.8, "max_n": 100}
    assert len(script.requests) <= 32 + 2 * 4
    metrics = outcome.metrics
    assert (metrics["Brourren/passed"], metrics["Medray_Fuphen/passed"], metrics["gates_passed"]) == (1, 0, 1)
    assert metrics["accuracy_low"] < metrics["accuracy"] == 0.5 < metrics["accuracy_high"]  # not 29 of 32


def test_a_gate_that_runs_out_of_draws_is_undecided(cli):
    outcome = cli(*SAMPLE, *answerer(lambda _, index: index % 5, queries=40)[1], "task.gate=0.8", status=3)
    certificate = outcome.json("certificates/Brourren.json")
    assert (certificate["decision"], certificate["counts"]["n"], outcome.metrics["gates_passed"]) == (
        "undecided",
        40,
        0,
    )


def test_a_gate_reads_replies_in_draw_order_though_right_ones_come_first(cli, tmp_path):
    common = ("task=quacer", f"data={write_raw(tmp_path / 'graph')}", "task.pivots=[Q1]", "task.gate=0.8")

    async def right_if_quick(call):
        if found := re.search(r"(?s)\(birthplace\).*(\d)\. Łódź", call.prompt):
            return found[1]
        await asyncio.sleep(0.05)
        return "No idea."

    with Loopback(right_if_quick) as server:
        at_once = cli(*common, *server.arguments(), "task.gate_window=64", status=3)
        in_turn = cli(*common, *server.arguments(), "task.gate_window=1", status=3)
    assert at_once.rows == in_turn.rows
    assert at_once.json("certificates/Q1.json")["decision"] == "below"


@pytest.mark.parametrize("rule", [(), ("task.gate=0.8", "model.version=1")])
def test_an_outage_withholds_the_certificate_until_a_rerun_fills_the_gap(cli, rule):
    down = {("Brourren", 7)}
    script, model = answerer(lambda *draw: Reply(status=Status.ERROR, error="503") if draw in down else True, 40)
    outcome = cli(*SAMPLE, *model, *rule, status=3 if rule else 1)
    assert [path.name for path in (outcome.folder / "certificates").iterdir()] == ["Medray_Fuphen.json"]
    assert [name for name in outcome.metrics if name.startswith("Brourren/")] == ["Brourren/n"]
    assert "No certificate for Brourren" in outcome.record["problem"]
    down.clear()
    script.requests.clear()
    assert cli(*SAMPLE, *model, *rule).metrics["certificates"] == 2
    assert rule or [request.item_id for request in script.requests] == ["Brourren:7"]


def test_empty_refused_and_cut_off_replies_count_as_wrong(cli):
    odd = [Reply(), Reply(status=Status.REFUSED), Reply(text="1", status=Status.CUT_OFF)]
    outcome = cli(*SAMPLE, *answerer(lambda _, index: odd[index] if index < 3 else True, queries=10)[1])
    certificate = outcome.json("certificates/Brourren.json")
    assert [certificate["counts"][name] for name in ("n", "correct", "unparsed", "refused", "cut_off")] == [
        10,
        7,
        1,
        1,
        1,
    ]
    assert certificate["accuracy_low"] == pytest.approx(0.347547, abs=1e-6)


def test_a_sampling_model_answers_a_repeated_question_afresh(cli, tmp_path):
    rng = seeded("replies")
    script = Script(lambda _: rng.choice("1234"))
    graph = write_raw(tmp_path / "graph")
    outcome = cli("task=quacer", f"data={graph}", "task.pivots=[Q1]", *script.arguments(), "+model.temperature=1.0")
    assert len({str(request.messages) for request in script.requests}) < len(script.requests) == 250
    assert stats.binomtest(round(outcome.metrics["accuracy"] * 250), 250, 0.25).pvalue > 0.01


def test_free_text_is_checked_by_alias_or_by_a_grader_on_a_server(cli, tmp_path):
    graph = write_raw(tmp_path / "graph")
    common = ("task=quacer", f"data={graph}", "task.pivots=[Q1]", "task.queries=12", "task.free_text=true")
    model = Script(lambda _: "Answer: fenwick town.").arguments()
    by_alias = cli(*common, *model, "prompt=FEW_SHOT").rows
    assert {row["correct"] for row in by_alias} == {True, False}
    assert all(row["correct"] == (row["groups"]["hops"] == "2 hops") for row in by_alias)
    assert not any("1. " in message["content"] for row in by_alias for message in row["messages"])

    with Loopback(lambda call: "Yes" if "Fenwick Town" in call.messages[-1]["content"] else "No") as server:
        graded = cli(*common, *model, "judge=llm", *server.arguments(role="grader"))
        assert [row["correct"] for row in graded.rows] == [row["correct"] for row in by_alias]
        assert graded.json("certificates/Q1.json")["grader"]["settings"]["base_url"].startswith("http://127.0.0.1")
        server.script = lambda _: "Hmm."
        unjudged = cli(*common, *model, "judge=llm", *server.arguments(role="grader"), "resume=false", status=1)
    assert unjudged.metrics["certificates"] == 0


def test_a_checker_goes_through_agreement_on_pairs_from_the_graph(cli):
    def measured(*settings):
        pairs = cli("recipe=quacer_pairs", *SAMPLE, "task.queries=20", *settings)
        metrics = cli("recipe=agreement", f"data={pairs.folder / 'pairs.tsv'}", "judges=[quacer]").metrics
        assert metrics["quacer/pairs"] == pairs.metrics["pairs"]
        return pairs.metrics, metrics["quacer/precision"], metrics["quacer/recall"]

    assert measured("recipe.show_aliases=true")[1:] == (1, 1)
    counts, precision, recall = measured()
    assert (precision, recall) == (1, pytest.approx(counts["questions"] / counts["acceptable"]))


@pytest.mark.parametrize("answer", ["generate", "letter", "likelihood"])
def test_every_answer_mode_works_with_worked_examples(cli, answer):
    script = Script(lambda request: Reply(text="2", logprobs=(-999, -1, -999, -999)[: len(request.candidates)]))
    rows = cli(*SAMPLE, "limit=6", "prompt=FEW_SHOT", f"prompt.answer={answer}", *script.arguments()).rows
    assert [(row["answer"], len(row["messages"])) for row in rows] == [("2", 12)] * 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["task.gate=80"], "task.gate must be above 0 and below 1"),
        (["task.queries=0"], "task.queries must be at least 1"),
        (["task.width=0.1", "task.gate=0.5"], "cannot be combined"),
        (["task.setting=distractor", "task.max_hops=1"], "task.max_hops=2"),
        (["task.state_relations=[P0]"], "no relation with the id P0"),
        (["model=recorded"], "draws its own questions"),
        (["prompt=GOLD"], "Use prompt=BASE"),
    ],
)
def test_senseless_settings_are_refused(cli, settings, message):
    assert message in cli.refused(*SAMPLE, *settings)
