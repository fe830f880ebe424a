import json
from dataclasses import dataclass

import pytest

from harness.adapt.remedy import Outcome, Remedy, Treatment
from harness.errors import UserError
from harness.records import Reply, Status
from tests.browser import opened
from tests.knowing import knowing, sample_rows
from tests.scripted import Script
from tests.tiny_models import save_tiny_model

ROWS = sample_rows()
TERMS = list(dict.fromkeys(row["term"] for row in ROWS))
SAMPLE = ("data=sample", "task.templates=[0]")
NO_FORGETTING = ("forgetting.text=null", "forgetting.questions=null")
LESSONS = []


def script(known):
    reply = knowing(known, ROWS)
    return Script(lambda request: reply("\n".join(message["content"] for message in request.messages)))


@dataclass
class Tutor(Remedy):
    """Swaps in, for each group of terms, a scripted model that knows the group's first terms."""

    name = "Tutor"
    size: int = 0
    taught: int = 1

    def adapt(self, lesson):
        LESSONS.append(lesson)
        if not self.size:
            raise UserError("The tutor is away.")
        terms = [sense.term for sense in lesson.senses]
        groups = [terms[start : start + self.size] for start in range(0, len(terms), self.size)]
        treatments = [Treatment(model={"name": script(g[: self.taught]).name}, terms=g) for g in groups]
        return Outcome(treatments=treatments, seconds=7)


def tutor(size, *others):
    remedies = ",".join(["tutor", *others])
    return ["recipe=rag", f"+tutor._target_={__name__}.Tutor", f"+tutor.size={size}", f"recipe.remedies=[{remedies}]"]


def test_groups_merge_into_one_run_whose_share_of_the_gap_is_exact(cli):
    done = cli(*tutor(4), *SAMPLE, "task.terms=20", *script([]).arguments(), *NO_FORGETTING)
    assert done.metrics["tutor/gap_closed"] == pytest.approx(0.25)
    assert done.metrics["tutor/gap_closed_low"] < 0.25 < done.metrics["tutor/gap_closed_high"] < 0.6
    assert (done.metrics["base/accuracy"], done.metrics["gold/accuracy"], done.metrics["tutor/seconds"]) == (0, 1, 7)
    runs = {cell.record["axes"]["remedy"]: cell for cell in done.cells}
    assert [row["id"] for row in runs["Tutor"].rows] == [row["id"] for row in runs["BASE"].rows]
    assert len(runs["Tutor"].rows) == 60
    assert (
        sum(runs["Tutor"].metrics[f"{split}/n"] for split in ("cost_term", "cost_other", "csj_true", "csj_false")) == 40
    )
    assert (len(LESSONS[-1].senses), len(LESSONS[-1].glossary)) == (20, 60)
    pairs = {(row["a"], row["b"]) for row in done.json("comparison.json")}
    assert pairs == {("BASE", "PLACEBO"), ("BASE", "Tutor"), ("BASE", "GOLD"), ("PLACEBO", "GOLD")}


def test_a_remedy_that_fails_loses_no_other_and_is_named(cli):
    done = cli(*tutor(0, "rag"), "rag=bm25", *SAMPLE, "task.terms=12", *script(TERMS[::2]).arguments(), status=1)
    assert "Tutor failed: The tutor is away." in done.stderr
    assert done.metrics["rag/gain"] > 0
    assert "The tutor is away" in (done.folder / "report.html").read_text(encoding="utf-8")


def test_no_gain_is_not_called_help(cli):
    done = cli(*tutor(3), *SAMPLE, "task.terms=3", *script([]).arguments(), *NO_FORGETTING)
    assert done.metrics["tutor/gain"] > 0
    assert "Tutor does not clearly help." in " ".join(done.record["extras"]["finding"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["task=qa"], "terms to teach"),
        (["prompt=GOLD"], "Leave out prompt="),
        (["task.terms=[florp]"], "no item is about 'florp'"),
        (["task.terms=0"], "task.terms"),
        (["recipe.remedies=[lora]"], "no remedy named lora"),
        (["forgetting.text=missing.txt"], "missing.txt"),
        (["held_back=-1"], "held_back cannot be negative"),
    ],
)
def test_mistakes_are_refused_before_any_call(cli, arguments, message):
    model = script([])
    assert message in cli.refused("recipe=rag", "rag=bm25", "data=sample", *arguments, *model.arguments())
    assert not model.requests


@pytest.mark.usefixtures("mlflow_ready")
def test_all_remedies_on_a_real_network_in_one_table_report_and_mlflow(cli, tmp_path, home):
    from mlflow import MlflowClient

    model = ["model=hf", f"model.name={save_tiny_model(tmp_path / 'tiny')}", "prompt.answer=likelihood"]
    quick = [
        "lookup.whole_glossary=0",
        "rag=bm25",
        "rag.top=5",
        "rag.layout=list",
        "lora=cpu",
        "lora.untaught_terms=2",
        "forgetting.limit=4",
    ]
    quick += ["distill.steps=2", "model.version=first"]
    for method in ("rome", "memit"):
        quick += [f"{method}=cpu", f"{method}.steps=3", f"{method}.corpus_tokens=512", f"{method}.max_tokens=4"]
    command = ["recipe=remedies", *SAMPLE, "task.terms=2", *model, *quick]
    planned = cli(*command, "dry_run=true").record["extras"]["dry_run"]["model"]["calls"]
    done = cli(*command, "tracking=true")
    assert planned == done.metrics["bill/model/calls"] - 16  # the held-out sentences, before and after
    for name in ("lora", "distill", "rome", "memit"):
        assert f"{name}/net_gain" in done.metrics
        assert done.metrics[f"{name}/unrelated_text_loss"] != 0
        assert f"{name}/unrelated_accuracy" in done.metrics
        assert done.metrics[f"{name}/extra_tokens"] == 0 < done.metrics[f"{name}/seconds"]
    assert done.metrics["rag/extra_tokens"] > done.metrics["gold/extra_tokens"] > 0
    losses = [json.loads(line)["loss"] for line in (done.folder / "forgetting.jsonl").read_bytes().splitlines()]
    rise = sum(loss["LoRA"] for loss in losses) / sum(loss["BASE"] for loss in losses) - 1
    assert done.metrics["lora/unrelated_text_loss"] == pytest.approx(rise)

    client = MlflowClient(f"sqlite:///{home / 'mlflow.db'}")
    experiment = client.get_experiment_by_name("harness").experiment_id
    (tracked,) = client.search_runs([experiment], f"tags.`harness.id` = '{done.record['id']}'")
    assert tracked.data.metrics["memit/gain"] == done.metrics["memit/gain"]
    assert len(client.get_metric_history(tracked.info.run_id, "lora/loss")) > 1
    with opened(done.folder / "report.html") as page:
        names = page.locator("table").first.locator("tbody td:first-child").all_inner_texts()
        assert names == ["BASE", "PLACEBO", "Lookup", "LoRA", "Distill", "ROME", "MEMIT", "NAMED", "RAG", "GOLD"]
        assert page.locator("svg.curves polyline").count() >= 3


@dataclass
class Swap(Remedy):
    """Swaps in a scripted model that knows so many of the terms."""

    name: str = ""
    knows: int = 0
    seconds: int = 0

    def adapt(self, lesson):
        return Outcome(treatments=[Treatment(model={"name": script(TERMS[: self.knows]).name})], seconds=self.seconds)


@pytest.mark.parametrize(
    ("knows", "phrases"),
    [
        (28, ["Quick is recommended: expect +", "cannot be told apart from Slow, and is the safer or cheaper"]),
        (12, ["Slow helps most: expect +", "On these questions it gained +50.0"]),
    ],
)
def test_a_tie_goes_to_the_cheaper_and_a_model_for_each_term_is_never_recommended(cli, knows, phrases):
    command = [*tutor(20, "slow", "quick"), "+tutor.taught=20", *SAMPLE, "task.subtasks=[coma]", *NO_FORGETTING]
    for name, count, seconds in (("Slow", 30, 500), ("Quick", knows, 5)):
        command.append(f"+{name.lower()}={{_target_:{__name__}.Swap,name:{name},knows:{count},seconds:{seconds}}}")
    done = cli(*command, *script([]).arguments())
    finding = " ".join(done.record["extras"]["finding"])
    assert all(phrase in finding for phrase in phrases), finding
    assert "Tutor gains +100.0" in finding and "no remedy that can be deployed" in finding
    assert done.metrics["recommended/gain"] == pytest.approx(0.48, abs=0.06)


@dataclass
class Flaky(Remedy):
    """Swaps in a model that knows every term, and fails on half of the questions."""

    name = "Flaky"

    def adapt(self, lesson):
        right = script(TERMS).answer
        failure = Reply(status=Status.ERROR, error="down")
        model = Script(lambda request: failure if len(request.messages[-1]["content"]) % 2 else right(request))
        return Outcome(treatments=[Treatment(model={"name": model.name})], seconds=1)


def test_missing_rows_prevent_a_verdict_on_a_remedy(cli):
    command = ["recipe=rag", f"+flaky._target_={__name__}.Flaky", "recipe.remedies=[flaky]", "task.subtasks=[coma]"]
    done = cli(*command, *SAMPLE, *NO_FORGETTING, *script(TERMS[:30]).arguments(), status=1)
    finding = done.record["extras"]["finding"]
    assert finding[0] == "Missing rows prevent a verdict on Flaky." and "clearly help" not in " ".join(finding)
