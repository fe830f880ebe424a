"""Which settings a remedy starts from, and how a user's remedy gets presets."""

import pytest

from harness.runs import config as configs
from harness.runs import registry
from harness.runs.config import compose
from harness.settings import instantiate

GROUPS = ("build", "lora", "rome", "memit", "rag")


@pytest.mark.parametrize(
    ("recipe", "groups"),
    [
        *((group, [group]) for group in GROUPS),
        ("remedies", GROUPS[1:]),
        ("glossary", ["build", "rag"]),
        ("evaluate", []),
    ],
)
def test_the_published_experiment_chooses_the_presets_of_the_groups_that_the_recipe_uses(recipe, groups):
    config = compose(["experiment=published", f"recipe={recipe}"])
    assert config == compose([f"recipe={recipe}", *(f"{group}=published" for group in groups)])
    assert config.keys() & GROUPS == set(groups)


def test_a_published_build_has_the_papers_wording():
    published, default = (compose(["recipe=build", *more])["build"] for more in (["experiment=published"], []))
    assert published["prompts"] == compose(["recipe=build", "wording@build.prompts=build"])["build"]["prompts"]
    assert published["prompts"] != default["prompts"]


def test_a_typed_preset_wins_over_the_published_experiment():
    assert compose(["experiment=published", "recipe=rag", "rag=bm25"])["rag"]["embeddings"] is None


def test_the_defaults_give_one_edited_model_and_a_training_that_grows_with_the_glossary():
    config = compose(["recipe=remedies"])
    assert config["rome"]["group_size"] is config["memit"]["group_size"] is None
    lora = instantiate(config["lora"], "lora", {"seed": 0})
    assert (lora.steps_for(120), lora.steps_for(3000)) == (45, 1125)


def test_without_torch_the_glossary_recipe_starts_from_presets_that_need_none(monkeypatch):
    expected = compose(["recipe=glossary", "build=hosted", "rag=bm25"])
    monkeypatch.setattr(registry, "find_spec", lambda module: None)
    monkeypatch.setattr(configs, "_composed", configs._composed.__wrapped__)
    assert compose(["recipe=glossary"]) == expected


def test_a_users_remedy_has_presets_as_a_bundled_one_does(tmp_path):
    for name, text in {
        "remedy/drill": "{_target_: a.B, size: 1}",
        "drill/long": "{defaults: [default, _self_], size: 9}",
    }.items():
        (path := tmp_path / f"{name}.yaml").parent.mkdir()
        path.write_text(text)
    assert compose(["recipe=drill", "drill=long"], tmp_path)["drill"] == {"_target_": "a.B", "size": 9}
    assert "drill" not in compose(["recipe=remedies"], tmp_path)
