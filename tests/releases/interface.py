"""What the importable harness offers, and the literal keys under which it stores replies."""

import importlib
import inspect
from enum import Enum

from omegaconf import OmegaConf

from harness import paths
from harness.records import Request
from harness.runs.assembly import assemble
from harness.runs.config import compose_tree, resolved, use_configs
from harness.serial import flattened

DOCUMENTED_MODULES = ("harness.api", "harness.parts", "harness.records")
DOCUMENTED_NAMES = (
    "harness.api.UserError",
    "harness.errors.Halt",
    "harness.results.report.page.write_report",
    "harness.runs.context.Context",
    "harness.adapt.remedy.Outcome",
    "harness.adapt.remedy.Remedy",
    "harness.adapt.remedy.RemedyInput",
    "harness.adapt.remedy.Treatment",
    "harness.results.present.present",
    "harness.report.Report",
    "harness.report.Table",
)
EVERY_REMEDY = "recipe.remedies=[lookup,lora,distill,rome,memit,rag]"  # a config holds only the remedies that it tries
# What a choice in each group needs beside it to compose.
GROUPS = {
    **{group: [] for group in ("task", "prompt", "judge", "penalty", "wording", "recipe", "model")},
    **{group: [f"recipe={group}"] for group in ("build", "lora", "rome", "memit", "rag")},
    "forgetting": ["recipe=rag"],
    "experiment": ["recipe=remedies", EVERY_REMEDY],
}
_HELLO = ({"role": "system", "content": "Be brief."}, {"role": "user", "content": "Grüße, 新词?"})
REQUESTS = {
    "plain": Request(messages=_HELLO, item_id="a hint", shared_messages=1),
    "scored": Request(messages=_HELLO, candidates=("A", "B")),
    "second draw": Request(messages=_HELLO, draw=1),
    "sampled": Request(messages=_HELLO, temperature=0.7),
    "greedy": Request(messages=_HELLO, temperature=0.0),
}


def interface(hub):
    """`hub` is the Hugging Face cache in use. It gains a made-up revision of each bundled local model."""
    configs = {choice: _composed(choice, beside) for choice, beside in _choices()}
    keys = {choice: flattened(config) for choice, config in configs.items()}
    keys["task=explain"]["grader"] = None  # this task chooses a grader, whose settings take the key's place
    targets = {value for own in keys.values() for key, value in own.items() if key.endswith("_target_")}
    models = {choice: _stored(config, hub) for choice, config in configs.items() if choice.startswith("model=")}
    everywhere = set.intersection(*map(set, keys.values()))
    return {
        "config_keys": {"": sorted(everywhere)}
        | {choice: sorted(own.keys() - everywhere) for choice, own in keys.items()},
        "python": {name: shape for path in sorted({*targets, *_documented()}) for name, shape in _shapes(path)},
        "stores": {choice: model.store.folder.name for choice, model in models.items()},
        "request_keys": {
            f"{choice} {name}": models[choice].key(request)
            for choice in ("model=smollm", "model=gpt-5.4-mini")
            for name, request in REQUESTS.items()
        },
    }


def _choices():
    for group, beside in GROUPS.items():
        folder = paths.ROOT / "recipes" if group == "recipe" else paths.CONF / group
        yield from ((f"{group}={path.stem}", beside) for path in sorted(folder.glob("*.yaml")))
    yield "recipe=glossary", [EVERY_REMEDY]
    for path in sorted((paths.CONF / "remedy").glob("*.yaml")):
        yield f"recipe={path.stem}", []
        yield from [(f"{path.stem}=default", GROUPS[path.stem])] if path.stem in GROUPS else []


def _composed(choice, beside):
    """With a placeholder for each setting that the user must give."""
    use_configs(None)
    tree = compose_tree([*beside, choice, *["model.temperature=0"] * (choice == "model=gemini")])  # its upgrade step
    for key in OmegaConf.missing_keys(OmegaConf.masked_copy(tree, [key for key in tree if key != "hydra"])):
        OmegaConf.update(tree, key, "http://127.0.0.1:9/v1" if key.endswith("url") else "pinned/any")
    config = resolved(tree)
    return config if choice.startswith("wording=") else config | {"wording": None}


def _stored(config, hub):
    if "prompt_at" in config["model"]:  # one of two settings is needed, so neither is marked as missing
        config["model"]["prompt_at"] = "query"
    if "device" in config["model"]:
        config["model"]["device"] = "cpu"
        snapshot = hub_folder(hub, config["model"]["name"], config["model"]["revision"])
        (snapshot / "config.json").write_text("{}")
    return assemble(config | {"wording": {}, "data": "unread"}).models["model"]


def hub_folder(hub, name, revision=None):
    """The folder of a model's files in the cache, at a revision that never changes."""
    repository, commit = hub / f"models--{name.replace('/', '--')}", revision or "1" * 40
    (repository / "refs").mkdir(parents=True, exist_ok=True)
    (repository / "refs" / "main").write_text(commit)
    (snapshot := repository / "snapshots" / commit).mkdir(parents=True, exist_ok=True)
    return snapshot


def _documented():
    for module in map(importlib.import_module, DOCUMENTED_MODULES):
        for name, value in vars(module).items():
            own = getattr(value, "__module__", module.__name__) == module.__name__ and not inspect.ismodule(value)
            if own and not name.startswith("_"):
                yield f"{module.__name__}.{name}"
    yield from DOCUMENTED_NAMES


def _shapes(path):
    """The name and those of its public members, each with its parameters. Nothing, if there is no such name."""
    module, _, name = path.rpartition(".")
    try:
        value = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError):
        return
    # A recipe's function is called with its YAML's keys, which are pinned as config keys.
    yield path, [] if inspect.isfunction(value) and not _is_documented(path) else _parameters(value)
    if inspect.isclass(value) and (_is_documented(path) or name == "Seeker"):
        ours = [kind for kind in value.__mro__ if kind.__module__.startswith("harness")]
        for member in sorted({member for kind in ours for member in vars(kind) if not member.startswith("_")}):
            yield f"{path}.{member}", _parameters(getattr(value, member))


def _parameters(value):
    """One that has a default ends in `=`, and one that goes by keyword alone starts with `*`."""
    if not (inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, Enum | dict | Exception))):
        return []
    return [
        "*" * (each.kind is each.KEYWORD_ONLY) + each.name + "=" * (each.default is not each.empty)
        for each in inspect.signature(value).parameters.values()
    ]


def _is_documented(path):
    return path.startswith(DOCUMENTED_MODULES) or path in DOCUMENTED_NAMES
