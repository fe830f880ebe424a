"""The manual against the product: its commands, its example in Python, its links and its lists."""

import re
import shlex

import pytest

from harness import paths
from harness.cli.command import Command
from harness.records import AXES
from harness.runs.assembly import assemble
from harness.settings import target_of
from tests.conftest import ROOT
from tools import settings_page

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "data").rglob("*.md"))]
YAML = [*sorted((ROOT / "recipes").glob("*.yaml")), *sorted((ROOT / "conf").rglob("*.yaml"))]
PLACEHOLDERS = {"=URL": "=http://127.0.0.1:9/v1", "=YEAR": "=2022", "--config-dir my ": "--config-dir MINE "}
PLACEHOLDERS["$HARNESS_DATA/clarq/recorded_verdicts.jsonl"] = "MINE/verdicts.jsonl"
for tutorial in (ROOT / "docs").glob("*tutorial.md"):
    shared = re.findall(r'(?m)^([A-Z]+)="(.*)"$', tutorial.read_text(encoding="utf-8"))
    PLACEHOLDERS |= {f"${name}": settings for name, settings in shared}
PLACEHOLDERS["=support_assistant/"] = "=examples/support_assistant/"
PLACEHOLDERS["=assistant.txt"] = "=MINE/assistant.txt"


def text_of(path):
    return path.read_text(encoding="utf-8")


def commands():
    found = {}
    for path in [*PAGES, *YAML, ROOT / "harness" / "cli" / "main.py"]:
        for line in re.findall(r"python -m harness ([^`\n]*=[^`\n]*)", re.sub(r"\\\n\s*", "", text_of(path))):
            found.setdefault(" ".join(shlex.split(line, comments=True)), (path.name, line))
    return list(found.values())


@pytest.mark.parametrize(("page", "line"), commands())
def test_every_documented_command_is_accepted(page, line, tmp_path, monkeypatch):
    """Up to the point where it would read the user's data or load a model."""
    monkeypatch.chdir(ROOT)
    (tmp_path / "task").mkdir()
    (tmp_path / "task" / "wards.yaml").write_text("# @package _global_\ndefaults: [choice, _self_]\ndata: wards.csv")
    (tmp_path / "assistant.txt").write_text("Be brief.")
    (tmp_path / "verdicts.jsonl").write_text('{"gold": "a", "candidates": ["b"], "match": true}')
    for placeholder, value in PLACEHOLDERS.items():
        line = line.replace(placeholder, value)
    words = shlex.split(line.replace("MINE", shlex.quote(str(tmp_path))), comments=True)
    own = paths.user_path(words.pop(words.index("--config-dir") + 1)) if "--config-dir" in words else None
    config = Command([word for word in words if not word.startswith("-")], "-m" in words, own).config
    assert callable(target_of(config["recipe"], "recipe"))
    if set(AXES) <= set(config["recipe"].get("axes", AXES)):
        assert assemble(config).task.forms()


def test_the_example_in_python_runs():
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", text_of(ROOT / "docs" / "extending.md"))[1], names)
    assert names["again"].metrics["n"] == 15


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", text_of(page))
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text_of(target))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_page_is_listed():
    readme = text_of(ROOT / "README.md")
    assert not [page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme]


def test_the_page_of_settings_is_what_the_yaml_gives():
    assert text_of(settings_page.PAGE) == settings_page.page(), "Run make docs."


def test_a_setting_can_be_typed_as_the_page_shows_it():
    shown = re.search(r"(?s)\[`recipe=rag`\].*?```sh\n(.*?)```", text_of(settings_page.PAGE))[1]
    typed = [word for line in shown.splitlines() for word in shlex.split(line, comments=True)]
    assert len(typed) > 15
    assert Command(["recipe=rag", *typed], False, None).config == Command(["recipe=rag"], False, None).config


def test_the_most_common_settings_can_be_typed_together():
    lines = re.search(r"(?s)```sh\n(.*?)```", settings_page.COMMON)[1].splitlines()
    config = Command([word for line in lines for word in shlex.split(line, comments=True)], False, None).config
    assert (config["model"]["version"], config["prompt"]["system_file"]) == ("COMMIT", "assistant.txt")


def test_no_entry_of_the_settings_is_cut_or_garbled():
    assert not re.findall(r"(?m)^(?:\S+=|.*\):|.*(?<!`)``(?!`).*)$", settings_page.page().replace("config.yaml):", ""))


def test_the_code_names_only_pages_that_exist():
    folders = ("harness", "conf", "recipes", "examples", "benchmarks")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in (".py", ".yaml")]
    named = {name for path in files for name in re.findall(r"docs/[\w-]+\.md", text_of(path))}
    assert named and not [name for name in named if not (ROOT / name).exists()]
