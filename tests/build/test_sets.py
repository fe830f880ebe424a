"""Counterbalanced sets, and the check with a masked term for the items that are in none."""

import json
import re
from collections import Counter, defaultdict

import pytest

from harness import paths
from harness.serial import seeded
from tests.generating import QUICK, SINGLY, Generator, glossary, showing, shows
from tests.scripted import Script

FULL = ("build.items_per_term=4", "build.candidates_per_item=2")


def sets_in(rows):
    sets = defaultdict(list)
    for row in rows:
        sets[row["set"]].append(row)
    return list(sets.values())


def frame(row):
    return row["question"].replace(row["term"], "_")


def assert_balanced(built):
    for rows in sets_in(built.rows("COMA")):
        assert len({(frame(row), *row["choices"]) for row in rows}) == 1
        assert sorted(row["gold"] for row in rows) == [0, 1, 2, 3] and len({row["term"] for row in rows}) == 4
        assert all(shows(row["meaning"], row["choices"][row["gold"]]) for row in rows)
    for rows in sets_in(built.rows("CSJ")):
        assert len(rows) == len({(frame(row), row["gold"]) for row in rows}) == 4
        assert len({(row["term"], row["gold"]) for row in rows}) == 4
        assert len({frame(row) for row in rows}) == len({row["term"] for row in rows}) == 2
        assert all(row["gold"] == shows(row["meaning"], row["question"]) for row in rows)
    assert built.card["audit"]["passed"]


def per_term(built, task):
    return Counter(row["term"] for row in built.rows(task))


def last_message(request):
    return request.messages[-1]["content"]


def test_a_model_that_ignores_the_term_scores_exactly_chance(build, cli):
    built = build(*FULL, terms=9)
    assert_balanced(built)
    assert list(built.card["items"]) == ["coma", "csj"]
    assert all(sum(n >= 4 for n in per_term(built, task).values()) == 9 for task in ("COMA", "CSJ"))

    def by_wording(request):
        return ("ABCD" if "\nA. " in last_message(request) else ["YES", "NO"] * 2)[len(last_message(request)) % 4]

    for task, chance in (("coma", 0.25), ("csj", 0.5)):
        model = Script(by_wording).arguments()
        masked = cli(f"task={task}", "task.templates=[0]", "prompt=MASKED", f"data={built.folder}", *model)
        assert masked.metrics["accuracy"] == chance


def test_the_writer_is_not_told_the_terms(build, tmp_path):
    terms = ["pelican", "violin", "biscuit", "meadow"]
    (path := tmp_path / "own.txt").write_text(
        "".join(f"{t}\ta {t} in bay {n} of hall {n}0\n" for n, t in enumerate(terms))
    )
    script = Script(lambda request: "{}")
    build(f"data={path}", generator=script, status=2)
    assert script.requests and not any(term in str(own.messages) for own in script.requests for term in terms)


def test_a_set_goes_as_a_whole_and_its_other_terms_are_tried_in_fresh_blocks(build):
    generator = Generator(badly=0)

    def doubting_one(request):
        reply = generator.reply(request)
        if request.item_id == "lotelox":
            return re.sub(r'"rating": \d+', '"rating": 5', re.sub(r'"letters": \[.*?\]', '"letters": []', reply))
        return reply

    once, twice = (build(FULL[0], f"build.candidates_per_item={n}", generator=doubting_one, terms=9) for n in (1, 2))
    for built in (once, twice):
        assert_balanced(built)
        assert built.card["terms_without_items"] == ["lotelox"]
        dropped = sum(drop["count"] for drop in built.card["dropped"] if drop["unit"] == "candidates")
        assert sum(built.card["candidates"].values()) == dropped + sum(built.card["items"].values())
        assert built.card["yield"]["COMA filter"]["asked"] == built.card["candidates"]["coma"]
    assert once.card["items"]["coma"] == 4 * (9 - 4) < twice.card["items"]["coma"]


def test_no_set_is_kept_whose_misuse_is_an_everyday_sense(build):
    built = build(generator=Generator(badly=0, everyday=9).reply)
    assert built.card["items"]["csj"] == 0
    assert Counter(row["reason"] for row in built.table("dropped.csv")) == {
        "makes sense in an everyday meaning of the term": 4,
        "is in a set that lost another item": 4,
    }


@pytest.mark.parametrize(
    ("premise", "endings", "reason"),
    [
        ("We saw a zorvit there.", ["we ran", "we hid", "we sang", "we wept"], '"a" or "an"'),
        ("We saw the zorvits there.", ["we ran", "we hid", "we sang", "we wept"], "changes the form"),
        ("We saw the zorvit there.", ["we ran", "we hid", "we sang"], "one different text"),
        ("We saw the zorvit there.", ["we ran", "we hid", "we sang", "We ran."], "one different text"),
        ("We saw the zorvit there.", [f"{n} owls, cats, dogs and pigs" for n in range(4)], "names meaning 1"),
    ],
)
def test_a_set_whose_wording_would_point_to_a_term_is_unusable(build, tmp_path, premise, endings, reason):
    (path := tmp_path / "own.txt").write_text("owl\tlate van\ncat\tlost key\ndog\twet box\npig\tslow till\n")
    reply = json.dumps({"set": {"premise": premise, "endings": endings}})
    assert reason in build(f"data={path}", "build.tasks=[coma]", generator=lambda _: reply, status=2).outcome.stderr


def test_a_generator_that_repeats_itself_makes_no_item_twice(build):
    generator = Generator(badly=0)

    def repeating(request):
        if not request.temperature:
            return generator.reply(request)
        meanings = re.findall(r"(?m)^\d\. (.*)", last_message(request))
        endings = [showing(seeded(0), meaning) for meaning in meanings]
        return json.dumps({"set": {"premise": "We saw the zorvit there.", "endings": endings}})

    built = build(*FULL, "build.tasks=[coma]", generator=repeating)
    assert len(built.rows("COMA")) == 4 < built.card["candidates"]["coma"] and built.card["audit"]["passed"]


def test_fewer_than_four_terms_cost_no_call(build):
    built = build(terms=3, status=2)
    assert "so add terms" in built.outcome.stderr and not built.script.requests
    planned = " ".join(build("dry_run=true", terms=3).outcome.stdout.split())
    assert "so add terms" in planned and "can detect" not in planned


def test_an_extension_keeps_whole_sets_and_replaces_those_of_a_removed_term(build, tmp_path):
    old = build(*FULL, f"out={tmp_path / 'old'}", terms=9)
    gone, *rest = glossary(tmp_path, 10).read_text().splitlines()
    (edited := tmp_path / "edited.txt").write_text("\n".join(rest))
    new = build(*FULL, f"data={edited}", f"build.extend={old.folder}", generator=old.script)
    assert_balanced(new)
    for task in ("COMA", "CSJ"):
        kept = [rows for rows in sets_in(old.rows(task)) if gone.split()[0] not in [row["term"] for row in rows]]
        assert kept and sets_in(new.rows(task))[: len(kept)] == kept
        assert per_term(new, task).keys() == {line.split()[0] for line in rest}
        assert min(per_term(new, task).values()) >= 3
    assert not build(*FULL, f"build.extend={old.folder}", terms=9).script.requests


def test_a_benchmark_without_sets_is_extended_in_all_its_tasks(build, tmp_path):
    old = build(SINGLY, f"out={tmp_path / 'old'}")
    new = build(f"build.extend={old.folder}", terms=5)
    for task in ("COMA", "COST", "CSJ"):
        rows = old.rows(task)
        assert new.rows(task)[: len(rows)] == rows and len(new.rows(task)) > len(rows)


def masked_requests(script):
    return [request for request in script.requests if "not told" in request.messages[0]["content"]]


def test_cost_items_that_the_guesser_answers_with_the_term_masked_are_dropped(build):
    guesser = Script(Generator(badly=0, sees_through=True).reply)
    built = build(*FULL, "build.tasks=[cost]", "build.tolerance=1", *guesser.arguments("guesser"))
    assert all(row["choices"][row["gold"]].lower() == row["term"] for row in built.rows("COST"))
    assert "is answered without the term" in {row["reason"] for row in built.table("dropped.csv")}
    assert masked_requests(guesser) and not masked_requests(built.script)
    for request in guesser.requests:
        prompt = last_message(request)
        assert ". Zorvit" in prompt and request.item_id not in prompt.lower() and "a kind of" not in prompt


@pytest.mark.parametrize(
    ("teacher", "guesser", "checker"),
    [("other", None, "other"), ("tested", "other", "other"), ("other", "tested", "other"), ("tested", None, None)],
)
def test_the_model_under_test_never_decides_what_is_dropped_as_guessable(cli, tmp_path, teacher, guesser, checker):
    def answer(request):
        return Generator(badly=0).reply(request) if "JSON" in request.messages[0]["content"] else "A"

    scripts = {"tested": Script(answer), "other": Script(answer)}
    models = [*scripts["tested"].arguments(), *scripts[teacher].arguments("teacher")]
    models += scripts[guesser].arguments("guesser") if guesser else []
    settings = ["recipe.remedies=[]", "task.templates=[0]", *QUICK, "task=cost"]
    cli("recipe=glossary", f"data={glossary(tmp_path)}", *settings, *models)
    assert [name for name, script in scripts.items() if masked_requests(script)] == [checker] * bool(checker)
    (card,) = (paths.home() / "benchmarks").glob("*/README.md")
    assert ("No model tried" in card.read_text(encoding="utf-8")) == (checker is None)
