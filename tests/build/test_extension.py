import json
import re
import shlex
import shutil

import pytest

from harness.tasks.newterm.files import SAMPLE
from tests.browser import chromium
from tests.generating import QUICK, SINGLY, Generator, glossary
from tests.newterm_files import write_rows
from tests.reviewing import BrowserReviewer, gold_of, served
from tests.scripted import Script

TASKS = ("COMA", "COST", "CSJ")


def terms_in(path):
    return [line.split("\t")[0] for line in path.read_text().splitlines()]


def asked_in(cli, built):
    outcome = cli("task=newterm", "task.templates=[0]", f"data={built.folder}", *Script(lambda _: "A").arguments())
    return {row["question"] for row in outcome.rows}


def test_only_new_and_changed_terms_are_built_and_the_card_says_which(build, tmp_path):
    old = build(SINGLY, f"out={tmp_path / 'old'}", terms=6)
    path = glossary(tmp_path, 7)
    removed, changed, *same, added = terms_in(path)
    lines = path.read_text().splitlines()
    (edited := tmp_path / "edited.txt").write_text("\n".join([f"{changed}\tsomething else now", *lines[2:]]))
    new = build(
        SINGLY, f"data={edited}", f"build.extend={tmp_path / 'old'}"
    )  # another generator, so no reply is stored
    assert {request.item_id for request in new.script.requests} == {changed, added}
    for task in TASKS:
        kept = [row for row in old.rows(task) if row["term"] in same]
        assert kept and new.rows(task)[: len(kept)] == kept
        assert {row["term"] for row in new.rows(task)[len(kept) :]} == {changed, added}
        assert new.card["extended"]["items_kept"][task.lower()] == len(kept)
    assert [row["term"] for row in new.rows("new_terms")] == [changed, *same, added]
    assert new.rows("term_generation")[:4] == old.rows("term_generation")[2:]
    assert [new.card["extended"][how] for how in ("added", "changed", "removed")] == [[added], [changed], [removed]]
    assert f"Earlier items were written by {old.script.name}" in new.files["README.md"].decode()
    assert new.card["audit"]["passed"] and str(tmp_path) not in json.dumps(new.card)


def test_old_and_new_runs_compare_on_the_items_that_they_share(build, cli, tmp_path):
    old = build(f"out={tmp_path / 'old'}")
    new = build(f"build.extend={old.folder}", terms=5)
    model = Script(lambda request: "A").arguments()
    runs = [cli("task=coma", "task.templates=[0]", f"data={own.folder}", *model).folder for own in (old, new)]
    compared = cli("recipe=compare", f"runs=[{runs[0]},{runs[1]}]")
    (pair,) = compared.json("comparison.json")
    assert (pair["pairs"], pair["difference"]) == (len(old.rows("COMA")), 0)


def test_reviews_go_with_their_items(build, cli, tmp_path):
    old = build(f"out={tmp_path / 'old'}", "build.tasks=[coma]", terms=4)
    gold, rejected = gold_of(old.folder), old.rows("COMA")[0]["question"]
    with served(f"data={old.folder}") as site, chromium() as browser:
        reviewer = BrowserReviewer(browser, site).join("Reviewer", 99)
        reviewer.answer_all(lambda question, options: "None" if rejected in question else gold(question, options))
    before = old.files
    new = build(f"build.extend={old.folder}", "build.tasks=[coma]", terms=5)
    assert old.files == before
    assert asked_in(cli, new) == {row["question"] for row in new.rows("COMA")} - {rejected}
    counts, reviewed = cli("recipe=review_export", f"data={new.folder}").metrics, len(old.rows("COMA"))
    assert (counts["kept"], counts["rejected"]) == (reviewed - 1, 1)
    assert counts["unreviewed"] == len(new.rows("COMA")) - reviewed > 0


def test_a_benchmark_can_be_extended_in_its_own_folder(build, tmp_path):
    rows = build(out := f"out={tmp_path / 'ours'}").rows("CSJ")
    new = build(out, f"build.extend={tmp_path / 'ours'}", terms=5)
    assert new.rows("CSJ")[: len(rows)] == rows and len(new.card["extended"]["added"]) == 1


def test_with_nothing_new_no_call_is_made_or_planned(build):
    new = build("data=sample", "build.extend=sample")
    assert not new.script.requests
    assert all(new.files[f"{task}.jsonl"] == (SAMPLE / f"{task}.jsonl").read_bytes() for task in TASKS)
    assert not build("data=sample", "build.extend=sample", "dry_run=true").script.requests


def test_a_shortcut_in_the_old_items_fails_the_audit_and_costs_no_item(build, tmp_path):
    old = build("build.tasks=[coma]", "build.items_per_term=4", terms=8)
    shutil.copytree(old.folder, leaky := tmp_path / "leaky")
    rows = old.rows("COMA")
    for row in rows:
        row["choices"][row["gold"]] += " and so on" * 9
    (leaky / "COMA.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    new = build(f"build.extend={leaky}", "build.tasks=[coma]", terms=9, status=1)
    assert new.rows("COMA")[: len(rows)] == rows and len(new.rows("COMA")) > len(rows)
    assert not new.card["audit"]["passed"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["build.extend=nowhere (1)"], "there is no such folder"),
        (["build.extend={}"], "has no COMA.jsonl"),
        (["build.extend=sample", "build.tasks=[csj]"], "build.tasks=[coma,cost,csj]"),
    ],
)
def test_a_wrong_earlier_benchmark_is_refused_before_any_call(cli, tmp_path, settings, message):
    script, given = Script(Generator().reply), [setting.format(tmp_path) for setting in settings]
    assert message in cli.refused("recipe=build", f"data={glossary(tmp_path)}", *QUICK, *script.arguments(), *given)
    assert not script.requests


def test_the_glossary_recipe_points_to_an_earlier_benchmark_with_most_of_the_terms(cli, tmp_path):
    teacher = Script(Generator().reply)
    command = ["recipe=glossary", "recipe.remedies=[]", "task.templates=[0]", *QUICK, *teacher.arguments("teacher")]
    command += [f"data={glossary(tmp_path, 4)}", *Script(lambda request: "A").arguments()]
    assert "build.extend" not in cli(*command).stderr + cli(*command).stderr
    added = terms_in(glossary(tmp_path, 5))[-1]
    (setting,) = shlex.split(re.search(r"reviews, add (.*)", cli(*command, "dry_run=true").stderr)[1])
    teacher.requests.clear()
    assert "build.extend" not in cli(*command, setting).stderr
    meaning = glossary(tmp_path, 5).read_text().splitlines()[-1].removeprefix(f"{added}\t")
    writing = [request for request in teacher.requests if request.temperature]
    assert writing and all(meaning in request.messages[-1]["content"] for request in writing)


def test_one_new_term_borrows_its_wrong_endings_from_the_kept_items(build, tmp_path):
    settings = (SINGLY, "build.tasks=[coma]")
    old = build(*settings, f"out={tmp_path / 'old'}", generator=Generator(badly=0).reply, terms=8)
    new = build(*settings, f"build.extend={old.folder}", generator=Generator(badly=0).reply, terms=9)
    added = new.rows("COMA")[len(old.rows("COMA")) :]
    assert added and {row["term"] for row in added} == {terms_in(glossary(tmp_path, 9))[-1]}
    answers = {row["choices"][row["gold"]] for row in old.rows("COMA")}
    assert all(len(answers.intersection(row["choices"])) == 3 for row in added)


def test_a_new_term_whose_candidates_all_fail_is_neither_announced_nor_doubted(build, tmp_path):
    settings, generator = (SINGLY, "build.tasks=[coma]"), Generator(badly=0)
    old = build(*settings, f"out={tmp_path / 'old'}", generator=generator.reply, terms=8)

    def undecided(request):
        return re.sub(r'"letters": \[.*?\]', '"letters": ["A", "B", "C", "D", "E", "F"]', generator.reply(request))

    new = build(*settings, f"build.extend={old.folder}", generator=undecided, terms=9)
    assert terms_in(glossary(tmp_path, 9))[-1] in new.card["terms_without_items"]
    told = (new.folder / "README.md").read_text(encoding="utf-8")
    assert "Items kept" in told and "Terms added" not in told and "by luck" not in told


@pytest.mark.parametrize("out", ["old", "new"])
def test_what_a_clean_file_left_out_stays_out(build, cli, tmp_path, out):
    old = build(f"out={tmp_path / 'old'}")
    rejected, *kept = old.rows("CSJ")
    write_rows(old.folder / "CSJ_clean.jsonl", kept)
    for terms in (5, 6):
        old = build(f"build.extend={old.folder}", f"out={tmp_path / out}", terms=terms)
        everything = {row["question"] for task in ("COMA", "CSJ") for row in old.rows(task)}
        assert everything - asked_in(cli, old) == {rejected["question"]}


def test_the_card_names_a_glossary_inside_the_working_folder(build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (tmp_path / build(SINGLY, terms=4).card["source"]).is_file()
