"""A built benchmark is evaluated only while it is whole, and its remedies follow its glossary."""

import json

import pytest

from harness.records import FAILURE_NOTE, Reply, Status
from tests.newterm_files import write_rows
from tests.scripted import Script

EVALUATE = ["task.templates=[0]", *Script(lambda request: "A").arguments()]


@pytest.mark.parametrize("count", [2, 40, 0])
def test_a_file_with_other_rows_than_its_card_says_is_refused_until_the_card_is_corrected(build, cli, count):
    built = build()
    rows, data = built.rows("CSJ"), f"data={built.outcome.folder}"
    write_rows(built.folder / "CSJ.jsonl", (rows * 40)[:count])
    if not count:
        (built.folder / "CSJ.jsonl").unlink()
    for command in ([*EVALUATE, data], [*EVALUATE, f"data={built.folder / 'COMA.jsonl'}"]):
        message = " ".join(cli.refused(*command).split())
        assert f"its card says {len(rows)} rows" in message and f'"csj": {count}' in message
    assert "its card says" in build(f"build.extend={built.folder}", status=2).outcome.stderr
    card = built.card
    card["items"]["csj"] = count
    (built.folder / "card.json").write_text(json.dumps(card))
    assert cli(*EVALUATE, data).metrics["n"] == sum(card["items"].values())


@pytest.mark.parametrize("extend", [False, True])
def test_a_benchmark_whose_rebuild_failed_is_refused_until_a_build_succeeds(build, cli, tmp_path, extend):
    ours = tmp_path / "ours"
    settings = [f"out={ours}", *[f"build.extend={ours}"] * extend]
    build(settings[0])
    build(*settings, terms=5, generator=lambda request: Reply(status=Status.ERROR, error="down"), status=2)
    for data in (ours, ours / "benchmark"):
        assert "Repeat the build" in cli.refused(*EVALUATE, f"data={data}")
    again = build(*settings, terms=5)
    assert cli(*EVALUATE, f"data={ours}").metrics["n"] == sum(again.card["items"].values())


def test_the_note_of_a_failed_command_holds_a_benchmark_back_until_it_is_deleted(build, cli):
    built = build()
    (note := built.outcome.folder / FAILURE_NOTE).write_text("There is no file glossary.csv.\n")
    assert FAILURE_NOTE in cli.refused(*EVALUATE, f"data={built.folder}")
    note.unlink()
    assert cli(*EVALUATE, f"data={built.folder}").metrics["n"] == sum(built.card["items"].values())


def test_lookup_deploys_the_glossary_file_alone(build, cli):
    built = build()
    _, changed, *same = built.rows("new_terms")
    write_rows(built.folder / "new_terms.jsonl", now := [changed | {"meaning": "something else now"}, *same])
    study = cli("recipe=lookup", "task=coma", *EVALUATE, f"data={built.folder}")
    deployed = map(json.loads, (study.folder / "deploy/lookup/glossary.jsonl").read_text().splitlines())
    assert [(row["term"], row["meaning"]) for row in deployed] == [(row["term"], row["meaning"]) for row in now]
