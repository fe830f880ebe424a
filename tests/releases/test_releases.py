"""The promises to users: what a release offered still works, and what it stored opens whole."""

import csv
import json
import re
import shutil
import tarfile
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import pytest
import yaml

from harness import api
from harness.results import folder
from harness.results.report.page import write_report
from harness.serial import flattened
from tests.loopback import Loopback
from tests.releases.pin import HERE, INTERFACE, MANIFEST, STORED, run_in
from tests.reviewing import send, served

RELEASES = sorted(path.parent.name for path in HERE.glob(f"*/{STORED}"))
REMOVED = (
    "build.joined_prompts",
    "experiment=quickstart",
)  # choices, and the starts of keys
# These hold the time or the cost of this very run, and so differ in a replay.
UNSTEADY_METRIC = re.compile(r".*/(seconds|spent|calls|from_store)|(bill/)?(embedder|rag)/.*_tokens")
# Corrected since 3c400d2: the best rule is cross-fitted, and a difference on a team's own terms is paired by question.
CORRECTED_METRIC = re.compile(r".*best_rule.*")
CORRECTED_FOR_OWN_TERMS = re.compile(r"(.*/gain_)?(low|high)|p|p_adjusted|detectable")
STEADY_FILES = (
    *("*.tsv", "flaws.csv", "dropped.csv", "answers.csv", "forgetting.jsonl"),
    *("benchmark/*.jsonl", "lora/*.json*", "lora/adapter/*", "rag/*.jsonl", "rome/*", "memit/*"),
)


def read(path):
    return json.loads(path.read_bytes())


def is_corrected(name, run):
    return CORRECTED_METRIC.fullmatch(name) or (run.fixed_terms and CORRECTED_FOR_OWN_TERMS.fullmatch(name))


class Release:
    def __init__(self, name, place):
        self.place = place
        with tarfile.open(HERE / name / STORED) as archive:
            archive.extractall(place, filter="data")
        self.manifest, self.then = read(place / MANIFEST), read(HERE / name / INTERFACE)
        self.stored = self.contents("home/store", "home/adapted", "home/web")
        run_in(place, "replay", name)
        self.now = read(place / INTERFACE)

    def contents(self, *folders):
        files = (path for name in folders for path in (self.place / name).rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if path.name != "model.json"}

    @cached_property
    def pairs(self):
        """Each run that the release made, those inside others too, with its replay."""
        pairs = [
            (folder.load(self.place / "runs" / name), folder.load(self.place / "replayed" / name))
            for name in self.manifest["commands"]
        ]
        for then, now in pairs:
            earlier, later = (sorted(folder.children(run), key=lambda own: own.folder.name) for run in (then, now))
            lines = {own.axes.get("remedy") for own in earlier}  # a later version may add some
            pairs += zip(earlier, [own for own in later if own.axes.get("remedy") in lines], strict=True)
        return pairs


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    return Release(request.param, tmp_path_factory.mktemp("release"))


def test_the_releases_are_pinned():
    assert {"3c400d2", "b540c9f"} <= set(RELEASES)


def test_what_was_removed_has_its_upgrade_step():
    changelog = (HERE.parents[1] / "CHANGELOG.md").read_text(encoding="utf-8")
    assert not [name for name in REMOVED if name not in changelog]


def test_every_config_key_is_still_offered(release):
    then, now = release.then["config_keys"], release.now["config_keys"]
    for choice, keys in then.items():
        if choice not in REMOVED:
            lacking = {*keys, *then[""]} - {*now[choice], *now[""]}
            assert not [key for key in lacking if not key.startswith(REMOVED)], choice


def test_every_target_and_documented_name_takes_the_calls_that_it_took(release):
    for name, then in release.then["python"].items():
        if name == "harness.records.Run.aside":  # never in the manual
            continue
        now = release.now["python"][name]
        then = [each for each in then if not any(key.endswith(f".{each.strip('*=')}") for key in REMOVED)]
        positional = [[each.rstrip("=") for each in own if not each.startswith("*")] for own in (then, now)]
        assert positional[1][: len(positional[0])] == positional[0], name
        assert {each.strip("*=") for each in then} <= {each.strip("*=") for each in now}, name
        required = [{each.strip("*") for each in own if not each.endswith("=")} for own in (then, now)]
        assert required[1] - {"ctx"} <= required[0], name  # the harness itself passes ctx


@pytest.mark.parametrize("kind", ["stores", "request_keys"])
def test_the_keys_of_stored_replies_have_not_moved(release, kind):
    assert {name: release.now[kind][name] for name in release.then[kind]} == release.then[kind]


def test_every_run_folder_opens_whole(release):
    records = sorted(release.place.glob("runs/**/run.json"))
    assert len(records) > len(release.manifest["commands"])
    for record in records:
        run, result = folder.load(record.parent), api.load(record.parent)
        loaded = json.loads(json.dumps(asdict(run) | {"folder": None}))
        saved = {name: value for name, value in read(record).items() if name != "format_version"}
        saved["measures"] = [{"lower_is_better": False} | measure for measure in saved["measures"]]
        assert {name: loaded[name] for name in saved} == saved
        assert result.config == yaml.safe_load(record.with_name("config.yaml").read_bytes())
        if (metrics := record.with_name("metrics.json")).is_file():
            assert result.metrics == read(metrics)
        if (samples := record.with_name("samples.jsonl")).is_file():
            assert result.samples == list(map(json.loads, samples.read_bytes().splitlines()))
        if run.measures and not run.is_shard:
            write_report(run)
            assert run.data in result.report.read_text(encoding="utf-8")


def test_a_replay_makes_no_call_and_gives_the_same_rows_and_scores(release):
    assert not {path.name: path.read_text(encoding="utf-8") for path in release.place.glob("*.failed")}
    for then, now in release.pairs:
        assert (now.state, now.problem) == ("complete", ""), now.folder
        assert not any(model["calls"] for model in now.models.values()), now.folder
        assert list(folder.read_rows(now.folder)) == list(folder.read_rows(then.folder)), now.folder
        steady = {name: value for name, value in then.metrics.items() if not UNSTEADY_METRIC.fullmatch(name)}
        assert steady.keys() <= now.metrics.keys(), now.folder
        steady = {name: value for name, value in steady.items() if not is_corrected(name, now)}
        assert {name: now.metrics[name] for name in steady} == pytest.approx(steady), now.folder


def test_a_replay_reuses_all_that_was_adapted_and_searched(release):
    assert release.now["adapted"] == release.then["adapted"]
    assert {path.split("/")[1] for path in release.then["adapted"]} >= {"lora", "key_statistics", "rome", "rag"}
    assert release.contents("home/store", "home/adapted", "home/web") == release.stored


def test_a_replay_writes_the_same_files(release):
    seen = set()
    for then, now in release.pairs:
        for pattern in STEADY_FILES:
            for path in then.folder.glob(pattern):
                seen.add(pattern)
                content = read if path.suffix == ".json" else Path.read_bytes
                assert content(now.folder / path.relative_to(then.folder)) == content(path), path
        for path in [*then.folder.glob("certificates/*.json"), *then.folder.glob("benchmark/card.json")]:
            seen.add(path.parent.name)
            earlier, later = read(path), read(now.folder / path.relative_to(then.folder))
            for key in earlier.keys() - {"run", "model", "models", "settings", "harness"}:
                assert later[key] == earlier[key], (path, key)
            # A later version records its new settings too.
            assert flattened(earlier["settings"]).items() <= flattened(later["settings"]).items(), path
        for path in [*then.folder.glob("terms.csv"), *then.folder.glob("newterm.csv")]:  # they have gained columns
            seen.add(path.name)
            earlier, later = (
                {next(iter(row.values())): row for row in csv.DictReader(own.read_text(encoding="utf-8").splitlines())}
                for own in (path, now.folder / path.name)
            )
            assert earlier.keys() == later.keys()
            assert all(list(row.items()) == list(later[term].items())[: len(row)] for term, row in earlier.items())
        metrics = {row["metric"] for row in api.load(then.folder).comparison}  # a later version may compare more
        released = [row for row in api.load(now.folder).comparison if row["metric"] in metrics]
        for earlier, later in zip(api.load(then.folder).comparison, released, strict=True):
            figures = {n: v for n, v in earlier.items() if not (n.endswith("_folder") or is_corrected(n, now))}
            assert {name: later[name] for name in figures} == pytest.approx(figures)
    assert seen == {*STEADY_FILES, "terms.csv", "newterm.csv", "certificates", "benchmark"}


def test_an_archive_of_replies_is_imported_and_replayed(release, cli):
    assert cli("recipe=import_store", f"archive={release.place / 'replies.jsonl.gz'}").metrics["added"] > 0
    for name in ("openai", "whole_numbers"):
        replay = cli(*release.manifest["commands"][name], "budget.tokens=0")
        assert replay.rows == api.load(release.place / "runs" / name).samples


def test_a_prepared_graph_is_reused(release):
    (graph,) = release.place.glob("home/graphs/*.sqlite")
    assert graph.stat().st_mtime < (release.place / MANIFEST).stat().st_mtime


def test_a_reviewer_of_then_finds_their_answers(release):
    with served(f"data={release.place / 'reviewed'}") as site:
        status, session = send(site.port, "GET", "/api/session", release.manifest["reviewer"])
    choices = [item["answer"]["choice"] for page in session["pages"] for item in page["items"]]
    assert (status, session["name"], choices.count("none"), choices.count(None)) == (200, "Second", 1, 0)


def test_a_batch_that_was_paid_for_is_picked_up(release, cli, home):
    batch, (order,) = release.manifest["batch"], release.place.glob("home/store/*/*/batches/*.json")
    with Loopback() as server:
        server.batches, server.files = batch["batches"], batch["files"]
        command = [*batch["arguments"], *server.arguments(name="batched")]
        # The provider's address is part of the store's key, and this server has another.
        store = cli(*command, "budget.tokens=0", status=1).record["models"]["model"]["store"]
        shutil.copytree(order.parent, home / "store" / "v1" / store / "batches")
        assert cli(*command).metrics["n"] == 3
    assert not server.calls
