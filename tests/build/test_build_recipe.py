import json
from collections import Counter

import pytest

from harness import errors
from harness.build.settings import settings_of
from harness.data.glossary import read_glossary
from harness.data.terms import Lookup
from harness.errors import UserError
from harness.records import Reply, Status
from harness.runs.config import compose
from tests.generating import MISUSED, PAPER, QUICK, SINGLY, Generator, glossary, is_right
from tests.loopback import Loopback
from tests.scripted import Script

FULL = ("build.items_per_term=4", "build.candidates_per_item=2")


def length_ranks(rows):
    return Counter(sum(len(option) > len(row["choices"][row["gold"]]) for option in row["choices"]) for row in rows)


def audit(cli, folder):
    return cli("recipe=audit", "task=newterm", f"data={folder}").metrics


@pytest.mark.parametrize(("cue", "stages"), [(6, [SINGLY]), (6, [PAPER]), (-4, [PAPER])])
def test_a_planted_length_cue_is_repaired(cli, build, cue, stages):
    built = build(*FULL, *stages, generator=Generator(cue=cue).reply, terms=6)
    coma, cost, csj = map(built.rows, ("COMA", "COST", "CSJ"))
    assert audit(cli, built.folder).items() >= {"passed": 1, "with_markup": 0}.items()
    assert len(coma) >= 22 and max(length_ranks(coma).values()) <= len(coma) / 4 + 1.5
    assert set(Counter(row["gold"] for row in cost).values()) == {6}
    assert sum(row["choices"][row["gold"]].lower() == row["term"] for row in cost) == 6
    assert set(Counter((row["term"], row["gold"]) for row in csj).values()) == {2}
    assert all(row["gold"] == (MISUSED not in row["question"]) for row in csj)
    for row in coma + cost:
        assert [i for i, option in enumerate(row["choices"]) if is_right(row["question"], option)] == [row["gold"]]
    dropped = sum(drop["count"] for drop in built.card["dropped"] if drop["unit"] == "candidates")
    assert sum(built.card["candidates"].values()) == dropped + len(coma + cost + csj)


@pytest.mark.parametrize(("tolerance", "stage", "most"), [(0.05, "COMA balance", 1), (1, "COMA audit", 8)])
def test_a_cue_that_cannot_be_repaired_is_dropped(cli, build, tolerance, stage, most):
    stubborn = Generator(cue=6, fixes=False).reply
    built = build(PAPER, "build.tasks=[coma]", f"build.tolerance={tolerance}", generator=stubborn, terms=8)
    assert len(built.rows("COMA")) <= most and audit(cli, built.folder)["passed"]
    assert any(drop["stage"] == stage and "the longest option" in drop["reason"] for drop in built.card["dropped"])


def test_the_filter_drops_what_the_generator_does_not_confirm(build):
    generator = Generator(badly=0)

    def doubting(request):
        prompt = request.messages[-1]["content"]
        if request.item_id == "lotelox" and '"letters"' in prompt:
            return '{"letters": ["A", "B", "C", "D", "E", "F"]}'
        return '{"rating": 5}' if request.item_id == "lotelox" and '"rating"' in prompt else generator.reply(request)

    built = build(PAPER, generator=doubting)
    assert built.card["terms_without_items"] == ["lotelox"]
    assert {drop["reason"] for drop in built.table("dropped.csv") if "filter" in drop["stage"]} == {
        "is fitted by too many options",
        "is fitted by the term too",
        "is too implausible for a true sentence",
        "is too plausible for a false sentence",
    }


def test_the_card_warns_of_a_generator_that_confirms_little(build):
    generator = Generator(badly=0)

    def always_a(request):
        return '{"letters": ["A"]}' if '"letters"' in request.messages[-1]["content"] else generator.reply(request)

    assert "may have done so by luck" in build(PAPER, "build.tasks=[cost]", generator=always_a).card["notes"][0]


def test_terms_in_any_script_or_that_look_like_markup_stay_whole(cli, build, tmp_path):
    terms = ["躺平", "зарядка", "**kwargs", "{{ 7*7 }}", "snake_case", "=SUM"]
    (tmp_path / "odd.txt").write_text("".join(f"{term}\tthing {n}\n" for n, term in enumerate(terms)), encoding="utf-8")
    built = build(f"data={tmp_path / 'odd.txt'}", "build.tolerance=1", "build.tasks=[coma,cost,csj]")
    for rows in map(built.rows, ("COMA", "COST", "CSJ")):
        assert {row["term"] for row in rows} == set(terms)
        assert all(row["term"].lower() in str([row["question"], row.get("choices")]).lower() for row in rows)
    assert built.card["audit"]["passed"]


def test_an_abbreviation_is_kept_for_lookup_and_changes_no_prompt_or_item(cli, build, tmp_path):
    def built_from(*terms, **options):
        (path := tmp_path / "terms.txt").write_text("".join(f"{term}\tthing {n}\n" for n, term in enumerate(terms)))
        return build(SINGLY, f"data={path}", "build.tasks=[csj]", **options)

    plain = built_from("service level", "pool")
    plain.script.requests.clear()
    built = built_from("service level (SL)", "pool (finance)", generator=plain.script)
    assert not plain.script.requests and built.rows("CSJ") == plain.rows("CSJ")
    assert [row.get("with_abbreviation") for row in built.rows("new_terms")] == ["service level (SL)", None]
    done = cli("recipe=lookup", "task=csj", f"data={built.folder}", *Script(lambda request: "YES").arguments())
    (deployed,) = done.folder.rglob("glossary.jsonl")
    lookup = Lookup((sense.term, sense.meaning) for sense in read_glossary(deployed))
    assert lookup.find("Our SL is in finance.") == [("service level (SL)", "thing 0")]
    assert done.metrics["lookup/found"] == 1


def test_a_build_resumes_to_the_same_bytes_and_keeps_reviews(build, tmp_path):
    generator, out, outage = Generator(), f"out={tmp_path / 'ours'}", [True]

    def answer(request):
        failing = outage and '"rating"' in request.messages[0]["content"]
        return Reply(status=Status.ERROR, error="HTTP 500") if failing else generator.reply(request)

    script = Script(answer)
    assert "calls failed (CSJ filter)" in build(out, generator=script, status=2).outcome.stderr
    outage.clear()
    script.requests.clear()
    built = build(out, generator=script)
    assert all('"rating"' in request.messages[0]["content"] for request in script.requests)
    for name in ("review.sqlite", "CSJ_clean.jsonl"):
        (built.folder / name).write_text(name)
    before = built.files
    script.requests.clear()
    assert build("dry_run=true", generator=script).outcome.record["extras"]["dry_run"]["model"]["calls"] == 0
    assert build(out, generator=script).files == before and not script.requests

    build(out, generator=lambda request: "No.", status=2)
    assert built.files == before
    changed = build(out, "build.tasks=[csj]", generator=script, terms=5).files
    assert changed["review.sqlite"] == b"review.sqlite" and not {"CSJ_clean.jsonl", "COMA.jsonl"} & set(changed)
    assert [path.read_text() for path in (tmp_path / "ours").rglob("CSJ_clean.jsonl")] == ["CSJ_clean.jsonl"]


def test_the_dry_run_counts_the_calls_and_the_budget_stops_them(cli, tmp_path):
    with Loopback(Generator(badly=0, cue=6)) as server:
        command = ["recipe=build", f"data={glossary(tmp_path)}", *server.arguments(), *QUICK]
        planned = cli(*command, "dry_run=true").record["extras"]["dry_run"]["model"]["calls"]
        assert not server.calls
        assert "budget.tokens=3000" in cli.refused(*command, "budget.tokens=3000")
        assert 0 < sum(sum(call.tokens) for call in server.calls) <= 3000
        cli(*command)
    assert planned == len(server.calls)
    assert {call.body["max_tokens"] for call in server.calls} == {1024}


def test_a_build_that_yields_nothing_fails_with_its_cause(build):
    built = build(SINGLY, "build.attempts=2", generator=lambda request: "Gladly!", terms=1, status=2)
    assert "No item was built" in built.outcome.stderr and "held no JSON object" in built.outcome.stderr
    assert len(built.script.requests) == 2 * 3 and not built.folder.exists()
    assert {drop["text"] for drop in built.table("dropped.csv") if drop["unit"] == "replies"} == {"Gladly!"}


def test_the_guesser_is_never_told_a_meaning_and_a_later_format_is_refused(cli, build):
    guesser = Script(Generator().reply)
    built = build(PAPER, *guesser.arguments("guesser"), terms=2)
    assert guesser.requests and not any("a kind of" in str(request.messages) for request in guesser.requests)
    assert built.card["models"]["guesser"] == {"name": guesser.name}
    assert all(words in built.files["README.md"].decode() for words in ("model-written", "perplexity was skipped"))
    (built.folder / "card.json").write_text(json.dumps(built.card | {"format_version": 2}))
    assert "from a later harness" in cli.refused("task=newterm", f"data={built.folder}")


def test_without_torch_the_hosted_preset_is_named(build, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    assert "build=hosted" in build("build=default", "build.tasks=[cost]", status=2).outcome.stderr
    assert build("build=default").card["audit"]["passed"]


@pytest.mark.parametrize(("preset", "calls"), [("default", 4.5), ("published", 57)])
def test_the_calls_that_a_preset_takes_for_each_term(build, preset, calls):
    without_models = ["categories=[]", "embedder.name=null", "embedder.coma=null", "scorer.name=null"]
    settings = [f"build={preset}", *FULL, *(f"build.{setting}" for setting in without_models), "dry_run=true"]
    assert build(*settings).outcome.record["extras"]["dry_run"]["model"]["calls"] == 4 * calls


def test_mistakes_in_the_settings_are_named():
    config = compose(["recipe=build", "build=hosted"])
    for change, message in [
        ({"items_per_term": 0}, "must be at least 1"),
        ({"joined": False}, "add wording@build.prompts=build."),
        ({"categories": ["old words"]}, "is no category"),
        ({"categories": ["new words"]}, "needs counts"),
        ({"categories": ["not deduced"]}, "needs embeddings"),
        ({"frequency": config["build"]["frequency"] | {"cutoff": "31/03/2023"}}, "must be a date like"),
    ]:
        with pytest.raises(UserError, match=message):
            settings_of({"build": config["build"] | change})
