"""Writes docs/settings.md from the YAML files and their comments: python -m tools.settings_page"""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[1]
CONF, PAGE = ROOT / "conf", ROOT / "docs" / "settings.md"
OPENING = """\
# Settings

This page is generated from the YAML files and their comments. Type a setting as it stands here, with a value of your
own. `null` means that it is not set, `???` that you must set it, and `...` that its text is in the linked file. A
choice that *builds on* another has all the settings of that one, and its link leads to the values that it changes. Add
`--cfg job` to a command to see all of its settings, with the text of its prompts."""
COMMON = """\
## The most common

```sh
task=choice data=ours.csv  # the questions, or a glossary
glossary=terms.xlsx  # your terms, where data= holds questions
model=openai model.name=NAME model.base_url=URL model.key_env=MY_KEY  # or a preset, such as model=llama3
model.max_tokens=1024  # room for a reply, thinking included
model.version=COMMIT  # says that a hosted model or application is unchanged, so that its stored replies are reused
model@grader=gpt-5.2  # a second model, which judges
prompt=GOLD prompt.answer=letter  # tell the model the meaning, and read its likeliest label
prompt.system_file=assistant.txt  # your own system prompt, which goes before the task's
limit=20 dry_run=true  # take a few items, and only estimate the cost
budget.tokens=500000  # a cap on what the command spends
gate.at_least=0.8  # fail unless the score is clearly above 80%
out=results  # the run's folder
```"""
_FIRST_GROUPS = ("task", "model", "prompt", "judge", "penalty", "recipe", "remedy", "experiment")
# Within a group, the choices that others build on or that most users need come first.
_FIRST_CHOICES = (
    *("choice", "qa", "meanings", "explain", "usage", "newterm", "coma", "cost", "csj"),
    *("hf", "openai", "anthropic", "http", "function", "vllm", "ollama", "llama_cpp", "shared"),
    *("BASE", "GOLD", "PLACEBO", "MASKED", "careful", "exact", "llm", "none"),
    *("evaluate", "glossary", "remedies", "compare", "mine", "build", "lookup", "rag", "lora", "default"),
)
_PLUMBING = re.compile(
    r"(.*\.)?(_target_|defaults|hydra)|wording|.+\.(wording|prompts?)|recipe\.(name|axes|dry_run|typed)"
    r"|judge\.(questions?|grader_name|glossary|agreement)"
)
_PREFIXES = {"editing": "rome", "model/hosted": "model", "hydra/launcher": "hydra.launcher"}  # where not the group's
_COMMAND = re.compile(r"`[^`]*`|(?<![\w.@])(?:[\w.@]+=\S*[^\s.,;:] ?)+")


def _is_opening(line: str) -> bool:
    return line.startswith("#")


def settings_in(node: yaml.Node, lines: list[str], prefix: str) -> Iterator[tuple[str, str]]:
    """Each key with its line for the page."""
    for key, value in node.value:
        if _PLUMBING.fullmatch(name := prefix + key.value):
            continue
        is_section = isinstance(value, yaml.MappingNode) and value.value
        line, end = lines[key.start_mark.line], (key if is_section else value).end_mark.column
        comment = "" if node.flow_style else line[end:].partition("# ")[2]
        # A comment between keys heads those below it. The file's opening comment is shown as prose instead.
        above = lines[: key.start_mark.line]
        if not node.flow_style and above and above[-1].lstrip().startswith("#") and not all(map(_is_opening, above)):
            yield f"# {name}", above[-1].strip()
        if is_section:
            yield from [(name, f"# {name}: {comment}")] if comment else []
            yield from settings_in(value, lines, f"{name}.")
        else:
            written = line[value.start_mark.column : end]
            typed = written.replace(", ", ",") if written.startswith("[") else written
            if value.start_mark.line != value.end_mark.line:
                typed = "..."
            yield name, f"{name}={typed}" + f"  # {comment}" * bool(comment)


def bases_of(path: Path) -> list[Path]:
    """The files of its own group that it builds on."""
    listed = yaml.safe_load(path.read_text(encoding="utf-8")).get("defaults", ())
    names = [own.removesuffix("@_here_") for own in listed if isinstance(own, str)]
    files = [CONF / f"{name[1:]}.yaml" if name.startswith("/") else path.parent / f"{name}.yaml" for name in names]
    files += [CONF / "remedy" / f"{path.parent.name}.yaml"] * ("default" in names)
    return [file for file in files if file.is_file()]


def settings_of(path: Path, prefix: str) -> dict[str, str]:
    text = path.read_text(encoding="utf-8")
    return dict(settings_in(yaml.compose(text), text.splitlines(), "" if "@package _global_" in text else prefix))


def inherited(path: Path, prefix: str) -> set[str]:
    return {key for base in bases_of(path) for key in (*settings_of(base, prefix), *inherited(base, prefix))}


def _as_prose(comment: str) -> str:
    text = _COMMAND.sub(lambda found: f"`{found[0].strip(' `')}`" + " " * found[0].endswith(" "), comment)
    return text + "." * text.endswith("`")


def title_of(path: Path) -> str:
    group = path.parent.relative_to(CONF).as_posix() if path.is_relative_to(CONF) else "recipe"
    sign = "/" if group in ("editing", "model/hosted") else "="  # these are only built on, and never chosen
    return f"{'recipe' if group == 'remedy' else group}{sign}{path.stem}"


def entry(path: Path, title: str, prefix: str, with_settings: bool = True) -> str:
    opening = re.match(r"(?:#.*\n)*", path.read_text(encoding="utf-8"))[0].splitlines()
    said = [_as_prose(line[1:].strip()) for line in opening if not re.search("@package|python -m harness", line)]
    known, settings = inherited(path, prefix), settings_of(path, prefix)
    named = [
        f"Runs `{line.partition('=')[2]}`." for line in settings.values() if re.match(r"model\.name=\S+[/-]\S+$", line)
    ]
    bases = [f"Builds on `{title_of(base)}`." for base in bases_of(path)[:1]]
    head = " ".join([f"[`{title}`](../{path.relative_to(ROOT).as_posix()}):", *named, *said, *bases])
    own = [line for key, line in settings.items() if key not in known and with_settings]
    return "\n".join([head, "", "```sh", *own, "```"]) if own else head


def _rank(name: str, first: tuple[str, ...]) -> int:
    return (*first, name).index(name)


def page() -> str:
    folders = {path.parent for path in CONF.glob("*/**/*.yaml")} - {CONF / "wording"}
    groups = {folder.relative_to(CONF).as_posix(): folder for folder in folders} | {"recipe": ROOT / "recipes"}
    parts = [OPENING, COMMON, "## Every command", entry(CONF / "config.yaml", "config.yaml", "")]
    for group in sorted(groups, key=lambda own: (_rank(own.split("/")[0], _FIRST_GROUPS), own)):
        parts.append(f"## {group}")
        for path in sorted(groups[group].glob("*.yaml"), key=lambda own: (_rank(own.stem, _FIRST_CHOICES), own)):
            prefix = path.stem if group == "remedy" else _PREFIXES.get(group, group)
            parts.append(entry(path, title_of(path), f"{prefix}.", with_settings=group != "experiment"))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
