"""task=mmlu, arc, gsm8k and squad, on model-written files of their shape."""

import json

import datasets
import pytest

from harness import paths
from harness.adapt.forgetting import Forgetting
from harness.adapt.remedy import Treatment
from harness.runs.config import compose
from tests.scripted import Script

RIGHT = {"mmlu": ("A", 2), "arc": ("A", 2), "gsm8k": ("9 * 8 = 72\n#### 22", 2), "squad": ("Lime.", 1)}


def sample(task):
    return paths.DATA / "samples" / task / "questions.jsonl"


@pytest.mark.parametrize("task", RIGHT)
def test_a_copy_of_the_repository_and_a_single_file_score_alike(cli, task, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    own, copy = compose([f"task={task}"])["task"], tmp_path / "copy"
    rows = list(map(json.loads, sample(task).read_text().splitlines()))
    examples = [row | {"question": f"Example: {row['question']}", "title": "other"} for row in rows]
    for split, held in ((own["split"], rows), (own["examples_split"], examples)):
        datasets.Dataset.from_list([{key: row[key] for key in rows[0]} for row in held]).to_parquet(
            copy / f"{split}.parquet"
        )
    files = [{"split": split, "path": f"{split}.parquet"} for split in (own["split"], own["examples_split"])]
    card = {"configs": [{"config_name": own["subset"] or "default", "data_files": files}]}
    (copy / "README.md").write_text(f"---\n{json.dumps(card)}\n---\n")
    reply, hits = RIGHT[task]
    for data in (copy, copy / f"{own['split']}.parquet", "sample"):
        outcome = cli(f"task={task}", f"data={data}", "prompt.shots=2", *Script(lambda request: reply).arguments())
        assert (outcome.metrics["n"], outcome.metrics["accuracy"]) == (8, hits / 8)
        assert ("Example:" in outcome.rows[0]["messages"][1]["content"]) == (data == copy)


@pytest.mark.parametrize("task", RIGHT)
def test_the_published_data_is_asked_for_at_its_revision(cli, task, monkeypatch):
    def unreachable(name, subset, revision):
        raise ConnectionError(f"{name} at {revision}")

    monkeypatch.setattr(datasets, "load_dataset", unreachable)
    own = compose([f"task={task}"])["task"]
    message = cli.refused(f"task={task}", "model=recorded")
    assert len(own["revision"]) == 40 and f"{own['dataset']} at {own['revision']}" in message and "data=" in message


@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ([], 1024),
        (["model=llama3"], 1024),
        (["model=gpt-5.4-mini"], 4096),
        (["model.max_tokens=64"], 64),
        (["model=recorded"], None),
    ],
)
def test_gsm8k_gives_a_model_room_unless_the_command_sets_a_limit(settings, limit):
    assert compose(["task=gsm8k", *settings])["model"].get("max_tokens") == limit


def test_typing_a_models_own_limit_gives_the_settings_that_it_has_in_other_tasks():
    assert (
        compose(["task=gsm8k", "model=llama3", "model.max_tokens=512"])["model"] == compose(["model=llama3"])["model"]
    )


def test_the_check_on_forgetting_gives_room_too(ctx):
    assert (
        Forgetting(run=ctx.run, ctx=ctx, text=None, questions="sample", task="gsm8k")._quiz["model"]["max_tokens"]
        == 1024
    )


def test_a_task_serves_as_the_check_on_forgetting(ctx):
    before, after = Script(lambda request: "22"), Script(lambda request: "0")
    ctx.run.config["model"] = compose(before.arguments())["model"]
    check = Forgetting(run=ctx.run, ctx=ctx, text=None, questions="sample", task="gsm8k")
    assert check.after("LoRA", Treatment(model={"name": after.name})).questions.value == -2 / 8
