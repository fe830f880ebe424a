import pytest

from harness.records import Reply, Status
from tests.browser import opened
from tests.knowing import knowing, sample_rows
from tests.results.recordings import question, said, written
from tests.scripted import Script

ROWS = sample_rows()
TERMS = list(dict.fromkeys(row["term"] for row in ROWS))
RECIPE = ("recipe=sequential", "data=sample", "task.templates=[0]")
PROMPTS = ("recipe.a=[prompt=BASE]", "recipe.b=[prompt=GOLD]")


def script(known):
    reply = knowing(known, ROWS)
    return Script(lambda request: reply(" ".join(message["content"] for message in request.messages)))


def test_it_stops_when_one_is_better_and_counts_the_calls_saved(cli):
    model = script(TERMS[::2])
    done = cli(*RECIPE, *PROMPTS, *model.arguments(), "resume=false")
    metrics = done.metrics
    assert metrics["clusters_asked"] < 30
    assert (metrics["calls"], metrics["calls_saved"]) == (len(model.requests), 360 - len(model.requests))
    assert 0 < metrics["difference_low"] < 0.5 < metrics["difference_high"]
    assert "prompt=GOLD is better than prompt=BASE." in said(done)
    a, b = done.cells
    assert [row["id"] for row in a.rows] == [row["id"] for row in b.rows]
    assert len(a.rows) == 3 * metrics["clusters_asked"]
    assert "stopped early" in said(cli("recipe=compare", f"runs=[{a.folder},{b.folder}]"))
    with opened(done.folder / "report.html") as page:
        assert page.locator("svg.curves polyline").count() == 2


def test_the_runs_that_it_leaves_keep_to_the_commands_budget(cli):
    done = cli(*RECIPE, *PROMPTS, *script(TERMS[::2]).arguments(), "budget.tokens=9000000")
    assert all("tokens: 9000000" in (cell.folder / "config.yaml").read_text(encoding="utf-8") for cell in done.cells)


def test_the_order_follows_the_seed(cli):
    model = script([]).arguments()
    asked = [{row["term"] for row in cli(*RECIPE, *PROMPTS, *model, f"seed={s}").cells[0].rows} for s in (0, 0, 1)]
    assert asked[0] == asked[1] != asked[2]


def test_two_models_are_shown_equal_or_left_undecided(cli):
    one, other = (f"[{','.join(script(TERMS).arguments())}]" for _ in range(2))
    command = [*RECIPE, f"recipe.b={other}", *script(TERMS).arguments()]
    assert "are equal within 20.0 points" in said(cli(*command, "recipe.margin=0.2", "gate.max_drop=0.2"))
    undecided = cli(*command, f"recipe.a={one}", "recipe.margin=0.01")
    assert "too few to tell" in said(undecided) and undecided.metrics["calls_saved"] == 0


def test_failed_calls_decide_nothing(cli):
    reply = knowing(TERMS[::2], ROWS)

    def fails_where_it_knows(request):
        prompt = " ".join(message["content"] for message in request.messages)
        known = next(row for row in ROWS if row["question"].rstrip(".") in prompt)["term"] in TERMS[::2]
        return Reply(status=Status.ERROR, error="down") if known else reply(prompt)

    worse = f"recipe.b=[{','.join(script(TERMS[1::6]).arguments())}]"
    done = cli(*RECIPE, worse, *Script(fails_where_it_knows).arguments(), status=1)
    assert done.metrics["difference_low"] < -1 / 3 < done.metrics["difference_high"]


def test_recorded_files_serve_too(cli, tmp_path):
    a, b = (written(tmp_path / f"{k}.jsonl", [question(n, right=n % k > 0) for n in range(300)]) for k in (10, 2))
    done = cli("recipe=sequential", "task=choice", "model=recorded", f"recipe.a=[data={a}]", f"recipe.b=[data={b}]")
    assert done.metrics["difference_high"] < 0 < done.metrics["calls_saved"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name two settings"),
        (["recipe.a=[prompt=NONE]"], "no prompt named"),
        (["recipe.a=[task=coma]", "recipe.b=[task=cost]", "task.terms=[nothing]"], "no item is about"),
        (["recipe.a=[out=x]"], "whole command"),
        (["recipe.b=prompt=GOLD"], "a list"),
        ([*PROMPTS, "recipe.margin=5"], "at most 1"),
    ],
)
def test_mistakes_are_refused_before_any_call(cli, arguments, message):
    model = script([])
    assert message in cli.refused(*RECIPE, *model.arguments(), *arguments)
    assert not model.requests
