import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml
from hydra.types import RunMode
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from harness import paths
from harness.cli.main import main
from harness.records import AXES
from harness.runs import config as configs
from harness.runs.overrides import quoted
from harness.settings import target_of
from tests.newterm_files import sample_rows, write_results
from tests.scripted import Script

FEW = ("task=cost", "data=sample", "limit=4")
# Files further down are shared parts, which these include.
CONFIGS = [
    f"{path.parent.name.replace('remedy', 'recipe').removesuffix('s')}={path.stem}"
    for path in sorted([*paths.CONF.glob("*/*.yaml"), *(paths.ROOT / "recipes").rglob("*.yaml")])
    if path.parent.name != "editing"  # parts of rome and memit
]
OF_RECIPES = ("build=", "lora=", "rome=", "memit=", "rag=", "forgetting=", "experiment=cpu", "experiment=newterm")


@pytest.fixture
def model():
    return Script(lambda request: "A").arguments()


@pytest.mark.parametrize("choice", CONFIGS)
def test_every_config_composes_and_names_real_code(choice):
    configs.use_configs(None)
    config = OmegaConf.to_container(
        configs.compose_tree([choice, *["recipe=glossary"] * choice.startswith(OF_RECIPES)])
    )
    for key in (
        *AXES,
        "recipe",
        *(key for key, node in config.items() if isinstance(node, dict) and "_target_" in node),
    ):
        assert callable(target_of(config[key], key))


@pytest.mark.parametrize("arguments", [["rag=bm25"], ["lora.steps=3"], ["recipe=lora", "experiment=cpu"]])
def test_a_setting_of_another_recipe_names_the_recipe(cli, arguments):
    assert "recipe=" in cli.refused(*arguments)


@pytest.mark.parametrize(
    "overrides",
    [
        ["task=coma", "model=smollm", "limit=1", "+model.chat_options.n=1", "data='a b'", "++model.version=1"],
        ["lora.rank=2", "recipe=remedies", "experiment=cpu", "recipe.remedies=[lora]", "lora.rank=3"],
        ["model=openai", "model.name=x", "model.prices={input:2,output:8}", "model.stop=[a]", "+model.extra={a:1}"],
        ["model@grader=openai", "grader.name=${data}", "data=x", "gate.at_least=0.5", "hydra.job.name=x"],
        ["model=hf", "model.name=x", "~model.stop", "+model.stop=[b]"],
    ],
)
def test_values_are_applied_to_a_shared_tree_as_hydra_applies_them(overrides):
    configs.use_configs(None)
    by_hydra = configs.hydra_app().compose_config("config", overrides, RunMode.RUN, from_shell=False)
    for _ in range(2):
        assert configs.resolved(tree := configs.compose_tree(overrides)) == configs.resolved(by_hydra)
        assert tree.hydra.overrides.task == by_hydra.hydra.overrides.task


def test_an_experiment_can_save_a_sweep(cli, model, tmp_path):
    (tmp_path / "experiment").mkdir()
    grid = "# @package _global_\nhydra:\n  sweeper:\n    params:\n      prompt: BASE,GOLD\n"
    (tmp_path / "experiment" / "both.yaml").write_text(grid)
    outcome = cli("--config-dir", tmp_path, "experiment=both", *FEW, *model)
    assert [cell.record["axes"]["prompt"] for cell in outcome.cells] == ["BASE", "GOLD"]


def test_help_lists_the_choices_without_heavy_imports():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "harness", "--help"], capture_output=True, text=True
    )
    assert all(word in done.stdout for word in ("PLACEBO", "llama3", "guessing", "python -m harness -m"))
    assert not re.search(r"\b(hydra|torch|mlflow|numpy)\b", done.stderr)


def test_no_arguments_is_the_quick_start_and_any_argument_is_not(monkeypatch):
    from harness.cli.command import Command

    commands = []

    def run(command):
        commands.append((command.config["data"], bool(command.sweep)))
        return SimpleNamespace(state="complete", gate="")

    monkeypatch.setattr(Command, "run", run)
    main([])
    main(["task=coma"])
    assert commands == [("demo", False), (None, False)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["prompt=few_shot"], "FEW_SHOT_GOLD"),
        (["recipe=nonsense"], "evaluate"),
        (["modle=llama3"], "no setting modle"),
        (["+model.temprature=1"], "no setting model.temprature"),
        (["model=hf"], "model.name needs a value"),
        (["limit=ten"], "limit must be a whole number"),
        (["limit=0"], "at least 1"),
        (["year=2021"], "multilingual"),
        (["prompt.answer=guess"], "generate, letter, likelihood"),
        (["prompt=BASE,GOLD"], "Add -m"),
        (["coma"], "key=value"),
        (["data=nowhere"], "no such file or folder"),
        (["model=recorded"], "data="),
        (["penalty=confidence", "penalty.threshold=1"], "below 1"),
        (["penalty=length", "penalty.per_token=-1"], "cannot be negative"),
        (["grader.name=x"], "model@grader"),
        (["-m", "prompt=BASE,NONSENSE"], "NONSENSE"),
        (["data=sample", "limit=1", "model=flan-t5-small", "model.device=nonsense"], "nonsense"),
    ],
)
def test_a_mistake_gets_a_few_lines(cli, arguments, words):
    message = cli.refused(*arguments).partition("Error: ")[2]
    assert words in message
    assert message.count("\n") <= 4


@pytest.mark.parametrize(
    "argument",
    [
        "+model.api_key=test-key-123",
        "model.base_url=http://me:test-key-123@127.0.0.1:1",
        "OPENAI_API_KEY=test-key-123",
        "model.key_file=test-key-123",
        "model.key_env=test-key-123",
    ],
)
def test_a_key_on_the_command_line_is_refused_and_goes_nowhere(cli, tmp_path, argument):
    assert "test-key-123" not in cli.refused("-m", argument)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["données", "terms (1)", "a=b", "a,b", "it's", "${x}", "010"])
def test_paths_need_no_quoting(cli, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_results(tmp_path / name / "COST_m.jsonl", sample_rows("COST")[:2])
    assert cli("task=cost", "model=recorded", f"data={name}", f"out={name} out").metrics["accuracy"] == 1


@given(st.text(alphabet="a\\'\"${}:, =[]é", min_size=1))
def test_quoted_text_comes_back_as_it_was(text):
    from hydra.core.override_parser.overrides_parser import OverridesParser

    value = OverridesParser.create().parse_override(f"data={quoted(text)}").value()
    assert OmegaConf.create({"data": value}).data == text


def test_a_run_folder_holds_what_is_needed_to_trace_its_numbers(cli, model):
    outcome = cli(*FEW, *model, "prompt=GOLD")
    assert yaml.safe_load((outcome.folder / "config.yaml").read_bytes())["prompt"]["meaning"] == "gold"
    assert outcome.metrics["accuracy"] == pytest.approx(sum(row["correct"] for row in outcome.rows) / 12)
    assert outcome.metrics.keys() >= {"n", "score", "score_low", "errors", "unparsed", "refused", "cut_off"}
    record = outcome.record
    assert (record["format_version"], record["state"]) == (1, "complete")
    assert len(record["data_hashes"]["COST.jsonl"]) == 64
    assert "transformers" in record["libraries"]


def test_out_never_overwrites(cli, model, tmp_path):
    first = cli(*FEW, *model)
    rows = (first.folder / "samples.jsonl").read_bytes()
    cli(*FEW, *model, "prompt=GOLD", f"out={first.folder}")
    assert [path.read_bytes() for path in first.folder.glob("earlier/*/samples.jsonl")] == [rows]
    (tmp_path / "config.yaml").write_text("mine")
    assert "not from a run" in cli.refused(*FEW, *model, f"out={tmp_path}")
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_a_users_file_with_the_name_of_an_export_is_set_aside(cli, model, tmp_path):
    (tmp_path / "comparison.tex").write_text("mine")
    cli("-m", *FEW, *model, "prompt=BASE,GOLD", f"out={tmp_path}")
    assert [path.read_text() for path in tmp_path.glob("earlier/*/comparison.tex")] == ["mine"]


def test_a_mistake_leaves_an_earlier_result_in_place(cli, model):
    first = cli(*FEW, *model)
    files = {path: path.read_bytes() for path in first.folder.rglob("*") if path.is_file()}
    cli.refused("task=cost", "data=nowhere", *model, f"out={first.folder}")
    note = first.folder / "failed.txt"
    assert "nowhere" in note.read_text(encoding="utf-8")
    note.unlink()
    assert {path: path.read_bytes() for path in first.folder.rglob("*") if path.is_file()} == files


def test_default_folders_are_new_and_readable_and_a_mistake_leaves_none(model, home):
    assert main(["data=nowhere", "tracking=false"]) == 2
    assert [main([*FEW, *model, "tracking=false"]) for _ in range(2)] == [0, 0]
    names = [path.name for path in (home / "runs").iterdir()]
    assert len(names) == 2
    assert all("_cost_BASE_script" in name for name in names)


def test_a_sweep_survives_a_failing_cell(cli):
    def answer(request):
        if len(request.messages) > 2:
            raise RuntimeError("no shots, please")
        return "A"

    outcome = cli("-m", *FEW, "prompt=BASE,FEW_SHOT,GOLD", *Script(answer).arguments(), status=1)
    assert [cell.record["state"] for cell in outcome.cells] == ["complete", "failed", "complete"]
    assert "no shots, please" in outcome.stderr
    assert outcome.json("comparison.json")[0]["pairs"] == 12


def test_a_users_config_cannot_hide_behind_a_bundled_name(cli, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "llama3.yaml").write_text("name: mine")
    assert "Rename it" in cli.refused("--config-dir", tmp_path, "model=llama3")
